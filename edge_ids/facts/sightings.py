"""Which MAC sends from which address, from a sample of all IP packets."""

from ipaddress import ip_network

import numpy as np

from edge_ids.batch.addresses import in_networks
from edge_ids.batch.hashing import hash_host, mix
from edge_ids.facts.budget import Tally
from edge_ids.facts.fact import Fact, is_unicast
from edge_ids.facts.reader import Batch, mac_numbers

PRIVATE_NETWORKS = tuple(
    map(
        ip_network,
        ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10"),
    )
)
REPEAT_MS = 600_000
_SAMPLE, _TICK_BITS = 4, 6  # the first frames of every 64 ms: one alone would never be a reply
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
        self._told, self._ticks = Tally(16), np.full(_SAMPLE, -1)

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
        is_private, is_relayed = in_networks(rows, "src_ip", PRIVATE_NETWORKS), ~_IS_FIRST_TTL[rows["ttl"]]
        sorts = rows["vlan_id"].astype(np.uint64) << np.uint64(8) | rows["ip_version"] | is_relayed
        sources = np.where(is_private & ~is_relayed, hash_host(rows, "src_ip"), sorts << np.uint64(44))
        told, _ = self._told.add(mix(sources, mac_numbers(rows)), rows["time"] // REPEAT_MS)
        if not (new := told == 0).any():
            return []
        headers = batch.headers(places[new])
        sightings = map(Sighting, headers, is_private[new].tolist(), is_relayed[new].tolist())
        return [sighting for sighting in sightings if is_unicast(sighting.headers.src_mac)]
