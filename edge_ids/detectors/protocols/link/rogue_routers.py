"""IPv6 router advertisements that push the site's router aside, and floods of them."""

from collections.abc import Hashable
from dataclasses import dataclass

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import Ledger
from edge_ids.detectors.protocols.link.rule import LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.fact import NO_MAC, Mac
from edge_ids.facts.neighbours import RouterAdvertisement
from edge_ids.incidents.classes import SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope

_FLOOD_ROUTERS, _FLOOD_PREFIXES, _FLOOD_MS = 20, 60, 60_000
_SETTLED_MS = 1_800_000  # the longest that a router may stay silent
_HURRIED, _HURRIED_MS = 4, 10_000  # a router that starts sends three in this haste
_MAX_ROUTERS = 16  # of one link


@dataclass(slots=True, eq=False)
class _Router:
    since: int
    latest: RouterAdvertisement
    hurried: int = 0  # advertisements in a row that came soon after the one before
    is_rogue: bool = False


@dataclass(slots=True)
class _Link:
    routers: dict[Mac, _Router]
    sources: RecentKeys[Hashable]
    prefixes: RecentKeys[Hashable]


class RogueRouters(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._links: CappedTable[int, _Link] = CappedTable(128)

    def hear_advertisement(self, advertisement: RouterAdvertisement) -> None:
        headers, time = advertisement.headers, advertisement.time
        link = self._links.use(headers.vlan_id) or self._links.add(
            headers.vlan_id, _Link({}, RecentKeys(_FLOOD_MS, 128), RecentKeys(_FLOOD_MS, 256))
        )
        if self._is_flood(link, advertisement):
            return
        others = [
            each
            for mac, each in link.routers.items()
            if mac != headers.src_mac
            and time - each.latest.time <= min(1000 * each.latest.lifetime, _SETTLED_MS)
        ]
        router = link.routers.setdefault(headers.src_mac, _Router(time, advertisement))
        router.hurried = (router.hurried + 1) * (1_000 <= time - router.latest.time <= _HURRIED_MS)
        router.latest = advertisement
        if len(link.routers) > _MAX_ROUTERS:
            del link.routers[min(link.routers, key=lambda mac: link.routers[mac].latest.time)]
        # The setting speaks for IPv6 only if it has an address of IPv6, or names a router of this link.
        named = (each for each in self.reports.policy.trusted_servers if not isinstance(each, bytes))
        is_listed = any(each.version == 6 for each in named) or any(map(self._is_trusted, others))
        if is_listed and advertisement.lifetime:
            self._accuse(router, advertisement, "is not among the trusted servers")
        elif not others and self._is_upstart(router):
            self._accuse(
                router, advertisement, "keeps asking to be preferred, though another is the site's gateway"
            )
        for other in others:
            for accused, honest in ((router, other), (other, router)):
                if not honest.is_rogue and (fault := self._fault(accused, honest)):
                    self._accuse(accused, advertisement, fault)

    def _is_trusted(self, router: _Router) -> bool:
        headers = router.latest.headers
        own = self.ledger.own_address(headers, headers.src_mac, 4)
        return any(self.reports.is_trusted(headers.src_mac, each) for each in (self._own_source(router), own))

    def _own_source(self, router: _Router) -> Address | None:
        headers = router.latest.headers
        holders = self.ledger.holders(headers.vlan_id, headers.src_ip, headers.time)
        return headers.src_ip if not holders or holders[0].station.mac == headers.src_mac else None

    def _fault(self, accused: _Router, honest: _Router) -> str | None:
        """Thread border routers announce prefixes too, but do not offer to be the way out."""
        ours, theirs = accused.latest, honest.latest
        if ours.router == theirs.router:
            is_eviction = not ours.lifetime and theirs.lifetime and accused.since > honest.since
            return f"poses as {theirs.router} and withdraws it" if is_eviction else None
        if not theirs.lifetime or not (ours.lifetime or ours.router in ours.dns_servers):
            return None
        agrees = {*ours.prefixes, *ours.dns_servers} <= {*theirs.prefixes, *theirs.dns_servers}
        station = self.ledger.station(ours.headers.vlan_id, ours.headers.src_mac)
        if (station and station.routed_before(accused.since)) or (agrees and ours.prefixes):
            return None
        is_later = accused.since > honest.since
        if ours.preference > max(theirs.preference, 0) and (is_later or self._routes(honest)):
            return f"asks to be preferred to {theirs.router}"
        was_host = station is not None and accused.since - station.since >= 1_000 and self._routes(honest)
        if is_later and not agrees and (was_host or accused.since - honest.since >= _SETTLED_MS):
            return f"has appeared beside {theirs.router} with other prefixes or name servers"
        return None

    def _is_upstart(self, router: _Router) -> bool:
        latest = router.latest
        is_pushy = latest.lifetime > 0 and latest.preference > 0 and router.hurried >= _HURRIED
        return is_pushy and self.ledger.has_router(latest.headers.vlan_id) and not self._routes(router)

    def _routes(self, router: _Router) -> bool:
        station = self.ledger.station(router.latest.headers.vlan_id, router.latest.headers.src_mac)
        return station is not None and (station.routes_since is not None or station.serves_leases)

    def _accuse(self, router: _Router, occasion: RouterAdvertisement, fault: str) -> None:
        if self._is_trusted(router):
            return
        router.is_rogue, headers = True, router.latest.headers
        key = "router", headers.vlan_id, headers.src_mac
        if case := self.reports.charge(key, occasion.headers, 1, headers.time):
            reason = f"An IPv6 router that {fault}"
            finding = Finding(
                reason=reason, scope=Scope.SOURCE_MAC, count=case.total, app="ICMPv6", quiet_seconds=600
            )
            self.blame(
                SPOOFING, case, headers, finding, headers.src_mac, headers.dst_ip, self._own_source(router)
            )

    def _is_flood(self, link: _Link, advertisement: RouterAdvertisement) -> bool:
        headers = advertisement.headers
        is_new = advertisement.router not in link.sources or any(
            each not in link.prefixes for each in advertisement.prefixes
        )
        link.sources.add(advertisement.router, headers.time)
        link.prefixes.expire(headers.time)
        for prefix in advertisement.prefixes:
            link.prefixes.add(prefix, headers.time)
        reaches = self.reports.reaches
        if not (reaches(len(link.sources), _FLOOD_ROUTERS) or reaches(len(link.prefixes), _FLOOD_PREFIXES)):
            return False
        known = link.routers.get(headers.src_mac)
        is_established = known is not None and known.latest.prefixes == advertisement.prefixes
        key = "advertisements", headers.vlan_id
        if (
            is_new
            and not is_established
            and (case := self.reports.charge(key, headers, len(link.sources), link.sources.since))
        ):
            reason = f"{case.total:,} router advertisements in {case.span}, with ever new routers or prefixes"
            finding = Finding(reason=reason, scope=Scope.TARGET, count=case.total, app="ICMPv6")
            self.blame(SPOOFING, case, headers, finding, headers.src_mac if known else NO_MAC, headers.dst_ip)
        return True
