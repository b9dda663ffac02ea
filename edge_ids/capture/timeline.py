"""Turns the time stamps of recorded packets into a clock that never goes back.

A stamp is judged by the medians of the stamps just before and just after it. One that disagrees with
both is a stray, and takes the time of the packet before it. A step back that lasts is a clock that was
set: all later times are shifted. Disorder below the tolerance is flattened.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_ids.batch.arrays import Array, never_decreasing
from edge_ids.decode.traffic import Traffic

WITNESSES = 17  # stamps consulted on each side, so that up to 8 strays in a row are outvoted
TOLERANCE_MS = 2_000
RECORDING_GAP_MS = 25 * 3_600_000  # longer than any flow, window or incident stays open
_STAMP_RANGE_MS = 1000 << 32
_NEVER = -_STAMP_RANGE_MS


def middle_stamp(stamps: Array) -> int:
    """The median of the first three stamps, which one stray cannot move."""
    return int(np.sort(stamps[:3] % _STAMP_RANGE_MS)[(len(stamps[:3]) - 1) // 2])


class Timeline:
    """The result does not depend on where one batch ends and the next begins."""

    def __init__(self, shift: int = 0) -> None:
        self._waiting: deque[Traffic] = deque()  # batches whose following stamps are not all known yet
        self._earlier = np.full(WITNESSES, _NEVER)  # the stamps before the waiting batches
        self._trusted = _NEVER  # the latest stamp that was no stray
        self._now = 0
        self._shift_starts, self._shifts = [0], [shift]

    def repair(self, batches: Iterable[Traffic], latest: int | None = None) -> Iterator[Traffic]:
        """Repairs the times of non-empty batches in place. `latest` stands in for stamps after the last."""
        for traffic in batches:
            stamps = traffic.frames["time"]
            if stamps.view(np.uint64).max() >= _STAMP_RANGE_MS:  # pcapng can hold any year
                traffic.frames["time"] = stamps % _STAMP_RANGE_MS
            self._waiting.append(traffic)
            while sum(map(len, self._waiting)) - len(self._waiting[0]) >= WITNESSES:
                yield self._repair_next(latest)
        while self._waiting:
            yield self._repair_next(latest)

    def wall_time(self, time: int) -> int:
        """The recorded time for a repaired one."""
        return time - self._shifts[max(bisect_right(self._shift_starts, time) - 1, 0)]

    def _repair_next(self, latest: int | None) -> Traffic:
        traffic = self._waiting.popleft()
        stamps, later = traffic.frames["time"], [each.frames["time"][:WITNESSES] for each in self._waiting]
        known = np.concatenate([self._earlier, stamps, *later])
        missing = max(len(stamps) + 2 * WITNESSES - len(known), 0)
        if missing:
            known = np.append(known, np.full(missing, min(known[-1], latest or known[-1])))
        known = known[: len(stamps) + 2 * WITNESSES]
        self._earlier = known[len(stamps) : -WITNESSES].copy()
        highest = never_decreasing(known, _NEVER)
        is_close = highest is known or (highest - known).max() <= TOLERANCE_MS
        in_order = is_close and self._trusted <= highest[WITNESSES]
        may_leap = len(self._shifts) > 1 and highest[-1] - min(self._trusted, known.min()) > RECORDING_GAP_MS
        if in_order and not may_leap:
            times = known[WITNESSES:-WITNESSES]
            self._trusted = int(times[-1])
            times = times + self._shifts[-1]
        else:
            times = self._without_strays_and_steps(known)
        traffic.frames["time"] = times = never_decreasing(times, self._now)
        self._now = int(times[-1])
        return traffic

    def _without_strays_and_steps(self, known: Array) -> Array:
        stamps = known[WITNESSES:-WITNESSES]
        windows = np.sort(sliding_window_view(known, WITNESSES))
        medians, earliest_after = windows[:, WITNESSES // 2], windows[-len(stamps) :, 0]
        before, after = medians[: len(stamps)], medians[-len(stamps) :]
        astray = (stamps > after + TOLERANCE_MS) | (stamps < before - TOLERANCE_MS)
        astray &= after >= before - TOLERANCE_MS  # beside a lasting step, the two sides rightly differ
        # A stray takes the last trusted stamp. Before there is one, the clock stays unset.
        source = np.maximum.accumulate(np.where(astray, 0, np.arange(1, len(stamps) + 1)))
        trusted = np.append(self._trusted, stamps)[np.append(0, source)]
        previous, stamps = trusted[:-1], trusted[1:]
        self._trusted = int(stamps[-1])
        stepped = ~astray & (np.maximum(stamps, after) < previous - TOLERANCE_MS)
        # One millisecond apart, so that each side of a step keeps its own wall time.
        gaps = np.where(stepped, 1, stamps - previous)
        # Once shifted, long silences are cut short, or stamps that swing by decades would add up.
        leapt = (gaps > RECORDING_GAP_MS) & (previous != _NEVER) & (stepped.cumsum() + len(self._shifts) > 1)
        gaps[leapt] = RECORDING_GAP_MS
        shifts = self._shifts[-1] + np.cumsum(gaps - (stamps - previous))
        times: Array = np.where(stamps == _NEVER, earliest_after, stamps) + shifts
        starts = never_decreasing(times, self._now) - leapt * (RECORDING_GAP_MS // 2)
        self._shift_starts += starts[stepped | leapt].tolist()
        self._shifts += shifts[stepped | leapt].tolist()
        return times
