"""DHCP servers that send clients to another router or name server than the site's own server does."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

from edge_ids.detectors.protocols.link.ledger import Ledger
from edge_ids.detectors.protocols.link.rule import LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.dhcp import Lease
from edge_ids.facts.fact import Mac, is_unicast
from edge_ids.incidents.classes import SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import DHCP_SPOOFING

_RACE_MS, _ALIVE_MS, _SENIORITY_MS = 60_000, 300_000, 600_000
_MAX_SERVERS = 8  # of one link
_EDGE = 10  # servers are given addresses this near to either end of their network


@dataclass(slots=True, eq=False)
class _Server:
    mac: Mac  # its address may be forged
    first: Lease
    latest: Lease
    clients: RecentKeys[bytes]
    is_rogue: bool = False

    def came_before(self, other: "_Server") -> bool:
        """It served a client that the other let pass, so the other was not running yet."""
        return other.first.time - self.first.time >= 1_000 and self.first.client_id != other.first.client_id

    def races(self, other: "_Server") -> bool:
        """Whether the other has just answered this one's latest client too."""
        other.clients.expire(self.latest.time)
        return self.latest.client_id in other.clients


class RogueServers(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._links: CappedTable[Hashable, dict[Mac, _Server]] = CappedTable(128)

    def hear_lease(self, lease: Lease) -> None:
        headers, mac = lease.headers, lease.headers.src_mac
        # A server gives each relayed link its own router, and one that only helps to boot gives no address.
        is_for_link = headers.dst_port != headers.src_port and is_unicast(mac)
        if not is_for_link or not (lease.address or (lease.dns_servers and lease.server.version == 6)):
            return
        key = headers.vlan_id, lease.server.version
        link = self._links.use(key) or self._links.add(key, {})
        if mac not in link and len(link) >= _MAX_SERVERS:
            link.popitem()  # the newest
        server = link.setdefault(mac, _Server(mac, lease, lease, RecentKeys(_RACE_MS, 64)))
        server.latest = lease
        server.clients.discard(lease.client_id)
        server.clients.add(lease.client_id, lease.time)
        others = [each for each in link.values() if each is not server]
        if not self._is_trusted(server) and (fault := self._own_fault(server, others)):
            self._accuse(server, lease, fault)
            return
        for other in others:
            if self._disagree(server, other):
                rogue, honest = sorted((server, other), key=lambda each: self._standing(each, link.values()))
                self._accuse(rogue, lease, _difference(rogue.latest, honest.latest))

    def _is_trusted(self, server: _Server) -> bool:
        lease = server.latest
        names = (lease.headers.src_ip, lease.server) if self._has_own_address(server) else (None,)
        return any(self.reports.is_trusted(server.mac, address) for address in names)

    def _has_own_address(self, server: _Server) -> bool:
        lease = server.latest
        holders = self.ledger.holders(lease.headers.vlan_id, lease.server, lease.time)
        return not holders or holders[0].station.mac == server.mac

    def _own_fault(self, server: _Server, others: list[_Server]) -> str | None:
        lease = server.latest
        if lease.address and lease.address.version == 6 and lease.address.is_link_local:
            return "leases link-local addresses, so as to become the name server"
        # The setting speaks only for a network in which it names a server, and not for a provider's.
        named = (each for each in self.reports.policy.trusted_servers if not isinstance(each, bytes))
        is_listed = any(
            lease.network and each.version == 4 and lease.network.overlaps(each) for each in named
        )
        if is_listed or any(self._is_trusted(other) and server.races(other) for other in others):
            return "is not among the trusted servers"
        return None

    def _disagree(self, server: _Server, other: _Server) -> bool:
        """Honest pairs hand out the same settings."""
        ours, theirs = server.latest, other.latest
        if not server.races(other):
            station = self.ledger.station(ours.headers.vlan_id, other.mac)
            is_alive = station is not None and ours.time - station.heard_at <= _ALIVE_MS
            is_same_network = (
                ours.router is not None and theirs.network is not None and ours.router in theirs.network
            )
            return is_alive and is_same_network and theirs.router not in (None, ours.router)
        if ours.router != theirs.router:
            return True
        if ours.server.version == 4 and not (ours.seconds or theirs.seconds):  # the capture has no options
            return server.came_before(other) or other.came_before(server)
        if (
            ours.server.version == 6
            and ours.address
            and theirs.address
            and int(ours.address) >> 64 != int(theirs.address) >> 64
        ):
            return True
        if not ours.dns_servers or not theirs.dns_servers or set(ours.dns_servers) & set(theirs.dns_servers):
            return False
        # Two name servers that both hand out leases each name themselves, but neither is the router.
        return not all(
            each.router not in (None, each.server) and each.server in each.dns_servers
            for each in (ours, theirs)
        )

    def _standing(self, server: _Server, link: Collection[_Server]) -> tuple[int, ...]:
        """Of two servers that disagree, the greater is the site's. The surest signs come first."""
        lease, since = server.latest, server.first.time
        vlan, others = lease.headers.vlan_id, [each for each in link if each is not server]
        station = self.ledger.station(vlan, server.mac)
        own = [
            each for each in self.ledger.holders(vlan, lease.server, lease.time) if each.station is station
        ]
        return (
            self._is_trusted(server),
            not server.is_rogue,
            self._has_own_address(server),
            all(each.first.time - since >= _SENIORITY_MS for each in others),
            station is not None and station.routed_before(since),
            all(server.came_before(each) for each in others),
            self.ledger.is_gateway(vlan, lease.server, own),
            lease.server.version == 4 and not _EDGE < lease.server.packed[3] < 255 - _EDGE,
            lease.server != lease.router,
            lease.server not in lease.dns_servers,
            server.first.headers.number,  # a rogue is of no use unless it is the quicker
        )

    def _accuse(self, server: _Server, occasion: Lease, fault: str) -> None:
        if self._is_trusted(server):
            return
        server.is_rogue, lease, headers = True, server.latest, server.latest.headers
        if case := self.reports.charge(
            ("server", headers.vlan_id, server.mac), occasion.headers, 1, lease.time
        ):
            app = "DHCP" if lease.server.version == 4 else "DHCPv6"
            finding = Finding(
                reason=f"A {app} server that {fault}",
                scope=Scope.SOURCE_MAC,
                count=case.total,
                app=app,
                technique=DHCP_SPOOFING,
                quiet_seconds=600,
            )
            victim = lease.address if lease.address and lease.server.version == 4 else headers.dst_ip
            presumed = headers.src_ip if self._has_own_address(server) else None
            self.blame(SPOOFING, case, headers, finding, server.mac, victim, presumed)


def _difference(rogue: Lease, honest: Lease) -> str:
    if not (rogue.seconds or rogue.dns_servers):
        return f"answers beside {honest.server}, which had been the only one"
    return f"offers {_settings(rogue)}, where {honest.server} offers {_settings(honest)}"


def _settings(lease: Lease) -> str:
    parts = [f"router {lease.router}"] if lease.router else []
    return (
        " and ".join(parts + [f"name server {each}" for each in lease.dns_servers[:1]]) or "only an address"
    )
