"""Learns whom each device calls, and reports a settled device that calls somebody new."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array, Groups, group, mask_of
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.decode.packets import TCP, UDP
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.detectors.devices.novelty import Novelty
from edge_ids.detectors.devices.rhythm import Step, steps_of
from edge_ids.facts.domains import registered_domain
from edge_ids.facts.reader import DHCP6_CLIENT, DHCP6_SERVER, DHCP_CLIENT, DHCP_SERVER
from edge_ids.flows.dissection.labels import Label
from edge_ids.incidents.classes import ANOMALY
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence
from edge_ids.site import habits
from edge_ids.site.calls import NO_LABEL, NOBODY, PERIOD_MS
from edge_ids.site.columns import in_order_of_rows, rows_of
from edge_ids.site.device import ANY_SERVER, FIRST_HIGH_PORT, HOUR_MS, Contact, Device
from edge_ids.site.knowledge import Site

MAX_ALL_CONTACTS = 32_768
_NEW_IN_A_PERIOD = 300  # contacts of one device; a scan's further ones are left to the model
_MANY_CONTACTS, _MOST_MENTIONED = 24, 3 * habits.MAX_CONTACTS
_STEPS_AT_ONCE = 512  # of one contact in one observation
_LEASING = mask_of((DHCP_SERVER, DHCP_CLIENT, DHCP6_CLIENT, DHCP6_SERVER))


@dataclass(slots=True)
class _Activity:
    period: int = 0
    new_contacts: int = 0  # in the period
    mentioned: set[str] | None = None  # of a device with many contacts: at least their servers and addresses

    def is_spent(self, time: int) -> bool:
        return self.new_contacts >= _NEW_IN_A_PERIOD and self.period == time // PERIOD_MS

    def may_know(self, device: Device, callee: habits.Callee) -> bool:
        """False spares a search of the contacts. The callee is taken to be among them from now on."""
        if len(device.contacts) < _MANY_CONTACTS or len(self.mentioned or ()) > _MOST_MENTIONED:
            self.mentioned = None
            return True
        if self.mentioned is None:
            self.mentioned = {text for each in device.contacts for text in (each.server, each.address)}
        texts = callee.server, callee.address
        is_new = self.mentioned.isdisjoint(texts)
        self.mentioned.update(texts)
        return not is_new


class HabitDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._novelty = Novelty()
        self._activity: dict[str, _Activity] = {}  # by device, in this hour
        self._contacts: dict[int, Contact] = {}  # by the hash of device, target, service and hour
        self._hour = self._epoch = self._all_contacts = self._skipped = 0
        self._spent_in = -1  # the latest period in which some device had all its new contacts

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        calls = self.site.calls
        if not calls.devices:
            return
        if self._epoch != self.site.devices.epoch or len(self._contacts) > MAX_ALL_CONTACTS:
            self._contacts, self._epoch = {}, self.site.devices.epoch
            for activity in self._activity.values():
                activity.mentioned = None
        rows, groups = self._group()
        order, first, last = in_order_of_rows(groups)
        first, last = rows.take(first), rows.take(last)
        columns = (order, groups.keys.take(order), first, last, calls.callers.take(first))
        times = (calls.flows["time"].take(first), calls.flows["last_seen"].take(last))
        labels = calls.labels_by_row(last, seen.labels)
        answering = deque(calls.first_answers(HOUR_MS))
        waiting: list[tuple[Step, Device, Contact]] = []  # a heap, so that all is judged in time order
        for number, key, row, last_row, caller, time, last_seen in zip(
            *(column.tolist() for column in (*columns, *times)), strict=True
        ):
            if waiting:
                yield from self._judge(waiting, before=row)
            while answering and answering[0][1] <= time:
                self._activity_of(*answering.popleft())
            if not (contact := self._contacts.get(key)):
                label = labels.get(last_row, NO_LABEL)
                if not (contact := self._contact(calls.devices[caller], row, time, label)):
                    continue
                if contact.name or contact.local or not contact.new_server:  # or its name may yet come
                    self._contacts[key] = contact
            habits.use(contact, last_seen)
            if contact.new_server or contact.new_service:
                for step in steps_of(calls, rows.take(rows_of(groups, number)[:_STEPS_AT_ONCE])):
                    heapq.heappush(waiting, (step, calls.devices[caller], contact))
        yield from self._judge(waiting, before=len(calls.flows))
        for device, time in answering:
            self._activity_of(device, time)

    def hear(self, events: Sequence[Event]) -> None:
        """An attack is never learned."""
        for event in events:
            device = self.site.devices.find(event.src_ip, event.src_mac)
            if device and event.attack_class != ANOMALY.name:
                habits.forget_attack(device, event)
                self.site.devices.changed(device, urgent=True)
                self._contacts = {}

    def counters(self) -> dict[str, int]:
        return {"unlearned_flows": self._skipped}

    def remember(self) -> bytes:
        return msgspec.msgpack.encode(self._novelty)

    def recall(self, memory: bytes) -> None:
        self._novelty = msgspec.msgpack.decode(memory, type=Novelty)

    def _group(self) -> tuple[Array, Groups]:
        """The rows worth a look, grouped by device, target, service and hour."""
        calls = self.site.calls
        flows, rows, callers = calls.flows, calls.by_devices, calls.callers
        time, protocol = flows["time"], flows["protocol"]
        ports = np.minimum(flows["dst_port"], FIRST_HIGH_PORT)
        wanted = ~((protocol == UDP) & _LEASING.take(ports)).take(rows)
        activities = (self._activity.get(each.key) for each in calls.devices)
        now = int(time[-1])
        if self._spent_in >= now // PERIOD_MS:
            spent = [each is not None and each.is_spent(now) for each in activities]
            is_spent = np.take(spent, callers.take(rows))
            self._skipped += int(is_spent.sum())
            wanted &= ~is_spent
        targets = hash_address(flows, "dst_ip")
        if any(roams := [each.roams for each in calls.devices]):
            targets *= calls.server_local | ~np.take(roams, callers)
        devices = np.array([hash(each.key) for each in calls.devices]).view(np.uint64).take(callers)
        hashes = mix(targets + devices, (time // HOUR_MS << 8 | protocol) << 16 | ports)
        rows = rows.compress(wanted)
        return rows, group(hashes.take(rows))

    def _activity_of(self, device: Device, time: int) -> _Activity:
        if time // HOUR_MS != self._hour:
            self._hour, self._activity, self._contacts = time // HOUR_MS, {}, {}
            self._all_contacts = sum(len(each.contacts) for each in self.site.devices)
        if not (activity := self._activity.get(device.key)):
            activity = self._activity[device.key] = _Activity()
            if habits.begin_hour(device, time):
                self.site.devices.changed(device, urgent=True)
        return activity

    def _contact(self, device: Device, row: int, time: int, label: Label) -> Contact | None:
        activity = self._activity_of(device, time)
        if device.router:
            return None
        if activity.is_spent(time):
            self._skipped += 1
            return None
        callee = self._callee(device, row, label)
        if activity.may_know(device, callee) and (contact := habits.find(device, callee)):
            return contact
        if activity.period != time // PERIOD_MS:
            activity.period, activity.new_contacts = time // PERIOD_MS, 0
        activity.new_contacts += 1
        if activity.new_contacts >= _NEW_IN_A_PERIOD:
            self._spent_in = activity.period
        profile = self.site.baseline.profile_of(device) if self.site.baseline else None
        if habits.is_held(device, profile):
            if not self.site.calls.sure[row]:
                return None
        elif self._all_contacts >= MAX_ALL_CONTACTS:  # so it must not settle on a part of what it does
            self._skipped, device.steady_hours = self._skipped + 1, 0
            return None
        self._all_contacts += 1
        return habits.meet(device, profile, callee, int(self.site.calls.flows["last_seen"][row]))

    def _callee(self, device: Device, row: int, label: Label) -> habits.Callee:
        calls = self.site.calls
        address, protocol, port = calls.server_at(row)
        port = min(port, FIRST_HIGH_PORT) if protocol in (TCP, UDP) else 0
        if calls.server_local.item(row):
            place = calls.callees.item(row)
            peer = self.site.devices.holder(address) if place == NOBODY else calls.devices[place]
            return habits.Callee(
                peer.key if peer else address, protocol, port, address, peer.name if peer else None, True
            )
        if device.roams:
            return habits.Callee(ANY_SERVER, protocol, port, address, None, False)
        name = calls.server_name(row, label, self.site.names)
        return habits.Callee(
            registered_domain(name) if name else address, protocol, port, address, name, False
        )

    def _judge(self, waiting: list[tuple[Step, Device, Contact]], before: int) -> Iterator[Evidence]:
        while waiting and waiting[0][0].row < before:
            step, device, contact = heapq.heappop(waiting)
            if conclusion := self._novelty.judge(device, contact, step, self.setup.policy.sensitivity):
                contact.reported = True
                yield conclusion.evidence(self.site.calls, step)
