"""One class's clues of a batch, taken a review at a time. What is worked out for them is worked out once."""

from bisect import bisect_right

from edge_ids.batch.arrays import KEY_SHIFT, Array
from edge_ids.incidents.clues import Clues
from edge_ids.incidents.scopes import Scope


class Stream:
    def __init__(self, clues: Clues) -> None:
        self.clues = clues
        self._times: list[int] = clues["time"].tolist()
        self._hashes: dict[Scope, Array] = {}
        self._keys: dict[Scope, list[int]] = {}
        self._taken = 0

    def __bool__(self) -> bool:
        return self._taken < len(self.clues)

    @property
    def next_time(self) -> int:
        return self._times[self._taken]

    def take(self, until: int, most: int) -> slice:
        start = self._taken
        self._taken = min(bisect_right(self._times, until, start), start + most)
        return slice(start, self._taken)

    def hashes(self, scope: Scope) -> Array:
        if scope not in self._hashes:
            self._hashes[scope] = scope.hashes(self.clues)
        return self._hashes[scope]

    def keys(self, scope: Scope) -> list[int]:
        if scope not in self._keys:
            self._keys[scope] = (self.hashes(scope) >> KEY_SHIFT).tolist()
        return self._keys[scope]
