"""Tells whether a client calls a server on a timer, from the snapshots of their flows.

Snapshots of a lasting connection come every ten seconds, so a quicker timer in one reads as ten seconds.
"""

from itertools import pairwise
from typing import NamedTuple

import msgspec

from edge_ids.batch.arrays import Array
from edge_ids.decode.packets import TCP
from edge_ids.incidents import wording
from edge_ids.site.calls import Calls

_KEPT_CALLS, _JUDGED_GAPS = 33, 16
_ONE_CALL_MS = 1000
_OPENING_MS = 10_000  # what a flow sends this early belongs to its opening
_PART_OF_A_CALL = 0.2  # of the long gaps: a call may be several connections
_SHORTEST, _LONGEST, _ON_TIME_SHARE = 0.55, 1.55, 0.8  # of the median gap


class Step(NamedTuple):
    """One snapshot."""

    row: int
    time: int  # when the snapshot fell due
    first_seen: int
    last_seen: int
    fresh: bool
    opened: bool  # the flow began with a SYN
    sent: int  # payload since the last snapshot
    received: int

    @property
    def is_early(self) -> bool:
        return self.time - self.first_seen <= _OPENING_MS

    @property
    def is_call(self) -> bool:
        """The client opened the flow, or spoke in it again later."""
        return (self.opened or self.sent > 0) if self.fresh else (self.sent > 0 and not self.is_early)


def steps_of(calls: Calls, rows: Array) -> list[Step]:
    flows = calls.flows.take(rows)
    opened = (flows["protocol"] == TCP) & ~calls.midway.take(rows)
    times = (flows[name] for name in ("time", "first_seen", "last_seen"))
    columns = (
        rows,
        *times,
        calls.fresh.take(rows),
        opened,
        flows["new_src_payload"],
        flows["new_dst_payload"],
    )
    return list(map(Step._make, zip(*(column.tolist() for column in columns), strict=True)))


class Beat(NamedTuple):
    period: float  # milliseconds
    jitter: float  # the median gap's distance from the period, as a share of it
    calls: int
    since: int
    span: int
    sent: float  # payload a second
    received: float
    connections: bool  # each call is a connection of its own

    def __str__(self) -> str:
        calls = wording.counted(self.calls, "connection" if self.connections else "call")
        return f"{calls} in {wording.span(self.span)}, about every {wording.span(self.period)}"


class Series(msgspec.Struct, array_like=True, gc=False):
    calls: list[list[int]] = []  # time, payload sent and payload received
    regular_since: int = 0

    def add(self, time: int) -> bool:
        """Returns whether this is a call of its own."""
        if self.calls and abs(time - self.calls[-1][0]) < _ONE_CALL_MS:
            return False
        if self.calls and time < self.calls[-1][0] - _OPENING_MS:  # remembered from a clock that was ahead
            self.calls, self.regular_since = [], 0
        self.calls = sorted([*self.calls[1 - _KEPT_CALLS :], [time, 0, 0]])
        return True

    def beat(self, connections: bool) -> Beat | None:
        times = [call[0] for call in self.calls]
        if len(times) < 3:
            return None
        gaps = sorted(later - earlier for earlier, later in pairwise(times))
        least = max(_PART_OF_A_CALL * gaps[-1 - min(len(gaps) // 4, 2)], 1)  # some open in the same instant
        starts = [times[0], *(later for earlier, later in pairwise(times) if later - earlier >= least)]
        starts = starts[-_JUDGED_GAPS - 1 :]
        gaps = sorted(later - earlier for earlier, later in pairwise(starts))
        median = gaps[len(gaps) // 2]
        on_time = [gap for gap in gaps if _SHORTEST * median <= gap <= _LONGEST * median]
        if len(gaps) < 2 or len(on_time) < _ON_TIME_SHARE * len(gaps):
            self.regular_since = 0
            return None
        self.regular_since = since = self.regular_since or starts[0]
        period, span = sum(on_time) / len(on_time), times[-1] - since
        jitter = sorted(abs(gap - period) for gap in gaps)[len(gaps) // 2] / period
        calls = len(starts) + round(max(starts[0] - since, 0) / period)
        done = [call for call in self.calls[:-1] if call[0] >= starts[0]]
        sent, received = (
            1000 * sum(call[part] for call in done) / (times[-1] - starts[0]) for part in (1, 2)
        )
        return Beat(period, jitter, calls, since, span, sent, received, connections)


class Rhythm(msgspec.Struct, array_like=True, gc=False):
    """Connections and the messages within them are kept apart, as each can have a timer of its own."""

    openings: Series = msgspec.field(default_factory=Series)
    messages: Series = msgspec.field(default_factory=Series)

    def add(self, step: Step) -> Beat | None:
        """The beat, if this step is a call that keeps one."""
        series = self.openings if step.opened and step.is_early else self.messages
        is_call = step.is_call and series.add(step.first_seen if step.is_early else step.last_seen)
        for own in (self.openings, self.messages):
            if own.calls and (own is series or (step.opened and own is self.openings)):
                own.calls[-1][1] += step.sent
                own.calls[-1][2] += step.received
        return series.beat(series is self.openings) if is_call else None
