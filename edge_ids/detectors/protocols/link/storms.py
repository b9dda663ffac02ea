"""Floods of ARP and neighbour messages, and the denial of every address that a host tries to take."""

from collections import defaultdict
from collections.abc import Hashable

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import FORGED_SOURCES, Act, Entry, Ledger, LinkRule
from edge_ids.detectors.protocols.memory import Fading, Recent, Table
from edge_ids.detectors.protocols.reports import Reports
from edge_ids.facts.fact import is_invented
from edge_ids.facts.neighbours import Probe
from edge_ids.incidents.classes import DOS, SPOOFING
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import NETWORK_DENIAL

_STORM_MS = 10_000
_NEW_PAIRS, _REPEATS, _MANY_ADDRESSES = 800, 2_000, 8
_MAKERS_WEIGHT = 0.2  # a large site is full of new MACs when the sensor starts
_DENIED_ADDRESSES, _DENIALS_MS, _PROBE_MS = 4, 300_000, 1_500


class Storms(LinkRule):
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._new_pairs: defaultdict[int, Fading] = defaultdict(lambda: Fading(_STORM_MS))  # by VLAN
        self._samples: Table[Hashable, Recent[int]] = Table(256)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, _ = entry
        headers, mac = claim.headers, tenure.station.mac
        if tenure.since == claim.time and (weight := self._weight(entry)):
            pairs = self._new_pairs[headers.vlan_id].add(weight * headers.count, claim.time)
            if self.reports.reaches(pairs, _NEW_PAIRS):
                self._accuse_forger(entry, round(pairs))
        elif act is Act.SEARCH and headers.count > 1:  # so many that they are only sampled
            key = "storm", headers.vlan_id, mac, claim.peer
            samples = self._samples.use(key) or self._samples.add(key, Recent(_STORM_MS, 8))
            samples.add(headers.number, claim.time, headers.count)
            is_storm = len(samples) > 1 and self.reports.reaches(samples.total, _REPEATS)
            if is_storm and (case := self.reports.charge(key, headers, samples.total, samples.since)):
                reason = f"Asked for {claim.peer} about {case.total:,} times in {case.span}"
                finding = Finding(reason=reason, count=case.total, technique=NETWORK_DENIAL)
                self.blame(DOS, case, headers, finding, mac, claim.peer, presumed=claim.address)

    def _weight(self, entry: Entry) -> float:
        """How much a new pair of address and MAC looks made up."""
        claim, act, tenure, _ = entry
        station, asker = tenure.station, self.ledger.station(claim.headers.vlan_id, claim.headers.dst_mac)
        if act is Act.ANSWER or (act is Act.PUSH and asker and claim.time - asker.searched_at < _STORM_MS):
            return 0  # in a storm, the request may have been skipped
        if station.since == claim.time:
            return 1 if is_invented(station.mac) else _MAKERS_WEIGHT
        return len(station.tenures) > _MANY_ADDRESSES

    def _accuse_forger(self, entry: Entry, pairs: int) -> None:
        claim, _, tenure, _ = entry
        headers, tenure.forged = claim.headers, True
        if case := self.reports.charge(("forgeries", headers.vlan_id), headers, pairs, claim.time - 1000):
            reason = (
                f"About {case.total:,} claims to addresses in {case.span}, each with a new address or MAC"
            )
            scope = FORGED_SOURCES if tenure.station.since == claim.time else Scope.SOURCE_MAC
            finding = Finding(reason=reason, scope=scope, count=case.total)
            self.blame(SPOOFING, case, headers, finding, tenure.station.mac, claim.peer)


class Denials(LinkRule):
    """A host asks whether an address is free before it takes it, and believes anybody who says no."""

    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        super().__init__(ledger, reports)
        self._probes: Table[Hashable, Probe] = Table(1024)
        self._denied: Table[Hashable, Recent[Address]] = Table(256)

    def hear_probe(self, probe: Probe) -> None:
        vlan = probe.headers.vlan_id
        station, holders = (
            self.ledger.station(vlan, probe.mac),
            self.ledger.holders(vlan, probe.address, probe.time),
        )
        is_searching = station is not None and (station.serves_leases or station.has_other(probe.address))
        if all(each.forged for each in holders) and not (is_searching and probe.address.version == 4):
            self._probes.add((vlan, probe.address), probe)

    def hear_claim(self, entry: Entry) -> None:
        claim, act, tenure, _ = entry
        if (
            act in (Act.SEARCH, Act.CHECK)
            or (probe := self._probes.get((claim.headers.vlan_id, claim.address))) is None
        ):
            return
        headers, mac = claim.headers, tenure.station.mac
        if (
            claim.time - probe.time > _PROBE_MS
            or probe.mac in (mac, claim.mac)
            or self.reports.is_trusted(mac, None)
        ):
            return
        key = headers.vlan_id, probe.mac
        denied = self._denied.use(key) or self._denied.add(key, Recent(_DENIALS_MS, 64))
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
