"""Keeps a spoofed flood cheap: past 1,000 strangers a second, the detectors see only a sample of it.

The rest are added up, so that an incident's figures stay whole. A source that sends much, or turns to
another service, is no stranger, so that neither a second attacker nor a scanner is thinned.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from edge_ids.batch.addresses import network_words
from edge_ids.batch.arrays import Array, chosen, group, join_records
from edge_ids.batch.hashing import hash_host, mix
from edge_ids.batch.windows import Windows
from edge_ids.flows.snapshots import NEWS, NO_FLOWS, Flows, is_new, service

_MOST_A_SECOND = 1000  # to one network
_TOO_FEW = 100  # in one batch, to be worth a look
_FEW = 3  # flows of one source in one batch
_SUM_MS = 100
_SOURCE_BITS, _MAX_NETWORKS = 19, 16_384
_GOLDEN = 0.6180339887498949


class Thinned(NamedTuple):
    sums: Flows  # each is one snapshot with the packets and bytes of several
    counts: Array  # of the flows in each

    def plus(self, later: "Thinned") -> "Thinned":
        if not len(later.sums):
            return self
        return Thinned(join_records([self.sums, later.sums]), np.append(self.counts, later.counts))

    def split(self, time: int | None) -> tuple["Thinned", "Thinned"]:
        """Those up to a time, or all; and the rest."""
        cut = len(self.sums) if time is None else bisect_right(self.sums["time"], time)
        return Thinned(self.sums[:cut], self.counts[:cut]), Thinned(self.sums[cut:], self.counts[cut:])


NOTHING_THINNED = Thinned(NO_FLOWS, np.zeros(0, np.intp))


class Thinning:
    def __init__(self) -> None:
        self.thinned = 0
        self._networks = Windows(_MAX_NETWORKS)
        self._sources = np.zeros(1 << _SOURCE_BITS, np.uint32)  # marks of a source and of its latest service

    def thin(self, flows: Flows) -> tuple[Flows, Thinned]:
        """The snapshots to judge, and the others."""
        rows = np.flatnonzero((flows["dst_payload"] == 0) & (flows["src_packets"] <= 2))
        if len(rows) < _TOO_FEW:
            return flows, NOTHING_THINNED
        candidates = chosen(flows, rows)
        strangers = is_new(candidates) & self._are_strangers(candidates)
        networks = hash_host(network_words(candidates, "dst_ip", 16, 48), "dst_ip")
        visit = self._networks.visit(networks, candidates["time"].copy(), ~strangers)
        rate = visit.add(1.0, {"flows": strangers})["flows"]
        spare = strangers & (candidates["flow_id"] * _GOLDEN % 1 * rate > _MOST_A_SECOND)
        if not spare.any():
            return flows, NOTHING_THINNED
        self.thinned += int(np.count_nonzero(spare))
        kept = np.ones(len(flows), bool)
        kept[rows[spare]] = False
        return flows.compress(kept), _sums(candidates, np.flatnonzero(spare))

    def _are_strangers(self, flows: Flows) -> Array:
        groups = group(hash_host(flows, "src_ip"))
        runs, places = groups.runs, groups.keys >> np.uint64(48 - _SOURCE_BITS)
        services = mix(hash_host(flows, "dst_ip"), service(flows)).take(groups.order).astype(np.uint16)
        marks, earlier = groups.keys.astype(np.uint16), self._sources.take(places)
        before = np.where(earlier >> 16 == marks, earlier.astype(np.uint16), services[runs.first])
        self._sources[places] = marks.astype(np.uint32) << 16 | services[runs.last]
        strangers = (services == runs.previous(services, before)) & runs.spread(runs.lengths < _FEW)
        return np.asarray(strangers.take(groups.inverse))


def _sums(flows: Flows, rows: Array) -> Thinned:
    """For each target and tenth of a second, the last of the rows with the volume of all."""
    groups = group(mix(hash_host(flows, "dst_ip"), flows["time"] // _SUM_MS)[rows])
    rows, runs = rows[groups.order], groups.runs
    order = np.argsort(rows[runs.last])
    sums = flows.take(rows[runs.last][order])
    for name in NEWS[:4]:
        sums[name] = np.add.reduceat(flows[name][rows], runs.first)[order]
    return Thinned(sums, runs.lengths[order])
