"""The inventory: which devices there are, and which of them holds an address. Addresses and MACs are text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from edge_ids.site.allowance import Allowance
from edge_ids.site.device import DAY_MS, HOUR_MS, MINUTE_MS, Calendar, Device
from edge_ids.site.vendors import is_random

MAX_DEVICES = 4096
_MAX_ADDRESSES, _MAX_ROUTERS = 8, 256
_URGENT_AT_ONCE = 512  # copies, which a flood would otherwise make of the whole table
_MAX_IPV4_AT_ONCE = 3  # a MAC that speaks for more is passing on other hosts' packets
_AT_ONCE_MS = 20 * MINUTE_MS
_CONTESTED_MS = 30_000  # so long after its last packet, a device keeps its address against any claim
_ADDRESS_KEPT_MS = 7 * DAY_MS
_PROVEN_KEPT_MS, _UNPROVEN_KEPT_MS = 180 * DAY_MS, 7 * DAY_MS
_GONE_MS = 30 * DAY_MS  # after which even a proven device gives way in a full table, and a guest goes


class Changes(NamedTuple):
    devices: list[Device]  # copies, with times on the calendar
    removed: list[str]  # keys


@dataclass(slots=True)
class _Holding:
    device: Device
    used: int
    claimed: bool  # by ARP, neighbour discovery or DHCP, and not merely seen on a packet


class Devices:
    def __init__(self, on_restore: Callable[[Iterable[Device]], None] = lambda _: None) -> None:
        self._on_restore = on_restore
        self.given_names: Mapping[str, str] = {}  # by MAC or address
        self.revision = 0  # rises when something should be saved soon
        self.epoch = 0  # rises when an address and MAC may no longer stand for the same device
        self.refused = 0  # newcomers that found no room
        self.now = 0
        self._by_key: dict[str, Device] = {}
        self._holdings: dict[str, _Holding] = {}
        self._routers: set[str] = set()  # MACs that have not claimed an address, and so are no device yet
        self._unlisted: set[str] = set()  # held back from the store and the topic, as they came in a flood
        self._listings = Allowance(burst=64, every_ms=MINUTE_MS)
        self._changed: set[str] = set()
        self._urgent: set[str] = set()
        self._removed: set[str] = set()
        self._announced: list[Device] = []
        self._began = self._latest_arrival = self._next_sweep = self._next_eviction = 0
        self.site_is_known = False  # until then, new devices are not announced

    def __iter__(self) -> Iterator[Device]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, key: str | None) -> Device | None:
        return self._by_key.get(key or "")

    def holder(self, address: str) -> Device | None:
        holding = self._holdings.get(address)
        return holding.device if holding else None

    def find(self, address: str, mac: str | None) -> Device | None:
        """The device that a packet with this address and MAC came from."""
        device = self.get(mac)
        return device if device and not device.router else self.holder(address)

    def give_names(self, names: Mapping[str, str]) -> None:
        self.given_names = names
        for device in self:
            self._name(device)

    def sight(self, address: str, mac: str | None, time: int, proven: bool) -> Device | None:
        """Take in that a local address sent a packet. Returns its device, if there is room for it."""
        self._advance(time)
        owner = self.get(mac)
        if owner and not owner.router and self._speaks_for_many(owner, address, time):
            self.mark_router(owner.key)
        if mac and not self.is_router(mac):
            device = owner or self._admit(mac, mac, address, time, proven)
        else:
            device = self.holder(address) or self._admit(address, None, address, time, proven)
        if device:
            self._hold(device, address, time, claimed=False)
            self.touch(device, time, proven)
        return device

    def claim(self, address: str | None, mac: str, time: int, leased: bool = False) -> Device | None:
        """Take in that a MAC said an address is its own, or that a DHCP server said so."""
        self._advance(time)
        device = self.get(mac) or self._admit(mac, mac, address, time, proven=False)
        if not device:
            return None
        if address and not (device.router and self._answers_for_another(device, address)):
            if leased and _is_ipv4(address):
                for old in [each for each in device.addresses if _is_ipv4(each) and each != address]:
                    self._release(old)
            self._hold(device, address, time, claimed=True, firmly=leased)
        self.touch(device, time, proven=False)
        return device

    def is_router(self, mac: str | None) -> bool:
        device = self.get(mac)
        return device.router if device else mac in self._routers

    def mark_router(self, mac: str) -> None:
        """From now on, only the addresses that this MAC claims are its own."""
        if not (device := self.get(mac)):
            if len(self._routers) >= _MAX_ROUTERS:
                self._routers.clear()
            self._routers.add(mac)
            return
        # A settled device that seems to route is forging addresses, and must not escape its habits so.
        if device.router or device.settled:
            return
        device.router, device.contacts = True, []
        relayed = [each for each in device.addresses if not self._holdings[each].claimed]
        for address in relayed:  # all first, as a sighting may set off the daily sweep
            self._release(address)
        for address in relayed:
            self.sight(address, None, self.now, proven=False)
        self.epoch += 1
        self.changed(device, urgent=True)

    def touch(self, device: Device, time: int, proven: bool) -> None:
        if time > device.last_seen or device.last_seen > self.now:
            device.last_seen = time
        if time > self.now:
            self.now = time
        self._changed.add(device.key)
        if not device.proven and (proven or time - device.first_seen >= MINUTE_MS):
            device.proven = True
            if device.key in self._unlisted:
                self._list(device, time)

    def changed(self, device: Device, urgent: bool = False) -> None:
        self._changed.add(device.key)
        if urgent and device.key not in self._unlisted:
            self._urgent.add(device.key)
            self.revision += 1

    def take_changes(self, calendar: Calendar, urgent_only: bool = False) -> Changes:
        """What the store lacks. Urgent are new devices, addresses and names, and habits that settled."""
        keys = sorted((self._urgent if urgent_only else self._changed) - self._unlisted)
        keys, later = (keys[:_URGENT_AT_ONCE], keys[_URGENT_AT_ONCE:]) if urgent_only else (keys, [])
        changes = Changes(self._dated(map(self.get, keys), calendar), sorted(self._removed))
        self._changed.difference_update(keys)
        self._urgent, self._removed, self.revision = set(later), set(), self.revision + bool(later)
        return changes

    def take_announcements(self, calendar: Calendar) -> list[Device]:
        """The devices that have joined and got an address since the last call, once the site is known."""
        joined = [each for each in self._announced if each.addresses]
        self._announced = [each for each in self._announced if not each.addresses]
        return self._dated((each for each in joined if not each.router), calendar)

    def restore(self, stored: Iterable[Device]) -> None:
        """Take over stored records. They replace what was seen of the same devices since the start."""
        for device in sorted(stored, key=lambda each: each.last_seen)[-MAX_DEVICES:]:
            if seen := self.get(device.key):
                self._remove(seen)
            elif len(self) >= MAX_DEVICES:
                continue
            addresses, device.addresses = device.addresses, []
            self._add(device)
            for address in reversed(addresses):
                self._hold(device, address, device.last_seen, claimed=True, firmly=True)
            self._urgent.discard(device.key)
            self._changed.discard(device.key)
        if self._by_key:
            self._latest_arrival = max(each.first_seen for each in self)
            watched = max(each.last_seen for each in self) - min(each.first_seen for each in self)
            self.site_is_known |= watched >= HOUR_MS
        self.epoch += 1
        self._on_restore(self)

    def _dated(self, devices: Iterable[Device | None], calendar: Calendar) -> list[Device]:
        def date(time: int) -> int:  # restored times are on the calendar already
            return calendar(time) if self._began <= time <= self.now else time

        return [device.dated(date) for device in devices if device]

    def _advance(self, time: int) -> None:
        if time > self.now:
            self.now = time
        if self.site_is_known and self._began <= time < self._next_sweep:
            return
        if not self._next_sweep:
            self._began = self._latest_arrival = time
        self._began = min(self._began, time)
        # The site is known once an hour brings no new device, and after a day at the latest.
        self.site_is_known |= time - self._latest_arrival >= HOUR_MS or time - self._began >= DAY_MS
        if time >= self._next_sweep:
            if self._next_sweep:
                self._sweep(time)
            self._next_sweep = time + DAY_MS

    def _sweep(self, time: int) -> None:
        for device in list(self):
            if time - device.last_seen > _kept_ms(device):
                self._remove(device)
                continue
            for address in device.addresses[1:]:
                if device.last_seen - self._holdings[address].used > _ADDRESS_KEPT_MS:
                    self._release(address)

    def _admit(
        self, key: str, mac: str | None, address: str | None, time: int, proven: bool
    ) -> Device | None:
        known = self.holder(address) if address else None
        if known and not known.mac:  # the link has shown its MAC at last
            was_listed = known.key not in self._unlisted
            self._remove(known)
            known.key, known.mac = key, mac
            self._add(known)
            if not was_listed:
                self._unlisted.add(key)
            return known
        if len(self) >= MAX_DEVICES and not (proven and self._make_room(time)):
            self.refused += 1
            return None
        device = Device(key, time, time, mac, proven=proven)
        self._add(device)
        if proven or self._listings.take(time):
            self._list(device, time)
        else:
            self._unlisted.add(key)
        return device

    def _make_room(self, time: int) -> bool:
        if time < self._next_eviction:
            return False
        spare = [each for each in self if not each.proven or time - each.last_seen > _GONE_MS]
        spare.sort(key=lambda each: (each.proven, each.key not in self._unlisted, each.last_seen))
        for device in spare[: MAX_DEVICES // 16]:
            self._remove(device)
        if not spare:
            self._next_eviction = time + MINUTE_MS
        return bool(spare)

    def _list(self, device: Device, time: int) -> None:
        self._unlisted.discard(device.key)
        self._latest_arrival = time
        self.changed(device, urgent=True)
        if self.site_is_known and len(self._announced) < MAX_DEVICES:
            self._announced.append(device)

    def _add(self, device: Device) -> None:
        self._by_key[device.key] = device
        device.router |= device.key in self._routers
        self._removed.discard(device.key)
        self._name(device)

    def _name(self, device: Device) -> None:
        keys = (device.key, *device.addresses) if self.given_names else ()
        name = next(filter(None, map(self.given_names.get, keys)), None)
        if name != device.given_name:
            device.given_name = name
            self.changed(device, urgent=True)

    def _remove(self, device: Device) -> None:
        for address in device.addresses:
            del self._holdings[address]
        device.addresses = []
        del self._by_key[device.key]
        if device.key not in self._unlisted and len(self._removed) < 4 * MAX_DEVICES:
            self._removed.add(device.key)
        for keys in (self._unlisted, self._changed, self._urgent):
            keys.discard(device.key)
        self._announced = [each for each in self._announced if each is not device]
        self.epoch += 1

    def _hold(self, device: Device, address: str, time: int, claimed: bool, firmly: bool = False) -> None:
        holding = self._holdings.get(address)
        if holding and holding.device is device:
            holding.used, holding.claimed = time, holding.claimed or claimed
            return
        if holding:
            if not firmly and self._is_in_use(holding.device, address, time):
                return
            self._release(address)
            if not holding.device.mac:  # it was nothing but this address
                self._remove(holding.device)
            self.epoch += 1
        if len(device.addresses) >= _MAX_ADDRESSES:
            self._release(min(device.addresses, key=lambda each: (_is_ipv4(each), self._holdings[each].used)))
        self._holdings[address] = _Holding(device, time, claimed)
        device.addresses.insert(0, address)
        self._name(device)
        self.changed(device, urgent=True)

    def _release(self, address: str) -> None:
        device = self._holdings.pop(address).device
        device.addresses.remove(address)
        self._name(device)
        self.changed(device, urgent=True)

    def _is_in_use(self, holder: Device, address: str, time: int) -> bool:
        """A device that has gone on to another address of the kind has given this one up."""
        alike = [each for each in holder.addresses if _is_ipv4(each) == _is_ipv4(address)]
        latest = max(alike, key=lambda each: self._holdings[each].used)
        return bool(holder.mac) and latest == address and time - holder.last_seen < _CONTESTED_MS

    def _speaks_for_many(self, device: Device, address: str, time: int) -> bool:
        if not _is_ipv4(address) or address in device.addresses:
            return False
        holdings = (self._holdings[each] for each in device.addresses if _is_ipv4(each))
        return sum(time - each.used < _AT_ONCE_MS for each in holdings) >= _MAX_IPV4_AT_ONCE

    def _answers_for_another(self, router: Device, address: str) -> bool:
        """A router has one IPv4 address in a subnet. Any more are proxy ARP."""
        subnet = address.rpartition(".")[0]
        return bool(subnet) and any(
            each != address and each.rpartition(".")[0] == subnet for each in router.addresses
        )


def _kept_ms(device: Device) -> int:
    if not device.proven:
        return _UNPROVEN_KEPT_MS
    return _GONE_MS if is_random(device.mac) and not device.settled else _PROVEN_KEPT_MS


def _is_ipv4(address: str) -> bool:
    return ":" not in address
