"""Forwards alerts through Apprise. Each URL has its own thread and its own queue on disk.

A URL holds secrets, so it is known only by its place in the list and the name of its service.
"""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.classes import TEST
from edge_ids.outputs.eve import Record, encode
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message
from edge_ids.outputs.mqtt.watcher import Alerts, Watcher, note
from edge_ids.outputs.summary import Summary, summarize
from edge_ids.outputs.table import printable
from edge_ids.settings import Settings
from edge_ids.settings.sources import read_text

MAX_URLS = 20
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0
BURST = 10  # notifications that may follow each other at once
_LISTED, _JOINED = 10, 1000  # of the alerts in one notification
_MORE = "{:d} more: see edge-ids incidents"
_FAREWELL_SECONDS = 10.0


class Notice(msgspec.Struct):
    sensor: str
    alert: Summary


def read_urls(typed: Sequence[str], file: Path | None) -> list[str]:
    lines = [line.strip() for line in read_text(file).splitlines()] if file else []
    urls = list(dict.fromkeys([*typed, *(line for line in lines if line and not line.startswith("#"))]))
    if not 0 < len(urls) <= MAX_URLS:
        raise EdgeIdsError(f"{len(urls)} URLs are given; give 1 to {MAX_URLS}, in a file one on each line.")
    return urls


def forwarded(
    broker: Broker, sensor: str, typed: Sequence[str], file: Path | None, settings: Settings
) -> Alerts:
    """The broker's alerts. Each is on disk for every URL before the broker hears that it has arrived."""
    folder, urls = settings.state_dir, read_urls(typed, file)
    with suppress(OSError):
        folder.mkdir(0o750, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise EdgeIdsError(f"Cannot keep waiting notifications in {folder}; give another --state-dir.")
    # A file goes by its name, so that mending a URL in it loses nothing.
    recipients = [str(file.resolve())] if file else sorted(urls)
    session = "edge-ids-" + _digest(os.uname().nodename, str(folder.resolve()), sensor, *recipients)
    queues = [folder / f"notify-{session[-8:]}-{_digest(url)}.sqlite" for url in urls]
    _hand_over(folder.glob(f"notify-{session[-8:]}-*.sqlite"), queues)
    with ExitStack() as resources:
        notifiers = [
            resources.enter_context(closing(Notifier(url, number, queue, settings)))
            for number, (url, queue) in enumerate(zip(urls, queues, strict=True), 1)
        ]

        def keep(sender: str, record: Record) -> None:
            alert = summarize(record)
            if alert.severity <= settings.notify_severity or alert.attack_class == TEST.name:
                for notifier in notifiers:
                    notifier.add(Notice(sender, alert))

        yield from Watcher(broker, sensor, session, keep).alerts()


def _hand_over(found: Iterable[Path], queues: Sequence[Path]) -> None:
    """What waited for a URL that is gone goes to one that is new."""
    orphans = sorted(set(found) - set(queues), key=lambda path: -path.stat().st_mtime)
    for orphan, heir in zip(orphans, [path for path in queues if not path.exists()], strict=False):
        for ending in ("-wal", "-journal", ""):
            with suppress(FileNotFoundError):
                Path(f"{orphan}{ending}").rename(f"{heir}{ending}")


def _digest(*texts: str) -> str:
    """Slow, so that a short secret in a URL cannot be guessed from a file's or a session's name."""
    return hashlib.pbkdf2_hmac("sha256", repr(texts).encode(), b"edge-ids", 100_000, dklen=7).hex()


def compose(notices: Sequence[Notice], most_letters: int) -> tuple[str, str]:
    """A title and a body, together within the limit. Of many alerts the worst are listed."""
    if len(notices) == 1:
        sensor, alert = notices[0].sensor, notices[0].alert
        title = alert.title[: most_letters // 2]
        stored = "" if alert.attack_class == TEST.name else f", incident {alert.incident_id}"
        lines = [alert.reason, f"On {sensor} at {_time(alert)}{stored}"]
    else:
        title = f"{len(notices)} alerts"
        worst = sorted(notices, key=lambda notice: notice.alert.severity)[:_LISTED]
        lines = [
            f"{_time(each.alert)} {each.sensor}: {each.alert.title}; {each.alert.reason}" for each in worst
        ]
        while len(lines) > 1 and len("\n".join([title, *lines, _MORE])) > most_letters:
            lines.pop()
        if more := len(notices) - len(lines):
            lines.append(_MORE.format(more))
    return _inert(title), "\n".join(map(_inert, lines))[: most_letters - len(title)]


def _time(alert: Summary) -> str:
    return f"{alert.timestamp[:19].replace('T', ' ')} UTC"


def _inert(text: str) -> str:
    """A device that calls itself @everyone must not call a chat's members."""
    return printable(text).replace("@", "\N{FULLWIDTH COMMERCIAL AT}")


class Notifier:
    """Over the rate limit, and after an outage, the waiting alerts go out joined in one notification."""

    def __init__(self, url: str, number: int, queue: Path, settings: Settings) -> None:
        try:
            import apprise
        except ModuleNotFoundError:
            raise EdgeIdsError("--notify needs Apprise: install edge-ids with its 'notify' extra.") from None
        logging.getLogger("apprise").disabled = True  # its messages quote URLs
        self._service = apprise.Apprise()
        if not self._service.add([url]):
            raise EdgeIdsError(
                f"Apprise does not know the form of notification URL {number}; see its manual."
            )
        self._name = f"Notification URL {number} ({self._service[0].service_name})"
        self._per_second = settings.notify_per_hour / 3600
        self._burst = min(BURST, settings.notify_per_hour)
        self._allowance, self._allowed_at = float(self._burst), time.monotonic()
        self._spool = Spool(queue, settings.spool_limit)
        if self._spool.problem:
            raise EdgeIdsError(f"Cannot use {queue}; stop the other 'watch' that does, or check the disk.")
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="notifier", daemon=True)
        self._thread.start()

    def add(self, notice: Notice) -> None:
        dropped = self._spool.dropped
        self._spool.add([Message("alert", encode(notice))])
        if self._spool.problem or self._spool.dropped > dropped:
            note(self._spool.problem or f"{self._name} lost its oldest alert; raise spool_limit.")
        self._wake.set()

    def close(self) -> None:
        """Sends what the limit allows. The rest waits on disk for the next start."""
        self._closing.set()
        self._wake.set()
        self._thread.join(_FAREWELL_SECONDS)
        if not self._thread.is_alive():
            self._spool.close()

    def _work(self) -> None:
        delay = 0.0
        while len(self._spool) or not self._closing.is_set():
            if not len(self._spool):
                self._wake.wait()
                self._wake.clear()
            elif (wait := self._seconds_until_allowed()) > 0:
                if self._closing.wait(wait):
                    return
            elif self._notify():
                if delay:
                    note(f"{self._name} works again.")
                self._allowance, delay = self._allowance - 1, 0.0
            else:
                if not delay:
                    note(f"{self._name} failed; check it and its service. Alerts wait, and are tried again.")
                delay = min(max(2 * delay, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS)
                if self._closing.wait(delay):
                    return

    def _seconds_until_allowed(self) -> float:
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._allowed_at) * self._per_second, self._burst)
        self._allowed_at = now
        return (1 - self._allowance) / self._per_second

    def _notify(self) -> bool:
        if not (waiting := self._spool.after(0, 1 if len(self._spool) <= self._allowance else _JOINED)):
            return not len(self._spool)
        notices = [msgspec.json.decode(message.payload, type=Notice) for _, message in waiting]
        # A service refuses what is too long, each time. Apprise's markup takes some of the room.
        title, body = compose(notices, self._service[0].body_maxlen * 3 // 4)
        kind = "failure" if any(notice.alert.severity == 1 for notice in notices) else "warning"
        if sent := bool(self._service.notify(body, title, notify_type=kind, body_format="text")):
            self._spool.remove(number for number, _ in waiting)
        return sent
