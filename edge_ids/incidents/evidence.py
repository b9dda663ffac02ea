"""Flagged flows, and how much they weigh against whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from edge_ids.batch.arrays import Array, group, join_records
from edge_ids.batch.hashing import hash_address, hash_pair
from edge_ids.batch.windows import kept_after
from edge_ids.flows.snapshots import NO_FLOWS

FLOOD = "dos"  # dos and ddos pile up together, against the target; the number of sources tells them apart
ANOMALY = "anomaly"
OUTBOUND = ("c2", "exfiltration")  # the source is the compromised device
_PACKETS_A_UNIT = {FLOOD: 25, "exfiltration": 10}
_BYTES_A_UNIT = 100_000


def family(attack_class: str) -> str:
    return FLOOD if attack_class == "ddos" else attack_class


@dataclass(frozen=True)
class Flagged:
    """Flow snapshots of one family, in time order, with the model's confidence in each."""

    flows: Array = field(default_factory=lambda: NO_FLOWS)
    scores: Array = field(default_factory=lambda: np.zeros(0, np.float32))

    def __len__(self) -> int:
        return len(self.flows)

    def take(self, rows: Array | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(self.flows[rows], self.scores[rows])
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return type(self)(self.flows.take(rows), self.scores.take(rows))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else cls()
        return cls(
            join_records([part.flows for part in filled]), np.concatenate([part.scores for part in filled])
        )


def subjects(flows: Array, name: str) -> Array:
    """Whom the evidence piles up on, as a hash. A beacon or tunnel is one device talking to one server."""
    if name == FLOOD:
        return hash_address(flows, "dst_ip")
    source = hash_address(flows, "src_ip")
    return hash_pair(source, hash_address(flows, "dst_ip")) if name in OUTBOUND else source


def weights(flows: Array, name: str) -> Array:
    """A flagged snapshot weighs 1. A flood or a tunnel can be a single flow, so there volume adds to it."""
    if name not in _PACKETS_A_UNIT:
        return np.ones(len(flows), np.float32)
    volume = flows["new_src_packets"] / _PACKETS_A_UNIT[name] + flows["new_src_bytes"] / _BYTES_A_UNIT
    return np.asarray(1 + volume, np.float32)


def levels(flows: Array, name: str, memory_seconds: float) -> Array:
    """The faded evidence against each row's subject, as it stood at that row."""
    groups = group(subjects(flows, name))
    time = flows["time"].take(groups.order)
    level = weights(flows, name).take(groups.order)
    gap = time - groups.runs.previous(time, time[groups.runs.first])
    groups.runs.fade(level, kept_after(np.maximum(gap, 0), memory_seconds))
    return level.take(groups.inverse)
