"""One incident: its running totals, and the words for them."""

from typing import Literal

import numpy as np

from edge_ids.batch.addresses import address_of
from edge_ids.batch.arrays import Array, among, changes, group
from edge_ids.batch.hashing import hash_address, hash_pair
from edge_ids.decode.packets import ICMP, ICMP6, TCP, UDP
from edge_ids.features.flow import answered, refused
from edge_ids.flows import snapshots
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import ANOMALY, FLOOD, Flagged

_MAX_HOSTS = 10_000  # distinct hosts are counted up to here
_MAX_PAIRS = 8
_DISTRIBUTED_SOURCES = 5
_VOLUMES = ("src_packets", "dst_packets", "src_bytes", "dst_bytes")
_PROTOCOLS = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMP6: "ICMPv6"}


def _unite(known: Array, values: Array) -> Array:
    if len(known) >= _MAX_HOSTS:
        return known
    fresh = np.sort(values[~among(values, known)])
    if not len(fresh):
        return known
    return np.sort(np.concatenate([known, fresh[changes(fresh)]]), kind="stable")[:_MAX_HOSTS]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _hosts(number: int, noun: str) -> str:
    return ("at least " if number >= _MAX_HOSTS else "") + _count(number, noun)


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 0.1):.1f} s" if seconds < 3 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.1f} kB"


def _mac(value: np.void) -> str | None:
    packed = value.tobytes()
    return packed.hex(":") if any(packed) else None


class Incident:
    def __init__(self, family: str, report_at: int, background: bool) -> None:
        self.family = family
        self.background = background
        self.number = 0  # given with the first alert
        self.report_at = report_at
        self.reminder_ms = 0
        self.latest = 0  # when its last snapshot fell due
        self.first_seen, self.last_seen = np.iinfo(np.int64).max, 0
        self.sources = self.targets = np.zeros(0, np.uint64)
        self._ports = np.zeros(1 << 16, bool)
        self._volumes = dict.fromkeys(_VOLUMES, 0)
        self.rows = self._flows = self._refused = self._unanswered = self._replies = 0
        self._confidence = 0.0
        self._any_closed = False
        self._pairs: dict[int, tuple[int, Array]] = {}  # the busiest: packets sent, and one flow

    def add(self, flagged: Flagged) -> None:
        flows = flagged.flows
        if not len(flows):
            return
        new = snapshots.is_new(flows)
        self.latest = max(self.latest, int(flows["time"].max()))
        if not self.number:  # once reported, the start identifies the incident
            # An old connection that turns bad takes part from this snapshot on, not from its opening.
            began = np.maximum(flows["first_seen"], flows["last_seen"] - 10_000)
            self.first_seen = min(self.first_seen, int(began.min()))
        self.last_seen = max(self.last_seen, int(flows["last_seen"].max()))
        source, target = hash_address(flows, "src_ip"), hash_address(flows, "dst_ip")
        self.sources, self.targets = _unite(self.sources, source), _unite(self.targets, target)
        self._ports[flows["dst_port"]] = True
        for name in _VOLUMES:
            self._volumes[name] += int(flows[f"new_{name}"].sum())
        self.rows += len(flows)
        self._flows += int(new.sum())
        self._refused += int((new & refused(flows)).sum())
        self._unanswered += int((new & ~answered(flows)).sum())
        self._replies += int(snapshots.may_be_reply(flows).sum())
        self._any_closed |= bool((flows["fin"] + flows["rst"] + (flows["protocol"] != TCP)).any())
        self._confidence += float(flagged.scores.sum())
        self._rank_pairs(flows, hash_pair(source, target))

    def _rank_pairs(self, flows: Array, hashes: Array) -> None:
        pairs = group(hashes)
        sent = np.add.reduceat(flows["new_src_packets"].take(pairs.order), pairs.runs.first)
        firsts = pairs.order[pairs.runs.first]
        rank = firsts - sent * len(flows)  # of equally busy pairs, the earliest
        busiest = np.argpartition(rank, min(_MAX_PAIRS, len(rank)) - 1)[:_MAX_PAIRS]
        busiest = busiest[np.argsort(rank[busiest])]
        examples = flows.take(firsts[busiest])[:, None]
        for key, more, example in zip(
            pairs.keys[busiest].tolist(), sent[busiest].tolist(), examples, strict=True
        ):
            packets, flow = self._pairs.get(key, (0, example))
            self._pairs[key] = packets + more, flow
        self._pairs = dict(sorted(self._pairs.items(), key=lambda item: -item[1][0])[:_MAX_PAIRS])

    @property
    def example(self) -> Array:
        """One flow of the busiest pair, as an array of one."""
        return next(iter(self._pairs.values()))[1]

    @property
    def _port_count(self) -> int:
        return int(np.count_nonzero(self._ports))

    @property
    def _flow_count(self) -> int:
        """A flow that was flagged only after its first snapshot is not among the new ones."""
        return max(self._flows, len(self.sources), len(self.targets), self._port_count)

    @property
    def parties(self) -> int:
        """The busiest pair, as a hash."""
        return next(iter(self._pairs))

    @property
    def may_be_replies(self) -> bool:
        return self._replies > self.rows / 2

    @property
    def is_premature(self) -> bool:
        """A guesser hangs up and calls again. Logins that all stay open are the start of something else."""
        return self.family == "bruteforce" and not self._any_closed

    @property
    def attack_class(self) -> str:
        busiest = next(iter(self._pairs.values()))[0]
        distributed = (
            len(self.sources) >= _DISTRIBUTED_SOURCES and busiest < 0.8 * self._volumes["src_packets"]
        )
        return "ddos" if self.family == FLOOD and distributed else self.family

    def _reason(self) -> str:
        flow = self.example[0]
        protocol = _PROTOCOLS.get(int(flow["protocol"]), f"protocol {flow['protocol']}")
        ports = _count(self._port_count, "port")
        if self._port_count == 1:
            ports = f"{protocol} port {flow['dst_port']}" if flow["dst_port"] else protocol
        span = _span((self.last_seen - self.first_seen) / 1000)
        flows, sent = _count(self._flow_count, "flow"), _size(self._volumes["src_bytes"])
        if self.background:
            what = f"{flows} from {_hosts(len(self.sources), 'source')} to {ports}"
        elif self.family == "scan":
            what = ports + (f" on {_hosts(len(self.targets), 'host')}" if len(self.targets) > 1 else "")
        elif self.family == FLOOD:
            packets = _count(self._volumes["src_packets"], "packet")
            what = f"{packets} ({sent}, {flows}) from {_hosts(len(self.sources), 'source')} to {ports}"
        else:
            what = f"{flows} sending {sent} to {ports} on {_hosts(len(self.targets), 'host')}"
        shares = [
            f", {count / self._flows:.0%} {word}"
            for count, word in ((self._refused, "refused"), (self._unanswered, "unanswered"))
            if count > self._flows / 10
        ]
        unusual = "unlike this device's habits: " if self.family == ANOMALY else ""
        return f"{unusual}{what} in {span}{''.join(shares)}"

    def event(self, kind: Literal["started", "reminder", "ended"], time: int) -> Event:
        flow = self.example[0]
        return Event(
            kind=kind,
            incident=self.number,
            time=time,
            attack_class=self.attack_class,
            reason=self._reason(),
            score=round(self._confidence / self.rows, 3),
            background=self.background,
            first_seen=self.first_seen,
            last_seen=self.last_seen,
            src_ip=str(address_of(flow, "src_ip")),
            dest_ip=str(address_of(flow, "dst_ip")),
            src_port=int(flow["src_port"]),
            dest_port=int(flow["dst_port"]),
            protocol=int(flow["protocol"]),
            src_mac=_mac(flow["src_mac"]),
            dest_mac=_mac(flow["dst_mac"]),
            flows=self._flow_count,
            sources=len(self.sources),
            targets=len(self.targets),
            ports=self._port_count,
            packets_to_server=self._volumes["src_packets"],
            packets_to_client=self._volumes["dst_packets"],
            bytes_to_server=self._volumes["src_bytes"],
            bytes_to_client=self._volumes["dst_bytes"],
        )
