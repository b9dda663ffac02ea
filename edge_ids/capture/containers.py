"""The pcap and pcapng file formats: chunks of bytes in, frames out.

libpcap refuses pcapng files whose interfaces differ, and cannot say where a file is damaged.
"""

import struct
from collections.abc import Iterable, Iterator

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.decode.frames import PADDING, Frames, gather

MAX_FRAME_BYTES = 262_144
MAX_BLOCK_BYTES = 16 << 20
MAX_INTERFACES = 4_096

_PCAPNG_MAGIC = b"\n\r\r\n"
# Magic number: (fractions of a millisecond, bytes in a record's header). The last is what Fritz!Box writes.
_PCAP_KINDS = {0xA1B2C3D4: (1_000, 16), 0xA1B23C4D: (1_000_000, 16), 0xA1B2CD34: (1_000, 24)}
_PCAP_MAGICS = {
    struct.pack(f"{order}I", magic): (order, *kind) for magic, kind in _PCAP_KINDS.items() for order in "<>"
}
_PCAP_HEADER_BYTES = 24
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class DamageError(Exception):
    """Nothing more can be read. The message completes a sentence that starts with the file's name."""


def is_capture(start: bytes) -> bool:
    return start[:4] == _PCAPNG_MAGIC or start[:4] in _PCAP_MAGICS


def read_frames(chunks: Iterable[bytes]) -> Iterator[Frames]:
    """Every frame up to the end or the damage. The first chunk must pass `is_capture`."""
    container: _Pcap | _Pcapng | None = None
    rest, offset = b"", 0
    for chunk in chunks:
        container = container or (_Pcapng() if chunk.startswith(_PCAPNG_MAGIC) else _Pcap())
        data = b"".join((rest, chunk, PADDING))
        end = len(data) - len(PADDING)
        try:
            yield from filter(len, container.split(data, end))
        except _BadRecordError as error:
            raise DamageError(f"is damaged at byte {offset + container.position:,} ({error})") from None
        rest, offset = data[container.position : end], offset + container.position
    if rest:
        raise DamageError(f"is cut off in the record at byte {offset:,}")


class _BadRecordError(Exception):
    pass


class _Pcap:
    def __init__(self) -> None:
        self.position = 0  # of the first record that `split` left
        self._header = b""

    def split(self, data: bytes, end: int) -> Iterator[Frames]:
        self.position = position = 0
        if not self._header:
            if end < _PCAP_HEADER_BYTES:
                return
            self._header, position = data[:_PCAP_HEADER_BYTES], _PCAP_HEADER_BYTES
        order, per_millisecond, header_bytes = _PCAP_MAGICS[self._header[:4]]
        captured_at = struct.Struct(f"{order}8xI").unpack_from
        positions = []
        while position < end:  # the only work that is done frame by frame
            positions.append(position)
            position += captured_at(data, position)[0] + header_bytes
        starts = np.array(positions, np.int64)
        seconds, fraction, captured, sent = _words(data, order, 4, starts)
        oversize = (captured > MAX_FRAME_BYTES) & (starts + header_bytes <= end)
        whole = _count_before(oversize | (starts + header_bytes + captured > end))
        self.position = positions[whole] if whole < len(positions) else end
        link_type = struct.unpack_from(f"{order}I", self._header, 20)[0] & 0xFFFF
        time = seconds * 1000 + fraction // per_millisecond
        yield Frames(data, starts + header_bytes, captured, sent, time, np.full(len(time), link_type))[:whole]
        if oversize.any():
            raise _BadRecordError(f"a packet claims {captured[whole]:,} bytes")


class _Pcapng:
    def __init__(self) -> None:
        self.position = 0  # of the first block that `split` left
        self._order = "<"
        self._interfaces: list[tuple[int, int, int]] = []  # link type, ticks a second, offset in seconds

    def split(self, data: bytes, end: int) -> Iterator[Frames]:
        self.position = 0
        while True:
            positions, position = self._packet_blocks(data, end)
            if positions:
                yield from self._frames(data, np.array(positions))
            self.position = position
            if not self._enter_block(data, end):
                return

    def _packet_blocks(self, data: bytes, end: int) -> tuple[list[int], int]:
        """The packet blocks that come next, and the position after them."""
        header_at = struct.Struct(f"{self._order}II").unpack_from
        positions: list[int] = []
        position = self.position
        while True:
            kind, size = header_at(data, position)
            if kind not in (_PACKET, _SIMPLE_PACKET, _OLD_PACKET) or size < 16 or position + size > end:
                return positions, position
            positions.append(position)
            position += size

    def _enter_block(self, data: bytes, end: int) -> bool:
        """Take in the block that ended a run of packets, if all of it is there."""
        start = self.position
        if start + 12 > end:
            return False
        if data.startswith(_PCAPNG_MAGIC, start):
            if data[start + 8 : start + 12] not in _BYTE_ORDERS:
                raise _BadRecordError("a section has no byte order")
            self._order, self._interfaces = _BYTE_ORDERS[data[start + 8 : start + 12]], []
        kind, size = struct.unpack_from(f"{self._order}II", data, start)
        if size % 4 or not (20 if kind == _INTERFACE else 12) <= size <= MAX_BLOCK_BYTES:
            raise _BadRecordError(f"a block claims {size:,} bytes")
        if start + size > end:
            return False
        if data[start + 4 : start + 8] != data[start + size - 4 : start + size]:
            raise _BadRecordError("a block's two lengths differ")
        if kind == _INTERFACE:
            self._add_interface(data[start + 8 : start + size - 4])
        self.position += size
        return True

    def _add_interface(self, body: bytes) -> None:
        ticks, offset, position = 10**6, 0, 8
        while position + 4 < len(body):
            code, size = struct.unpack_from(f"{self._order}HH", body, position)
            value = body[position + 4 : position + 4 + size]
            if code == _RESOLUTION_OPTION and value:
                ticks = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == _OFFSET_OPTION and len(value) == 8:
                (offset,) = struct.unpack(f"{self._order}q", value)
            position += 4 + size + -size % 4
        if ticks > 10**15:
            raise _BadRecordError("an interface has an impossible time resolution")
        if len(self._interfaces) == MAX_INTERFACES:
            raise _BadRecordError(f"there are more than {MAX_INTERFACES:,} interfaces")
        self._interfaces.append((struct.unpack_from(f"{self._order}H", body)[0], ticks, offset))

    def _frames(self, data: bytes, starts: Array) -> Iterator[Frames]:
        kind, size, interface, high, low, captured, sent = _words(data, self._order, 7, starts)
        interface = np.where(kind == _OLD_PACKET, gather(data, f"{self._order}u2", starts + 8), interface)
        simple = kind == _SIMPLE_PACKET  # has only a length, in the place of the interface
        sent[simple] = interface[simple]
        captured[simple] = np.minimum(sent, size - 16)[simple]
        interface[simple] = high[simple] = low[simple] = 0
        header_bytes = np.where(simple, 12, 28)
        bad = (interface >= len(self._interfaces)) | (header_bytes + captured + 4 > size)
        whole = _count_before(bad | (gather(data, f"{self._order}u4", starts + size - 4) != size))
        if whole:
            link_type, ticks, offset = np.array(self._interfaces).take(interface, axis=0, mode="clip").T
            stamp = (high << 32 | low).view(np.uint64)
            seconds, fraction = (part.view(np.int64) for part in np.divmod(stamp, ticks.astype(np.uint64)))
            time = (seconds + offset) * 1000 + fraction * 1000 // ticks
            yield Frames(data, starts + header_bytes, captured, sent, time, link_type)[:whole]
        if whole < len(starts):
            self.position = int(starts[whole])
            raise _BadRecordError("a packet's block contradicts itself")


def _words(data: bytes, order: str, count: int, positions: Array) -> Array:
    """The first 32-bit words at each position, one row a word."""
    words = gather(data, f"V{4 * count}", positions).view(f"{order}u4").reshape(-1, count)
    return words.T.astype(np.int64, order="C")


def _count_before(flags: Array) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)
