"""Packets and time in, events out. No I/O and no clock, so live capture and replay share it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.detectors.baseline import Baseline, Habits
from edge_ids.errors import EdgeIdsError
from edge_ids.flows.meter import Meter
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import ANOMALY, Flagged
from edge_ids.incidents.ignore import ignored
from edge_ids.incidents.policy import Policy
from edge_ids.incidents.tracker import Tracker
from edge_ids.model.file import Model
from edge_ids.model.scorer import Scorer

# Called with each piece of snapshots, and those of them that the model flagged, by family.
Observer = Callable[[Array, dict[str, Flagged]], None]
_DEFAULT_POLICY = Policy()
_WORTHWHILE_ROWS = 5000


@dataclass(frozen=True)
class Counters:
    packets: int
    bytes: int
    flows: int
    active_flows: int
    evicted_flows: int
    evicted_hosts: int
    flagged_flows: int  # these three count snapshots, of which a long flow has several
    ignored_flows: int
    usual_flows: int
    shed_evidence: int
    alerts: int
    open_incidents: int


class Pipeline:
    def __init__(
        self,
        model: Model,
        policy: Policy = _DEFAULT_POLICY,
        baseline: Baseline | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._scorer = Scorer(model)
        self._meter = Meter(model.info.timeouts)
        self._tracker = Tracker(model.info.thresholds, policy)
        self._habits = Habits(baseline) if baseline else None
        self._observer = observer
        self._held: list[Array] = []
        self._flagged = self._ignored = self._usual = self._earlier_evictions = 0

    def reconfigure(self, model: Model, policy: Policy, baseline: Baseline | None) -> None:
        """Keeps flows and incidents, and the host windows too if the model reads the same features."""
        scorer, current = Scorer(model), self._scorer
        if model.info.timeouts != current.model.info.timeouts:
            raise EdgeIdsError(f"{model.name} was trained with other flow timeouts: restart to use it.")
        if scorer.extractor.names == current.extractor.names:
            scorer.extractor = current.extractor
        else:
            self._earlier_evictions += current.extractor.hosts.evicted
        self._scorer, self._habits = scorer, Habits(baseline) if baseline else None
        self._tracker.thresholds, self._tracker.policy = model.info.thresholds, policy

    def feed(self, traffic: Traffic, now: int, urgent: bool = True) -> list[Event]:
        """`now` is in milliseconds, and promises that no later packet will be older.

        Unless `urgent`, the same events may come from a later call, as large batches are cheaper to score.
        """
        for snapshots in self._meter.feed_in_pieces(traffic.packets, now):
            self._held.append(snapshots)
            if sum(map(len, self._held)) >= _WORTHWHILE_ROWS:
                self._judge()
        if urgent:
            self._judge()
        return [] if self._held else self._tracker.advance(self._meter.now)

    def finish(self) -> list[Event]:
        """Score the flows that are still waiting, and end the open incidents."""
        end = self._meter.now
        events = self.feed(NO_TRAFFIC, self._meter.all_due_by) + self._tracker.finish(self._meter.now)
        return [replace(event, time=min(event.time, end)) for event in events]

    def _judge(self) -> None:
        if not self._held:
            return
        snapshots = join_records(self._held) if len(self._held) > 1 else self._held[0]
        self._held = []
        for flows, suspicious, by_family in self._scorer.flag(snapshots):
            if self._observer:
                self._observer(flows, by_family)
            self._flagged += int(suspicious.sum())
            if self._habits:
                rest = flows.compress(~suspicious)  # an attack's volume must not make what follows look odd
                departures = rest.compress(self._habits.departures(rest))
                odd = Flagged(departures, np.ones(len(departures), np.float32))
                by_family = by_family | {ANOMALY: odd}
            self._tracker.observe({name: self._screen(name, flagged) for name, flagged in by_family.items()})

    def _screen(self, name: str, flagged: Flagged) -> Flagged:
        if rules := self._tracker.policy.ignore:
            covered = ignored(flagged.flows, name, rules)
            self._ignored += int(covered.sum())
            flagged = flagged.take(~covered)
        if self._habits:
            usual = self._habits.routine(flagged.flows, name)
            self._usual += int(usual.sum())
            flagged = flagged.take(~usual)
        return flagged

    def counters(self) -> Counters:
        meter, tracker = self._meter, self._tracker
        return Counters(
            packets=meter.packets,
            bytes=meter.bytes,
            flows=meter.flows,
            active_flows=meter.active,
            evicted_flows=meter.evicted,
            evicted_hosts=self._earlier_evictions + self._scorer.extractor.hosts.evicted,
            flagged_flows=self._flagged,
            ignored_flows=self._ignored,
            usual_flows=self._usual,
            shed_evidence=tracker.shed,
            alerts=tracker.alerts,
            open_incidents=tracker.open_incidents,
        )
