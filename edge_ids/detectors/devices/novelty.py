"""Judges what a device does with a contact that is not one of its habits."""

from typing import TypeVar

import msgspec

from edge_ids.decode.packets import TCP, UDP
from edge_ids.detectors.devices.conclusion import REPEAT_MS, Conclusion, beacon
from edge_ids.detectors.devices.rhythm import Beat, Rhythm, Step
from edge_ids.incidents import wording
from edge_ids.incidents.classes import ANOMALY
from edge_ids.incidents.evidence import Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.site import habits
from edge_ids.site.device import DAY_MS, FIRST_HIGH_PORT, HOUR_MS, MINUTE_MS, Contact, Device

MAX_WATCHED = 2048
_TIMER_CALLS, _TIMER_MS = 12, 3 * MINUTE_MS
_MOST_SENT, _MOST_RECEIVED = 5000, 1500  # bytes a second; more is a stream or a download
_REPEATED_CALLS, _CALLS_KEPT_MS = 6, 6 * HOUR_MS
_DOWNLOAD_BYTES, _DOWNLOAD_RATIO = 50_000, 8
_NTP, _NTP_BYTES = (UDP, 123), 48


class _Count(msgspec.Struct, array_like=True, gc=False):
    since: int
    last: int
    calls: int = 0
    sent: int = 0
    received: int = 0
    reported_at: int = 0


class _Watch(msgspec.Struct, array_like=True, gc=False):
    last: int
    rhythm: Rhythm = msgspec.field(default_factory=Rhythm)
    reported_at: int = 0
    opened: bool = False  # one of its connections was seen to open


Entry = TypeVar("Entry", _Count, _Watch)


class Novelty(msgspec.Struct):
    """The keys are a device's key with a service, a server or both."""

    counts: dict[str, _Count] = {}
    watches: dict[str, _Watch] = {}

    def judge(self, device: Device, contact: Contact, step: Step, sensitivity: float) -> Conclusion | None:
        watch = self._watch(device, contact, step) if contact.new_server else None
        beat = watch.rhythm.add(step) if watch else None
        if watch and beat and (watch.reported_at or _is_beacon(device, contact, watch, beat, sensitivity)):
            if abs(step.time - watch.reported_at) < REPEAT_MS:
                return None
            watch.reported_at = step.time
            reason = f"{beat}, to a new server: {_whom(contact)} on {_service(contact)}"
            return beacon(beat, reason, contact.name)
        # Of a connection that was picked up midway, it is not known when it was opened.
        if (watch and watch.reported_at) or (contact.protocol == TCP and not step.opened):
            return None
        # A new resolver or time server is handed to all devices at once.
        is_handed_out = habits.is_everyday(contact) and contact.protocol in (TCP, UDP)
        if contact.new_service or (contact.local and contact.new_server and not is_handed_out):
            return _departure(self._count(device, contact, step), contact, step, sensitivity)
        return None

    def _watch(self, device: Device, contact: Contact, step: Step) -> _Watch:
        key = f"{device.key} {contact.server} {contact.service}"
        if not (watch := self.watches.pop(key, None)):
            watch = _Watch(step.time)
            _make_room(self.watches, step.time - DAY_MS)
        self.watches[key], watch.last, watch.opened = watch, step.time, watch.opened or step.opened
        return watch

    def _count(self, device: Device, contact: Contact, step: Step) -> _Count:
        key = f"{device.key} {contact.service if contact.new_service else contact.server}"
        count = self.counts.pop(key, None)
        if not count or abs(step.time - count.last) > _CALLS_KEPT_MS:
            count = _Count(step.last_seen, step.time)
            _make_room(self.counts, step.time - _CALLS_KEPT_MS)
        self.counts[key], count.last = count, step.time
        count.calls += step.is_call
        count.sent += step.sent
        count.received += step.received
        return count


def _departure(count: _Count, contact: Contact, step: Step, sensitivity: float) -> Conclusion | None:
    is_login = habits.is_login(contact)
    is_download = count.received > max(_DOWNLOAD_BYTES, _DOWNLOAD_RATIO * count.sent)
    is_repeated = count.calls >= _REPEATED_CALLS / sensitivity and not is_download
    if not (step.is_call and (is_login or is_repeated)) or abs(step.time - count.reported_at) < REPEAT_MS:
        return None
    count.reported_at = step.time
    if is_login:
        habit = f"a new peer: the login service of {_whom(contact)} on {_service(contact)}"
    elif contact.new_service:
        habit = f"a new service: {_service(contact)} at {_whom(contact)}"
    else:
        habit = f"a new peer: {_whom(contact)} on {_service(contact)}"
    span = f" in {wording.span(step.last_seen - count.since)}" * (count.calls > 1)
    finding = Finding(
        reason=f"{habit}, {wording.counted(count.calls, 'call')}{span}",
        scope=Scope.SOURCE,
        count=count.calls,
        domain=None if contact.local else contact.name,
        quiet_seconds=min(3 * (step.last_seen - count.since) / count.calls, _CALLS_KEPT_MS) / 1000,
    )
    return Conclusion(ANOMALY.name, finding, count.since)


def _is_beacon(device: Device, contact: Contact, watch: _Watch, beat: Beat, sensitivity: float) -> bool:
    if beat.calls < _TIMER_CALLS / sensitivity or beat.span < _TIMER_MS / sensitivity:
        return False
    if beat.sent > _MOST_SENT or beat.received > _MOST_RECEIVED:
        return False
    if (contact.protocol, contact.port) == _NTP:
        return any(sent % _NTP_BYTES for _, sent, _ in watch.rhythm.messages.calls)
    if habits.is_everyday(contact):  # a fallback resolver, say; tunnels have a detector of their own
        return False
    return beat.connections or not habits.has_moved(
        device, contact, contact.protocol == TCP and not watch.opened
    )


def _whom(contact: Contact) -> str:
    return contact.name or contact.address


def _service(contact: Contact) -> str:
    return wording.service(contact.protocol, contact.port) + " or above" * (contact.port == FIRST_HIGH_PORT)


def _make_room(table: dict[str, Entry], stale: int) -> None:
    """Entries are in the order of their last use."""
    while table and (len(table) >= MAX_WATCHED or next(iter(table.values())).last < stale):
        del table[next(iter(table))]
