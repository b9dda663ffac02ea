"""How widely each source is probing, which tells a scan from a flood, and from a client of lost peers."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_ids.batch.addresses import network_words
from edge_ids.batch.arrays import Array, chosen, join_records, mask_of
from edge_ids.batch.hashing import hash_host, hash_pair, mix
from edge_ids.batch.windows import Visit, Windows, crowded
from edge_ids.decode.packets import TCP, UDP
from edge_ids.flows import snapshots, traits
from edge_ids.flows.dissection.categories import Category
from edge_ids.flows.snapshots import FLOW, NO_FLOWS, Flows

SOON_SECONDS, LONG_SECONDS = 60.0, 4 * 3600.0
_FIRST_EPHEMERAL_PORT = 32_768
_FEW_PACKETS, _FEW_TRIES, _SEVERAL = 6, 4.5, 2.5
_BULKY_BYTES = 600
_DEAD_SERVERS = 40  # on the internet, that an honest client may fail on at one port
_ROLE_SECONDS, _PEER_PORTS = 600.0, 16
# Logins, file shares, databases, desktops, ADB, and the management of routers and cameras.
_SOUGHT = mask_of(
    (21, 22, 23, 139, 445, 1433, 2222, 2323, 3306, 3389, 5555, 5900, 6379, 7547, 8291, 37215, 52869)
)
_MAX_REMEMBERED, _HASTY = 2048, 30
_CONNECTED = 16_384  # keys of the tables that have far fewer than there are flows
_REMEMBERED = (
    *("time", "src_ip", "dst_ip", "src_port", "dst_port", "ip_version", "protocol", "vlan_id"),
    *("tcp_flags", "icmp_type"),
)


@dataclass(frozen=True)
class Reach:
    """For each snapshot. Counts fade, include the snapshot itself, and are 0 for all but a flow's first."""

    failed: Array  # its source got no service, or asked for none
    excused: Array  # the source has good reason to fail on many hosts
    novelty: Array  # 1 if the source had not tried this port of this target in hours, and less if it had
    tries: Array  # flows to it in the last seconds
    ports: Array  # that the source has newly failed on at this target, in the last minute and in hours
    ports_long: Array
    hosts: Array  # that it has newly failed on at this port, likewise
    hosts_long: Array

    @property
    def tries_many_ports(self) -> Array:
        return np.asarray(self.ports_long >= _SEVERAL)

    @property
    def is_hammering(self) -> Array:
        return np.asarray(self.tries >= _FEW_TRIES)

    @cached_property
    def is_wide(self) -> Array:
        return np.asarray(self.tries_many_ports | (self.hosts_long >= _SEVERAL))

    @cached_property
    def is_scanning(self) -> Array:
        """One of a source's few tries at each of several services."""
        return np.asarray(self.failed & self.is_wide & ~self.is_hammering)


class ReachWindows:
    def __init__(self) -> None:
        self._services, self._pairs, self._sweeps = Windows(), Windows(), Windows(_CONNECTED)
        self._roles = Windows(_CONNECTED)
        self._probes = NO_FLOWS

    @property
    def evicted(self) -> int:
        return sum(each.evicted for each in (self._services, self._pairs, self._sweeps, self._roles))

    def update(self, flows: Flows, local: Array, one_sided: bool) -> Reach:
        """`local` says whether each target is in the home network."""
        counts = np.zeros((6, len(flows)), np.float32)
        failed, excused = np.zeros((2, len(flows)), bool)
        opening = snapshots.is_new(flows) & (~traits.is_multicast(flows) | traits.is_ping(flows))
        opening |= flows["src_port"] == traits.DHCP_SERVER_PORT  # often one endless broadcast
        if len(rows := np.flatnonzero(opening)):
            new = chosen(flows, rows)
            failed[rows] = _has_failed(new, one_sided)
            counts[:, rows], excused[rows] = self._count(new, failed[rows], local[rows])
        reach = Reach(failed, excused, *counts)
        if failed.any():
            slow = reach.is_scanning & ~excused & (reach.novelty > 0.5) & (reach.ports + reach.hosts < _HASTY)
            if slow.any():
                self._probes = join_records([self._probes, flows.compress(slow)])[-_MAX_REMEMBERED:]
        return reach

    def remember(self) -> bytes:
        """The probes of slow scans. Sums cannot be kept, as their keys are hashed anew in each process."""
        latest = self._probes["time"].max(initial=0)
        recent = self._probes.compress(self._probes["time"] > latest - 2000 * LONG_SECONDS)
        file = io.BytesIO()
        np.save(file, recent[list(_REMEMBERED)].astype([(name, FLOW[name]) for name in _REMEMBERED]))
        return file.getvalue()

    def recall(self, memory: bytes, is_local: Callable[[Flows], Array]) -> None:
        saved = np.load(io.BytesIO(memory))
        self._probes = np.zeros(len(saved), FLOW)
        for name in _REMEMBERED:
            self._probes[name] = saved[name]
        if len(saved):
            self._count(self._probes, np.ones(len(saved), bool), is_local(self._probes))

    def _count(self, flows: Flows, failed: Array, local: Array) -> tuple[Array, Array]:
        time, service = np.ascontiguousarray(flows["time"]), snapshots.service(flows)
        source, target = hash_host(flows, "src_ip"), hash_host(flows, "dst_ip")
        pair, expendable = hash_pair(source, target), crowded(target)
        counts = np.zeros((6, len(flows)), np.float32)
        visit = self._services.visit(mix(pair, service), time, expendable)
        novelty = counts[0] = visit.novelty(LONG_SECONDS)
        counts[1] = visit.add(5, {"tries": failed})["tries"]
        if len(rows := np.flatnonzero(failed)):
            visit = self._pairs.visit(pair[rows], time[rows], expendable[rows])
            ports = {"ports": novelty[rows] * _port_worth(chosen(flows, rows))}
            counts[2, rows], counts[3, rows] = (
                visit.add(each, ports)["ports"] for each in (SOON_SECONDS, LONG_SECONDS)
            )

        pings = traits.is_ping(flows)
        visit = self._sweeps.visit(_sweep_keys(flows, source, local, pings), time, expendable)
        looked_up = ~local & (flows["resolved"] != 0)
        monitoring = pings & (flows["dst_packets"] > 0) & (flows["src_payload"] > 0)  # scanners send none
        worth = np.where(monitoring, 1 / 3, flows["src_payload"] < _BULKY_BYTES)
        series = {"hosts": novelty * (failed & ~looked_up) * worth, "served": novelty * ~failed}
        soon, long = (visit.add(each, series) for each in (SOON_SECONDS, LONG_SECONDS))
        counts[4], counts[5] = soon["hosts"], long["hosts"]

        served = ~local & (long["served"] > long["hosts"] / 2) & (soon["served"] > soon["hosts"] / 2 - 1)
        ordinary = ~local & ~is_sought(flows) & ~pings
        excused = failed & (served | looked_up | ordinary & (long["hosts"] < _DEAD_SERVERS))
        excused |= self._has_role(flows, source, ordinary, pings, visit)
        return counts, excused & ~traits.is_crafted(flows)

    def _has_role(self, flows: Flows, source: Array, ordinary: Array, pings: Array, sweeps: Visit) -> Array:
        """A peer-to-peer client's peers come and go, and a DHCP server pings what it is about to offer."""
        peers, leasing = ordinary & (flows["dst_port"] > 1024), flows["src_port"] == traits.DHCP_SERVER_PORT
        has_role = np.zeros(len(flows), bool)
        if len(rows := np.flatnonzero(peers | pings | leasing)):
            named = flows["category"] == Category.PEER_TO_PEER
            sharing = peers * np.where(named, 1, sweeps.novelty(_ROLE_SECONDS) / _PEER_PORTS)
            visit = self._roles.visit(source[rows], flows["time"][rows], np.zeros(len(rows), bool))
            sums = visit.add(_ROLE_SECONDS, {"sharing": sharing[rows], "leasing": leasing[rows]})
            has_role[rows] = np.where(pings[rows], sums["leasing"], sums["sharing"]) > 0.5
        return has_role


def _sweep_keys(flows: Flows, source: Array, local: Array, pings: Array) -> Array:
    """A source and a port; for pings a network too, since an honest client pings servers all over."""
    keys = mix(source, snapshots.service(flows).astype(np.uint64) << np.uint64(1) | local)
    if pings.any():
        networks = network_words(flows.compress(pings), "dst_ip", 22, 64)
        keys[pings] = mix(keys[pings], hash_host(networks, "dst_ip"))
    return keys


def is_sought(flows: Flows) -> Array:
    """Whether the port is one that worms look for, and that no client tries on host after host."""
    return np.asarray(_SOUGHT.take(flows["dst_port"]) & (flows["protocol"] == TCP))


def _has_failed(flows: Flows, one_sided: bool) -> Array:
    tcp, silent = flows["protocol"] == TCP, flows["dst_packets"] == 0
    # A server may speak first, and a client may wait; a scanner that is let in hangs up without a word.
    wordless = (flows["src_payload"] == 0) & np.where(
        snapshots.opened_by_syn(flows),
        (flows["src_packets"] == flows["src_syn"]) | (flows["rst"] > 0),
        (silent & (not one_sided)) | (flows["dst_rst"] > 0) | traits.is_crafted(flows),
    )
    failed = np.where(tcp, wordless, silent & (not one_sided) & (flows["src_packets"] <= _FEW_PACKETS))
    return np.asarray((failed | traits.is_ping(flows)) & ~traits.is_reply(flows))


def _port_worth(flows: Flows) -> Array:
    """Datagrams that carry something to many ports are late answers, traceroutes, calls or a flood."""
    high = flows["dst_port"] >= _FIRST_EPHEMERAL_PORT
    answer = (flows["protocol"] == UDP) & (high | (flows["src_payload"] > 0))
    stray = (flows["protocol"] == TCP) & ~snapshots.opened_by_syn(flows) & (flows["src_port"] < 1024) & high
    worth = np.where(answer | stray, 0, np.where(high, 0.25, 1))
    # Small ones are a scan's if they favour the well-known ports. Random ports, as a flood's, cancel out.
    small = answer & (flows["src_payload"] > 0) & traits.is_small_datagram(flows) & ~traits.is_tracing(flows)
    return np.where(small, np.where(flows["dst_port"] < 1024, 1, -1 / 32), worth)
