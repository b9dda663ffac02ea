"""Counts the frames that a source has read, by what became of them."""

from collections.abc import Iterable

import numpy as np

from edge_ids.decode.packets import MALFORMED, UNREADABLE
from edge_ids.decode.traffic import Traffic


class FrameCounts:
    def __init__(self) -> None:
        self.by_reason = np.zeros(UNREADABLE + 1, np.int64)

    def add(self, traffic: Traffic) -> None:
        reasons, repeats = traffic.frames["uncounted"], traffic.frames["repeats"]
        if np.count_nonzero(reasons):
            self.by_reason += np.bincount(reasons, minlength=len(self.by_reason))
        else:
            self.by_reason[0] += len(reasons)
        if np.count_nonzero(repeats):
            self.by_reason[0] += repeats.sum(dtype=np.int64)

    def counters(self) -> dict[str, int]:
        """`undecoded` is every frame that is in no flow. The last two are the parts of it that are faults."""
        counts = self.by_reason.tolist()
        return {
            "packets_read": sum(counts),
            "undecoded": sum(counts[1:]),
            "malformed": counts[MALFORMED],
            "unreadable": counts[UNREADABLE],
        }


def total(parts: Iterable[FrameCounts]) -> dict[str, int]:
    whole = FrameCounts()
    for counts in parts:
        whole.by_reason += counts.by_reason
    return whole.counters()
