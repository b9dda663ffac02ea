"""Which MAC sends from which address, from a sample of all IP packets."""

from collections.abc import Hashable

import numpy as np

from edge_ids.facts.addresses import is_private
from edge_ids.facts.fact import Fact, is_unicast
from edge_ids.facts.reader import Batch

_REPEAT_MS = 600_000
_SAMPLE, _TICK_BITS = 4, 8  # the first frames of every 256 ms: one alone would never be a reply
# What systems put in the packets that they make themselves. A router takes one off.
_IS_RELAYED = np.ones(256, bool)
_IS_RELAYED[[1, 2, 4, 30, 32, 60, 64, 100, 128, 255]] = False


class Sighting(Fact, frozen=True, gc=False):
    """`headers.src_mac` sent from `headers.src_ip`. It is told again after ten minutes."""

    is_private: bool  # the address; one sighting stands for all the public ones of a MAC
    is_relayed: bool  # the packet has passed a router; likewise


class SightingReader:
    skipped = 0

    def __init__(self) -> None:
        self._ticks = np.full(_SAMPLE, -1)
        self._period, self._told = -1, set[Hashable]()  # the sample bounds its size

    def read(self, batch: Batch) -> list[Fact]:
        frames = batch.traffic.frames
        ticks = np.concatenate([self._ticks, frames["time"] >> _TICK_BITS])
        self._ticks = ticks[-_SAMPLE:].copy()
        places = np.flatnonzero(ticks[_SAMPLE:] != ticks[:-_SAMPLE])
        if not len(places):
            return []
        rows = frames.take(places)
        private, relayed = is_private(rows, "src_ip"), _IS_RELAYED.take(rows["ttl"])
        own = rows["src_ip"] * (private & ~relayed)[:, None]
        columns = (rows["src_mac"], rows["vlan_id"], rows["ip_version"], relayed, *own.T)
        senders = zip(*(column.tolist() for column in columns), strict=True)
        periods = np.where(
            (rows["uncounted"] == 0) & (rows["src_ip"][:, 0] != 0), rows["time"] // _REPEAT_MS, -1
        )
        new = []
        for row, (period, sender) in enumerate(zip(periods.tolist(), senders, strict=True)):
            if period > self._period:
                self._period, self._told = period, set()
            if period >= 0 and sender not in self._told and is_unicast(sender[0]):
                self._told.add(sender)
                new.append(row)
        return (
            list(map(Sighting, batch.headers(places[new]), private[new].tolist(), relayed[new].tolist()))
            if new
            else []
        )
