"""Tables and summaries for a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from edge_ids.incidents import wording
from edge_ids.outputs.table import printable
from edge_ids.report import words
from edge_ids.site.device import Device
from edge_ids.site.store.decisions import Decided
from edge_ids.site.store.history import StoredIncident
from edge_ids.site.vendors import vendor_of

_WIDEST_COLUMN = 42  # a wider cell pushes the rest of its own row along
_ADDRESSES_SHOWN = 2


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    return "\n".join(_safe("  ".join(map(str.ljust, row, widths)).rstrip()) for row in cells)


def summary(title: str, rows: Iterable[tuple[str, str | None]]) -> str:
    return "\n".join(map(_safe, [title, *(f"  {label:<11} {text}" for label, text in rows if text)]))


def _safe(line: str) -> str:
    return line if line.isprintable() else printable(line)


def incident_table(incidents: Iterable[StoredIncident], decided: Decided) -> str:
    rows = (
        (
            each.short_id,
            words.moment(each.timestamp),
            each.attack_class,
            words.state(each, decided),
            words.source(each),
            words.target(each),
            each.reason,
        )
        for each in incidents
    )
    return table(("ID", "TIME (LOCAL)", "CLASS", "STATE", "SOURCE", "TARGET", "REASON"), rows)


def incident_summary(incident: StoredIncident, decided: Decided, has_evidence: bool) -> str:
    mute, block = decided.mute_of(incident), decided.block_of(incident)
    severity = words.SEVERITIES.get(incident.severity, incident.severity)
    rows = [
        ("id", incident.incident_id),
        ("class", incident.attack_class),
        ("reason", incident.reason),
        ("source", words.source(incident) + (", outside the home network" if incident.outside else "")),
        ("target", words.target(incident)),
        *words.facts(incident),
        ("muted", words.until(mute.until) if mute else None),
        ("blocked", words.until(block.until) if block else "earlier" * incident.blocked),
        ("evidence", f"edge-ids incidents {incident.short_id} --pcap FILE" if has_evidence else "none"),
    ]
    return summary(f"{incident.title}: {incident.state}, {severity} severity", rows)


def device_table(devices: Iterable[Device]) -> str:
    rows = (
        (
            each.name or "-",
            each.mac or "-",
            _addresses(each),
            vendor_of(each.mac) or "-",
            "router" if each.router else each.habits,
            words.moment(each.first_seen)[:10],
            words.moment(each.last_seen)[:16],
        )
        for each in devices
    )
    return table(("NAME", "MAC", "ADDRESSES", "VENDOR", "HABITS", "FIRST SEEN", "LAST SEEN"), rows)


def _addresses(device: Device) -> str:
    ordered = sorted(device.addresses, key=lambda address: (":" in address, address.startswith("fe80:")))
    more = f" +{len(ordered) - _ADDRESSES_SHOWN}" if len(ordered) > _ADDRESSES_SHOWN else ""
    return " ".join(ordered[:_ADDRESSES_SHOWN]) + more or "-"


def device_summary(device: Device, devices: Mapping[str, Device]) -> str:
    names = {"settings": device.given_name, "DHCP": device.dhcp_name, "mDNS": device.mdns_name}
    days = device.volume.earlier_days
    usual = f"; up to {wording.size(max(days))} on earlier days" if days else ""
    today = wording.size(device.volume.today) if device.volume.today else "no data"
    rows = [
        ("names", ", ".join(f"{name} ({origin})" for origin, name in names.items() if name)),
        ("mac", device.mac),
        ("vendor", vendor_of(device.mac)),
        ("addresses", ", ".join(device.addresses)),
        ("first seen", words.moment(device.first_seen)),
        ("last seen", words.moment(device.last_seen)),
        ("habits", device.habits),
        ("sent", f"{today} on its latest day{usual}"),
    ]
    contacts = [
        (
            each.service,
            words.server(each, devices),
            words.standing(each),
            words.moment(each.first_seen)[:16],
            words.moment(each.last_seen)[:16],
        )
        for each in sorted(device.contacts, key=lambda each: (not each.is_habit, each.protocol, each.port))
    ]
    text = summary(words.label(device) + (", a router" if device.router else ""), rows)
    return (
        f"{text}\n\n{table(('SERVICE', 'SERVER', 'HABIT', 'FIRST USED', 'LAST USED'), contacts)}"
        if contacts
        else text
    )
