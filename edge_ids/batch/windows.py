"""Sums that fade with time, kept for a capped number of keys.

A sum with horizon h counts an event of age a as exp(-a / h). A steady rate r settles at r * h.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from edge_ids.batch.arrays import Array, Groups, group
from edge_ids.batch.slots import ABSENT, Slots

MAX_KEYS = 32_768
NEVER_SEEN_MS = 1 << 40
_FAVOUR_MS = 120_000
_FADED_MS = 600_000  # a key unheard of for this long gives way without counting as a loss
_CROWD = 1024  # rows of one batch to one target
_MAX_FADE = 27  # exp(-27) is as good as nothing, and far from subnormal


def kept_after(gap_ms: Array, horizon_seconds: float) -> Array:
    exponent = np.minimum(gap_ms.astype(np.float32) / np.float32(1000 * horizon_seconds), _MAX_FADE)
    return np.asarray(np.exp(-exponent))


def crowded(targets: Array) -> Array:
    """A spoofed flood's keys are shed first, or they would flush out a slower attacker's."""
    if len(targets) < _CROWD or np.bincount((targets >> np.uint64(56)).view(np.intp)).max() < _CROWD:
        return np.zeros(len(targets), bool)
    groups = group(targets)
    return np.asarray((groups.runs.lengths >= _CROWD)[groups.index])


class Windows:
    """Holds the sums of one kind of key. `visit` a batch's keys, then ask the visit for its sums."""

    def __init__(self, capacity: int = MAX_KEYS) -> None:
        self.evicted = 0
        self.slots = Slots(capacity)
        self.seen = np.zeros(capacity, np.int64)
        self._favours = np.zeros(capacity, np.uint8)
        self.sums: dict[float, Array] = {}  # by horizon: series by keys

    @cached_property
    def marked(self) -> Array:
        return np.zeros(self.slots.capacity, np.int64)

    def visit(self, hashes: Array, time: Array, expendable: Array) -> "Visit":
        """When the table is full, keys seen once go first, and of those the `expendable` ones."""
        groups = group(hashes)
        runs = groups.runs
        slots = self.slots.find(groups.keys)
        known = slots != ABSENT
        if not self.slots.has_room(slots):
            worth = self.seen + self._favours * np.int64(_FAVOUR_MS)
            shed = self.slots.evict(worth.take(self.slots.used), slots)
            self.evicted += int(np.count_nonzero(self.seen[shed] > time[0] - _FADED_MS))
        self.slots.fill(groups.keys, slots)
        time = time.take(groups.order)
        gap = time - runs.previous(time, np.where(known, self.seen[slots], -NEVER_SEEN_MS))
        self.seen[slots] = time[runs.last]
        is_regular = known | (runs.lengths > 1)
        self._favours[slots] = is_regular.view(np.uint8) + ~expendable[groups.order[runs.last]]
        return Visit(self, groups, slots, known, time, np.maximum(gap, 0))


class Visit:
    """One batch of rows in one table. Arguments and results are in the order of the rows."""

    def __init__(
        self, windows: Windows, groups: Groups, slots: Array, known: Array, time: Array, gap: Array
    ) -> None:
        self._windows, self._groups, self._slots, self._known = windows, groups, slots, known
        self._time, self._gap = time, gap

    def novelty(self, horizon: float) -> Array:
        """How much of the key had faded. Summed over a wider key, this counts distinct keys."""
        return np.asarray(1 - kept_after(self._gap, horizon).take(self._groups.inverse))

    def since_mark(self, marks: Array) -> Array:
        """For marked rows, milliseconds since the key's previous marked row; otherwise 0."""
        runs, marked = self._groups.runs, self._windows.marked
        marks = marks.take(self._groups.order)
        before = marked[self._slots] * self._known
        latest = np.maximum(runs.running_max(self._time * marks), runs.spread(before))
        marked[self._slots] = latest[runs.last]
        previous = runs.previous(latest, before)
        return np.asarray(((self._time - previous) * (marks & (previous > 0))).take(self._groups.inverse))

    def add(self, horizon: float, amounts: Mapping[str, Array]) -> dict[str, Array]:
        """Each series' faded sum up to and including each row. A horizon always takes the same series."""
        runs, sums = self._groups.runs, self._windows.sums
        if horizon not in sums:
            sums[horizon] = np.zeros((len(amounts), self._windows.slots.capacity), np.float32)
        results, kept = {}, kept_after(self._gap, horizon)
        carried = sums[horizon].take(self._slots, axis=1) * (kept.take(runs.first) * self._known)
        active = []  # most series of most networks are nothing but zeros
        for place, (name, series) in enumerate(amounts.items()):
            if np.count_nonzero(series) or carried[place].any():
                active.append((place, name))
            else:
                results[name], sums[horizon][place, self._slots] = np.zeros(len(kept), np.float32), 0
        values = np.empty((len(active), len(kept)), np.float32)
        for series, (place, name) in zip(values, active, strict=True):
            series[:] = amounts[name].take(self._groups.order)
            series[runs.first] += carried[place]
        if active:
            runs.fade(values, kept)
        for series, (place, name) in zip(values, active, strict=True):
            latest = series.take(runs.last)
            sums[horizon][place][self._slots] = latest * (latest > 1e-9)
            results[name] = series.take(self._groups.inverse)
        return results
