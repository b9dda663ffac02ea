"""What the broker would not take. It outlives connections, as many brokers refuse by hanging up."""

import time
from collections import Counter
from typing import NamedTuple

RETRY_SECONDS = 60.0
_BRIEF_SECONDS = 3600.0
_ALONE, _SHORTEST = 1, 2  # how a message is sent after it has failed this often
_STRIKES = 3  # this many messages refused in a row mean that their topic is

Key = int | str  # a spooled message's id, or a topic


class Refusal(NamedTuple):
    sentence: str
    retry_at: float


class Refusals:
    """A message that fails is sent alone, then alone and shortened, and then rests while others pass."""

    def __init__(self) -> None:
        self._refused: dict[Key, Refusal] = {}
        self._failures: Counter[Key] = Counter()
        self._strikes: Counter[str] = Counter()
        self._brief_until = 0.0

    def sentences(self) -> list[str]:
        return [refusal.sentence for refusal in self._refused.copy().values()]

    def resting(self) -> set[Key]:
        now = time.monotonic()
        return {key for key, refusal in self._refused.items() if refusal.retry_at > now}

    def goes_alone(self, key: Key) -> bool:
        return self._failures[key] >= _ALONE

    def goes_shortened(self, key: Key) -> bool:
        return self._failures[key] >= _SHORTEST or time.monotonic() < self._brief_until

    def suspect(self, key: Key) -> None:
        """It was one of several under way when the broker hung up."""
        self._failures[key] = max(self._failures[key], _ALONE)

    def fail(self, key: Key, topic: str, sentence: str) -> None:
        self._failures[key] += 1
        if self._failures[key] > _SHORTEST:
            self._strikes[topic] += key not in self._refused
            whole_topic = self._strikes[topic] >= _STRIKES and key not in self._refused
            self.refuse(topic if whole_topic else key, sentence)
            self._failures[key] = _ALONE  # its size was not the cause

    def refuse(self, key: Key, sentence: str) -> None:
        self._refused[key] = Refusal(sentence, time.monotonic() + RETRY_SECONDS)

    def accept(self, key: Key, topic: str, shortened: bool) -> None:
        if self._failures.pop(key, 0) == _SHORTEST and shortened:  # a limit that the broker does not state
            self._brief_until = time.monotonic() + _BRIEF_SECONDS
        self._strikes.pop(topic, None)
        self._refused.pop(key, None)
        self._refused.pop(topic, None)

    def keep_only(self, keys: set[Key]) -> None:
        """Nothing is left to try but these, so the other messages have left the full spool."""
        self._refused = {key: refusal for key, refusal in self._refused.items() if key in keys}
        if not keys:
            self._failures.clear()
