"""Finds the copies that a router makes: its TTL is lower by one, and NAT may have changed one end."""

import numpy as np

from edge_ids.batch.addresses import mac_numbers
from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_address, mix, scramble
from edge_ids.decode.packets import Packets
from edge_ids.flows.vantage.marks import QUEUE_MS, Bursts, hash_end

_MOST_COPIED = 3  # bytes that one byte can explain, so that a few decoys hide no flood
_LEAST_IN_RUSH = 100  # copies


def without_routed(frames: Packets, routable: Array, rows: Array) -> Array:
    """Those of the rows that are no such copy."""
    is_copy = np.zeros(len(rows), bool)
    for untouched in ("dst", "src"):
        left = np.flatnonzero(~is_copy)
        is_copy[left[_paired_copies(frames, routable, rows[left], untouched)]] = True
    if np.count_nonzero(is_copy) >= _LEAST_IN_RUSH:
        is_copy |= _lone_copies(frames.take(rows), is_copy)
    return np.asarray(rows[~is_copy])


def _lone_copies(frames: Packets, is_copy: Array) -> Array:
    """In a rush, capture loses packets. Among many copies between two addresses, the rest are copies too."""
    ends = mix(hash_address(frames, "src_ip"), hash_address(frames, "dst_ip") >> np.uint64(1))
    bursts = Bursts.of(mix(ends, _sender(frames)), frames["time"], QUEUE_MS)
    paired, lone = (bursts.total(np.add, each.astype(np.int64)) for each in (is_copy, ~is_copy))
    return np.asarray((paired >= _LEAST_IN_RUSH) & (lone <= _MOST_COPIED * paired))


def _sender(frames: Packets) -> Array:
    return mix(scramble(mac_numbers(frames, "src_mac")), frames["interface"])


def _paired_copies(all_frames: Packets, routable: Array, rows: Array, untouched: str) -> Array:
    """Which of the rows are copies, on the other side of a router that left one end as it was.

    If that is the destination, the copy after the router goes, as it has the router's MAC and perhaps
    its address. Otherwise the destination was translated, and the copy before the router goes.
    """
    frames = all_frames.take(rows)
    bursts = Bursts.of(mix(hash_end(frames, untouched), routable[rows]), frames["time"], QUEUE_MS)
    ttl = frames["ttl"].astype(np.int64)
    highest, original = np.divmod(bursts.total(np.maximum, ttl << 16 | np.arange(len(rows))), 1 << 16)
    sender = _sender(frames)
    before, after = ttl == highest, (ttl == highest - 1) & (sender != sender[original])
    kept, copies = (before, after) if untouched == "dst" else (after, before)
    if not after.any():
        return np.flatnonzero(after)
    size = frames["ip_size"].astype(np.int64) * (frames["uncounted"] == 0)
    budget = _MOST_COPIED * bursts.total(np.add, size * kept)
    copies &= (budget > 0) & (bursts.total(np.add, size * copies) <= budget)
    if untouched == "dst":  # without NAT, only the copy after the router has the receiver's MAC
        source = hash_end(frames, "src")
        forwarded = bursts.total(np.maximum, np.where(copies, np.arange(len(rows)), -1))
        completed = np.flatnonzero(kept & (forwarded >= 0) & (source == source[forwarded]))
        all_frames.put(rows[completed], {"dst_mac": frames["dst_mac"][forwarded[completed]]})
    return np.flatnonzero(copies)
