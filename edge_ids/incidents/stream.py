"""One class's clues of a batch, taken a review at a time. What is worked out for them is worked out once."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.incidents.classes import family
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.evidence import Evidence
from edge_ids.incidents.scopes import Scope


class Stream:
    def __init__(self, clues: Clues) -> None:
        self.clues = clues
        self._times = np.ascontiguousarray(clues["time"])
        self._keys: dict[Scope, Array] = {}
        self._taken = 0

    def __bool__(self) -> bool:
        return self._taken < len(self.clues)

    @property
    def next_time(self) -> int:
        return int(self._times[self._taken])

    def take(self, until: int, most: int) -> slice:
        start = self._taken
        self._taken = min(max(int(self._times.searchsorted(until, "right")), start), start + most)
        return slice(start, self._taken)

    def keys(self, scope: Scope) -> Array:
        if scope not in self._keys:
            self._keys[scope] = scope.keys(self.clues)
        return self._keys[scope]


def streams_of(evidence: Iterable[Evidence]) -> dict[str, Stream]:
    """By class, in time order. A snapshot that two detectors flag counts once, with the greater weight."""
    parts = defaultdict(list)
    for each in evidence:
        parts[family(each.attack_class)].append(each.clues)
    return {
        name: Stream(own[0] if len(own) == 1 else _merged(join_records(own))) for name, own in parts.items()
    }


def _merged(clues: Clues) -> Clues:
    time, flow = np.ascontiguousarray(clues["time"]), np.ascontiguousarray(clues["flow_id"])
    order = np.lexsort((flow, time))
    repeats = (np.diff(time[order]) == 0) & (np.diff(flow[order]) == 0)
    firsts = np.flatnonzero(np.append(True, ~repeats))
    merged: Clues = clues.take(order[firsts])
    for name in ("weight", "memory"):
        merged[name] = np.maximum.reduceat(clues[name][order], firsts)
    return merged
