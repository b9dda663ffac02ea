"""Floods of ARP and neighbour messages."""

from collections import defaultdict
from collections.abc import Hashable

from edge_ids.detectors.protocols.link.ledger import ANSWER, PUSH, SEARCH, Entry, Ledger
from edge_ids.detectors.protocols.link.rule import FORGED_SOURCES, LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, Fading, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.fact import NO_MAC, is_invented
from edge_ids.incidents.classes import DOS, SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import NETWORK_DENIAL

_STORM_MS = 10_000
_NEW_PAIRS, _REPEATS, _MANY_ADDRESSES = 800, 2_000, 8
_LEAST_SAMPLES = 3  # in a storm of many, two that agree can be chance
_MAKERS_WEIGHT = 0.2  # a large site is full of new MACs when the sensor starts


class Storms(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._new_pairs: defaultdict[int, Fading] = defaultdict(lambda: Fading(_STORM_MS))  # by VLAN
        self._samples: CappedTable[Hashable, RecentKeys[int]] = CappedTable(256)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, _ = entry
        headers, mac = claim.headers, tenure.station.mac
        if tenure.since == headers.time and (weight := self._weight(entry)):
            pairs = self._new_pairs[headers.vlan_id].add(weight * headers.count, claim.time)
            if self.reports.reaches(pairs, _NEW_PAIRS):
                self._accuse_forger(entry, round(pairs))
        elif headers.count > 1 and act is SEARCH:  # so many that they are only sampled
            key = "storm", headers.vlan_id, mac, claim.peer
            samples = self._samples.use(key) or self._samples.add(key, RecentKeys(_STORM_MS, 8))
            samples.add(headers.number, claim.time, headers.count)
            is_storm = len(samples) >= _LEAST_SAMPLES and self.reports.reaches(samples.total, _REPEATS)
            if is_storm and (case := self.reports.charge(key, headers, samples.total, samples.since)):
                reason = f"Asked for {claim.peer} about {case.total:,} times in {case.span}"
                finding = Finding(reason=reason, count=case.total, technique=NETWORK_DENIAL)
                self.blame(DOS, case, headers, finding, mac, claim.peer, presumed=claim.address)

    def _weight(self, entry: Entry) -> float:
        """How much a new pair of address and MAC looks made up."""
        claim, act, tenure, _ = entry
        station, asker = tenure.station, self.ledger.station(claim.headers.vlan_id, claim.headers.dst_mac)
        if act is ANSWER or (act is PUSH and asker and claim.time - asker.searched_at < _STORM_MS):
            return 0  # in a storm, the request may have been skipped
        if station.since == claim.time:
            return 1 if is_invented(station.mac) else _MAKERS_WEIGHT
        return len(station.tenures) > _MANY_ADDRESSES

    def _accuse_forger(self, entry: Entry, pairs: int) -> None:
        """A new station may be an honest one that comes in the midst of the flood, so it is not named."""
        claim, _, tenure, _ = entry
        headers, is_new = claim.headers, tenure.station.since == claim.time
        tenure.forged = not is_new
        if case := self.reports.charge(("forgeries", headers.vlan_id), headers, pairs, claim.time - 1000):
            reason = f"About {case.total:,} claims of ever new addresses or MACs in {case.span}"
            scope, mac = (FORGED_SOURCES, NO_MAC) if is_new else (Scope.SOURCE_MAC, tenure.station.mac)
            self.blame(
                SPOOFING,
                case,
                headers,
                Finding(reason=reason, scope=scope, count=case.total),
                mac,
                claim.peer,
            )
