"""When an open incident deserves another alert: at growing intervals, and when its scale jumps."""

_FIRST_REMINDER_MS, _LONGEST_REMINDER_MS = 60_000, 24 * 3_600_000
_GROWTH = 4
_JUMP = 10
_LEAST_JUMP = 1000  # packets
_PAUSE_MS = 25_000  # longer than two snapshots of one flow are apart
_WINDOW_MS = 10_000


class Pace:
    def __init__(self) -> None:
        self._interval = self._remind_at = 0
        self._heard_at = self._window_at = 0
        self._packets = 0
        self._burst = self._window = 0  # packets since the last pause, and in the current ten seconds
        self._known_burst = self._known_window = 0  # the most that earlier ones had
        self._told_burst = True

    def start(self, now: int, age: int) -> None:
        """An attack that took hours to show has no news after a minute."""
        self._interval = min(max(_FIRST_REMINDER_MS, _GROWTH * age), _LONGEST_REMINDER_MS)
        self._remind_at = now + self._interval
        self._heard_at = self._window_at = now

    def is_due(self, now: int) -> bool:
        if now < self._remind_at:
            return False
        self._interval = min(_GROWTH * self._interval, _LONGEST_REMINDER_MS)
        self._remind_at = now + self._interval
        return True

    def has_jumped(self, now: int, packets: int) -> bool:
        """Given the total so far: whether a burst or a rate is ten times what the operator knows of."""
        more, self._packets = packets - self._packets, packets
        if now - self._heard_at > _PAUSE_MS:
            self._known_burst = max(self._known_burst, self._burst)
            self._burst, self._told_burst = 0, False
        if now - self._window_at > _WINDOW_MS:
            self._known_window = self._known_window or self._window
            self._window, self._window_at = 0, now
        self._heard_at = now
        self._burst += more
        self._window += more
        larger = not self._told_burst and self._burst >= max(_JUMP * self._known_burst, _LEAST_JUMP)
        faster = 0 < _JUMP * self._known_window <= self._window >= _LEAST_JUMP
        if larger or faster:
            self._told_burst, self._known_window = True, 0
        return larger or faster
