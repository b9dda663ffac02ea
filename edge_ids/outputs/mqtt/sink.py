"""Records and health to the broker. paho, TLS and SQLite are loaded only if one is named."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Record, encode, stats
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.mqtt.topics import Message, Posting, Topics
from edge_ids.outputs.sink import Run, Sink
from edge_ids.settings import Settings

if TYPE_CHECKING:
    from edge_ids.outputs.mqtt.broker import Broker

_DAEMON_FAREWELL_SECONDS, _REPLAY_FAREWELL_SECONDS = 3.0, 60.0


@dataclass(frozen=True)
class MqttPlan:
    broker: "Broker"
    sensor: str
    state_dir: Path
    spool_limit: int
    stats_seconds: int
    discovery: Message | None


def readings(topics: Topics, report: Report) -> list[Posting]:
    totals = stats(report.timestamp, report.sensor, report.uptime, report.counters)
    payloads = {"stats": encode(totals), "health": encode(report)}
    return [Posting(Message(topics[leaf], payload), frequent=True) for leaf, payload in payloads.items()]


class Mqtt(Sink[MqttPlan]):
    """A replay leaves a running daemon's status, connection and spool alone."""

    subject = "broker"
    counted = (
        *("published", "shortened_messages", "publisher_crashes", "broker_connected"),
        *("spool_waiting", "spool_dropped", "spool_failures"),
    )

    @staticmethod
    def plan(settings: Settings, run: Run) -> MqttPlan | None:
        announce = settings.home_assistant and run.live
        if announce and not settings.mqtt:
            raise EdgeIdsError("home_assistant is on, but no broker is named; set mqtt too.")
        if not (settings.mqtt and run.asks_for("mqtt")):
            return None
        from edge_ids.outputs.mqtt import home_assistant
        from edge_ids.outputs.mqtt.broker import Broker

        return MqttPlan(
            Broker.from_settings(settings),
            settings.sensor,
            settings.state_dir,
            settings.spool_limit,
            settings.stats_seconds,
            home_assistant.discovery(settings.sensor, settings.home_assistant_prefix) if announce else None,
        )

    def __init__(self, plan: MqttPlan, run: Run) -> None:
        from edge_ids.outputs.mqtt.connection import Connection
        from edge_ids.outputs.mqtt.publisher import Presence, Publisher
        from edge_ids.outputs.mqtt.recent import RECENT_FILE, RecentAlerts
        from edge_ids.outputs.mqtt.spool import SPOOL_FILE, Spool

        self._plan, self._live, self._topics = plan, run.live, Topics(plan.sensor)
        self._recent = RecentAlerts(plan.state_dir / RECENT_FILE) if plan.discovery else None
        self._report: Report | None = None
        self._posted: object = None
        self._posted_at = float("-inf")
        if run.live:
            status = self._topics["status"]
            state = [Message(status, b"online"), *([plan.discovery] if plan.discovery else [])]
            # A steady id makes the broker end a half-dead earlier connection, and send its will, first.
            presence = Presence(
                f"edge-ids-{plan.sensor}", Message(status, b"offline"), (*map(Posting, state),)
            )
        else:
            presence = Presence()
            Connection(plan.broker).close()  # fails before the work, not after it
        self._spool = Spool(plan.state_dir / SPOOL_FILE if run.live else None, plan.spool_limit)
        self._publisher = Publisher(plan.broker, self._spool, presence, run.own_traffic)
        self._post_recent()

    def send(self, records: list[Record]) -> None:
        self._publisher.send(self._topics.messages(records))
        if self._recent and self._recent.add(records):
            self._post_recent()

    def review(self, report: Report) -> None:
        self._publisher.revive()
        self._spool.save()
        self._report = report
        counted = [report.counters.get(name) for name in ("alerts", "open_incidents", "open_attacks")]
        problems = re.sub(r"[0-9]", "", repr(report.problems))  # a rising figure in one is no news
        news = problems, report.broker, counted
        if news != self._posted or time.monotonic() - self._posted_at >= self._plan.stats_seconds:
            self._posted, self._posted_at = news, time.monotonic()
            self._post_readings()

    def problems(self) -> dict[str, str]:
        return {"broker": self._publisher.problem, "spool": self._spool.problem}

    def counters(self) -> dict[str, int]:
        spool = self._spool
        return dict(self._publisher.totals) | {
            "broker_connected": self._publisher.connected,
            "spool_waiting": len(spool),
            "spool_dropped": spool.dropped,
            "spool_failures": spool.failures,
        }

    def close(self) -> None:
        self._post_readings()
        self._publisher.stop(_DAEMON_FAREWELL_SECONDS if self._live else _REPLAY_FAREWELL_SECONDS)
        self._spool.close()
        if not self._live and (unsent := len(self._spool) + self._spool.dropped):
            cause = self._publisher.problem or "The broker was too slow; use --speed."
            raise EdgeIdsError(f"{unsent} messages were not published. {cause}")

    def _post_readings(self) -> None:
        for posting in readings(self._topics, self._report) if self._report else ():
            self._publisher.post(posting)

    def _post_recent(self) -> None:
        if self._recent:
            self._publisher.post(Posting(Message(self._topics["recent"], self._recent.payload())))
