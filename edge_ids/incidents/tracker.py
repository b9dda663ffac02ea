"""Opens an incident when enough evidence has piled up, reminds of it at growing intervals, and ends it."""

import numpy as np

from edge_ids.batch.addresses import address_of
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address
from edge_ids.flows import snapshots
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import ANOMALY, Flagged, levels, subjects
from edge_ids.incidents.incident import Incident
from edge_ids.incidents.policy import Policy
from edge_ids.model.file import Thresholds

_GATHER_MS = 400  # an alert waits this long, so that it has figures worth reading
_FIRST_REMINDER_MS, _LONGEST_REMINDER_MS = 60_000, 6 * 3_600_000
_QUIET_MS = 300_000
_MAX_WAITING = 8192  # flagged flows of one family that are not yet part of an incident
_MAX_OPEN = 64  # incidents of one family; further subjects share one
_MAX_OPEN_OUTSIDE = 8
_FORGOTTEN_AFTER = 5  # times the evidence's memory
_BACKGROUND = -1  # the subject of the incident that many share
_INTERNET_NOISE = ("scan", "bruteforce")
_ANOMALY_EVIDENCE, _ANOMALY_MEMORY_SECONDS = 6.0, 1800.0  # a new habit can be a slow one
_OUTWEIGHS = 3


class Tracker:
    def __init__(self, thresholds: Thresholds, policy: Policy) -> None:
        self.thresholds, self.policy = thresholds, policy
        self.shed = self.alerts = self._started = 0
        self._waiting: dict[str, Flagged] = {}
        self._open: dict[tuple[str, int], Incident] = {}
        self._events: list[Event] = []

    @property
    def open_incidents(self) -> int:
        return sum(incident.number > 0 for incident in self._open.values())

    def observe(self, by_family: dict[str, Flagged]) -> None:
        work = [
            item for name, flagged in by_family.items() if len(flagged) for item in self._sort(name, flagged)
        ]
        # What may only be a victim's replies, or a side effect, is judged after what could explain it.
        work.sort(key=lambda item: _precedence(item[0][0], item[1].flows))
        for key, flagged in work:
            self._follow(key, flagged)

    def advance(self, now: int) -> list[Event]:
        """The events up to `now`, by which time every earlier snapshot has been observed."""
        for key in sorted(self._open, key=lambda key: self._open[key].report_at):
            self._settle(key, now)
        events, self._events = sorted(self._events, key=lambda event: event.time), []
        self.alerts += sum(event.is_alert for event in events)
        return events

    def finish(self, now: int) -> list[Event]:
        events = self.advance(now + _GATHER_MS + 1)
        ends = [incident.event("ended", now) for incident in self._open.values()]
        self._open.clear()
        return events + ends

    def _needed(self, name: str) -> float:
        usual = _ANOMALY_EVIDENCE if name == ANOMALY else self.thresholds.default_evidence
        return self.thresholds.evidence.get(name, usual) / self.policy.sensitivity

    def _memory(self, name: str) -> float:
        return _ANOMALY_MEMORY_SECONDS if name == ANOMALY else self.thresholds.memory_seconds

    def _sort(self, name: str, fresh: Flagged) -> list[tuple[tuple[str, int], Flagged]]:
        """Split off the rows of each subject that has, or now earns, an incident. The rest wait."""
        memory = self._memory(name)
        waiting = self._waiting.pop(name, Flagged())
        recent = waiting.flows["time"] > fresh.flows["time"][0] - 1000 * memory * _FORGOTTEN_AFTER
        flagged = Flagged.join([waiting.take(recent), fresh])
        groups = group(subjects(flagged.flows, name))
        followed = np.isin(
            groups.keys, [subject for own, subject in self._open if own == name and subject >= 0]
        )
        if followed.all() and len(followed) == 1:
            return [((name, int(groups.keys[0])), flagged)]
        level = levels(flagged.flows, name, memory)
        peak = np.maximum.reduceat(level.take(groups.order), groups.runs.first)
        hot = followed | (peak >= self._needed(name))
        index = groups.index
        self._wait(name, flagged.take(~hot[index]), peak[index][~hot[index]])

        work, summed = [], np.zeros(len(hot), bool)
        opened = [incident for (own, _), incident in self._open.items() if own == name]
        count, outside = len(opened), sum(self._is_outside(name, incident.example) for incident in opened)
        firsts = groups.order[groups.runs.first]
        for subject in sorted(np.flatnonzero(hot), key=lambda subject: firsts[subject]):
            rows = groups.order[groups.runs.first[subject] : groups.runs.last[subject] + 1]
            if not followed[subject]:
                foreign = self._is_outside(name, flagged.flows.take(rows[:1]))
                room = 0 if self.policy.home_networks else _MAX_OPEN_OUTSIDE
                summed[subject] = outside >= room if foreign else count >= _MAX_OPEN
                if summed[subject]:
                    continue
                count, outside = count + 1, outside + foreign
            work.append(((name, int(groups.keys[subject])), flagged.take(rows)))
        if summed.any():
            work.append(((name, _BACKGROUND), flagged.take(summed[index])))
        return work

    def _is_outside(self, name: str, flow: Array) -> bool:
        if name not in _INTERNET_NOISE:
            return False
        source = address_of(flow[0], "src_ip")
        if self.policy.home_networks:
            return not source.is_link_local and not any(source in home for home in self.policy.home_networks)
        return source.is_global

    def _wait(self, name: str, flagged: Flagged, worth: Array | None = None) -> None:
        """Past the cap, the subjects with the least evidence are shed, so that noise hides no attacker."""
        excess = len(flagged) - _MAX_WAITING
        if worth is not None and excess > 0:
            self.shed += excess
            flagged = flagged.take(np.sort(np.argsort(worth, kind="stable")[excess:]))
        self._waiting[name] = Flagged.join([self._waiting.get(name, Flagged()), flagged])

    def _follow(self, key: tuple[str, int], flagged: Flagged) -> None:
        """Walk one subject's rows, stopping wherever an alert or the end falls due."""
        name, subject = key
        while len(flagged):
            self._settle(key, int(flagged.flows["time"][0]))
            start = 0
            if key not in self._open:
                enough = levels(flagged.flows, name, self._memory(name)) >= self._needed(name)
                if not enough.any():
                    self._wait(name, flagged)
                    return
                crossing = int(flagged.flows["time"][enough.argmax()])
                stale = int(
                    np.searchsorted(
                        flagged.flows["time"],
                        crossing - 1000 * self._memory(name) * _FORGOTTEN_AFTER,
                    )
                )
                flagged, start = flagged.take(slice(stale, None)), int(enough.argmax()) - stale
                self._open[key] = Incident(name, crossing + _GATHER_MS, subject == _BACKGROUND)
            incident, time = self._open[key], flagged.flows["time"]
            if incident.number:
                incident.report_at = max(incident.report_at, int(time[0]))  # a reminder needs news
            stops = (time[start + 1 :] > incident.report_at) | (
                np.diff(time[start:]) > self._quiet_ms(incident)
            )
            stop = start + 1 + (int(stops.argmax()) if stops.any() else len(stops))
            incident.add(flagged.take(slice(stop)))
            flagged = flagged.take(slice(stop, None))

    @staticmethod
    def _quiet_ms(incident: Incident) -> int:
        # Outside scanners come and go all day, and should stay one incident.
        return _LONGEST_REMINDER_MS if incident.background else _QUIET_MS

    def _settle(self, key: tuple[str, int], now: int) -> None:
        incident = self._open.get(key)
        if incident is None:
            return
        if not incident.number and incident.report_at < now:
            if incident.is_premature or self._is_side_effect(incident):
                del self._open[key]
                return
            self._started += 1
            incident.number = self._started
            self._events.append(incident.event("started", incident.report_at))
            self._plan_reminder(incident)
        elif incident.number and incident.report_at <= incident.latest:
            self._events.append(incident.event("reminder", incident.report_at))
            self._plan_reminder(incident)
        if incident.number and now > (end := incident.latest + self._quiet_ms(incident)):
            self._events.append(self._open.pop(key).event("ended", end))

    @staticmethod
    def _plan_reminder(incident: Incident) -> None:
        incident.reminder_ms = min(max(4 * incident.reminder_ms, _FIRST_REMINDER_MS), _LONGEST_REMINDER_MS)
        incident.report_at += incident.reminder_ms

    def _is_side_effect(self, incident: Incident) -> bool:
        """Whether these are a victim's replies, or stray flows of what another incident accounts for."""
        source = hash_address(incident.example, "src_ip")[0]
        for other in self._open.values():
            overlaps = other.first_seen <= incident.report_at and incident.first_seen <= other.latest + 10_000
            if other is incident or other.family == ANOMALY or not overlaps:
                continue
            if (incident.may_be_replies or incident.family == ANOMALY) and source in other.targets:
                return True
            if incident.family == ANOMALY and source in other.sources:
                return True
            # Among spoofed sources a real second attacker is the busiest, and is not accounted for.
            same_parties = other.parties == incident.parties and other.attack_class != "ddos"
            if same_parties and other.rows >= _OUTWEIGHS * incident.rows:
                return True
        return False


def _precedence(name: str, flows: Array) -> tuple[bool, bool, int, int]:
    replies = bool(snapshots.may_be_reply(flows).mean() > 0.5)
    return name == ANOMALY, replies, int(flows["time"][0]), int(flows["flow_id"][0])
