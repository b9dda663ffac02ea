"""What a decoding step works on: the frames that have the same kind of header next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from edge_ids.batch.arrays import Array
from edge_ids.decode.frames import Frames, gather
from edge_ids.decode.packets import PACKET

# A kind of header is an EtherType, or a link type or IP protocol added to one of these.
LINK, PROTOCOL = 0x1_0000, 0x2_0000
IP, ETHERNET, PPP = 0x0800, LINK + 1, LINK + 9
NOTHING = 0  # no step reads this kind, so the frame ends here


class Progress:
    """What is known so far about each frame of a batch."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self.frame_end = frames.start + frames.captured
        self.ip_end = np.zeros(len(frames), np.int64)  # where the IP packet would end if none were cut off
        self.packets = np.zeros(len(frames), PACKET)
        self.decoded = np.zeros(len(frames), np.bool_)
        self.tunnels: list[tuple[Array, Array]] = []  # rows and their outer packets, outermost first


@dataclass(frozen=True)
class Layer:
    progress: Progress
    rows: Array
    position: Array  # of this header in the frames' data

    def read(self, dtype: DTypeLike, offset: Array | int = 0) -> Array:
        return gather(self.progress.frames.data, dtype, self.position + offset)

    def number(self, dtype: str, offset: Array | int = 0) -> Array:
        return self.read(dtype, offset).astype(np.int64)

    def store(self, field: str, values: Array | int) -> None:
        self.progress.packets[field][self.rows] = values

    def where(self, chosen: Array) -> "Layer":
        return Layer(self.progress, self.rows[chosen], self.position[chosen])


# A step gives the kind of the next header and the length of its own.
Next = tuple[Array | int, Array | int]
Step = Callable[[Layer], Next]
