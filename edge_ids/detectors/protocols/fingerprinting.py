"""A scanner that asks a service what it is. One port is enough for that, so no count of ports would tell."""

from collections.abc import Hashable

from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts.logins import ServiceProbe
from edge_ids.incidents.classes import SCAN
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.wording import counted
from edge_ids.site.knowledge import Site

_PROBES, _WITHIN_MS = 4, 120_000


class FingerprintingDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.rules = {ServiceProbe: (self._hear,)}
        self._pairs: CappedTable[Hashable, RecentKeys[Hashable]] = CappedTable(1024)

    def _hear(self, probe: ServiceProbe) -> None:
        headers = probe.headers
        key = headers.vlan_id, headers.src_ip, headers.dst_ip
        probes = self._pairs.use(key) or self._pairs.add(key, RecentKeys(_WITHIN_MS, 32))
        # A health check may repeat one of the plain probes for ever.
        probes.add(headers.number if probe.is_signed else probe.name, probe.time)
        if self.reports.reaches(len(probes), _PROBES) and (
            case := self.reports.charge(key, headers, len(probes), probes.since)
        ):
            scanner = probe.name if probe.is_signed else "Nmap"
            reason = f"{counted(case.total, 'probe')} of services by {scanner} in {case.span}"
            self.reports.tell(SCAN, case, headers, Finding(reason=reason, count=case.total))
