"""The pcap and pcapng file formats: bytes in, frames out.

libpcap refuses pcapng files whose interfaces differ, and cannot say where a file is damaged.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture.walk import NO_GUESSES, find_pairs, walk
from edge_ids.decode.frames import BATCH_FRAMES, PADDING, Frames, gather

MAX_FRAME_BYTES = 262_144
MAX_BLOCK_BYTES = 16 << 20
MAX_INTERFACES = 4_096
MOST_CHUNK_BYTES, _FIRST_CHUNK_BYTES = 6 << 20, 1 << 20
_GUESSING_BELOW_BYTES = 2_000  # of a usual record; larger ones are quicker to walk than to search
_ROOMY_BYTES = 300  # likewise; then few records are shorter than 64 bytes

_PCAPNG_MAGIC = b"\n\r\r\n"
# Magic number: (fractions of a millisecond, bytes in a record's header). The last is what Fritz!Box writes.
_PCAP_KINDS = {0xA1B2C3D4: (1_000, 16), 0xA1B23C4D: (1_000_000, 16), 0xA1B2CD34: (1_000, 24)}
_PCAP_MAGICS = {
    struct.pack(f"{order}I", magic): (order, *kind) for magic, kind in _PCAP_KINDS.items() for order in "<>"
}
_PCAP_HEADER_BYTES = 24
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class DamageError(Exception):
    """Nothing more can be read. The message completes a sentence that starts with the file's name."""


class UnknownFormatError(Exception):
    """Its message, too, completes such a sentence."""


class ByteStream(Protocol):
    def readinto(self, buffer: memoryview, /) -> int: ...


def read_frames(
    source: ByteStream, most_bytes: Callable[[], int] = lambda: MOST_CHUNK_BYTES
) -> Iterator[Frames]:
    """Every frame up to the end or the damage, from chunks that hold about one batch."""
    container: _Pcap | _Pcapng | None = None
    rest, offset, count, wanted = memoryview(b""), 0, 0, _FIRST_CHUNK_BYTES
    while True:
        size = len(rest) + max(min(wanted, most_bytes()), len(rest))
        data = np.empty(size + len(PADDING), np.uint8).data
        data[: len(rest)] = rest
        end, damage = _fill(source, data[:size], len(rest))
        data = data[: end + len(PADDING)]
        data[end:] = PADDING
        if damage and not container and end < len(_PCAPNG_MAGIC):
            raise damage
        container = container or _recognise(bytes(data[: min(end, len(_PCAPNG_MAGIC))]))
        try:
            for frames in filter(len, container.split(data, end, offset // max(count, 1))):
                count += len(frames)
                yield frames
        except _BadRecordError as error:
            raise DamageError(f"is damaged at byte {offset + container.position:,} ({error})") from None
        rest, offset = data[container.position : end], offset + container.position
        if end < size:
            break
        if count:
            wanted = int(0.9 * BATCH_FRAMES * offset / count)
    if damage or rest:
        raise damage or DamageError(f"is cut off in the record at byte {offset:,}")


def _fill(source: ByteStream, buffer: memoryview, end: int) -> tuple[int, DamageError | None]:
    try:
        while end < len(buffer) and (read := source.readinto(buffer[end:])):
            end += read
    except DamageError as error:
        return end, error
    return end, None


def _recognise(magic: bytes) -> "_Pcap | _Pcapng":
    if magic == _PCAPNG_MAGIC:
        return _Pcapng()
    if magic in _PCAP_MAGICS:
        return _Pcap()
    raise UnknownFormatError("is not a pcap or pcapng capture" if magic else "is empty")


class _BadRecordError(Exception):
    pass


class _Pcap:
    def __init__(self) -> None:
        self.position = 0  # of the first record that `split` left
        self._header = b""

    def split(self, data: memoryview, end: int, usual_bytes: int) -> Iterator[Frames]:
        self.position = position = 0
        if not self._header:
            if end < _PCAP_HEADER_BYTES:
                return
            self._header, position = bytes(data[:_PCAP_HEADER_BYTES]), _PCAP_HEADER_BYTES
        order, per_millisecond, header_bytes = _PCAP_MAGICS[self._header[:4]]
        captured_at = struct.Struct(f"{order}8xI").unpack_from
        guesses = sizes = NO_GUESSES
        if usual_bytes < _GUESSING_BELOW_BYTES and position < end:
            # By the upper half of the seconds, which stays for 18 hours.
            half_at = 2 if order == "<" else 0
            (half,) = struct.unpack_from("H", data, position + half_at)
            searched = np.frombuffer(data[position + half_at : end], np.uint8)
            guesses = position + find_pairs(searched, half, 64 if usual_bytes > _ROOMY_BYTES else 32)
            sizes = gather(data, f"{order}u4", guesses + 8).astype(np.intp) + header_bytes
            if not (plausible := sizes <= MAX_FRAME_BYTES).all():
                guesses, sizes = guesses[plausible], sizes[plausible]
        starts = walk(position, end, guesses, sizes, lambda at: captured_at(data, at)[0] + header_bytes)
        seconds, fraction, captured, sent = _words(data, order, 4, starts)
        frames_at = starts + header_bytes
        oversize = (captured > MAX_FRAME_BYTES) & (frames_at <= end)
        whole = _count_before(oversize | (frames_at + captured > end))
        self.position = int(starts[whole]) if whole < len(starts) else end
        link_type = struct.unpack_from(f"{order}I", self._header, 20)[0] & 0xFFFF
        time = seconds * 1000 + fraction // per_millisecond
        link_types, interfaces = np.full(len(time), link_type, np.uint16), np.zeros(len(time), np.uint16)
        yield Frames(data, frames_at, captured, sent, time, link_types, interfaces)[:whole]
        if oversize.any():
            raise _BadRecordError(f"a packet claims {captured[whole]:,} bytes")


class _Pcapng:
    def __init__(self) -> None:
        self.position = 0  # of the first block that `split` left
        self._order = "<"
        self._searched: memoryview | None = None
        self._interfaces: list[tuple[int, int, int]] = []  # link type, ticks a second, offset in seconds

    def split(self, data: memoryview, end: int, usual_bytes: int) -> Iterator[Frames]:
        self.position = 0
        while True:
            starts, position = self._packet_blocks(data, end, usual_bytes < _GUESSING_BELOW_BYTES)
            if len(starts):
                yield from self._frames(data, starts)
            self.position = position
            if not self._enter_block(data, end):
                return

    def _packet_blocks(self, data: memoryview, end: int, guessing: bool) -> tuple[Array, int]:
        """The packet blocks up to the next that changes how they are read, and the position after them."""
        header_at = struct.Struct(f"{self._order}II").unpack_from

        def size_at(position: int) -> int:
            kind, size = header_at(data, position)
            is_plain = kind not in (_SECTION, _INTERFACE) and size >= 12 and not size % 4
            return size if is_plain and position + size <= end else 0

        if self.position >= end or not size_at(self.position):
            return NO_GUESSES, self.position
        guesses = sizes = NO_GUESSES
        if guessing and self._searched is not data:  # once a chunk, however many sections it has
            self._searched = data
            words = np.frombuffer(data[self.position : end - end % 4], f"{self._order}u4")
            guesses = self.position + 4 * np.flatnonzero(words[:-1] == _PACKET)
            sizes = gather(data, f"{self._order}u4", guesses + 4).astype(np.intp)
            plausible = (sizes >= 32) & (sizes % 4 == 0) & (guesses + sizes <= end)
            guesses, sizes = guesses[plausible], sizes[plausible]
        starts = walk(self.position, end, guesses, sizes, size_at)
        return starts, int(starts[-1]) + size_at(starts[-1])

    def _enter_block(self, data: memoryview, end: int) -> bool:
        """Take in the block that ended a run of packets, if all of it is there."""
        start = self.position
        if start + 12 > end:
            return False
        if data[start : start + 4] == _PCAPNG_MAGIC:
            if (mark := bytes(data[start + 8 : start + 12])) not in _BYTE_ORDERS:
                raise _BadRecordError("a section has no byte order")
            self._order, self._interfaces = _BYTE_ORDERS[mark], []
        kind, size = struct.unpack_from(f"{self._order}II", data, start)
        if size % 4 or not (20 if kind == _INTERFACE else 12) <= size <= MAX_BLOCK_BYTES:
            raise _BadRecordError(f"a block claims {size:,} bytes")
        if start + size > end:
            return False
        if data[start + 4 : start + 8] != data[start + size - 4 : start + size]:
            raise _BadRecordError("a block's two lengths differ")
        if kind == _INTERFACE:
            self._add_interface(bytes(data[start + 8 : start + size - 4]))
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

    def _frames(self, data: memoryview, starts: Array) -> Iterator[Frames]:
        kind, size, interface, high, low, captured, sent = _words(data, self._order, 7, starts)
        header_bytes, is_packet = np.full(len(starts), 28), kind == _PACKET
        if not is_packet.all():
            old, simple = kind == _OLD_PACKET, kind == _SIMPLE_PACKET
            interface[old] = gather(data, f"{self._order}u2", starts[old] + 8)
            sent[simple] = interface[simple]  # has only a length, in the place of the interface
            captured[simple] = np.minimum(sent, size - 16)[simple].clip(0)
            interface[simple] = high[simple] = low[simple] = 0
            header_bytes[simple] = 12
            is_packet |= old | simple
        bad = is_packet & ((interface >= len(self._interfaces)) | (header_bytes + captured + 4 > size))
        whole = _count_before(bad | (gather(data, f"{self._order}u4", starts + size - 4) != size))
        if is_packet[:whole].any():
            link_type, ticks, offset = np.array(self._interfaces).T.take(interface, axis=1, mode="clip")
            stamp = (high << 32 | low).view(np.uint64)
            seconds, fraction = (part.view(np.int64) for part in np.divmod(stamp, ticks.view(np.uint64)))
            time = (seconds + offset) * 1000 + fraction * 1000 // ticks
            frames = Frames(data, starts + header_bytes, captured, sent, time, link_type, interface)[:whole]
            yield frames if is_packet.all() else frames[is_packet[:whole]]
        if whole < len(starts):
            self.position = int(starts[whole])
            raise _BadRecordError("a block contradicts itself")


def _words(data: memoryview, order: str, count: int, positions: Array) -> Array:
    """The first 32-bit words at each position, one row a word."""
    words = gather(data, f"V{4 * count}", positions).view(f"{order}u4").reshape(-1, count)
    return words.T.astype(np.int64, order="C")


def _count_before(flags: Array) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)
