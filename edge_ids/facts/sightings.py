"""Which MAC sends from which address, from a sample of all IP packets."""

import numpy as np

from edge_ids.batch.addresses import mac_numbers
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.facts.addresses import IS_PRIVATE, leading_places
from edge_ids.facts.fact import Fact
from edge_ids.facts.reader import FrameColumns

_REPEAT_MS, _ROUTERS_PERIODS = 600_000, 6
_SAMPLE, _TICK_BITS = 4, 8  # the first frames of every 256 ms: one alone would never be a reply
# What systems put in the packets that they make themselves. A router takes one off.
_IS_RELAYED = np.ones(256, bool)
_IS_RELAYED[[1, 2, 4, 30, 32, 60, 64, 100, 128, 255]] = False


class Sighting(Fact, frozen=True, gc=False):
    """A MAC sent from an address. It is told again after ten minutes, a router's after sixty."""

    is_private: bool  # the address; one sighting stands for all the public ones of a MAC
    is_relayed: bool  # the packet has passed a router; likewise


class SightingReader:
    skipped = 0

    def __init__(self) -> None:
        self._ticks = np.full(_SAMPLE, -1)
        self._period, self._told = -1, dict[int, int]()  # with the last period of each. The sample bounds it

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
        is_own = private & ~relayed
        periods = np.where(is_own, periods, periods - periods % _ROUTERS_PERIODS + _ROUTERS_PERIODS - 1)
        kinds = (periods << 16 | rows["vlan_id"]) << 8 | rows["ip_version"] << 1 | relayed
        keys = mix(mix(hash_address(rows, "src_ip") * is_own, macs), kinds)
        is_host = (macs != 0) & (macs & 1 == 0) & (rows["uncounted"] == 0) & (rows["src_ip"][:, 0] != 0)
        hosts, new = is_host.nonzero()[0], []
        for row, key, period in zip(
            *(each.tolist() for each in (hosts, keys[hosts], periods[hosts])), strict=True
        ):
            if key not in self._told:
                self._told[key] = period
                new.append(row)
        if (period := rows["time"].item(-1) // _REPEAT_MS) > self._period:
            self._period, self._told = (
                period,
                {key: last for key, last in self._told.items() if last >= period},
            )
        if not new:
            return []
        return list(map(Sighting, batch.headers(places[new]), private[new].tolist(), relayed[new].tolist()))
