"""The headers of the latest packets, so that an incident's capture can begin before its alert.

Packets are sorted into lanes by their two MACs, protocol and TCP flags. Each lane has a credit that
refills slowly, and is thinned out when that is spent. So a download or a flood takes only its own lanes'
share, and costs little more than finding the lanes.
"""

from collections import deque

import numpy as np

from edge_ids.batch.arrays import Array, join_records, mask_of, one_of
from edge_ids.decode.packets import ACK, ARP, ICMP6, LATER_FRAGMENT, UDP, Packets
from edge_ids.decode.traffic import Traffic

MAX_BYTES = 4 << 20
DNS_PORT, DHCP_PORTS = 53, (67, 68, 546, 547)
NEIGHBOUR_DISCOVERY = range(133, 138)
# `size` bytes of each frame follow one another in the data; `headers` of them come before the payload.
KEPT = np.dtype(
    [
        *((name, "2u8") for name in ("src_ip", "dst_ip")),
        *((name, "V6") for name in ("src_mac", "dst_mac")),
        ("time", "i8"),
        ("wire_size", "u4"),
        *((name, "u2") for name in ("src_port", "dst_port", "ether_type", "link_type", "size", "headers")),
        *((name, "u1") for name in ("ip_version", "protocol", "icmp_type")),
    ]
)
_COPIED = [name for name in KEPT.names or () if name not in ("size", "headers")]

_LANE_BITS = 8
_BURST, _PER_SECOND = 1024, 20  # packets of one lane
_MOST_AT_ONCE = 4096  # forged MACs fill every lane
_FAST_FRAMES, _STREAM_STRIDE = 2000, 127  # so many frames in a tenth of a second are a fast link
_LONGEST_FRAME = 640
_ARP_BYTES = 28
_SMALL_FRAMES, _SMALL_BYTES = 256, 1 << 18  # a smaller batch is only copied, and waits for more
_MAC = np.dtype([("high", "u2"), ("low", "u4")])
_ODD = np.uint64(0x9E3779B97F4A7C15)
_GOLDEN = 0.6180339887498949
_HAS_CONTENT = mask_of((DNS_PORT, *DHCP_PORTS))


class HeaderRing:
    def __init__(self) -> None:
        self._chunks: deque[tuple[Array, bytes]] = deque()
        self._bytes = 0
        self._waiting: list[Traffic] = []
        self._waiting_frames = self._waiting_bytes = 0
        self._credit = np.full(1 << _LANE_BITS, float(_BURST))
        self._credited_at = 0
        self._spread = np.zeros(0, np.float32)

    def add(self, traffic: Traffic) -> None:
        if not len(traffic):
            return
        if len(traffic) >= _SMALL_FRAMES or len(traffic.data) >= _SMALL_BYTES:
            self._settle()
            self._keep(traffic)
            return
        self._waiting.append(Traffic(traffic.frames.copy(), bytes(traffic.data)))
        self._waiting_frames += len(traffic)
        self._waiting_bytes += len(traffic.data)
        if self._waiting_frames >= _SMALL_FRAMES or self._waiting_bytes >= _SMALL_BYTES:
            self._settle()

    def between(self, start: int, end: int) -> tuple[Array, bytes]:
        """Rows of dtype KEPT and their bytes. They cover the span, and may reach beyond it."""
        self._settle()
        chunks = [each for each in self._chunks if each[0]["time"][-1] >= start and each[0]["time"][0] <= end]
        if not chunks:
            return np.zeros(0, KEPT), b""
        return join_records([rows for rows, _ in chunks]), b"".join(data for _, data in chunks)

    def _settle(self) -> None:
        if self._waiting:
            self._keep(Traffic.join(self._waiting))
            self._waiting, self._waiting_frames, self._waiting_bytes = [], 0, 0

    def _keep(self, traffic: Traffic) -> None:
        frames = self._thinned(_without_most_of_a_stream(traffic.frames))
        # What the decoder did not understand may be anything, such as a PPPoE login.
        is_understood = one_of(frames["uncounted"], (0, LATER_FRAGMENT)) | (frames["ether_type"] == ARP)
        frames = frames.compress(is_understood & (frames["frame_end"] > frames["frame_at"]))
        if not len(frames):
            return
        rows = np.empty(len(frames), KEPT)
        for name in _COPIED:
            rows[name] = frames[name]
        rows["headers"], rows["size"] = _lengths(frames)
        data = _first_bytes(traffic, frames["frame_at"], rows["size"])
        self._chunks.append((rows, data))
        self._bytes += rows.nbytes + len(data)
        while self._bytes > MAX_BYTES and len(self._chunks) > 1:
            rows, data = self._chunks.popleft()
            self._bytes -= rows.nbytes + len(data)

    def _thinned(self, frames: Packets) -> Packets:
        now = int(frames["time"][-1])
        seconds = max(now - self._credited_at, 0) / 1000
        # A batch from a file may span hours, and is given what those hours would have earned.
        limit = _BURST + _PER_SECOND * (now - int(frames["time"][0])) / 1000
        credit = np.minimum(self._credit + _PER_SECOND * seconds, limit)
        lanes = _lanes(frames)
        asked = np.bincount(lanes, minlength=len(credit))
        granted = np.minimum(asked, credit)
        self._credit, self._credited_at = credit - granted, now
        granted *= min((_MOST_AT_ONCE + limit - _BURST) / max(granted.sum(), 1), 1)
        if (granted == asked).all():
            return frames
        if len(self._spread) < len(frames):  # evenly spread fractions, in no step with any pattern of traffic
            self._spread = (np.arange(1, 2 * len(frames)) * _GOLDEN % 1).astype(np.float32)
        share = (granted / np.maximum(asked, 1)).astype(np.float32)
        return frames.take(np.flatnonzero(self._spread[: len(frames)] < share.take(lanes)))


def _without_most_of_a_stream(frames: Packets) -> Packets:
    """A fast TCP stream is nearly all bare ACKs, and one field finds those for less than the lanes cost."""
    if len(frames) < _FAST_FRAMES * max((int(frames["time"][-1]) - int(frames["time"][0])) / 100, 1):
        return frames
    wanted = frames["tcp_flags"] != ACK
    wanted[::_STREAM_STRIDE] = True
    return frames if wanted.all() else frames.take(np.flatnonzero(wanted))


def _lanes(frames: Packets) -> Array:
    mixed = frames["tcp_flags"].astype(np.uint64)
    mixed += frames["protocol"].astype(np.uint16) << 8
    for name in ("src_mac", "dst_mac"):
        mixed *= _ODD
        mixed += frames[name].view(_MAC)["low"]
    mixed *= _ODD
    return (mixed >> np.uint64(64 - _LANE_BITS)).view(np.int64)


def _lengths(frames: Packets) -> tuple[Array, Array]:
    """How many bytes of each frame are headers, and how many to keep."""
    is_whole = frames["uncounted"] == 0
    fixed = np.select([frames["ether_type"] == ARP, frames["ip_version"] == 6], [_ARP_BYTES, 48], 20)
    headers = np.where(is_whole, frames["payload_at"], frames["network_at"] + fixed)
    is_named = _HAS_CONTENT[frames["src_port"]] | _HAS_CONTENT[frames["dst_port"]]
    is_discovery = (frames["protocol"] == ICMP6) & one_of(frames["icmp_type"], NEIGHBOUR_DISCOVERY)
    has_content = is_whole & (is_discovery | is_named & (frames["protocol"] == UDP))
    captured = np.minimum(frames["frame_end"] - frames["frame_at"], _LONGEST_FRAME)
    headers = (headers - frames["frame_at"]).clip(0, captured)
    return headers, np.where(has_content, captured, headers)


def _first_bytes(traffic: Traffic, starts: Array, sizes: Array) -> bytes:
    sizes = sizes.astype(np.int32)
    ends = sizes.cumsum(dtype=np.int32)
    places = np.repeat(starts - (ends - sizes), sizes) + np.arange(ends[-1], dtype=np.int32)
    return bytes(np.frombuffer(traffic.data, np.uint8).take(places, mode="clip").data)
