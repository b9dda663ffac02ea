"""Turns evidence into incidents, and incidents into events.

Evidence is taken in at once, and reviewed 0.4 s after the first of it, so that an alert has figures worth
reading. Reviews depend on the times of the clues alone, and so not on how these were batched.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edge_ids.batch.arrays import among
from edge_ids.batch.hashing import hash_host
from edge_ids.incidents.classes import CLASSES, attack_class, family
from edge_ids.incidents.clues import PROVEN, REPLY, Clues, has
from edge_ids.incidents.docket import Docket, Origin
from edge_ids.incidents.events import Event, Kind
from edge_ids.incidents.evidence import Evidence
from edge_ids.incidents.incident import Incident
from edge_ids.incidents.pile import CROWDED
from edge_ids.incidents.stream import Stream

GATHER_MS = 400
_OVERLAP_MS = 15_000  # an incident explains other evidence for this long after its own
_NEVER = np.iinfo(np.int64).max
_RANKS = {name: rank for rank, name in enumerate(CLASSES)}


class Tracker:
    def __init__(self, origin: Origin, named: Callable[[Event, Clues], Event], sensitivity: float) -> None:
        """`named` adds to an event what is known of the hosts of its example."""
        self.sensitivity = sensitivity
        self.alerts = self._started = 0
        self._origin, self._named = origin, named
        self._dockets: dict[str, Docket] = {}
        self._review_at = self._first_end = _NEVER
        self._events: list[Event] = []

    @property
    def open_incidents(self) -> int:
        return sum(incident.number > 0 for _, incident in self._incidents())

    @property
    def shed(self) -> int:
        return sum(docket.pile.shed for docket in self._dockets.values())

    def observe(self, evidence: Sequence[Evidence]) -> None:
        """It must be `combined`, and none of it may be older than what was observed before."""
        streams = {
            each.attack_class: Stream(each.clues) for each in evidence if not each.finding and len(each.clues)
        }
        findings = [each for each in evidence if each.finding and len(each.clues)]
        findings.sort(key=_time)
        findings.reverse()
        while streams or findings:
            first = min([each.next_time for each in streams.values()] + list(map(_time, findings[-1:])))
            self._catch_up(first)
            self._review_at = min(self._review_at, first + GATHER_MS)
            while findings and _time(findings[-1]) <= self._review_at:
                self._conclude(findings.pop())
            for name, stream in list(streams.items()):
                if stream.next_time <= self._review_at:
                    self._receive(self._docket(name), stream)
                    if not stream:
                        del streams[name]

    def advance(self, now: int) -> list[Event]:
        """The events up to `now`, by which time all earlier evidence has been observed."""
        self._catch_up(now)
        events, self._events = self._events, []
        self.alerts += sum(event.is_alert for event in events)
        return events

    def finish(self, now: int) -> list[Event]:
        self._catch_up(now + GATHER_MS + 1)
        self.dismiss(lambda _event, _example: True, now)
        return self.advance(now)

    def dismiss(self, chosen: Callable[[Event, Clues], bool], now: int) -> None:
        """End the incidents chosen by their last event and their example."""
        for docket, incident in list(self._incidents()):
            if chosen(incident.event("ended", now), incident.tally.example):
                self._end(docket, incident, now)

    def _docket(self, name: str) -> Docket:
        if name not in self._dockets:
            self._dockets[name] = Docket(attack_class(name), self._origin)
            order = sorted(self._dockets, key=lambda name: (_RANKS.get(name, len(_RANKS)), name))
            self._dockets = {name: self._dockets[name] for name in order}
        return self._dockets[name]

    def _incidents(self) -> Iterator[tuple[Docket, Incident]]:
        return ((docket, incident) for docket in self._dockets.values() for incident in docket)

    def _conclude(self, evidence: Evidence) -> None:
        docket = self._docket(family(evidence.attack_class))
        if evidence.finding and not self._is_explained(docket, evidence.clues):
            docket.conclude(evidence.clues, evidence.finding)

    def _receive(self, docket: Docket, stream: Stream) -> None:
        docket.receive(stream, stream.take(self._review_at, CROWDED))
        if docket.pile.fresh >= CROWDED:  # so that a flood's figures are whole, and its pile small
            self._open_ripe([docket])

    def _catch_up(self, now: int) -> None:
        if self._review_at < now:
            time, self._review_at = self._review_at, _NEVER
            if with_news := [each for each in self._dockets.values() if each.pile.fresh]:
                self._open_ripe(with_news)
            first_end = _NEVER
            for docket in self._dockets.values():
                for incident in docket:
                    if incident.has_news:
                        self._report(incident, time)
                    if (end := incident.latest + incident.quiet_ms) < first_end:
                        first_end = end
            self._first_end = first_end
        if self._first_end < now and self._review_at == _NEVER:
            ends = [(each.latest + each.quiet_ms, docket, each) for docket, each in self._incidents()]
            self._first_end = min((end for end, _, _ in ends if end >= now), default=_NEVER)
            for end, docket, incident in sorted(ends, key=lambda item: item[0]):
                if end < now:
                    self._end(docket, incident, end)

    def _open_ripe(self, dockets: list[Docket]) -> None:
        ripe = [
            (docket, scope, clues)
            for docket in dockets
            for scope, clues in docket.pile.ripe(docket.kind.shapes, self.sensitivity)
        ]
        # What may only be a victim's replies is judged after what could explain it.
        for docket, scope, clues in sorted(ripe, key=lambda item: has(item[2], REPLY).mean() > 0.5):
            if not self._is_explained(docket, clues):
                docket.open(scope, clues)

    def _is_explained(self, docket: Docket, clues: Clues) -> bool:
        """Whether most of these are a victim's replies, or part of an attack that has a better name."""
        replies, kind = has(clues, REPLY), docket.kind
        if not kind.explained_by and not replies.any():
            return False
        source, target = hash_host(clues, "src_ip"), hash_host(clues, "dst_ip")
        explained = np.zeros(len(clues), bool)
        for other, incident in self._incidents():
            if incident.latest < clues["first_seen"].min() - _OVERLAP_MS:
                continue
            explained |= replies & among(source, incident.tally.targets)
            if other.kind.name in kind.explained_by:
                # A guesser that also sends bare SYNs, or a second protocol, is doing something else.
                alike = clues["protocol"] == incident.tally.example["protocol"][0]
                alike &= has(clues, PROVEN) | (not incident.tally.mostly(PROVEN))
                explained |= incident.involves(source, target) & alike
        return bool(explained.mean() > 0.5)

    def _report(self, incident: Incident, now: int) -> None:
        incident.has_news, pace = False, incident.pace
        if not incident.number:
            self._started += 1
            incident.number = self._started
            pace.start(now, incident.tally.last_seen - incident.tally.first_seen)
            pace.has_jumped(now, incident.packets)
            self._tell(incident, "started", now)
            return
        jumped = pace.has_jumped(now, incident.packets) and incident.scope is not None
        if pace.is_due(now) or jumped:
            self._tell(incident, "reminder", now)

    def _end(self, docket: Docket, incident: Incident, time: int) -> None:
        docket.close(incident)
        if incident.number:
            self._tell(incident, "ended", time)

    def _tell(self, incident: Incident, kind: Kind, time: int) -> None:
        self._events.append(self._named(incident.event(kind, time), incident.tally.example))


def _time(evidence: Evidence) -> int:
    return int(evidence.clues["time"].item(0))
