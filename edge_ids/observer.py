"""The first half of the pipeline: traffic to flow snapshots and facts. Training and `flows` use it too."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from edge_ids.batch.arrays import Array, in_pieces, join_records
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic
from edge_ids.facts import FactReader
from edge_ids.facts.fact import Fact
from edge_ids.faults import FaultGuard
from edge_ids.flows.dissection.labels import HURRIED, PATIENT, Labels
from edge_ids.flows.meter import Meter
from edge_ids.flows.reach import Reach, ReachWindows
from edge_ids.flows.sides import Sides
from edge_ids.flows.snapshots import NO_FLOWS, Flows
from edge_ids.flows.stream import timed
from edge_ids.flows.thinning import NOTHING_THINNED, Thinned, Thinning
from edge_ids.flows.timeouts import Timeouts
from edge_ids.flows.vantage import Vantage
from edge_ids.incidents.policy import Policy
from edge_ids.site.knowledge import Site

Kind = TypeVar("Kind", bound=Fact)
_MOST_FLOWS, _MOST_FLOWS_HURRIED = 12_288, 4_096  # at once. More are cheaper to judge, but need more memory
_WORTHWHILE_SHARE, _WORTHWHILE_FACTS = 0.75, 5_000


@dataclass(frozen=True)
class Observation:
    """One stretch of time, of any length. Nothing that comes later is older than `now`."""

    flows: Flows  # the snapshots that fell due, in time order; at most 12,288
    facts: Sequence[Fact]  # in time order
    now: int
    thinned: Thinned  # what a spoofed flood had beyond the sample in `flows`
    labels: Labels  # `labels.of(row)` is the application and server name of a packet, flow or clue
    reach: Reach
    one_sided: bool  # the feed lacks one direction, so silence from a server means nothing

    def facts_of(self, kind: type[Kind] | tuple[type[Kind], ...]) -> list[Kind]:
        present = {each for each in self._kinds if issubclass(each, kind)}
        return [fact for fact in self.facts if type(fact) in present] if present else []  # type: ignore[misc]

    @cached_property
    def _kinds(self) -> set[type[Fact]]:
        return set(map(type, self.facts))


class Observer:
    def __init__(
        self, timeouts: Timeouts, site: Site | None = None, *, hurried: bool = False, each_flow: bool = False
    ) -> None:
        """With `each_flow` none is thinned and all are dissected. If `hurried`, labels may come late."""
        self.labels = Labels(HURRIED if hurried else PATIENT, each_flow)
        self.guard = FaultGuard(hurried)
        self._thinning = None if each_flow else Thinning()
        self._most_flows = _MOST_FLOWS_HURRIED if hurried else _MOST_FLOWS
        self._reach, self._sides = ReachWindows(), Sides()
        self.meter = Meter(timeouts)
        self.complete_until = 0  # all that is older has been handed out
        self._site = site or Site(Policy(), None)
        self._vantage = Vantage()
        self._reader = FactReader()
        self._flows: list[Flows] = []
        self._thinned, self._held_until = NOTHING_THINNED, 0
        self._facts: list[Fact] = []

    @property
    def now(self) -> int:
        return self.meter.now

    @property
    def all_due_by(self) -> int:
        return self.meter.all_due_by

    def feed(self, traffic: Traffic, now: int, urgent: bool = True) -> Iterator[Observation]:
        """Unless `urgent`, little is held back until there is more. Must be run to its end."""
        if len(traffic):
            traffic = self._vantage.correct(traffic)
            with self.guard:
                self._facts += self._reader.read(traffic)
        self.labels.read(traffic, now)
        for due in self.meter.feed_in_pieces(traffic.packets, now):
            for piece in in_pieces(len(due), self._most_flows):
                yield from self._hold(due[piece])
            del due  # before the meter makes the next
        if urgent or len(self._facts) >= _WORTHWHILE_FACTS:
            yield from self._hand_out(None)

    def play(self, batches: Iterable[Traffic]) -> Iterator[Observation]:
        """All of a recording."""
        for traffic, now in timed(batches):
            yield from self.feed(traffic, now, urgent=False)
        yield from self.feed(NO_TRAFFIC, self.all_due_by)

    def _hold(self, due: Flows) -> Iterator[Observation]:
        """A flood is thinned first, so that what is left of many pieces is judged at once."""
        flows, thinned = self._thinning.thin(due) if self._thinning else (due, NOTHING_THINNED)
        if sum(map(len, self._flows)) + len(flows) > self._most_flows:
            yield from self._hand_out(self._held_until)
        self._flows.append(flows)
        self._thinned, self._held_until = self._thinned.plus(thinned), int(due["time"][-1])
        if sum(map(len, self._flows)) + len(self._thinned.sums) >= _WORTHWHILE_SHARE * self._most_flows:
            yield from self._hand_out(self._held_until)

    def _hand_out(self, until: int | None) -> Iterator[Observation]:
        """The held snapshots, with the facts before `until`, or with all."""
        held, self._flows = self._flows, []
        flows = held[0] if len(held) == 1 else join_records([NO_FLOWS, *held])
        del held
        if len(flows) or self._facts or len(self._thinned.sums):
            yield self._observation(flows, until)
        self.complete_until = self.now if until is None else until

    def _observation(self, flows: Flows, until: int | None) -> Observation:
        cut = (
            len(self._facts) if until is None else bisect_left(self._facts, until, key=lambda fact: fact.time)
        )
        facts, self._facts = self._facts[:cut], self._facts[cut:]
        thinned, self._thinned = self._thinned.split(until)
        now = self.now if until is None else until
        if len(flows):
            flows["category"] = self.labels.categories(flows)
        with self.guard:
            self._site.observe(flows, facts, now)
        if len(flows):
            flows["resolved"] = self._site.resolved(flows)
        self._sides.update(flows)
        reach = self._reach.update(flows, self._is_local(flows), self._sides.one_sided)
        return Observation(flows, facts, now, thinned, self.labels, reach, self._sides.one_sided)

    def _is_local(self, flows: Flows) -> Array:
        return self._site.is_local(flows, "dst_ip")

    def remember(self) -> bytes:
        return self._reach.remember()

    def recall(self, memory: bytes) -> None:
        self._reach.recall(memory, self._is_local)

    def counters(self) -> dict[str, int]:
        meter = self.meter
        return (
            self._reader.counters()
            | self._vantage.counters()
            | {
                "packets": meter.packets,
                "bytes": meter.bytes,
                "flows": meter.flows,
                "active_flows": meter.active,
                "evicted_flows": meter.evicted,
                "forgotten_keys": self._reach.evicted,
                "thinned_flows": self._thinning.thinned if self._thinning else 0,
                "dissected_flows": self.labels.dissected,
                "undissected_packets": self.labels.skipped,
                "detector_faults": self.guard.faults,
                "dissector_crashes": self.labels.crashes,
                "one_sided": int(self._sides.one_sided),
            }
        )
