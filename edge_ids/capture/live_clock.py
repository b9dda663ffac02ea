"""A timeline for live packets that starts at the calendar's time and then ignores every step of it."""

import time

import numpy as np

from edge_ids.batch.arrays import Array, never_decreasing

STEP_MS = 20  # a smaller change of the offset is only the delay between reading the two clocks


def _calendar_ms() -> int:
    return time.time_ns() // 1_000_000


def _steady_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class LiveClock:
    """The kernel stamps packets with the calendar, which leaps years when a gateway first meets NTP."""

    def __init__(self) -> None:
        self._origin = _calendar_ms() - _steady_ms()
        self._offset = self._earlier_offset = 0  # calendar minus timeline

    def now(self) -> int:
        before, calendar, after = _steady_ms(), _calendar_ms(), _steady_ms()
        offset = calendar - after - self._origin
        if abs(offset - self._offset) > STEP_MS + after - before:
            self._earlier_offset, self._offset = self._offset, offset
        return after + self._origin

    def wall_time(self, ms: int) -> int:
        return ms + self._offset

    def place(self, stamps: Array, floor: int) -> Array:
        """Kernel stamps as times that never go back, from `floor` to the present."""
        present = self.now()
        times = stamps - self._offset
        if self._earlier_offset != self._offset:  # the buffer may hold packets from before the step
            earlier = stamps - self._earlier_offset
            misfit, earlier_misfit = (np.abs(each - each.clip(floor, present)) for each in (times, earlier))
            times = np.where(earlier_misfit < misfit, earlier, times)
        return never_decreasing(np.minimum(times, present), floor)
