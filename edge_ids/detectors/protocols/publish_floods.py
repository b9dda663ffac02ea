"""A client that floods an MQTT broker with messages."""

from collections.abc import Hashable

from edge_ids.detectors.base import Setup
from edge_ids.detectors.protocols.memory import CappedTable, RecentKeys
from edge_ids.detectors.protocols.reports import FactDetector
from edge_ids.facts.publishes import Publishes
from edge_ids.incidents.classes import DOS
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.techniques import ENDPOINT_DENIAL
from edge_ids.site.knowledge import Site

_MESSAGES, _WITHIN_MS = 4_000, 10_000


class PublishFloodDetector(FactDetector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.rules = {Publishes: (self._count,)}
        self._clients: CappedTable[Hashable, RecentKeys[int]] = CappedTable(512)

    def _count(self, fact: Publishes) -> None:
        headers = fact.headers
        key = headers.vlan_id, headers.src_ip, headers.dst_ip
        sent = self._clients.use(key) or self._clients.add(key, RecentKeys(_WITHIN_MS, 128))
        sent.add(headers.number, fact.time, headers.count)
        if self.reports.reaches(sent.total, _MESSAGES) and (
            case := self.reports.charge(key, headers, sent.total, sent.since)
        ):
            reason = f"About {case.total:,} MQTT messages published in {case.span}"
            finding = Finding(reason=reason, app="MQTT", technique=ENDPOINT_DENIAL)
            self.reports.tell(DOS, case, headers, finding)
