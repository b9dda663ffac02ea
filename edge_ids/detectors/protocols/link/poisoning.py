"""Forged ARP and neighbour messages that draw another host's traffic.

An address that changes hands is no attack: leases move, routers fail over, and clients roam behind a Wi-Fi
extender. Only a forger insists, by telling hosts unasked and again and again that an address is its own,
while the real holder is still there or while it has another. Each claim earns points, and `suspicion` says
how many are needed.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import (
    ANNOUNCEMENT,
    ANSWER,
    MAX_HOLDERS,
    ORDINARY_ACTS,
    PUSH,
    Act,
    Entry,
    Ledger,
)
from edge_ids.detectors.protocols.link.rule import LinkRule
from edge_ids.detectors.protocols.link.suspicion import MEMORY_MS, POINTS, is_disputed, points_needed
from edge_ids.detectors.protocols.memory import LONG_AGO, CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.incidents.classes import SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import ARP_POISONING
from edge_ids.incidents.wording import counted

# Claims this close together count as one, or as one in ten. A failover announces itself in bursts.
_COPY_MS, _BURST_MS, _BURST_CLAIMS = 20, 400, 10
_BOTH_WAYS, _BOTH_WAYS_IF_HELD = 4, 2  # points each way
_TO_ALL = (ANNOUNCEMENT, ANSWER)


@dataclass(slots=True)
class _Campaign:
    """One station's claims to one address, as made to one peer."""

    points: RecentKeys[int] = field(default_factory=lambda: RecentKeys(MEMORY_MS, 32))
    claims: int = 0
    counted_at: int = LONG_AGO
    counted_act: Act | None = None

    def add(self, act: Act, time: int) -> None:
        self.claims += 1
        pause_ms = _BURST_MS if act is ANNOUNCEMENT else _COPY_MS
        is_repeat = act is self.counted_act and time - self.counted_at < pause_ms
        if not is_repeat or self.claims % _BURST_CLAIMS == 0:
            self.points.add(self.claims, time, POINTS[act])
            self.counted_at, self.counted_act = time, act


class Poisoning(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._campaigns: CappedTable[Hashable, _Campaign] = CappedTable(2048)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, rivals = entry
        # Every host searches and answers, so that counts only against a holder that is still there.
        if tenure.leased or (act in ORDINARY_ACTS and not (rivals and is_disputed(tenure, rivals))):
            return
        key = claim.headers.vlan_id, tenure.station.mac, claim.address, None if act in _TO_ALL else claim.peer
        campaign = self._campaigns.use(key) or self._campaigns.add(key, _Campaign())
        campaign.add(act, claim.time)
        if len(rivals) >= MAX_HOLDERS - 1 and claim.time - rivals[1].since <= MEMORY_MS:
            self._accuse_many(entry)
        elif tenure.forged or self._is_both_ways(entry, campaign) or self._insists(entry, campaign):
            self._accuse(entry, campaign)

    def _is_both_ways(self, entry: Entry, campaign: _Campaign) -> bool:
        """It tells each of two hosts that it is the other."""
        claim, act, tenure, rivals = entry
        other = self._campaigns.get((claim.headers.vlan_id, tenure.station.mac, claim.peer, claim.address))
        if other is None or act in _TO_ALL:
            return False
        other.points.expire(claim.time)
        needed = _BOTH_WAYS_IF_HELD if rivals and act is PUSH else _BOTH_WAYS
        is_proven = self.reports.reaches(min(campaign.points.total, other.points.total), needed)
        if is_proven and (also := tenure.station.tenures.get(claim.peer)):
            also.forged = True
        return is_proven

    def _insists(self, entry: Entry, campaign: _Campaign) -> bool:
        points = campaign.points
        return len(points) > 1 and self.reports.reaches(
            points.total, points_needed(entry, self.ledger, points.since)
        )

    def _accuse(self, entry: Entry, campaign: _Campaign) -> None:
        claim, act, tenure, rivals = entry
        headers, mac = claim.headers, tenure.station.mac
        tenure.forged = True
        if self.reports.is_trusted(mac, self.ledger.own_address(headers, mac, claim.address.version)):
            return
        key = "poisoning", headers.vlan_id, mac
        back = self._campaigns.get((headers.vlan_id, mac, claim.peer, claim.address))
        claims = campaign.claims + (back.claims if back else 0)
        if case := self.reports.charge(key, headers, claims, campaign.points.since):
            taken = [str(address) for address, each in tenure.station.tenures.items() if each.forged]
            what = (
                " and ".join(taken) if len(taken) < 3 else f"{taken[0]} and {len(taken) - 1} more addresses"
            )
            reason = f"{_messages(case.total, claim.address)} in {case.span} falsely claimed {what}"
            if len(taken) == 1 and rivals:
                reason += f", which belongs to {rivals[0].station.mac.hex(':')}"
            victim = claim.address if act is ANNOUNCEMENT or not int(claim.peer) else claim.peer
            finding = _finding(reason, case.total, claim.address, Scope.SOURCE_MAC)
            self.blame(SPOOFING, case, headers, finding, mac, victim)

    def _accuse_many(self, entry: Entry) -> None:
        claim, _, tenure, rivals = entry
        headers, address = claim.headers, claim.address
        tenure.forged = not tenure.founded
        key = "claimants", headers.vlan_id, address
        if tenure.forged and (case := self.reports.charge(key, headers, len(rivals), rivals[1].since)):
            reason = f"{_messages(case.total, address)} in {case.span} claimed {address} for ever new MACs"
            finding = _finding(reason, case.total, address, Scope.TARGET)
            self.blame(SPOOFING, case, headers, finding, tenure.station.mac, address)


def _messages(count: int, address: Address) -> str:
    return counted(count, "ARP message" if address.version == 4 else "neighbour message")


def _finding(reason: str, count: int, address: Address, scope: Scope) -> Finding:
    app, technique = ("ARP", ARP_POISONING) if address.version == 4 else ("ICMPv6", None)
    return Finding(reason=reason, scope=scope, count=count, app=app, technique=technique, quiet_seconds=120)
