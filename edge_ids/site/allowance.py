"""A budget that refills with the packets' own time."""


class Allowance:
    def __init__(self, burst: int, every_ms: int) -> None:
        self._burst, self._every_ms = burst, every_ms
        self._spent_until = -(1 << 62)  # the time by which all that was taken has been earned

    def take(self, time: int) -> bool:
        """Whether one more is granted."""
        if time - self._spent_until < self._every_ms:
            return False
        self._spent_until = max(self._spent_until, time - self._burst * self._every_ms) + self._every_ms
        return True
