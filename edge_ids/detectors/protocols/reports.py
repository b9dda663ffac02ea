"""What the detectors of facts share: handing each fact to its rule, and turning conclusions into evidence."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_ids.batch.addresses import Address, words
from edge_ids.decode.packets import IDENTITY, TCP
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.detectors.protocols.memory import LONG_AGO, CappedTable
from edge_ids.facts.addresses import IS_PRIVATE, leading_place
from edge_ids.facts.fact import Fact, Headers, Mac
from edge_ids.incidents.attack_class import AttackClass
from edge_ids.incidents.evidence import Evidence, Finding
from edge_ids.incidents.policy import Policy
from edge_ids.incidents.wording import span
from edge_ids.site.knowledge import Site

_REPORT_EVERY_MS, _REPORT_AT_GROWTH = 5_000, 1.25
_CASE_QUIET_MS, _MAX_CASES = 1_800_000, 2048


@dataclass(slots=True)
class Case:
    """The totals of one attack, over all its findings."""

    since: int
    latest: int
    total: int = 0
    reported_at: int = LONG_AGO
    reported_total: int = 0

    @property
    def span(self) -> str:
        return span(self.latest - self.since)


class Reports:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.evidence: list[Evidence] = []
        self._cases: CappedTable[Hashable, Case] = CappedTable(_MAX_CASES)

    def reaches(self, amount: float, threshold: float) -> bool:
        return amount * self.policy.sensitivity >= threshold

    def is_home(self, address: Address) -> bool:
        return IS_PRIVATE[leading_place(address)] or any(
            address in each for each in self.policy.home_networks
        )

    def is_trusted(self, mac: Mac, address: Address | None) -> bool:
        return any(
            server == mac if isinstance(server, bytes) else address is not None and address in server
            for server in self.policy.trusted_servers
        )

    def is_open(self, key: Hashable, time: int, within_ms: int) -> bool:
        case = self._cases.get(key)
        return case is not None and time - case.latest <= within_ms

    def charge(self, key: Hashable, headers: Headers, count: int, since: int) -> Case | None:
        """Add a packet to a case, which begins with the `count` that proved it. Gives it if news is due."""
        case, time = self._cases.use(key), headers.time
        if case is None or time - case.latest > _CASE_QUIET_MS:
            case = self._cases.add(key, Case(since, time))
        case.latest, case.total = time, max(case.total + headers.count, count)
        if (
            time - case.reported_at < _REPORT_EVERY_MS
            and case.total < _REPORT_AT_GROWTH * case.reported_total
        ):
            return None
        case.reported_at, case.reported_total = time, case.total
        return case

    def tell(self, kind: AttackClass, case: Case, headers: Headers, finding: Finding) -> None:
        """`headers` go from the accused to the victim."""
        row = np.zeros(1, IDENTITY)
        row["src_ip"], row["dst_ip"] = words(headers.src_ip), words(headers.dst_ip)
        row["ip_version"] = headers.dst_ip.version
        for name in ("src_mac", "dst_mac", "src_port", "dst_port", "protocol", "vlan_id"):
            row[name] = getattr(headers, name)
        proven = headers.protocol == TCP  # every such finding rests on what a server answered or took in
        self.evidence.append(
            Evidence.concluded(kind.name, row[0], finding, since=case.since, time=case.latest, proven=proven)
        )


Rule = Callable[[Any], None]


class FactDetector(Detector):
    """Hands each fact to the rules for its type, one at a time, so batching cannot change the results."""

    rules: Mapping[type[Fact], tuple[Rule, ...]]

    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self.reports = Reports(setup.policy)

    def reconfigure(self, setup: Setup) -> None:
        super().reconfigure(setup)
        self.reports.policy = setup.policy

    def inspect(self, seen: Observation) -> Iterable[Evidence]:
        rules = self.rules
        for fact in seen.facts_of(tuple(rules)):
            for rule in rules[type(fact)]:
                rule(fact)
        evidence, self.reports.evidence = self.reports.evidence, []
        return evidence
