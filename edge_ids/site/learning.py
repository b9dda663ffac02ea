"""Makes a baseline of what a site has learned, with the peaks and routines that only `learn` keeps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from edge_ids.batch.arrays import MAX_GROUPED_ROWS, group
from edge_ids.incidents.classes import ANOMALY, SCAN, family
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence
from edge_ids.site.baseline import MAX_ROUTINES, Baseline, Profile, Routine, routine_hashes
from edge_ids.site.calls import PERIOD_MS
from edge_ids.site.columns import address_text, rows_of
from edge_ids.site.device import ANY_SERVER, FIRST_HIGH_PORT, MINUTE_MS, Contact, Device
from edge_ids.site.habits import MAX_CONTACTS
from edge_ids.site.knowledge import Site

_LATE_HABITS = 3  # a device that still finds more in the second half has no fixed set of them
_ROUTINE_SHARE, _LEAST_ROUTINE_MS = 0.75, 10 * MINUTE_MS
_ROUTINE_PAUSE_MS = 5 * MINUTE_MS  # a longer one is not covered
_OPEN_PERIODS = 6  # an incident is heard of after its first flows

Key = TypeVar("Key", str, tuple[int, int])


@dataclass(slots=True)
class _Coverage:
    routine: Routine
    last: int
    covered: int = 0


@dataclass
class _Peaks:
    """Flows and bytes in a period."""

    recent: dict[int, list[int]] = field(default_factory=dict)  # by period
    clean: tuple[int, ...] = (0, 0)  # outside incidents
    any: tuple[int, ...] = (0, 0)

    def close(self, before: float, attacks: Sequence[Event]) -> None:
        for period in [each for each in self.recent if each < before]:
            amounts = self.recent.pop(period)
            self.any = tuple(map(max, self.any, amounts))
            ends = (period + 1) * PERIOD_MS
            if not any(
                each.first_seen < ends and (each.is_alert or ends - PERIOD_MS <= each.last_seen + MINUTE_MS)
                for each in attacks
            ):
                self.clean = tuple(map(max, self.clean, amounts))


class Learner:
    """Is shown each observation's evidence once the site has seen it, and told of each event."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._peaks: defaultdict[str, _Peaks] = defaultdict(_Peaks)
        self._attacks: defaultdict[str, dict[int, Event]] = defaultdict(dict)  # by device and incident
        self._coverage: dict[tuple[str, int], _Coverage] = {}
        self._start = self._end = 0

    def observe(self, evidence: Sequence[Evidence]) -> None:
        if len(flows := self._site.calls.flows):
            self._start, self._end = self._start or int(flows["first_seen"][0]), int(flows["last_seen"].max())
        for usage in self._site.calls.usage(PERIOD_MS):
            amounts = self._peaks[usage.device.key].recent.setdefault(usage.began // PERIOD_MS, [0, 0])
            amounts[:] = amounts[0] + usage.flows, amounts[1] + usage.sent
        for each in evidence:
            if family(each.attack_class) not in (SCAN.name, ANOMALY.name):
                self._cover(each)

    def hear(self, events: Sequence[Event]) -> None:
        """To be called after each batch, also with no events."""
        for event in events:
            if device := self._site.devices.find(event.src_ip, event.src_mac):
                self._attacks[device.key][event.incident] = event
        self._close(self._end // PERIOD_MS - _OPEN_PERIODS)

    def baseline(self) -> Baseline:
        self._close(np.inf)
        length = self._end - self._start
        enough = max(_ROUTINE_SHARE * length, _LEAST_ROUTINE_MS)
        routines = [each.routine for each in self._coverage.values() if each.covered >= enough]
        own: defaultdict[str, list[Contact]] = defaultdict(list)
        for routine in routines:
            if device := self._site.devices.holder(routine.src_ip):
                own[device.key].append(self._contact(routine))
        profiles = {
            next(iter(device.addresses), device.key): profile
            for device in self._site.devices
            if not device.router and (profile := self._profile(device, own[device.key]))
        }
        return Baseline.of(profiles, routines, length // 1000)

    def _close(self, before: float) -> None:
        for key, peaks in self._peaks.items():
            if peaks.recent and next(iter(peaks.recent)) < before:
                attacks = self._attacks[key]
                peaks.close(before, list(attacks.values()))
                over = (each for each in list(attacks.values()) if not each.is_alert)
                for event in (each for each in over if each.time // PERIOD_MS < before):
                    del attacks[event.incident]

    def _cover(self, evidence: Evidence) -> None:
        name, finding = family(evidence.attack_class), evidence.finding
        pause = max(_ROUTINE_PAUSE_MS, 1000 * finding.quiet_seconds if finding else 0)
        clues = evidence.clues[:MAX_GROUPED_ROWS]
        groups, times = group(routine_hashes(clues)), clues["last_seen"]
        if len(self._coverage) >= MAX_ROUTINES:
            self._make_room()
        for number, key in enumerate(groups.keys.tolist()):
            if (name, key) not in self._coverage and len(self._coverage) >= MAX_ROUTINES:
                continue
            rows = rows_of(groups, number)
            if not (coverage := self._coverage.get((name, key))):
                clue = clues[rows[0]]
                ends = address_text(clue, "src_ip"), address_text(clue, "dst_ip")
                routine = Routine(name, *ends, int(clue["protocol"]), int(clue["dst_port"]))
                lead = int(clue["last_seen"] - clue["first_seen"])
                coverage = self._coverage[name, key] = _Coverage(routine, int(clue["last_seen"]), lead)
            gaps = np.diff(np.sort(times.take(rows)).clip(coverage.last), prepend=coverage.last)
            coverage.covered += int(gaps[gaps <= pause].sum())
            coverage.last += int(gaps.sum())

    def _make_room(self) -> None:
        self._coverage = {
            key: each
            for key, each in self._coverage.items()
            if each.covered >= _LEAST_ROUTINE_MS or self._end - each.last < _ROUTINE_PAUSE_MS
        }

    def _contact(self, routine: Routine) -> Contact:
        peer, port = self._site.devices.holder(routine.dest_ip), min(routine.port, FIRST_HIGH_PORT)
        server = peer.key if peer else routine.dest_ip
        return Contact(server, routine.protocol, port, routine.dest_ip, 0, 0, local=bool(peer))

    def _profile(self, device: Device, routines: list[Contact]) -> Profile | None:
        """None for a host that called nobody, or only to attack."""
        contacts = [each for each in device.contacts if not each.reported] + routines
        if not contacts:
            return None
        middle = (self._start + self._end) / 2
        early = [each for each in contacts if each.first_seen <= middle]

        def habits(keys: set[Key], known_early: set[Key]) -> list[Key] | None:
            is_open = len(keys - known_early) > _LATE_HABITS or len(contacts) >= MAX_CONTACTS
            return None if is_open or ANY_SERVER in keys else sorted(keys)

        services = habits(*({(each.protocol, each.port) for each in own} for own in (contacts, early)))
        peers = habits(*({each.server for each in own if each.local} for own in (contacts, early)))
        servers = habits(*({each.server for each in own if not each.local} for own in (contacts, early)))
        # Learning for less than a period sees only that share of a period's volume.
        stretch = max(PERIOD_MS / max(self._end - self._start, 1000), 1)
        peaks = self._peaks[device.key]
        flows, sent = (round(stretch * peak) for peak in (peaks.any if routines else peaks.clean))
        return Profile(services, peers, flows, sent, None if device.roams else servers, device.mac)
