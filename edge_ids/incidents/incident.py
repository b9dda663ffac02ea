"""One incident: whom it is about, its figures, and its events."""

from collections.abc import Callable

import numpy as np

from edge_ids.batch.addresses import address_of, mac_of
from edge_ids.batch.arrays import Array, among, group
from edge_ids.incidents import wording
from edge_ids.incidents.attack_class import AttackClass
from edge_ids.incidents.clues import CLUE, DETAIL, NEW, NO_CLUES, PROVEN, STANDOUT, Clues, has
from edge_ids.incidents.events import Event, Kind
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.pace import Pace
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.tally import Tally

LONGEST_QUIET_MS = 6 * 3_600_000
_DISTRIBUTED_SOURCES = 5
_PATIENCE = 20  # times the usual gap between its clues: a slow attack is not over after one pause
_FOUNDING_MS = 3000
_STANDS_OUT = 3  # times the heaviest pair of an incident's first seconds
_MAX_STANDOUTS = 8
_COUNTED_AT_ONCE = 256
_DETAIL = float(DETAIL)


class Incident:
    """`scope` is None for the one incident of a class that sums up many sources."""

    def __init__(self, kind: AttackClass, scope: Scope | None, outside: bool, opened: int) -> None:
        self.kind, self.scope, self.outside, self.opened = kind, scope, outside, opened
        self.name = kind.name
        self.number = 0  # given with the first alert
        self.latest = opened
        self.quiet_ms = 1000 * kind.quiet_seconds if scope else LONGEST_QUIET_MS
        self.has_news = False
        self.pace, self.packets = Pace(), 0
        self.standouts_named = 0
        self._tally = Tally()
        self._uncounted: list[bytes] = []
        self._uncounted_clues = 0
        self._finding: Finding | None = None
        self._heaviest = 1.0

    @property
    def tally(self) -> Tally:
        """Clues are counted when the figures are wanted, as that costs as much for one as for hundreds."""
        if self._uncounted:
            self._tally.add(np.frombuffer(b"".join(self._uncounted), CLUE))
            self._uncounted, self._uncounted_clues = [], 0
        return self._tally

    def add(self, clues: Clues, finding: Finding | None = None) -> None:
        """A slow attack comes a clue or two at a time, which lists add up faster than arrays do."""
        self._uncounted.append(clues.tobytes())
        self._uncounted_clues += len(clues)
        if max(clues["weight"].tolist()) > _DETAIL:
            self.latest, self.has_news = max(self.latest, clues["time"].item(-1)), True
        self.packets += int(sum(clues["src_packets"].tolist()))
        if finding:
            self._finding = finding
            self.quiet_ms = max(self.quiet_ms, int(1000 * finding.quiet_seconds))
        if self.number and self._uncounted_clues < _COUNTED_AT_ONCE:
            return
        tally = self.tally
        if not self.number:
            usual_gap = (tally.last_seen - tally.first_seen) // tally.clues * (tally.clues > 1)
            self.quiet_ms = max(self.quiet_ms, min(_PATIENCE * usual_gap, LONGEST_QUIET_MS))
            if self.kind.distributed and self._sources >= _DISTRIBUTED_SOURCES:
                self.name = self.kind.distributed.name

    def standouts(self, clues: Clues, pair_hashes: Callable[[], Array]) -> Clues:
        """The clues of pairs far heavier than those that the incident began with.

        Such as a second attacker in a spoofed flood, or the port scan of one host after a sweep.
        """
        if self.scope is Scope.PAIR or self.standouts_named >= _MAX_STANDOUTS:
            return NO_CLUES
        is_founded = clues["time"].item(0) > self.opened + _FOUNDING_MS
        if is_founded and sum(clues["src_packets"].tolist()) < _STANDS_OUT * self._heaviest:
            return NO_CLUES
        founding, pairs = clues["time"] <= self.opened + _FOUNDING_MS, group(pair_hashes()).index
        sent = np.bincount(pairs, clues["src_packets"] * has(clues, NEW))[pairs]
        self._heaviest = max(self._heaviest, sent[founding].max(initial=0))
        standouts: Clues = clues.compress(~founding & (sent >= _STANDS_OUT * self._heaviest))
        standouts["traits"] |= STANDOUT
        return standouts

    def involves(self, source: Array, target: Array) -> Array:
        """For host hashes: whether each pair takes part."""
        by_anyone = self.scope not in (Scope.PAIR, Scope.SOURCE, None)
        return np.asarray((by_anyone | among(source, self.tally.sources)) & among(target, self.tally.targets))

    @property
    def _sources(self) -> int:
        return max(len(self.tally.sources), self._finding.sources if self._finding else 0)

    def _reason(self) -> str:
        tally = self.tally
        if self.scope is None and len(tally.sources) > 1:
            flows, sources = wording.counted(tally.flows, "flow"), tally.hosts(tally.sources, "source")
            return f"{flows} from {sources} to {tally.ports} in {tally.span}{tally.failures}"
        return self._finding.reason if self._finding else self.kind.describe(tally)

    def event(self, kind: Kind, time: int) -> Event:
        tally, finding = self.tally, self._finding or Finding(reason="")
        clue = tally.example[0]
        return Event(
            kind=kind,
            incident=self.number,
            time=time,
            attack_class=self.name,
            reason=self._reason(),
            score=round(tally.confidence / tally.clues, 3),
            background=self.scope is None,
            first_seen=tally.first_seen,
            last_seen=tally.last_seen,
            src_ip=str(address_of(clue, "src_ip")) if clue["src_ip"].any() else "0.0.0.0",
            dest_ip=str(address_of(clue, "dst_ip")),
            src_port=int(clue["src_port"]),
            dest_port=int(clue["dst_port"]),
            protocol=int(clue["protocol"]),
            src_mac=mac_of(clue, "src_mac"),
            dest_mac=mac_of(clue, "dst_mac"),
            flows=max(tally.flows, finding.count),
            sources=self._sources,
            targets=max(len(tally.targets), finding.targets),
            ports=max(tally.services, finding.ports),
            packets_to_server=tally.volumes["src_packets"],
            packets_to_client=tally.volumes["dst_packets"],
            bytes_to_server=tally.volumes["src_bytes"],
            bytes_to_client=tally.volumes["dst_bytes"],
            vlan=int(clue["vlan_id"]),
            icmp_type=int(clue["icmp_type"]),
            icmp_code=int(clue["icmp_code"]),
            open_ports=tuple(tally.open_ports.tolist()),
            dest_network=str(tally.target_network) if len(tally.targets) > 1 else None,
            app=finding.app,
            domain=finding.domain,
            outside=self.outside,
            forgeable=not tally.mostly(PROVEN),
            technique=finding.technique or self.kind.technique(tally, self.outside),
        )
