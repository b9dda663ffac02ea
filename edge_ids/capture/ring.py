"""One interface's packet socket, whose ring the kernel fills and numpy reads a few blocks at a time.

The layouts are those of TPACKET_V3 in linux/if_packet.h.
"""

import mmap
import socket
import struct
from contextlib import ExitStack

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture.filtering import kernel_filter
from edge_ids.capture.folding import decode_folded
from edge_ids.capture.libpcap import CaptureError, Probe
from edge_ids.capture.walk import NO_GUESSES, walk
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import PADDING, Frames, gather
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic

BLOCK_TIMEOUT_MS = 50  # after this the kernel hands over a block that is not full
_BLOCK_BYTES = 1 << 16
_BURST_IN_BLOCK, _BURST_IN_ALL = 16, 100  # frames
_WORTH_GUESSING = 256  # frames

_SOL_PACKET, _ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION, _TPACKET_V3 = 263, 1, 5, 6, 10, 2
_ATTACH_FILTER, _PROMISCUOUS, _ALL_PROTOCOLS = 26, 1, 3
_READY, _HAS_VLAN, _HAS_VLAN_TYPE = 0x01, 0x10, 0x40
_LOOPBACK = 772
_ETHERNET, _COOKED = 1, 113
_COOKED_BYTES, _TAG_BYTES = 16, 4
_LINK_BYTES = {_ETHERNET: 14, _COOKED: _COOKED_BYTES}  # of the link types that end in an EtherType
_STATUS, _COUNT, _FIRST, _LENGTH = 2, 3, 4, 5  # the words of a block's header
_RECORD = np.dtype(
    [
        *((name, "u4") for name in ("next", "seconds", "nanoseconds", "captured", "sent", "status")),
        *(
            ("frame", "u2"),
            ("network", "u2"),
            ("hash", "u4"),
            ("vlan", "u4"),
            ("vlan_type", "u2"),
            ("", "u2"),
        ),
    ]
)
_OFFSETS_WORD = 3  # of eight bytes: `frame`, `network`, and a hash that is left at zero
_ADDRESS_AT = 48  # in a record: a struct sockaddr_ll
_ADDRESS = np.dtype(
    [
        ("family", "u2"),
        ("protocol", ">u2"),
        ("interface", "u4"),
        ("hardware", "u2"),
        ("direction", "u1"),
        ("length", "u1"),
        ("mac", "V8"),
    ]
)
_COOKED_HEADER = np.dtype(
    [("direction", ">u2"), ("hardware", ">u2"), ("length", ">u2"), ("mac", "V8"), ("protocol", ">u2")]
)
_sizes_at = struct.Struct("12xI8xH").unpack_from


class Ring:
    """Opening raises CaptureError with the cause."""

    def __init__(self, name: str, bpf: str | None, buffer_bytes: int) -> None:
        with Probe(name) as probe:
            self._link_type, instructions = probe.link_type, kernel_filter(probe, bpf)
        self.is_behind = False  # the last read left some blocks
        self._next = self._drops = 0
        kind = socket.SOCK_DGRAM if self._link_type == _COOKED else socket.SOCK_RAW
        protocol = socket.htons(_ALL_PROTOCOLS) if name == "any" else 0  # else nothing comes before `bind`
        try:
            with ExitStack() as undo:
                self._socket = undo.enter_context(socket.socket(socket.AF_PACKET, kind, protocol))
                self._start(name, instructions, buffer_bytes // _BLOCK_BYTES)
                undo.pop_all()
        except OSError as error:
            raise CaptureError(error.strerror or str(error)) from error

    def _start(self, name: str, instructions: Array, blocks: int) -> None:
        link = self._socket
        program = struct.pack("HP", len(instructions), instructions.ctypes.data)
        link.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, program)
        link.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
        layout = _BLOCK_BYTES, blocks  # of the blocks, and again of "frames", which V3 only checks
        link.setsockopt(_SOL_PACKET, _RX_RING, struct.pack("7I", *layout, *layout, BLOCK_TIMEOUT_MS, 0, 0))
        memory = mmap.mmap(link.fileno(), _BLOCK_BYTES * blocks)
        self._bytes = memoryview(memory)
        self._headers = np.frombuffer(memory, np.uint32).reshape(blocks, -1)[:, : _LENGTH + 1]
        if name != "any":
            membership = struct.pack("iHH8x", socket.if_nametoindex(name), _PROMISCUOUS, 0)
            link.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
            link.bind((name, _ALL_PROTOCOLS))

    def has_frames(self) -> bool:
        return bool(self._headers[self._next, _STATUS] & _READY)

    def fullness(self) -> float:
        """The share of the blocks that wait to be read."""
        return np.count_nonzero(self._headers[:, _STATUS]) / len(self._headers)

    def has_burst(self) -> bool:
        """Whether more frames wait than a few devices' everyday chatter would leave."""
        counts = self._headers[:, _COUNT] * (self._headers[:, _STATUS] > 0)
        return bool(counts.max() >= _BURST_IN_BLOCK or counts.sum() >= _BURST_IN_ALL)

    def has_failed(self) -> bool:
        """Whether the interface has gone down or away since this was last asked."""
        return self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0

    def drops(self) -> int:
        """Packets that the kernel dropped since opening, because they were not read in time."""
        _, dropped, _ = struct.unpack("3I", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))
        self._drops += int(dropped)
        return self._drops

    def read(self, enough: int, folding: bool) -> Traffic:
        """The frames of the blocks that are ready, or of the first that hold `enough`."""
        blocks = (self._next + np.arange(len(self._headers))) % len(self._headers)
        is_ready = self._headers[blocks, _STATUS] & _READY
        blocks = blocks[: len(blocks) if is_ready.all() else is_ready.argmin()]
        if not len(blocks):
            self.is_behind = False
            return NO_TRAFFIC
        self.drops()  # takes the ring's lock, after which ARM too must show all that the kernel wrote
        headers = self._headers[blocks]
        taken = headers[:, _COUNT].cumsum().searchsorted(enough) + 1
        self.is_behind = bool(taken < len(blocks))
        blocks, headers = blocks[:taken], headers[:taken]
        spans = (_BLOCK_BYTES * blocks[:, None] + headers[:, _FIRST:]).tolist()
        data = bytearray().join([*(self._bytes[start:end] for start, end in spans), PADDING])
        self._headers[blocks, _STATUS] = 0
        self._next, count = (int(blocks[-1]) + 1) % len(self._headers), int(headers[:, _COUNT].sum())
        return _decode(data, _records(data, count), self._link_type, folding) if count else NO_TRAFFIC

    def close(self) -> None:
        """The ring goes with the last view of it."""
        self._socket.close()
        del self._bytes, self._headers


def _records(data: bytearray, count: int) -> Array:
    """Where each record begins. They are aligned to eight bytes, and most have the same offsets."""
    end, guesses, sizes = len(data) - len(PADDING), NO_GUESSES, NO_GUESSES
    if count >= _WORTH_GUESSING:
        words = np.frombuffer(data, "<u8", end // 8)
        guesses = 8 * np.flatnonzero(words[_OFFSETS_WORD:] == words[_OFFSETS_WORD])
        found = gather(data, _RECORD, guesses)
        sizes = found["frame"] + found["captured"].astype(np.intp) + 7 & ~7
        stated = found["next"].copy()  # zero in a block's last record
        plausible = (sizes > _ADDRESS_AT) & (sizes <= _BLOCK_BYTES) & ((stated == sizes) | (stated == 0))
        guesses, sizes = guesses[plausible], sizes[plausible]
    return walk(0, end, guesses, sizes, lambda at: sum(_sizes_at(data, at)) + 7 & ~7)


def _decode(data: bytearray, starts: Array, link_type: int, folding: bool) -> Traffic:
    """Puts back in front of each frame what the kernel keeps apart from it, as libpcap would."""
    record, address = gather(data, _RECORD, starts), gather(data, _ADDRESS, starts[:1] + _ADDRESS_AT)
    if link_type == _COOKED or address["hardware"][0] == _LOOPBACK:  # or else the first says it all
        address = gather(data, _ADDRESS, starts + _ADDRESS_AT)
    start = starts + record["frame"]
    end, missing = start + record["captured"], record["sent"] - record["captured"]
    if link_type == _COOKED:
        header = np.empty(len(starts), _COOKED_HEADER)
        for name in _COOKED_HEADER.names or ():
            header[name] = address[name]
        start -= _COOKED_BYTES
        _write(data, start, header)
    tagged = np.flatnonzero(record["status"] & _HAS_VLAN > 0)
    if len(tagged) and link_type in _LINK_BYTES:
        before_type, tags = _LINK_BYTES[link_type] - 2, record.take(tagged)
        kind = np.where(tags["status"] & _HAS_VLAN_TYPE, tags["vlan_type"], 0x8100).astype(np.uint32)
        _write(data, start[tagged] - _TAG_BYTES, gather(data, f"V{before_type}", start[tagged]))
        start[tagged] -= _TAG_BYTES
        _write(data, start[tagged] + before_type, (kind << 16 | tags["vlan"] & 0xFFFF).astype(">u4"))
    time = record["seconds"].astype(np.int64) * 1000 + record["nanoseconds"].copy() // 1_000_000
    link_types = np.broadcast_to(np.uint16(link_type), len(starts))
    interfaces, captured = np.broadcast_to(address["interface"], len(starts)), end - start
    frames = Frames(data, start, captured, captured + missing, time, link_types, interfaces)
    is_echo = address["hardware"] == _LOOPBACK  # which shows each packet going out and coming in
    if is_echo.any():
        return decode(frames[~is_echo | (address["direction"] != socket.PACKET_OUTGOING)])
    return decode_folded(frames, starts + record["network"], record["vlan"]) if folding else decode(frames)


def _write(data: bytearray, positions: Array, values: Array) -> None:
    plain = f"V{values.itemsize}"
    np.ndarray(len(data) - values.itemsize + 1, plain, data, strides=1)[positions] = values.view(plain)
