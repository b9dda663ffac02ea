"""Recorded frames that still lie in the bytes they were read with."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from edge_ids.batch.arrays import Array, in_pieces

Bytes = bytes | bytearray | memoryview
BATCH_FRAMES = 16_384  # more is slightly faster, but a flood of new flows then needs more memory
PADDING = bytes(64)  # ends the data, so that a header which is cut short can still be gathered


def in_batches(count: int) -> list[slice]:
    return in_pieces(count, BATCH_FRAMES)


def gather(data: Bytes, dtype: DTypeLike, positions: Array) -> Array:
    """The value at each byte position. Past the end it is meaningless, but safe."""
    dtype = np.dtype(dtype)
    if len(data) < dtype.itemsize:
        return np.zeros(len(positions), dtype)
    last = len(data) - dtype.itemsize
    # As plain bytes, because numpy copies a record field by field.
    values: Array = np.ndarray(last + 1, f"V{dtype.itemsize}", data, strides=1)[np.minimum(positions, last)]
    return values.view(dtype)


@dataclass(frozen=True)
class Frames:
    data: Bytes
    start: Array  # position in the data
    captured: Array  # bytes kept
    sent: Array  # bytes on the wire
    time: Array  # milliseconds
    link_type: Array
    interface: Array

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | Array) -> Self:
        columns = self.start, self.captured, self.sent, self.time, self.link_type, self.interface
        return type(self)(self.data, *(column[rows] for column in columns))
