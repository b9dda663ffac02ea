"""DHCP starvation: clients by the dozen that are never heard of again.

After a power cut a site's real devices all ask at once too. But they go on to use their addresses, or ask
again when they get none, and their MACs are their makers'.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import Entry, Ledger
from edge_ids.detectors.protocols.link.rule import FORGED_SOURCES, LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.fact import NO_MAC, is_invented
from edge_ids.facts.sightings import Sighting
from edge_ids.incidents.classes import SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import DHCP_SPOOFING

_MEMORY_MS, _MAX_CLIENTS = 300_000, 512
_MADE_UP, _ALIKE, _ANY = 20, 100, 400  # silent clients: with made-up MACs, of one make, of any sort
_SETTLING_MS, _RETRY_MS = 5_000, 2_500
_RANDOM_PREFIXES = 5


@dataclass(slots=True)
class _Pool:
    silent: RecentKeys[bytes] = field(default_factory=lambda: RecentKeys(_MEMORY_MS, _MAX_CLIENTS))
    server: Address | None = None


class Starvation(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._pools: CappedTable[Hashable, _Pool] = CappedTable(64)
        room = 8 * _MAX_CLIENTS
        self._requests: CappedTable[bytes, LeaseRequest] = CappedTable(room)  # each client's first
        self._clients: CappedTable[Hashable, tuple[_Pool, bytes]] = CappedTable(room)  # by MAC and by address

    def _pool(self, vlan: int, version: int) -> _Pool:
        return self._pools.use((vlan, version)) or self._pools.add((vlan, version), _Pool())

    def hear_claim(self, entry: Entry) -> None:
        if self._clients:
            self._show_life(entry.claim.mac)
            self._show_life(entry.claim.address)

    def hear_sighting(self, sighting: Sighting) -> None:
        if sighting.headers.dst_port not in (67, 547):
            self._show_life(sighting.headers.src_mac)

    def _show_life(self, key: Hashable) -> None:
        if known := self._clients.get(key):
            known[0].silent.discard(known[1])

    def hear_lease(self, lease: Lease) -> None:
        pool = self._pool(lease.headers.vlan_id, lease.server.version)
        pool.server = lease.server
        if lease.address and lease.client_id in pool.silent:
            self._clients.add(lease.address, (pool, lease.client_id))

    def hear_request(self, request: LeaseRequest) -> None:
        headers, client = request.headers, request.client_id
        pool = self._pool(headers.vlan_id, headers.src_ip.version)
        first = self._requests.get(client)
        if first is not None and request.time - first.time <= _MEMORY_MS:
            if request.time - first.time >= _RETRY_MS and request.software == first.software:
                pool.silent.discard(client)
            return
        self._requests.add(client, request)
        station = self.ledger.station(headers.vlan_id, request.mac)
        is_known = headers.src_ip.version == 4 and (int(headers.src_ip) or (station and station.tenures))
        if request.relayed or (is_known and request.mac == headers.src_mac):
            return
        pool.silent.add(client, request.time, headers.count)
        self._clients.add(request.mac, (pool, client))
        if self.reports.reaches(pool.silent.total, _MADE_UP):
            self._judge(pool, request)

    def _judge(self, pool: _Pool, request: LeaseRequest) -> None:
        headers = request.headers
        key = "starvation", headers.vlan_id, headers.src_ip.version
        is_open = self.reports.is_open(key, request.time, _SETTLING_MS)
        if not (is_open or self.reports.reaches(pool.silent.total, _ANY) or self._are_made_up(pool, request)):
            return
        if case := self.reports.charge(key, headers, pool.silent.total, pool.silent.since):
            latest = [self._requests.get(client) for client, _ in list(pool.silent)[-8:]]
            is_one_sender = (
                sum(each is not None and each.headers.src_mac == headers.src_mac for each in latest) > 4
            )
            app = "DHCP" if headers.src_ip.version == 4 else "DHCPv6"
            finding = Finding(
                reason=f"{case.total:,} made-up clients asked for {app} leases in {case.span}",
                scope=Scope.SOURCE_MAC if is_one_sender else FORGED_SOURCES,
                count=case.total,
                app=app,
                technique=DHCP_SPOOFING,
            )
            sender = headers.src_mac if is_one_sender else NO_MAC
            self.blame(SPOOFING, case, headers, finding, sender, pool.server or headers.dst_ip)

    def _are_made_up(self, pool: _Pool, request: LeaseRequest) -> bool:
        firsts = (self._requests.get(client) for client, _ in pool.silent)
        alike = [each for each in firsts if each is not None and each.software == request.software]
        senders = {each.headers.src_mac for each in alike}
        invented = [each.mac for each in alike if is_invented(each.mac)]
        is_random = len({mac[:3] for mac in invented}) >= _RANDOM_PREFIXES  # virtual machines share theirs
        made_up = max(len(alike) - len(senders), len(invented) * is_random)
        settled = sum(request.time - each.time >= _SETTLING_MS for each in alike)
        return self.reports.reaches(made_up, _MADE_UP) or self.reports.reaches(settled, _ALIKE)
