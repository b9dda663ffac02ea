"""One HTML page about the site. It has no script, and loads nothing."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from edge_ids.incidents import wording
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.table import printable
from edge_ids.report import words
from edge_ids.report.advice import advice, commands
from edge_ids.report.timeline import COLUMNS, timeline
from edge_ids.site.device import DAY_MS, Contact, Device
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import opened
from edge_ids.site.store.history import HistoryFilter
from edge_ids.site.vendors import vendor_of

MAX_INCIDENTS = 300  # of the open ones, and as many of the rest
MAX_CONTACTS = 16_384  # over all devices, so that a phone can still open the page


def page(state_dir: Path, since: int | None, health: Report | None = None, silence: str = "") -> str:
    """`health` is the running daemon's. `silence` says why there is none."""
    selection = HistoryFilter(since or 0)
    with opened(state_dir) as database:
        note, devices = inventory.sensor_note(database), inventory.devices(database)
        outlines = history.outlines(database, selection)
        still_open = history.latest(database, replace(selection, only_open=True), MAX_INCIDENTS)
        ended = [each for each in history.latest(database, selection, MAX_INCIDENTS) if each.state != "open"]
        decided, hidden = decisions.decided(database), decisions.hidden_counts(database)

    is_recording = bool(note and note.recording and not health)
    times = [time for time, *_ in outlines] + [each.first_seen for each in devices]
    end = max([note.time, *times]) if note and is_recording else decisions.now()
    start = min(since or min(times, default=end), end)
    by_mac = Counter(mac for *_, mac in outlines)
    by_address = Counter(address for *_, address, _ in outlines)
    caused = {
        each.key: by_mac[each.mac]
        if each.mac and not each.router
        else sum(by_address[a] for a in each.addresses)
        for each in devices
    }
    devices.sort(key=lambda each: (not caused[each.key], words.device_order(each)))
    # At the first start every device is new, which says nothing.
    new_after = max(since or end - 7 * DAY_MS, min((each.first_seen for each in devices), default=0) + DAY_MS)
    most_contacts = MAX_CONTACTS // max(len(devices), 1)

    def contacts(device: Device) -> list[Contact]:
        return sorted(device.contacts, key=lambda each: (each.is_habit, -each.last_seen))[:most_contacts]

    return _template().render(
        sensor=health.sensor if health else note.sensor if note else "Site",
        health=health,
        silence=silence,
        note=note,
        counters=health.counters if health else note.counters if note else {},
        is_recording=is_recording,
        start=start,
        end=end,
        total=len(outlines),
        severe=sum(severity == 1 for *_, severity, _, _ in outlines),
        chart=timeline(outlines, start, end),
        still_open=still_open,
        shown=len(still_open) + len(ended),
        days=[
            (day, list(group))
            for day, group in groupby(ended, lambda each: words.local(each.timestamp).date())
        ],
        devices=devices,
        by_key={each.key: each for each in devices},
        caused=caused,
        new_devices={each.key for each in devices if each.first_seen > new_after},
        contacts=contacts,
        decided=decided,
        hidden=hidden,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    helpers = {
        "words": words,
        "wording": wording,
        "advice": advice,
        "commands": commands,
        "vendor_of": vendor_of,
    }
    return environment.get_template("page.html", globals=helpers | {"columns": COLUMNS})


def _visible(value: object) -> object:
    """Escaping leaves control characters alone, and one that turns the writing round can disguise a name."""
    is_hidden = isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable()
    return printable(str(value)) if is_hidden else value
