"""What a decoding step works on: the frames that have the same kind of header next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from edge_ids.batch.arrays import Array
from edge_ids.decode import packets
from edge_ids.decode.frames import Bytes, gather
from edge_ids.decode.packets import Packets

# A kind of header is an EtherType, or a link type, IP protocol or UDP port added to one of these.
LINK, PORT, PROTOCOL, VERDICT = map(np.int32, (0x1_0000, 0x2_0000, 0x3_0000, 0x3_0100))
ETHERNET, PPP, IP, WIFI = LINK + 1, LINK + 9, LINK + 101, LINK + 105
# These kinds end a frame.
DONE, NOT_IP, LATER_FRAGMENT, MALFORMED, UNREADABLE = (
    VERDICT + reason
    for reason in (0, packets.NOT_IP, packets.LATER_FRAGMENT, packets.MALFORMED, packets.UNREADABLE)
)


class Layer(NamedTuple):
    data: Bytes
    packets: Packets  # what is known so far
    found: dict[str, Any]  # the columns that the step adds to it
    position: Array  # of this header in the data
    ahead: Array | None = None  # the next bytes of each frame, if they are at hand as a matrix

    def read(self, dtype: DTypeLike, offset: Array | int = 0) -> Array:
        if self.ahead is not None and isinstance(offset, int):
            size = np.dtype(dtype).itemsize
            if offset + size <= self.ahead.shape[1]:
                return self.ahead[:, offset : offset + size].view(dtype)[:, 0]
        return gather(self.data, dtype, self.position + offset)

    def number(self, dtype: str, offset: Array | int = 0) -> Array:
        return self.read(dtype, offset).astype(np.int32)


# A step gives the kind of the next header and the length of its own.
Kind = int | np.int32
Next = tuple[Array | Kind, Array | int]
Step = Callable[[Layer], Next]
