"""A batch of decoded frames, with the bytes that they came from."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from edge_ids.batch.arrays import Array, join_records
from edge_ids.decode.frames import PADDING, Bytes, gather
from edge_ids.decode.packets import NO_PACKETS, POSITIONS, REPEATS_AND_UNCOUNTED, Packets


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
        if self.is_plain:
            return self.frames
        counted = self.frames["uncounted"] == 0
        return self.frames if counted.all() else self.frames.compress(counted)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every frame is one packet of a flow."""
        return not np.count_nonzero(self.frames.getfield(*REPEATS_AND_UNCOUNTED).copy())

    def take(self, rows: Array | slice) -> "Traffic":
        """The frames that a mask, a slice or row numbers choose."""
        if isinstance(rows, slice):
            is_all = rows.indices(len(self)) == (0, len(self), 1)
            return self if is_all else Traffic(self.frames[rows], self.data)
        return Traffic(
            self.frames.compress(rows) if rows.dtype == bool else self.frames.take(rows), self.data
        )

    @staticmethod
    def join(parts: Sequence["Traffic"]) -> "Traffic":
        """One after the other. Bytes are copied only if the parts do not share them."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else NO_TRAFFIC
        frames = join_records([part.frames for part in parts])
        if all(part.data is parts[0].data for part in parts):
            return Traffic(frames, parts[0].data)
        pieces, row, size = [], 0, 0
        for part in parts:
            start, end = int(part.frames["frame_at"].min()), int(part.frames["frame_end"].max())
            pieces.append(memoryview(part.data)[start:end])
            for name in POSITIONS:
                frames[name][row : row + len(part)] += size - start
            row, size = row + len(part), size + end - start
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
        early = bisect_left(self.frames["time"], time)
        if early in (0, len(self)):
            return (self, NO_TRAFFIC) if early else (NO_TRAFFIC, self)
        return self.take(slice(early)), self.take(slice(early, None))

    def frame(self, row: np.void) -> bytes:
        return bytes(self.data[row["frame_at"] : row["frame_end"]])

    def network(self, row: np.void) -> bytes:
        """From the IP or ARP header on."""
        return self._from(row, "network_at")

    def transport(self, row: np.void) -> bytes:
        """From the TCP, UDP or ICMP header on."""
        return self._from(row, "transport_at")

    def payload(self, row: np.void) -> bytes:
        """What was captured after the TCP or UDP header, or after the first eight bytes of ICMP."""
        return self._from(row, "payload_at")

    def peek(self, rows: Packets, dtype: DTypeLike, offset: Array | int = 0, at: str = "payload_at") -> Array:
        """A value from each row's payload, or from another position. Zero where it is not all there."""
        start = rows[at].astype(np.intp) + offset
        values = gather(self.data, dtype, start)
        values[start + np.dtype(dtype).itemsize > packet_end(rows)] = np.zeros((), dtype)
        return values

    def _from(self, row: np.void, position: str) -> bytes:
        end, size = int(row["frame_end"]), int(row["ip_size"])
        return bytes(self.data[row[position] : min(end, int(row["network_at"]) + size) if size else end])


def packet_end(rows: Packets) -> Array:
    """Where the captured bytes of each row end, before any padding that its link added."""
    end, size = rows["frame_end"], rows["ip_size"]
    return np.where(size > 0, np.minimum(end, rows["network_at"] + size), end)


NO_TRAFFIC = Traffic(NO_PACKETS)
