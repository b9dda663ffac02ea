"""Small containers that forget, so that no detector grows under a flood."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Iterator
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
        self._once: OrderedDict[Key, Value] = OrderedDict()
        self._again: OrderedDict[Key, Value] = OrderedDict()

    def __iter__(self) -> Iterator[tuple[Key, Value]]:
        yield from self._once.items()
        yield from self._again.items()

    def get(self, key: Key) -> Value | None:
        """Without counting as a use."""
        value = self._again.get(key)
        return self._once.get(key) if value is None else value

    def use(self, key: Key) -> Value | None:
        value = self._again.get(key)
        if value is not None:
            self._again.move_to_end(key)
        elif (value := self._once.pop(key, None)) is not None:
            self._enter(self._again, key, value)
        return value

    def add(self, key: Key, value: Value) -> Value:
        self._enter(self._again if key in self._again else self._once, key, value)
        return value

    def _enter(self, part: OrderedDict[Key, Value], key: Key, value: Value) -> None:
        part[key] = value
        if 4 * len(part) > self._capacity * (1 if part is self._once else 3):
            part.popitem(last=False)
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
