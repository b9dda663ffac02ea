"""Which MAC sends from which address, from a sample of all IP packets."""

import numpy as np

from edge_ids.batch.addresses import mac_numbers
from edge_ids.batch.arrays import group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.facts.addresses import IS_PRIVATE, leading_places
from edge_ids.facts.fact import Fact
from edge_ids.facts.reader import FrameColumns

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
        self._period, self._told = -1, set[int]()  # the sample bounds its size

    def read(self, batch: FrameColumns) -> list[Fact]:
        frames = batch.traffic.frames
        ticks = np.concatenate([self._ticks, frames["time"] >> _TICK_BITS])
        self._ticks = ticks[-_SAMPLE:].copy()
        places = np.flatnonzero(ticks[_SAMPLE:] != ticks[:-_SAMPLE])
        if not len(places):
            return []
        rows = frames.take(places)
        private, relayed = IS_PRIVATE.take(leading_places(rows, "src_ip")), _IS_RELAYED.take(rows["ttl"])
        macs, periods = mac_numbers(rows, "src_mac"), rows["time"] // _REPEAT_MS
        kinds = (periods << 16 | rows["vlan_id"]) << 8 | rows["ip_version"] << 1 | relayed
        keys = mix(mix(hash_address(rows, "src_ip") * (private & ~relayed), macs), kinds)
        is_host = (macs != 0) & (macs & 1 == 0) & (rows["uncounted"] == 0) & (rows["src_ip"][:, 0] != 0)
        hosts = np.flatnonzero(is_host)
        senders = group(keys.take(hosts))
        first = np.sort(hosts.take(senders.order.take(senders.runs.first)))
        pairs = zip(first.tolist(), keys.take(first).tolist(), strict=True)
        new = [row for row, key in pairs if key not in self._told]
        if periods[-1] > self._period:
            self._period, self._told = int(periods[-1]), set()
        if not new:
            return []
        self._told.update(keys.take(new).compress(periods.take(new) >= self._period).tolist())
        return list(map(Sighting, batch.headers(places[new]), private[new].tolist(), relayed[new].tolist()))
