"""The running figures of one incident, in bounded memory."""

import ipaddress

import numpy as np

from edge_ids.batch.addresses import Network, address_of
from edge_ids.batch.arrays import Array, among, changes, group
from edge_ids.batch.hashing import hash_host, hash_pair
from edge_ids.decode.packets import TCP, UDP
from edge_ids.incidents import wording
from edge_ids.incidents.clues import (
    ACCEPTED,
    NEW,
    PROVEN,
    REFUSED,
    REPLY,
    SUM,
    UNANSWERED,
    VOLUMES,
    Clues,
    has,
)

MAX_COUNTED = 10_000  # distinct hosts and flows are told apart up to here
_NAMED_SERVICES = 2  # so the lowest and highest port of each protocol are all
_MAX_PAIRS, _MAX_OPEN_PORTS = 8, 100
_TRAITS = (REFUSED, UNANSWERED, PROVEN, REPLY)


def _unite(known: Array, values: Array, limit: int = MAX_COUNTED) -> Array:
    if len(known) >= limit:
        return known
    fresh = np.sort(values[~among(values, known)])
    if not len(fresh):
        return known
    return np.sort(np.concatenate([known, fresh[changes(fresh)]]), kind="stable")[:limit]


class Tally:
    def __init__(self) -> None:
        self.first_seen, self.last_seen = np.iinfo(np.int64).max, 0
        self.sources = self.targets = np.zeros(0, np.uint64)  # hashes, ascending
        self.open_ports = np.zeros(0, np.uint32)
        self._ports: dict[int, int] = {}  # by protocol, a bit for each
        self.volumes = dict.fromkeys(VOLUMES, 0)
        self.flows = self.clues = 0
        self.confidence = 0.0
        self.is_thinned = False  # so that not every source was seen
        self.traits = dict.fromkeys(_TRAITS, 0)  # how many flows had each when first counted
        self._flow_ids = np.zeros(0, np.int64)
        self._target_bits = np.zeros(2, np.uint64)  # in which some target differs from the first
        self._first_target: Array | None = None
        self._pairs: dict[int, tuple[float, Clues]] = {}  # the busiest: their weight, and one clue

    def add(self, clues: Clues) -> None:
        if (accepted := has(clues, ACCEPTED)).any():
            self.open_ports = _unite(self.open_ports, clues["dst_port"][accepted], _MAX_OPEN_PORTS)
        for protocol in set(clues["protocol"].tolist()):
            ports = np.packbits(
                np.bincount(clues["dst_port"][clues["protocol"] == protocol]), bitorder="little"
            )
            self._ports[protocol] = self._ports.get(protocol, 0) | int.from_bytes(ports, "little")
        if not (weighty := clues["weight"] > 0).all():
            clues = clues.compress(weighty)
            if not len(clues):
                return
        self.first_seen = min(self.first_seen, int(clues["first_seen"].min()))
        self.last_seen = max(self.last_seen, int(clues["last_seen"].max()))
        source, target = hash_host(clues, "src_ip"), hash_host(clues, "dst_ip")
        self.sources, self.targets = _unite(self.sources, source), _unite(self.targets, target)
        if self._first_target is None:
            self._first_target = clues["dst_ip"][0].copy()
        if len(self.targets) > 1:
            self._target_bits |= np.bitwise_or.reduce(clues["dst_ip"] ^ self._first_target)
        for name in VOLUMES:
            self.volumes[name] += int(clues[name].sum(dtype=np.float64))
        self.clues += len(clues)
        self.confidence += float(clues["score"].sum())
        self._count_flows(clues)
        self._rank_pairs(clues, hash_pair(source, target))

    def _count_flows(self, clues: Clues) -> None:
        """A flow counts once, also if it was flagged only after its first snapshot."""
        if (summed := has(clues, SUM)).any():
            sums, clues = clues.compress(summed), clues.compress(~summed)
            self.flows, self.is_thinned = self.flows + int(sums["flows"].sum()), True
            for trait in _TRAITS:
                self.traits[trait] += int(sums["flows"][has(sums, trait)].sum())
        if len(self._flow_ids) < MAX_COUNTED:
            ids, rows = np.unique(clues["flow_id"], return_index=True)
            traits = clues["traits"][rows[~among(ids, self._flow_ids)]]
            self._flow_ids = _unite(self._flow_ids, ids)
        else:
            traits = clues["traits"][has(clues, NEW)]
        self.flows += len(traits)
        for trait in _TRAITS:
            self.traits[trait] += int(np.count_nonzero(traits & trait))

    def _rank_pairs(self, clues: Clues, hashes: Array) -> None:
        pairs = group(hashes)
        weights = np.add.reduceat(clues["weight"].take(pairs.order), pairs.runs.first, dtype=np.float64)
        firsts = pairs.order[pairs.runs.first]
        rank = firsts - np.round(weights, 4) * 1e9  # of equally busy pairs, the earliest
        busiest = np.argpartition(rank, min(_MAX_PAIRS, len(rank)) - 1)[:_MAX_PAIRS]
        busiest = busiest[np.argsort(rank[busiest])]
        examples = clues.take(firsts[busiest])[:, None]
        for key, more, example in zip(
            pairs.keys[busiest].tolist(), weights[busiest].tolist(), examples, strict=True
        ):
            weight, clue = self._pairs.get(key, (0.0, example))
            self._pairs[key] = weight + more, clue
        self._pairs = dict(sorted(self._pairs.items(), key=lambda item: -round(item[1][0], 4))[:_MAX_PAIRS])

    @property
    def example(self) -> Clues:
        """One clue of the busiest pair, as an array of one."""
        return next(iter(self._pairs.values()))[1]

    def mostly(self, trait: int) -> bool:
        return self.traits[trait] > self.flows / 2

    @property
    def target_network(self) -> Network:
        """The smallest one that holds every target."""
        address = address_of(self.example[0], "dst_ip")
        differing = int.from_bytes(self._target_bits.tobytes()[: len(address.packed)]).bit_length()
        return ipaddress.ip_network((address, address.max_prefixlen - differing), strict=False)

    @property
    def span(self) -> str:
        return wording.span(self.last_seen - self.first_seen)

    def hosts(self, hashes: Array, noun: str) -> str:
        uncounted = len(hashes) >= MAX_COUNTED or (self.is_thinned and hashes is self.sources)
        return ("at least " if uncounted else "") + wording.counted(len(hashes), noun)

    @property
    def services(self) -> int:
        return sum(bits.bit_count() for bits in self._ports.values())

    @property
    def ports(self) -> str:
        """Such as "TCP port 23", "412 ports" or "256 IP protocols"."""
        if self.services <= _NAMED_SERVICES:
            ends = ((protocol, end) for protocol, bits in self._ports.items() for end in (bits & -bits, bits))
            named = sorted({(protocol, end.bit_length() - 1) for protocol, end in ends})
            return " and ".join(wording.service(*each) for each in named)
        ports, kinds = sum(self._ports.get(each, 0).bit_count() for each in (TCP, UDP)), len(self._ports)
        return wording.counted(ports, "port") if ports >= kinds else wording.counted(kinds, "IP protocol")

    @property
    def failures(self) -> str:
        """Counts and not shares, since the flows that went well may not have been flagged."""
        words = ((self.traits[REFUSED], "refused"), (self.traits[UNANSWERED], "unanswered"))
        return "".join(f", {count:,} {word}" for count, word in words if count > self.flows / 10)
