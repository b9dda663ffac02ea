"""Counts once a packet that was captured more than once.

There are three ways to see a packet again, and each is looked for among what the one before has left:

- On another interface, or without its VLAN tag, as on a bridge and its port. One place is kept.
- At the same place, as from a mirror that doubles frames. Since a flood may repeat one packet too, repeats
  go only on a link where they are the rule, and of a long run only every second one.
- After a router, with a TTL lower by one. Across NAT the copy with the device's own address is kept.

Until a sample of the traffic shows a copy, only that sample is looked at.
"""

import numpy as np

from edge_ids.batch.arrays import Array, distinct, join_records
from edge_ids.batch.hashing import mix
from edge_ids.decode.packets import NO_PACKETS, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.flows.vantage.marks import MARKS, QUEUE_MS, Bursts, hash_hop, marks_of, place
from edge_ids.flows.vantage.routers import without_routed

_REPEAT_MS = 3
_MOST_REPEATS = 4  # a longer run is a flood
_WATCHFUL_MS = 3_600_000  # after the latest copy
_SAMPLE_FRAMES, _MOST_RECENT_FRAMES = 256, 8_192
_RUSH_FRAMES, _MOST_UNSAMPLED_FRAMES, _SAMPLE_STRIDE = 1_000, 60_000, 37
_LEAST_REPEATED, _REPEATED_SHARE, _REMEMBERED_PACKETS = 8, 0.2, 2_000


class Copies:
    def __init__(self) -> None:
        self.removed = 0
        self._watchful_until = -1
        self._unsampled = 0  # frames that may still pass
        self._packets = self._repeated = 0.0  # of late
        self._recent, self._recent_marks = NO_PACKETS, np.zeros(0, MARKS)

    def without(self, traffic: Traffic) -> Traffic:
        if not len(traffic):
            return traffic
        now = int(traffic.frames["time"][-1])
        if now > self._watchful_until and not (
            self._is_due(traffic) and self._shows_copies(_sample(traffic))
        ):
            return traffic
        earlier = len(self._recent)
        frames = Packets.join([self._recent, traffic.frames])
        marks = join_records([self._recent_marks, marks_of(traffic)])
        recent = max(int(frames["time"].searchsorted(now - QUEUE_MS)), len(frames) - _MOST_RECENT_FRAMES)
        self._recent, self._recent_marks = frames[recent:].copy(), marks[recent:].copy()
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
        marks, frames = marks_of(sample), sample.frames
        placed = marks["routable"] + (place(frames) << 8 | frames["ttl"]).view(np.uint64)
        if distinct(marks["exact"]) == len(sample) and distinct(placed) == distinct(marks["routable"]):
            self._count_repeats(len(sample), 0)
            return False
        return len(self._originals(frames.copy(), marks, 0)) < len(sample)

    def _originals(self, frames: Packets, marks: Array, earlier: int) -> Array:
        """The rows that count. The `earlier` ones are of past batches."""
        rows = np.arange(len(frames))
        rows = rows[~_seen_elsewhere(frames, marks["routable"])]
        rows = rows[~self._repeats(frames.take(rows), marks["exact"][rows], rows >= earlier)]
        return without_routed(frames, marks["routable"], rows)

    def _repeats(self, frames: Packets, exact: Array, is_new: Array) -> Array:
        bursts = Bursts.of(mix(hash_hop(frames, exact), place(frames)), frames["time"], _REPEAT_MS)
        runs = bursts.runs
        is_short, counted = runs.lengths <= _MOST_REPEATS, is_new[bursts.order[runs.last]]
        self._count_repeats(int(counted.sum()), int((counted & is_short & (runs.lengths > 1)).sum()))
        if self._repeated < max(_LEAST_REPEATED, _REPEATED_SHARE * self._packets):
            return np.zeros(len(frames), bool)
        rank = np.arange(len(frames)) - runs.spread(runs.first)
        return bursts.unsorted(np.where(runs.spread(is_short), rank > 0, rank % 2 == 1))

    def _count_repeats(self, packets: int, repeated: int) -> None:
        kept = _REMEMBERED_PACKETS / (_REMEMBERED_PACKETS + packets)
        self._packets, self._repeated = kept * self._packets + packets, kept * self._repeated + repeated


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


def _seen_elsewhere(frames: Packets, routable: Array) -> Array:
    """The place that is kept shows the VLAN if any does, and is the same for both directions."""
    untagged, interface = (frames["vlan_id"] == 0).astype(np.int64), frames["interface"]
    rank = untagged << 32 | interface
    if rank.min() == rank.max():
        return np.zeros(len(frames), bool)
    keys = hash_hop(frames, routable)
    best = Bursts.of(keys, frames["time"], QUEUE_MS).total(np.minimum, rank)
    elsewhere = interface != best & 0xFFFFFFFF
    if (~elsewhere & (rank > best)).any():  # on one interface, copies follow each other at once
        elsewhere |= untagged > Bursts.of(keys, frames["time"], _REPEAT_MS).total(np.minimum, untagged)
    return np.asarray(elsewhere)
