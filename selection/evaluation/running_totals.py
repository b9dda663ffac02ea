"""Running totals by key in a table of fixed size, so that a long capture takes no more memory."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.windows import Windows

_NO_FADING_SECONDS = 1e12


class RunningTotals:
    """When the table is full, the keys that were seen longest ago start again from zero."""

    def __init__(self) -> None:
        self._windows = Windows()

    def add(self, keys: Array, time: Array, amounts: Array) -> Array:
        """Each row's total so far under its key, itself included."""
        totals = np.zeros(len(keys), np.float32)
        if len(rows := np.flatnonzero(amounts)):
            visit = self._windows.visit(keys[rows], time[rows], np.zeros(len(rows), bool))
            totals[rows] = visit.add(_NO_FADING_SECONDS, {"total": amounts[rows]})["total"]
        return totals

    def is_first(self, keys: Array, time: Array, among: Array) -> Array:
        """Marks the first row of each key, of the rows that `among` marks."""
        return np.asarray(self.add(keys, time, among) == 1)
