"""Which MAC sends from which address, from a sample of all IP packets."""

import numpy as np

from edge_ids.batch.hashing import hash_host, mix
from edge_ids.facts.addresses import is_private
from edge_ids.facts.budget import WindowCounts
from edge_ids.facts.fact import Fact, is_unicast
from edge_ids.facts.reader import Batch, mac_numbers

REPEAT_MS = 600_000
_SAMPLE, _TICK_BITS = 4, 8  # the first frames of every 256 ms: one alone would never be a reply
# What systems put in the packets that they make themselves. A router takes one off.
_IS_FIRST_TTL = np.zeros(256, bool)
_IS_FIRST_TTL[[1, 2, 4, 30, 32, 60, 64, 100, 128, 255]] = True


class Sighting(Fact, frozen=True, gc=False):
    """`headers.src_mac` sent from `headers.src_ip`. It is told again after ten minutes."""

    is_private: bool  # the address; one sighting stands for all the public ones of a MAC
    is_relayed: bool  # the packet has passed a router; likewise


class SightingReader:
    skipped = 0

    def __init__(self) -> None:
        self._told, self._ticks = WindowCounts(15), np.full(_SAMPLE, -1)

    def read(self, batch: Batch) -> list[Fact]:
        frames = batch.traffic.frames
        ticks = np.concatenate([self._ticks, frames["time"] >> _TICK_BITS])
        self._ticks = ticks[-_SAMPLE:].copy()
        places = np.flatnonzero(ticks[_SAMPLE:] != ticks[:-_SAMPLE])
        rows = frames.take(places)
        usable = (rows["uncounted"] == 0) & (rows["src_ip"][:, 0] != 0)
        if not usable.any():
            return []
        places, rows = places[usable], rows.compress(usable)
        private, relayed = is_private(rows, "src_ip"), ~_IS_FIRST_TTL[rows["ttl"]]
        sorts = rows["vlan_id"].astype(np.uint64) << np.uint64(8) | rows["ip_version"] | relayed
        sources = np.where(private & ~relayed, hash_host(rows, "src_ip"), sorts << np.uint64(44))
        told, _ = self._told.add(mix(sources, mac_numbers(rows)), rows["time"] // REPEAT_MS)
        if not (new := told == 0).any():
            return []
        headers = batch.headers(places[new])
        sightings = map(Sighting, headers, private[new].tolist(), relayed[new].tolist())
        return [sighting for sighting in sightings if is_unicast(sighting.headers.src_mac)]
