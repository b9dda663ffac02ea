"""Small containers that forget, so that no detector grows under a flood."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

import msgspec

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
LONG_AGO = -(1 << 60)


class CappedTable(Generic[Key, Value]):
    """A capped map. What was used only once has a quarter of the room, and cannot push out the rest."""

    def __init__(self, capacity: int) -> None:
        self.evicted = 0
        self._capacity = capacity
        self._values: dict[Key, Value] = {}
        self._once: OrderedDict[Key, None] = OrderedDict()  # the longest unused first
        self._again: OrderedDict[Key, None] = OrderedDict()
        self.get: Callable[[Key], Value | None] = self._values.get  # without counting as a use

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[tuple[Key, Value]]:
        return ((key, self._values[key]) for key in (*self._once, *self._again))

    def use(self, key: Key) -> Value | None:
        value = self._values.get(key)
        if value is not None:
            try:
                self._again.move_to_end(key)
            except KeyError:
                del self._once[key]
                self._enter(self._again, key, 3 * self._capacity // 4)
        return value

    def add(self, key: Key, value: Value) -> Value:
        size = len(self._values)
        self._values[key] = value
        if len(self._values) > size:
            self._enter(self._once, key, self._capacity // 4)
        return value

    def _enter(self, part: OrderedDict[Key, None], key: Key, room: int) -> None:
        part[key] = None
        if len(part) > room:
            del self._values[part.popitem(last=False)[0]]
            self.evicted += 1


class RecentKeys(Generic[Key]):
    """The distinct keys of the last so many milliseconds, each with a weight."""

    def __init__(self, span_ms: int, capacity: int) -> None:
        self.total = 0
        self._span_ms, self._capacity = span_ms, capacity
        self._entries: OrderedDict[Key, tuple[int, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[tuple[Key, int]]:
        """Each key with its time, the oldest first."""
        return ((key, time) for key, (time, _) in self._entries.items())

    @property
    def since(self) -> int:
        return next(iter(self._entries.values()))[0]

    def add(self, key: Key, time: int, weight: int = 1) -> None:
        """A key that is there already keeps its time."""
        self.expire(time)
        if key not in self._entries:
            self._entries[key] = time, weight
            self.total += weight
            if len(self._entries) > self._capacity:
                self.discard(next(iter(self._entries)))

    def discard(self, key: Key) -> None:
        self.total -= self._entries.pop(key, (0, 0))[1]

    def expire(self, now: int) -> None:
        while self._entries and self.since < now - self._span_ms:
            self.discard(next(iter(self._entries)))


class Fading(msgspec.Struct, array_like=True, gc=False):
    """A sum that shrinks by a factor of e in each horizon."""

    horizon_ms: int
    value: float = 0
    time: int = LONG_AGO

    def add(self, amount: float, time: int) -> float:
        kept = math.exp(-max(time - self.time, 0) / self.horizon_ms)
        self.value, self.time = max(self.value * kept + amount, 0), time
        return self.value
