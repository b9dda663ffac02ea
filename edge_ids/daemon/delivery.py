"""Hands the daemon's events to every output. No output's failure reaches capture or another output."""

import os
import select
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import Event
from edge_ids.outputs import eve_file, table
from edge_ids.outputs.eve import Record, Recorder, encode
from edge_ids.outputs.mqtt import home_assistant
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.own_traffic import OwnTraffic
from edge_ids.outputs.mqtt.publisher import Presence, Publisher
from edge_ids.outputs.mqtt.spool import SPOOL_FILE, Spool
from edge_ids.outputs.mqtt.topics import Message, Topics, messages
from edge_ids.settings import Settings

_FAREWELL_SECONDS = 3.0
_STDOUT, _STDOUT_PATIENCE_SECONDS = 1, 0.05


@dataclass(frozen=True)
class Destinations:
    """Output settings that have passed every check that needs no network."""

    settings: Settings
    broker: Broker | None
    presence: Presence

    @classmethod
    def checked(cls, settings: Settings) -> Self:
        if settings.eve_file:
            eve_file.require_writable(settings.eve_file)
        if settings.home_assistant and not settings.mqtt:
            raise EdgeIdsError("home_assistant is on, but no broker is named; set mqtt too.")
        discovery = home_assistant.discovery(settings.sensor, settings.home_assistant_prefix)
        presence = Presence(settings.sensor, (discovery,) if settings.home_assistant else ())
        return cls(settings, Broker.from_settings(settings) if settings.mqtt else None, presence)


class Delivery:
    def __init__(self, destinations: Destinations, own_traffic: OwnTraffic, as_json: bool) -> None:
        self._own_traffic, self._as_json = own_traffic, as_json
        self._spool: Spool | None = None
        self._publisher: Publisher | None = None
        self._failures: dict[str, str] = {}
        self._totals = dict.fromkeys(("published", "publisher_crashes", "unwritten_alerts"), 0)
        self.prepare(destinations)
        self.redirect(destinations)

    def prepare(self, destinations: Destinations) -> None:
        """The part of `redirect` that can fail."""
        settings = destinations.settings
        if destinations.broker and self._spool is None:
            self._spool = Spool(settings.state_dir / SPOOL_FILE, settings.spool_limit)

    def redirect(self, destinations: Destinations) -> None:
        self._settings = destinations.settings
        self._failures.clear()
        broker, presence = destinations.broker, destinations.presence
        if self._publisher and (self._publisher.broker, self._publisher.presence) != (broker, presence):
            self._stop_publisher()
        if broker and self._spool is not None:
            self._spool.limit = self._settings.spool_limit
            self._publisher = self._publisher or Publisher(broker, self._spool, presence, self._own_traffic)

    def send(self, recorder: Recorder, events: list[Event]) -> None:
        if self._publisher and self._spool is not None:
            self._spool.add(messages(recorder, events))
        if alerts := [recorder.alert(event) for event in events if event.is_alert]:
            if path := self._settings.eve_file:
                self._attempt("EVE file", len(alerts), lambda: eve_file.append(path, alerts))
            lines = [encode(alert) if self._as_json else table.row(alert).encode() for alert in alerts]
            self._attempt("standard output", len(alerts), lambda: _print(lines))

    def post(self, stats: Record, health: Record) -> None:
        if self._publisher:
            topics = Topics(self._settings.sensor)
            self._publisher.post(Message(topics["stats"], encode(stats)))
            self._publisher.post(Message(topics["health"], encode(health)))

    def supervise(self) -> dict[str, str]:
        """Restart a dead publisher, retry a failed disk, and return each output's problem, if it has one."""
        if not self._publisher or self._spool is None:
            return self._failures
        self._publisher.revive()
        self._spool.save()
        return self._failures | {"broker": self._publisher.problem, "spool": self._spool.problem}

    def broker_state(self) -> Record | None:
        publisher = self._publisher
        return {"address": str(publisher.broker.url), "connected": publisher.connected} if publisher else None

    def counters(self) -> dict[str, int]:
        counters, spool = dict(self._totals), self._spool
        if self._publisher:
            counters["published"] += self._publisher.published
            counters["publisher_crashes"] += self._publisher.crashes
        values = (0, 0, 0) if spool is None else (len(spool), spool.dropped, spool.failures)
        return counters | dict(zip(("spool_waiting", "spool_dropped", "spool_failures"), values, strict=True))

    def print_last(self, stats: Record) -> None:
        if self._as_json:
            self._attempt("standard output", 0, lambda: _print([encode(stats)]))

    def close(self) -> None:
        self._stop_publisher()
        if self._spool is not None:
            self._spool.close()

    def _stop_publisher(self) -> None:
        if self._publisher:
            self._publisher.stop(_FAREWELL_SECONDS)
            self._totals["published"] += self._publisher.published
            self._totals["publisher_crashes"] += self._publisher.crashes
        self._publisher = None

    def _attempt(self, output: str, alerts: int, write: Callable[[], None]) -> None:
        try:
            write()
        except EdgeIdsError as error:
            self._failures[output] = str(error)
            self._totals["unwritten_alerts"] += alerts
        else:
            self._failures.pop(output, None)


def _print(lines: list[bytes]) -> None:
    """Unbuffered, so that a failed write is not tried again at exit."""
    try:
        for line in lines:
            if not select.select([], [_STDOUT], [], _STDOUT_PATIENCE_SECONDS)[1]:
                raise EdgeIdsError("Nothing reads standard output; send it to a file or the journal.")
            os.write(_STDOUT, line + b"\n")
    except OSError as error:
        raise EdgeIdsError(f"Cannot write to standard output: {error.strerror}; check its reader.") from error
