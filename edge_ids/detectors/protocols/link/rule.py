"""What the rules of the link share."""

import msgspec

from edge_ids.batch.addresses import Address
from edge_ids.detectors.protocols.link.ledger import Entry, Ledger
from edge_ids.detectors.protocols.reports import Case, Reports
from edge_ids.facts.fact import Headers, Mac
from edge_ids.incidents.attack_class import AttackClass
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope

# Floods from made-up MACs are one incident, which a station that is known only by its MAC does not join.
FORGED_SOURCES = Scope.SOURCE_NETWORK


class LinkRule:
    def __init__(self, ledger: Ledger, reports: Reports) -> None:
        self.ledger, self.reports = ledger, reports

    def hear_claim(self, entry: Entry) -> None:
        """For the rules that follow claims."""

    def blame(
        self,
        kind: AttackClass,
        case: Case,
        headers: Headers,
        finding: Finding,
        mac: Mac,
        victim: Address,
        presumed: Address | None = None,
    ) -> None:
        """Name the station by its own address, or else by the `presumed` one, or by none."""
        source = self.ledger.own_address(headers, mac, victim.version) or presumed or type(victim)(0)
        self.reports.tell(
            kind, case, msgspec.structs.replace(headers, src_ip=source, dst_ip=victim, src_mac=mac), finding
        )
