"""One class's clues of a batch, taken a review at a time. What is worked out for them is worked out once."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.incidents.clues import Clues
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
