"""A capped map from hashed keys to rows of its owner's arrays, used a batch at a time."""

import numpy as np

from edge_ids.batch.arrays import Array

ABSENT = -1


class Slots:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._keys = np.zeros(0, np.uint64)  # ascending
        self.used = np.zeros(0, np.int32)  # the slot of each key
        # Handed out from the end, low numbers first, so a quiet network touches little memory.
        self._free = np.arange(capacity, dtype=np.int32)[::-1]

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, keys: Array) -> Array:
        if not len(self):
            return np.full(len(keys), ABSENT)
        places = self._keys.searchsorted(keys)
        is_absent = self._keys.take(places, mode="clip") != keys
        slots: Array = self.used.take(places, mode="clip").astype(np.intp)
        slots |= -is_absent.view(np.int8)  # ABSENT is all ones
        return slots

    def has_room(self, slots: Array) -> bool:
        return bool(np.count_nonzero(slots == ABSENT) <= len(self._free))

    def fill(self, keys: Array, slots: Array) -> None:
        """Give each absent one of the ascending `keys` a slot, written into `slots`."""
        absent = np.flatnonzero(slots == ABSENT)
        if not len(absent):
            return
        fresh, self._free = self._free[-len(absent) :], self._free[: -len(absent)]
        slots[absent] = fresh
        keys = np.concatenate([self._keys, keys[absent]])
        order = keys.argsort(kind="stable")  # merges two sorted runs in linear time
        self._keys, self.used = keys.take(order), np.concatenate([self.used, fresh]).take(order)

    def release(self, leaving: Array) -> Array:
        """Free the entries of `used` that a mask marks, and return their slots."""
        released, staying = self.used.compress(leaving), np.flatnonzero(~leaving)
        self._free = np.concatenate([self._free, np.sort(released)])  # a flood's rows then lie side by side
        self._keys, self.used = self._keys.take(staying), self.used.take(staying)
        return released

    def evict(self, worth: Array, slots: Array, part: int = 4) -> Array:
        """Make room for the absent `slots`, sparing the others. `worth` is given for each of `used`.

        At least one `part` goes, so that a flood pays for eviction rarely. Equal worths go together.
        """
        spared = np.zeros(self.capacity, bool)
        spared[slots[slots != ABSENT]] = True
        exposed = ~spared.take(self.used)
        candidates = worth.compress(exposed)
        lacking = np.count_nonzero(slots == ABSENT) - len(self._free)
        count = min(max(int(lacking), self.capacity // part), len(candidates))
        return self.release(exposed & (worth <= np.partition(candidates, count - 1)[count - 1]))
