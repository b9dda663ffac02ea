"""The open incidents of one class, and the clues that wait for one."""

from collections.abc import Callable, Iterator

import numpy as np

from edge_ids.batch.arrays import KEY_SHIFT, Array, among
from edge_ids.incidents.attack_class import AttackClass
from edge_ids.incidents.clues import STANDOUT, Clues, has
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.incident import LONGEST_QUIET_MS, Incident
from edge_ids.incidents.pile import Pile
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.stream import Stream

MAX_OPEN = 64  # further sources share one incident
_MAX_VICTIMS = 4  # incidents of one source; its further victims share one
_RELAPSE_MS, _MAX_ENDED = 24 * 3_600_000, 1024

# Of a source: whether it is outside the site, and how many such may have an incident of their own.
Origin = Callable[[Clues], tuple[bool, int]]


class Docket:
    def __init__(self, kind: AttackClass, origin: Origin) -> None:
        self.kind, self._origin = kind, origin
        self.pile = Pile()
        self._open: dict[Scope, dict[int, Incident]] = {scope: {} for scope in Scope}
        self._summed: Incident | None = None
        self._listed: list[Incident] = []  # all of them
        self._ended: dict[tuple[Scope, int], int] = {}  # when each was last heard of, oldest first

    def __iter__(self) -> Iterator[Incident]:
        return iter(self._listed)

    def _list(self) -> None:
        self._listed = [each for incidents in self._open.values() for each in incidents.values()]
        self._listed += [self._summed] if self._summed else []

    def receive(self, stream: Stream, part: slice) -> None:
        """Each clue goes to the narrowest incident that it is about, or else on the pile."""
        clues, free = stream.clues[part], None
        for scope, incidents in self._open.items():
            if not incidents:
                continue
            keys = set(stream.keys(scope)[part])
            for key in incidents.keys() & keys:
                if len(keys) == 1 and free is None:
                    self._hand_over(incidents[key], clues, stream, part)
                    return
                free = np.ones(len(clues), bool) if free is None else free
                own = np.flatnonzero((stream.hashes(scope)[part] >> KEY_SHIFT == key) & free)
                if len(own):
                    free[own] = False
                    self._hand_over(incidents[key], clues.take(own), stream, part.start + own)
        self.pile.add(clues.take(np.arange(len(clues))) if free is None else clues.compress(free))

    def _hand_over(self, incident: Incident, clues: Clues, stream: Stream, rows: slice | Array) -> None:
        incident.add(clues)
        self.pile.add(incident.standouts(clues, lambda: stream.hashes(Scope.PAIR)[rows]))

    def conclude(self, clue: Clues, finding: Finding) -> None:
        """An incident about the same source goes on, unless the finding is about more than it is."""
        for scope, incidents in self._open.items():
            same_source = scope.names_source and finding.sources == 1
            fits = scope is finding.scope or (
                same_source and (finding.targets == 1 or scope is not Scope.PAIR)
            )
            if fits and incidents and (incident := incidents.get(int(scope.keys(clue)[0]))):
                incident.add(clue, finding)
                return
        self.open(finding.scope, clue, finding)

    def open(self, scope: Scope, clues: Clues, finding: Finding | None = None) -> None:
        example, now = clues.compress(clues["weight"] > 0)[-1:], int(clues["time"][-1])
        outside, room = self._origin(example)
        if scope is Scope.PAIR and has(example, STANDOUT)[0]:
            for wider in self._about(example):
                wider.standouts_named += 1
        elif scope is Scope.PAIR and self.kind.shapes[0].scope is Scope.SOURCE:
            source = Scope.SOURCE.hashes(example)
            victims = sum(among(source, each.tally.sources)[0] for each in self._open[scope].values())
            scope = Scope.SOURCE if victims >= _MAX_VICTIMS else scope
        key = int(scope.keys(example)[0])
        if not (incident := self._open[scope].get(key)):
            others = [each for each in self if each.scope]
            noise = outside and self.kind.internet_noise and scope.names_source
            if len(others) >= MAX_OPEN or (noise and sum(each.outside for each in others) >= room):
                incident = self._summed = self._summed or Incident(self.kind, None, outside, now)
            else:
                incident = self._open[scope][key] = Incident(self.kind, scope, outside, now)
                self._allow_for_relapse(incident, self._ended.pop((scope, key), None))
                incident.standouts(clues, lambda: Scope.PAIR.hashes(clues))
            self._list()
        incident.add(clues, finding)

    @staticmethod
    def _allow_for_relapse(incident: Incident, earlier: int | None) -> None:
        """An attack that comes and goes would otherwise start anew after each of its pauses."""
        if earlier is not None and (pause := incident.opened - earlier) < _RELAPSE_MS:
            incident.quiet_ms = max(incident.quiet_ms, min(2 * pause, LONGEST_QUIET_MS))

    def _about(self, clue: Clues) -> list[Incident]:
        found = (
            incidents.get(int(scope.keys(clue)[0])) for scope, incidents in self._open.items() if incidents
        )
        return [incident for incident in found if incident]

    def close(self, incident: Incident) -> None:
        if incident.scope is None:
            self._summed = None
        else:
            incidents = self._open[incident.scope]
            key = next(key for key, each in incidents.items() if each is incident)
            self._ended[incident.scope, key] = incidents.pop(key).latest
        self._list()
        if len(self._ended) > _MAX_ENDED:
            del self._ended[next(iter(self._ended))]
