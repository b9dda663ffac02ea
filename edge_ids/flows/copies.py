"""Counts once a packet that was captured more than once.

There are three ways to see a packet again, and each is looked for among what the one before has left:

- On another interface, or without its VLAN tag, as on a bridge and its port. One place is kept.
- At the same place, as from a mirror that doubles frames. Since a flood may repeat one packet too, repeats
  go only on a link where they are the rule, and of a long run only every second one.
- After a router, with a TTL lower by one. Across NAT the copy with the device's own address is kept.

Until a sample of the traffic shows a copy, only that sample is looked at.
"""

from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array, Runs, distinct, group, join_records
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.decode.packets import NO_PACKETS, TCP, Packets
from edge_ids.decode.traffic import Traffic

_QUEUE_MS = 500  # the longest that a copy trails its packet, behind a router's queue
_REPEAT_MS = 3
_MOST_REPEATS = 4  # a longer run is a flood
_MOST_COPIED = 3  # bytes that one byte can explain, so that a few decoys hide no flood
_WATCHFUL_MS = 3_600_000  # after the latest copy
_SAMPLE_FRAMES, _MOST_RECENT_FRAMES = 256, 8_192
_RUSH_FRAMES, _MOST_UNSAMPLED_FRAMES, _SAMPLE_STRIDE = 1_000, 60_000, 37
_LEAST_REPEATED, _REPEATED_SHARE, _SHARE_OF_PACKETS = 8, 0.2, 2_000

_MARKS = np.dtype([("routable", "u8"), ("exact", "u8")])


class Copies:
    def __init__(self) -> None:
        self.removed = 0
        self._watchful_until = -1
        self._unsampled = 0  # frames that may still pass
        self._packets = self._repeated = 0.0  # of late
        self._recent, self._recent_marks = NO_PACKETS, np.zeros(0, _MARKS)

    def without(self, traffic: Traffic) -> Traffic:
        if not len(traffic):
            return traffic
        now = int(traffic.frames["time"][-1])
        if now > self._watchful_until and not (
            self._is_due(traffic) and self._shows_copies(_sample(traffic))
        ):
            return traffic
        earlier = len(self._recent)
        frames = join_records([self._recent, traffic.frames])
        marks = join_records([self._recent_marks, _marks(traffic)])
        recent = max(int(frames["time"].searchsorted(now - _QUEUE_MS)), len(frames) - _MOST_RECENT_FRAMES)
        self._recent, self._recent_marks = frames.take(np.arange(recent, len(frames))), marks[recent:].copy()
        kept = self._originals(frames, marks, earlier)
        kept = kept[kept >= earlier]
        if len(kept) < len(traffic):
            self.removed += len(traffic) - len(kept)
            self._watchful_until = now + _WATCHFUL_MS
        return Traffic(frames.take(kept), traffic.data)

    def _is_due(self, traffic: Traffic) -> bool:
        """A steady rush of frames from one interface is sampled only now and then."""
        self._unsampled -= len(traffic)
        interfaces = traffic.frames["interface"][::_SAMPLE_STRIDE]
        if self._unsampled > 0 and len(traffic) > _RUSH_FRAMES and interfaces.min() == interfaces.max():
            return False
        self._unsampled = _MOST_UNSAMPLED_FRAMES if len(traffic) > _RUSH_FRAMES else 0
        return True

    def _shows_copies(self, sample: Traffic) -> bool:
        marks, frames = _marks(sample), sample.frames
        placed = marks["routable"] + (_place(frames) << 8 | frames["ttl"]).view(np.uint64)
        if distinct(marks["exact"]) == len(sample) and distinct(placed) == distinct(marks["routable"]):
            self._count_repeats(len(sample), 0)
            return False
        return len(self._originals(join_records([frames]), marks, 0)) < len(sample)

    def _originals(self, frames: Packets, marks: Array, earlier: int) -> Array:
        """The rows that count. The `earlier` ones are of past batches."""
        rows = np.arange(len(frames))
        rows = rows[~_seen_elsewhere(frames, marks["routable"])]
        rows = rows[~self._repeats(frames.take(rows), marks["exact"][rows], rows >= earlier)]
        for untouched in ("dst", "src"):
            rows = np.delete(rows, _across_router(frames, marks["routable"], rows, untouched))
        return rows

    def _repeats(self, frames: Packets, exact: Array, is_new: Array) -> Array:
        bursts = _Bursts.of(mix(_hash_hop(frames, exact), _place(frames)), frames["time"], _REPEAT_MS)
        runs = bursts.runs
        is_short, counted = runs.lengths <= _MOST_REPEATS, is_new[bursts.order[runs.last]]
        self._count_repeats(int(counted.sum()), int((counted & is_short & (runs.lengths > 1)).sum()))
        if self._repeated < max(_LEAST_REPEATED, _REPEATED_SHARE * self._packets):
            return np.zeros(len(frames), bool)
        rank = np.arange(len(frames)) - runs.spread(runs.first)
        return bursts.unsorted(np.where(runs.spread(is_short), rank > 0, rank % 2 == 1))

    def _count_repeats(self, packets: int, repeated: int) -> None:
        kept = _SHARE_OF_PACKETS / (_SHARE_OF_PACKETS + packets)
        self._packets, self._repeated = kept * self._packets + packets, kept * self._repeated + repeated


@dataclass(frozen=True)
class _Bursts:
    """Runs of rows that have one key and follow each other closely."""

    order: Array
    runs: Runs

    @staticmethod
    def of(keys: Array, time: Array, longest_gap: int) -> "_Bursts":
        groups = group(keys)
        time = time.take(groups.order)
        return _Bursts(groups.order, Runs(groups.runs.begins | (np.diff(time, prepend=0) > longest_gap)))

    def total(self, operation: np.ufunc, values: Array) -> Array:
        """For each row, the reduction of its burst's values."""
        return self.unsorted(self.runs.spread(operation.reduceat(values.take(self.order), self.runs.first)))

    def unsorted(self, values: Array) -> Array:
        result = np.empty_like(values)
        result[self.order] = values
        return result


def _sample(traffic: Traffic) -> Traffic:
    """Chosen by fields that copies share, so that they are chosen together."""
    if len(traffic) <= _SAMPLE_FRAMES:
        return traffic
    frames = traffic.frames
    scattered = (frames["tcp_seq"] + frames["ip_id"] + frames["ip_size"]) * np.uint32(0x9E3779B1)
    rows = np.flatnonzero(scattered <= (_SAMPLE_FRAMES << 32) // len(frames))
    if len(rows) < _SAMPLE_FRAMES // 4:  # as in a flood of one packet
        return traffic.take(slice(_SAMPLE_FRAMES))
    return traffic.take(rows[:_SAMPLE_FRAMES])


def _marks(traffic: Traffic) -> Array:
    """A hash of what no router changes in a packet, and one that tells it from the next of its flow."""
    frames = traffic.frames
    start = np.where(frames["uncounted"], frames["network_at"] - frames["transport_at"], 0)
    near, far = (traffic.peek(frames, "<u8", start + offset, "transport_at") for offset in (8, 20))
    header = frames["tcp_seq"].astype(np.uint64) << 32 | frames["ip_size"] << 16 | frames["ip_id"]
    is_tcp = frames["protocol"] == TCP
    # Offloading joins and cuts segments on their way, which leaves only the acknowledgement as it was.
    is_segment = is_tcp & (frames["payload_size"] > 0)
    whole = mix(near, header)
    lasting = np.where(is_segment, near & 0xFFFFFFFF, whole)
    marks = np.empty(len(frames), _MARKS)
    marks["routable"] = mix(lasting, np.where(frames["uncounted"], far, frames["protocol"]))
    marks["exact"] = mix(whole, far + frames["src_port"] + (frames["dst_port"].astype(np.uint32) << 16))
    return marks


def _sender_mac(frames: Packets) -> Array:
    words = np.zeros(len(frames), [("mac", "V6"), ("rest", "u2")])
    words["mac"] = frames["src_mac"]
    return words.view(np.uint64)


def _hash_end(frames: Packets, end: str) -> Array:
    return hash_address(frames, f"{end}_ip", frames[f"{end}_port"])


def _hash_hop(frames: Packets, mark: Array) -> Array:
    """Of a packet on its way from one router to the next."""
    ends = mix(_hash_end(frames, "src"), _hash_end(frames, "dst") >> np.uint64(1))
    return mix(mix(ends, mark), _sender_mac(frames) << np.uint64(8) ^ frames["ttl"])


def _place(frames: Packets) -> Array:
    return np.asarray(frames["interface"].astype(np.int64) << 12 | frames["vlan_id"])


def _seen_elsewhere(frames: Packets, routable: Array) -> Array:
    """The place that is kept shows the VLAN if any does, and is the same for both directions."""
    untagged, interface = (frames["vlan_id"] == 0).astype(np.int64), frames["interface"]
    rank = untagged << 32 | interface
    if rank.min() == rank.max():
        return np.zeros(len(frames), bool)
    keys = _hash_hop(frames, routable)
    best = _Bursts.of(keys, frames["time"], _QUEUE_MS).total(np.minimum, rank)
    elsewhere = interface != best & 0xFFFFFFFF
    if (~elsewhere & (rank > best)).any():  # on one interface, copies follow each other at once
        elsewhere |= untagged > _Bursts.of(keys, frames["time"], _REPEAT_MS).total(np.minimum, untagged)
    return np.asarray(elsewhere)


def _across_router(all_frames: Packets, routable: Array, rows: Array, untouched: str) -> Array:
    """Which of the rows are copies, on the other side of a router that left one end as it was.

    If that is the destination, the copy after the router goes, as it has the router's MAC and perhaps
    its address. Otherwise the destination was translated, and the copy before the router goes.
    """
    frames = all_frames.take(rows)
    bursts = _Bursts.of(mix(_hash_end(frames, untouched), routable[rows]), frames["time"], _QUEUE_MS)
    ttl = frames["ttl"].astype(np.int64)
    highest, original = np.divmod(bursts.total(np.maximum, ttl << 16 | np.arange(len(rows))), 1 << 16)
    sender = mix(_sender_mac(frames), frames["interface"].astype(np.uint64) << np.uint64(32))
    before, after = ttl == highest, (ttl == highest - 1) & (sender != sender[original])
    kept, copies = (before, after) if untouched == "dst" else (after, before)
    if not after.any():
        return np.flatnonzero(after)
    size = frames["ip_size"].astype(np.int64) * (frames["uncounted"] == 0)
    budget = _MOST_COPIED * bursts.total(np.add, size * kept)
    copies &= (budget > 0) & (bursts.total(np.add, size * copies) <= budget)
    if untouched == "dst":  # without NAT, only the copy after the router has the receiver's MAC
        source = _hash_end(frames, "src")
        forwarded = bursts.total(np.maximum, np.where(copies, np.arange(len(rows)), -1))
        completed = np.flatnonzero(kept & (forwarded >= 0) & (source == source[forwarded]))
        all_frames["dst_mac"][rows[completed]] = frames["dst_mac"][forwarded[completed]]
    return np.flatnonzero(copies)
