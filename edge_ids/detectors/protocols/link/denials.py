"""The denial of every address that a host tries to take."""

from collections.abc import Hashable

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import CHECK, SEARCH, Entry, Ledger
from edge_ids.detectors.protocols.link.rule import FORGED_SOURCES, LinkRule
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.neighbours import AddressProbe
from edge_ids.incidents.classes import SPOOFING
from edge_ids.incidents.evidence import Finding

_DENIED_ADDRESSES, _DENIALS_MS, _PROBE_MS = 3, 300_000, 1_500


class Denials(LinkRule):
    """A host asks whether an address is free before it takes it, and believes anybody who says no."""

    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._probes: CappedTable[Hashable, AddressProbe] = CappedTable(1024)
        self._denied: CappedTable[Hashable, RecentKeys[Address]] = CappedTable(256)

    def hear_probe(self, probe: AddressProbe) -> None:
        vlan = probe.headers.vlan_id
        station = self.ledger.station(vlan, probe.mac)
        holders = self.ledger.holders(vlan, probe.address, probe.time)
        is_searching = station is not None and (station.serves_leases or station.has_other(probe.address))
        if all(each.forged for each in holders) and not (is_searching and probe.address.version == 4):
            self._probes.add((vlan, probe.address), probe)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, _ = entry
        headers, mac = claim.headers, tenure.station.mac
        probe = self._probes.get((headers.vlan_id, claim.address))
        if probe is None or act in (SEARCH, CHECK) or claim.time - probe.time > _PROBE_MS:
            return
        if probe.mac in (mac, claim.mac) or self.reports.is_trusted(mac, None):
            return
        key = headers.vlan_id, probe.mac
        denied = self._denied.use(key) or self._denied.add(key, RecentKeys(_DENIALS_MS, 64))
        denied.add(claim.address, claim.time)
        # A sweep by probes is answered by many real hosts, each for an address that it goes on using.
        is_sweep = claim.address.version == 4 and len(tenure.station.tenures) < len(denied)
        if is_sweep or not self.reports.reaches(len(denied), _DENIED_ADDRESSES):
            return
        tenure.forged = True
        for address, _ in denied:
            if address in tenure.station.tenures:
                tenure.station.tenures[address].forged = True
        if case := self.reports.charge(("denial", headers.vlan_id), headers, len(denied), denied.since):
            reason = f"Told {probe.mac.hex(':')} {case.total:,} times in {case.span} that an address is taken"
            own = self.ledger.own_address(headers, probe.mac, claim.address.version)
            finding = Finding(reason=reason, scope=FORGED_SOURCES, count=case.total, quiet_seconds=120)
            self.blame(SPOOFING, case, headers, finding, mac, own or next(iter(denied))[0])
