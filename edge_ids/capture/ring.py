"""One interface's packet socket, whose ring the kernel fills and numpy reads a few blocks at a time.

The layouts are those of TPACKET_V3 in linux/if_packet.h.
"""

import mmap
import socket
import struct
from collections import deque
from contextlib import ExitStack

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture import packet_socket
from edge_ids.capture.filtering import with_trimming
from edge_ids.capture.folding import decode_folded, is_worth_folding
from edge_ids.capture.kernel_counts import KernelCounts
from edge_ids.capture.libpcap import CaptureError, Probe
from edge_ids.capture.packet_socket import ALL_PROTOCOLS, SOL_PACKET
from edge_ids.capture.walk import NO_GUESSES, walk
from edge_ids.decode.decoder import decode
from edge_ids.decode.frames import PADDING, Frames, gather
from edge_ids.decode.traffic import NO_TRAFFIC, Traffic

BLOCK_TIMEOUT_MS = 50  # after this the kernel hands over a block that is not full
_BLOCK_BYTES = 1 << 15  # a quiet link leaves most of each empty. The kernel cuts a longer frame to fit
_BURST = 20  # frames between two looks
_MOST_BYTES = 2 << 20  # read at once
_WORTH_GUESSING = 256  # frames

_ADD_MEMBERSHIP, _RX_RING, _VERSION, _TPACKET_V3, _PROMISCUOUS = 1, 5, 10, 2, 1
_READY, _HAS_VLAN, _HAS_VLAN_TYPE = 0x01, 0x10, 0x40
_LOOPBACK = 772
_ETHERNET, _COOKED = 1, 113
_COOKED_BYTES, _TAG_BYTES = 16, 4
_LINK_BYTES = {_ETHERNET: 14, _COOKED: _COOKED_BYTES}  # of the link types that end in an EtherType
_STATUS_AT = 8
_block_at = struct.Struct("8x4I").unpack_from  # status, frames, and where they begin and end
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
            self._link_type, chosen = probe.link_type, probe.compile(bpf or "")
            instructions = with_trimming(probe, chosen)
        self.is_behind = False  # the last read left some blocks
        self._blocks, self._next, self._drops = buffer_bytes // _BLOCK_BYTES, 0, 0
        self._ready: deque[int] = deque()  # where the blocks begin that were seen to wait
        self.has_burst = False  # they came faster than a few devices' everyday chatter does
        self._has_failed = False
        kind = socket.SOCK_DGRAM if self._link_type == _COOKED else socket.SOCK_RAW
        protocol = socket.htons(ALL_PROTOCOLS) if name == "any" else 0  # else nothing comes before `bind`
        try:
            with ExitStack() as undo:
                self._socket = undo.enter_context(packet_socket.filtered(kind, protocol, instructions))
                self._start(name)
                undo.pop_all()
        except OSError as error:
            raise CaptureError(error.strerror or str(error)) from error
        self.counts = KernelCounts(self._socket, chosen)

    def _start(self, name: str) -> None:
        link = self._socket
        link.setsockopt(SOL_PACKET, _VERSION, _TPACKET_V3)
        layout = _BLOCK_BYTES, self._blocks  # of the blocks, and again of "frames", which V3 only checks
        link.setsockopt(SOL_PACKET, _RX_RING, struct.pack("7I", *layout, *layout, BLOCK_TIMEOUT_MS, 0, 0))
        self._bytes = memoryview(mmap.mmap(link.fileno(), _BLOCK_BYTES * self._blocks))
        if name != "any":
            membership = struct.pack("iHH8x", socket.if_nametoindex(name), _PROMISCUOUS, 0)
            link.setsockopt(SOL_PACKET, _ADD_MEMBERSHIP, membership)
            link.bind((name, ALL_PROTOCOLS))

    def fullness(self) -> float:
        """The share of the blocks that wait to be read. Each look costs only the blocks that are new."""
        new = 0
        while len(self._ready) < self._blocks:
            at = (self._next + len(self._ready)) % self._blocks * _BLOCK_BYTES
            status, frames, _, _ = _block_at(self._bytes, at)
            if not status & _READY:
                break
            self._ready.append(at)
            new += frames
        self.has_burst |= new >= _BURST
        return len(self._ready) / self._blocks

    def has_failed(self) -> bool:
        """Whether the interface has gone down or away since the ring was opened."""
        self._has_failed |= self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0
        return self._has_failed

    def drops(self) -> int:
        """Packets that the kernel dropped since opening, because they were not read in time."""
        self._drops += packet_socket.statistics(self._socket)[1]
        return self._drops

    def read(self, enough: int, folding: bool) -> Traffic:
        """The frames of the blocks that are ready, or of the first that hold `enough`."""
        self.is_behind = False
        if not self.fullness():
            return NO_TRAFFIC
        self.drops()  # takes the ring's lock, after which ARM too must show all that the kernel wrote
        taken, pieces, count, size = [], [], 0, 0
        while self._ready and count < enough and size < _MOST_BYTES:
            taken.append(at := self._ready.popleft())
            _, frames, start, end = _block_at(self._bytes, at)
            pieces.append(self._bytes[at + start : at + end])
            count, size = count + frames, size + end - start
        data = bytearray().join([*pieces, PADDING])
        for at in taken:
            struct.pack_into("I", self._bytes, at + _STATUS_AT, 0)
        self._next = (self._next + len(taken)) % self._blocks
        self.is_behind = self.has_burst = bool(self._ready)
        return self._decode(data, count, folding) if count else NO_TRAFFIC

    def _decode(self, data: bytearray, count: int, folding: bool) -> Traffic:
        starts = _records(data, count)
        record, address = gather(data, _RECORD, starts), gather(data, _ADDRESS, starts[:1] + _ADDRESS_AT)
        if self._link_type == _COOKED or address["hardware"][0] == _LOOPBACK:  # or else the first says it all
            address = gather(data, _ADDRESS, starts + _ADDRESS_AT)
        frames = _frames(data, starts, record, address, self._link_type)
        is_echo = address["hardware"] == _LOOPBACK  # which shows each packet going out and coming in
        if is_echo.any():
            return decode(frames[~is_echo | (address["direction"] != socket.PACKET_OUTGOING)])
        if not (folding and is_worth_folding(frames, self.counts.is_counting)):
            return decode(frames)
        traffic = decode_folded(frames, starts + record["network"], record["vlan"])
        self.counts.choose(traffic)
        return traffic

    def close(self) -> None:
        """The ring goes with the last view of it."""
        self.counts.close()
        self._socket.close()
        del self._bytes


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


def _frames(data: bytearray, starts: Array, record: Array, address: Array, link_type: int) -> Frames:
    """Puts back in front of each frame what the kernel keeps apart from it, as libpcap would."""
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
    return Frames(data, start, captured, captured + missing, time, link_types, interfaces)


def _write(data: bytearray, positions: Array, values: Array) -> None:
    plain = f"V{values.itemsize}"
    np.ndarray(len(data) - values.itemsize + 1, plain, data, strides=1)[positions] = values.view(plain)
