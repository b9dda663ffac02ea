"""Searches for the hosts of the link, by ARP or neighbour discovery."""

from collections.abc import Hashable
from itertools import islice

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import ANSWER, SEARCH, Entry, Ledger
from edge_ids.detectors.protocols.link.rule import LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.fact import Headers, Mac
from edge_ids.facts.icmp import Provoked
from edge_ids.facts.neighbours import AddressProbe
from edge_ids.incidents.classes import SCAN
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope

# Addresses that nobody holds, and the milliseconds within which they are asked for.
_FAST, _FAST_MS, _SLOW, _SLOW_MS = 20, 10_000, 48, 600_000
_PATIENCE_MS, _AT_ONCE = 200, 128  # an answer is waited for, unless so many are missing
# The cards through which VMware's and VirtualBox's own host joins its guests. It has .1, and is no router.
_HYPERVISORS = (bytes.fromhex("005056c0"), bytes.fromhex("0a0027"))


class Sweeps(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._missing: CappedTable[Hashable, RecentKeys[Address]] = CappedTable(512)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, _ = entry
        headers, station = claim.headers, tenure.station
        if act is ANSWER and (missing := self._missing.get((headers.vlan_id, headers.dst_mac))):
            missing.discard(claim.address)
        if act is not SEARCH or self.ledger.is_held(headers.vlan_id, claim.peer, headers.time):
            return
        # A router searches on behalf of others, and a DHCP server checks that its addresses are free.
        is_router = self.ledger.is_gateway(headers.vlan_id, claim.address, [tenure])
        if not station.serves_leases and (not is_router or station.mac.startswith(_HYPERVISORS)):
            self._search(headers, station.mac, claim.peer, claim.address)

    def hear_probe(self, probe: AddressProbe) -> None:
        station = self.ledger.station(probe.headers.vlan_id, probe.mac)
        is_server = station is not None and (station.serves_leases or station.routes_since is not None)
        if probe.address.version == 4 and not is_server and not probe.address.is_link_local:
            self._search(probe.headers, probe.mac, probe.address, None)

    def _search(self, headers: Headers, mac: Mac, target: Address, source: Address | None) -> None:
        key, time = (headers.vlan_id, mac), headers.time
        missing = self._missing.use(key) or self._missing.add(key, RecentKeys(_SLOW_MS, 2 * _AT_ONCE))
        is_new = target not in missing
        missing.add(target, time)
        if not self.reports.reaches(len(missing), _FAST) or self.reports.is_trusted(mac, source):
            return
        if self.reports.is_open(("sweep", key), time, _FAST_MS):
            if not is_new:
                return
        elif not self._is_sweep(missing, time):
            return
        if case := self.reports.charge(("sweep", key), headers, len(missing), missing.since):
            by = "ARP" if target.version == 4 else "neighbour discovery"
            reason = f"Asked by {by} for {case.total:,} addresses that nobody holds, in {case.span}"
            finding = Finding(reason=reason, scope=Scope.SOURCE, count=case.total, targets=case.total)
            self.blame(SCAN, case, headers, finding, mac, target, presumed=source)

    def _is_sweep(self, missing: RecentKeys[Address], time: int) -> bool:
        ages = [
            time - asked_at for _, asked_at in islice(missing, _AT_ONCE) if time - asked_at >= _PATIENCE_MS
        ]
        reaches = self.reports.reaches
        fast = sum(age <= _FAST_MS for age in ages)
        return reaches(len(missing), _AT_ONCE) or reaches(len(ages), _SLOW) or reaches(fast, _FAST)

    def hear_objection(self, objection: Provoked) -> None:
        """Scanners send all hosts an unknown option, which even those that ignore pings object to."""
        headers = objection.headers.reversed()
        if case := self.reports.charge(("provoking", headers.src_ip), headers, 1, headers.time):
            reason = "Sent all IPv6 hosts a faulty packet, which makes each of them answer"
            finding = Finding(reason=reason, scope=Scope.SOURCE, count=case.total, targets=case.total)
            self.reports.tell(SCAN, case, headers, finding)
