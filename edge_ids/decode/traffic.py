"""A batch of decoded frames, with the bytes that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from edge_ids.batch.arrays import Array
from edge_ids.decode.frames import PADDING, Bytes, gather
from edge_ids.decode.packets import NO_PACKETS, POSITIONS, Packets


@dataclass(frozen=True, eq=False)
class Traffic:
    """A source may reuse `data` for its next batch, so copy what must last. A row is one of `frames`."""

    frames: Packets  # all of them in time order, also those that are not IP
    data: Bytes = PADDING

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def packets(self) -> Packets:
        """The frames that the meter counts."""
        uncounted = self.frames["uncounted"]
        return self.frames.compress(uncounted == 0) if np.count_nonzero(uncounted) else self.frames

    def take(self, rows: Array | slice) -> "Traffic":
        """The frames that a mask, a slice or row numbers choose."""
        frames = self.frames[rows]
        return self if frames is self.frames else Traffic(frames, self.data)

    @staticmethod
    def join(parts: Sequence["Traffic"]) -> "Traffic":
        """One after the other. Bytes are copied only if the parts do not share them."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else NO_TRAFFIC
        frames = Packets.join([part.frames for part in parts])
        if all(part.data is parts[0].data for part in parts):
            return Traffic(frames, parts[0].data)
        pieces, shifts, size = [], [], 0
        for part in parts:
            start, end = int(part.frames["frame_at"].min()), int(part.frames["frame_end"].max())
            pieces.append(memoryview(part.data)[start:end])
            shifts.append(size - start)
            size += end - start
        shift = np.array(shifts, np.int32).repeat([len(part) for part in parts])
        for name in POSITIONS:
            frames[name] = frames[name] + shift
        return Traffic(frames, b"".join((*pieces, PADDING)))

    @staticmethod
    def merge(parts: Sequence["Traffic"]) -> "Traffic":
        """In time order."""
        joined = Traffic.join(parts)
        if any(joined is part for part in parts):
            return joined
        return joined.take(joined.frames["time"].argsort(kind="stable"))

    def split(self, time: int) -> tuple["Traffic", "Traffic"]:
        """The frames before a time, and the rest."""
        early = int(self.frames["time"].searchsorted(time))
        if early in (0, len(self)):
            return (self, NO_TRAFFIC) if early else (NO_TRAFFIC, self)
        return self.take(slice(early)), self.take(slice(early, None))

    def peek(self, rows: Packets, dtype: DTypeLike, offset: Array | int = 0, at: str = "payload_at") -> Array:
        """A value from each row's payload, or from another position. Zero where it is not all there."""
        start = rows[at].astype(np.intp) + offset
        values = gather(self.data, dtype, start)
        values[start + np.dtype(dtype).itemsize > packet_end(rows)] = np.zeros((), dtype)
        return values


def packet_end(rows: Packets) -> Array:
    """Where the captured bytes of each row end, before any padding that its link added."""
    end, size = rows["frame_end"], rows["ip_size"]
    return np.where(size > 0, np.minimum(end, rows["network_at"] + size), end)


NO_TRAFFIC = Traffic(NO_PACKETS)
