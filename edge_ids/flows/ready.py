"""The snapshots that have fallen due, which leave the meter ordered by time and then by flow."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.flows.snapshots import FLOW, Flows, column

_ROW = np.dtype(f"V{FLOW.itemsize}")  # numpy copies plain bytes at once, but records field by field
_ID, _TIME = column("flow_id"), column("time")
_LARGE_ROWS = 2_048


class Ready:
    def __init__(self) -> None:
        self._parts: list[Array] = []  # matrices of words
        self._is_ordered = False

    def add(self, table: Array, places: Array, time: Array) -> None:
        """Copy rows out of a matrix. A large part is mostly alone, and is then not copied again."""
        self._is_ordered = not self._parts and len(places) >= _LARGE_ROWS
        if self._is_ordered:
            order = _oldest_first(time, table[places, _ID])
            places, time = places.take(order), time.take(order)
        rows = table.take(places, axis=0)
        rows[:, _TIME] = time
        self._parts.append(rows)

    def take(self, before: int) -> Iterator[Flows]:
        """All that are older, if there are any."""
        if self._parts and len(older := self._older(before)):
            yield older

    def _older(self, before: int) -> Flows:
        rows = self._parts.pop() if self._is_ordered else self._ordered()
        cut = len(rows) if rows[-1, _TIME] < before else int(rows[:, _TIME].searchsorted(before))
        self._parts, self._is_ordered = ([rows[cut:].copy()], True) if cut < len(rows) else ([], False)
        return rows.view(FLOW).ravel()[:cut]

    def _ordered(self) -> Array:
        parts = self._parts
        order = _oldest_first(*(np.concatenate([part[:, word] for part in parts]) for word in (_TIME, _ID)))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        rows = np.empty(len(order), _ROW)
        while parts:
            part = parts.pop()
            rows[places[-len(part) :]], places = part.view(_ROW).ravel(), places[: -len(part)]
        return rows.view(np.int64).reshape(len(rows), -1)


def _oldest_first(time: Array, flow_id: Array) -> Array:
    """A plain sort where both fit a word with the position, which is many times faster than lexsort."""
    time, flow_id = time - time.min(), flow_id - flow_id.min()
    id_bits, place_bits = int(flow_id.max()).bit_length(), len(time).bit_length()
    if int(time.max()).bit_length() + id_bits + place_bits > 63:
        return np.lexsort((flow_id, time))
    packed = (time << id_bits | flow_id) << place_bits | np.arange(len(time))
    packed.sort()
    return np.asarray(packed & (1 << place_bits) - 1)
