"""A budget that refills with the packets' own time."""


class Allowance:
    def __init__(self, burst: int, every_ms: int) -> None:
        self._burst, self._every_ms = burst, every_ms
        self._spent_until = -(1 << 62)  # the time by which all that was taken has been earned

    def take(self, time: int, wanted: int = 1) -> int:
        """How many of the wanted are granted."""
        self._spent_until = max(self._spent_until, time - self._burst * self._every_ms)
        granted = max(min(wanted, (time - self._spent_until) // self._every_ms), 0)
        self._spent_until += granted * self._every_ms
        return granted
