"""The state of every sensor on a broker, from their `status` and `health` topics."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import msgspec

from edge_ids.outputs.health_report import Report
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import Connection
from edge_ids.outputs.mqtt.session import REPEAT_SECONDS
from edge_ids.outputs.mqtt.topics import Topics
from edge_ids.outputs.mqtt.watcher import note

MAX_SENSORS = 10_000
_QUIET_SECONDS, _LONGEST_SECONDS = 1.0, 120.0
_MARGIN_SECONDS = 3


@dataclass
class Sensor:
    name: str
    offline: bool = False
    report: Report | None = None

    @property
    def state(self) -> Literal["healthy", "degraded", "offline"]:
        if self.offline:
            return "offline"
        return "healthy" if self.report and self.report.healthy else "degraded"

    @property
    def problems(self) -> list[str]:
        if self.offline:
            return []
        return self.report.problems if self.report else ["It publishes no health; see the broker's ACL."]


def survey(broker: Broker, sensor: str, stats_seconds: int) -> list[Sensor]:
    sensors: dict[str, Sensor] = {}
    with Connection(broker) as connection:
        for leaf in ("status", "health"):
            connection.subscribe(Topics(sensor)[leaf])
        got_retained = _listen(connection, sensors, _QUIET_SECONDS)
        terms = connection.terms
        # RabbitMQ 3.10 speaks only MQTT 3.1.1, and gives no retained message to a wildcard.
        if not terms.retain or not (got_retained or terms.version_5):
            seconds = (stats_seconds if terms.retain else REPEAT_SECONDS) + _MARGIN_SECONDS
            note(f"No state is retained, so offline sensors are missed. Listening {seconds:.0f} s.")
            _listen(connection, sensors, seconds)
    return [sensors[name] for name in sorted(sensors)]


def _listen(connection: Connection, sensors: dict[str, Sensor], seconds: float) -> bool:
    """For this long, and beyond while retained messages keep coming. True if any came."""
    start = time.monotonic()
    end, got_retained = start + seconds, False
    while time.monotonic() < min(end, start + seconds + _LONGEST_SECONDS):
        connection.pump(0.1)
        received, connection.received = connection.received, []
        for message in received:
            if message.retain:
                end, got_retained = max(end, time.monotonic() + _QUIET_SECONDS), True
            _, name, leaf, *_ = [*message.topic.split("/"), "", ""]
            if message.payload and (name in sensors or len(sensors) < MAX_SENSORS):
                _take_in(sensors.setdefault(name, Sensor(name)), leaf, bytes(message.payload))
    return got_retained


def _take_in(sensor: Sensor, leaf: str, payload: bytes) -> None:
    if leaf == "status":
        sensor.offline = payload != b"online"
        return
    with suppress(ValueError, RecursionError):
        if (report := msgspec.json.decode(payload, type=Report)).pid:
            sensor.report = report
