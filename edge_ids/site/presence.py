"""Fills the inventory from flows and facts, and tells which device each end of a flow is."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array, changes, group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.dns import HostName
from edge_ids.facts.fact import Fact, Mac, is_unicast
from edge_ids.facts.neighbours import Claim, Manner, RouterAdvertisement
from edge_ids.flows.snapshots import Flows
from edge_ids.site.allowance import Allowance
from edge_ids.site.calls import NOBODY
from edge_ids.site.columns import address_text, in_order_of_rows, mac_numbers, mac_text, text_of
from edge_ids.site.device import HOUR_MS, Device
from edge_ids.site.devices import MAX_DEVICES, Devices
from edge_ids.site.home import Home

_SENDER, _ANSWERER, _NEXT_HOP = range(3)
_MAX_ENDS = 8 * MAX_DEVICES
_MAX_NAME = 64
# A host starts its packets at one of a few round numbers, and each router takes one off.
ROUTED_TTL = np.isin(np.arange(256), [start - hops for start in (64, 128, 255) for hops in (1, 2, 3)])


class Ends(NamedTuple):
    """For each flow, the places of its source and its target in `devices`, or NOBODY."""

    sources: Array
    targets: Array
    devices: list[Device]


class Presence:
    """An address and MAC are looked at once an hour. Unknown ones are on a budget, as floods forge them."""

    def __init__(self, devices: Devices, home: Home) -> None:
        self.skipped = 0
        self._devices, self._home = devices, home
        self._known: dict[int, tuple[int, int, Device]] = {}  # by hash: the hour, the epoch and the device
        self._budgets = [Allowance(burst=MAX_DEVICES + 256, every_ms=100) for _proven in (False, True)]

    def observe(
        self, flows: Flows, facts: Sequence[Fact], src_local: Array, dst_local: Array, outbound: Array
    ) -> Ends:
        waiting = deque(facts)
        ends = self._ends(flows, waiting, src_local, dst_local, outbound)
        self.hear(waiting)
        return ends

    def hear(self, facts: Sequence[Fact]) -> None:
        for fact in facts:
            match fact:
                case Claim():
                    self._hear_claim(fact)
                case LeaseRequest(host_name=name) if name and (fact.relayed or _is_own(fact.mac, fact)):
                    self._rename(self._devices.claim(None, fact.mac.hex(":"), fact.time), "dhcp_name", name)
                case Lease(granted=True, address=address) if address and address in self._home:
                    if is_unicast(fact.mac):
                        self._devices.claim(text_of(address), fact.mac.hex(":"), fact.time, leased=True)
                case HostName() if fact.headers.src_ip in self._home:
                    self._hear_host_name(fact)
                case RouterAdvertisement() if fact.lifetime and _is_own(fact.mac, fact):
                    self._devices.mark_router(fact.mac.hex(":"), fact.time)

    def _ends(
        self, flows: Flows, facts: deque[Fact], src_local: Array, dst_local: Array, outbound: Array
    ) -> Ends:
        ends = Ends(np.full(len(flows), NOBODY), np.full(len(flows), NOBODY), [])
        rows, kinds, macs, hashes = _sightings(flows, src_local, dst_local, outbound)
        if not len(rows):
            return ends
        hours = flows["time"].take(rows) // HOUR_MS
        groups = group(hashes if hours[0] == hours[-1] else mix(hashes, hours))
        order, first, last = in_order_of_rows(groups)
        first_rows, latest = rows.take(first), flows.take(rows.take(last))
        proven = (latest["dst_packets"] > 0) & ((latest["src_packets"] > 1) | (latest["dst_payload"] > 0))
        columns = (hashes.take(first), kinds.take(first), macs.take(first), first_rows, proven)
        times = (flows["time"].take(first_rows), latest["last_seen"])
        inventory, places, found = self._devices, dict[str, int](), []
        for key, kind, mac, row, is_proven, time, last_seen in zip(
            *(column.tolist() for column in (*columns, *times)), strict=True
        ):
            while facts and facts[0].time <= time:
                self.hear([facts.popleft()])
            known = self._known.get(key)
            if known and known[0] == time // HOUR_MS and known[1] == inventory.epoch:
                device: Device | None = known[2]
            elif known or self._budgets[is_proven].take(time):
                if device := self._sight(flows[row], kind, mac_text(mac), is_proven):
                    if len(self._known) >= _MAX_ENDS:
                        self._known.clear()
                    self._known[key] = time // HOUR_MS, inventory.epoch, device
            else:
                device, self.skipped = None, self.skipped + 1
            if device and kind != _NEXT_HOP:
                inventory.touch(device, last_seen, is_proven)
                found.append(places.setdefault(device.key, len(places)))
                if len(places) > len(ends.devices):
                    ends.devices.append(device)
            else:
                found.append(NOBODY)
        by_group = np.empty(len(order), np.intp)
        by_group[order] = found
        by_sighting = by_group.take(groups.index)
        for kind, column in ((_SENDER, ends.sources), (_ANSWERER, ends.targets)):
            own = kinds == kind
            column[rows.compress(own)] = by_sighting.compress(own)
        return ends

    def _sight(self, flow: np.void, kind: int, mac: str | None, proven: bool) -> Device | None:
        devices, time = self._devices, int(flow["last_seen"])
        if kind == _NEXT_HOP:
            if mac:
                devices.mark_router(mac, time)
            return devices.get(mac)
        address = address_text(flow, "src_ip" if kind == _SENDER else "dst_ip")
        holder = devices.holder(address)
        # The MAC that a packet was sent to may have been forged, and a routed packet has a router's.
        if kind == _ANSWERER and holder:
            mac = holder.mac if holder.mac == mac else None
        elif kind == _SENDER and ROUTED_TTL[flow["ttl"]] and not (holder and holder.mac == mac):
            mac = None
        return devices.sight(address, mac, time, proven)

    def _hear_claim(self, claim: Claim) -> None:
        """Only a request to all takes an address from another device: poisoning uses the other forms."""
        if not _is_own(claim.mac, claim) or claim.address not in self._home:
            return
        address, mac = text_of(claim.address), claim.mac.hex(":")
        holder = self._devices.holder(address)
        is_open = claim.manner is Manner.ASKING and not is_unicast(claim.headers.dst_mac)
        if is_open or not holder or holder.mac in (None, mac):
            self._devices.claim(address, mac, claim.time)

    def _hear_host_name(self, fact: HostName) -> None:
        if fact.address == fact.headers.src_ip:
            mac = fact.headers.src_mac.hex(":") if is_unicast(fact.headers.src_mac) else None
            device = self._devices.sight(text_of(fact.address), mac, fact.time, proven=False)
            if device and not device.mdns_name:  # a device has many, some of them random
                self._rename(device, "mdns_name", fact.name)

    def _rename(self, device: Device | None, field: str, name: str) -> None:
        if device and getattr(device, field) != name[:_MAX_NAME]:
            self._devices.changed(device, urgent=not getattr(device, field))
            setattr(device, field, name[:_MAX_NAME])


def _is_own(mac: Mac, fact: Fact) -> bool:
    return is_unicast(mac) and mac == fact.headers.src_mac


def _sightings(flows: Flows, src_local: Array, dst_local: Array, outbound: Array) -> tuple[Array, ...]:
    """The row, kind, MAC and hash of each local sender, local answerer and next hop, in the rows' order."""
    parts = []
    if len(rows := np.flatnonzero(src_local)):
        macs = mac_numbers(flows, "src_mac").take(rows)
        parts.append((rows, _SENDER, macs, mix(hash_address(flows, "src_ip").take(rows), macs)))
    answered = dst_local & (flows["new_dst_packets"] > 0)
    if answered.any() or outbound.any():
        target_macs = mac_numbers(flows, "dst_mac")
        if len(rows := np.flatnonzero(answered)):
            macs = target_macs.take(rows)
            parts.append((rows, _ANSWERER, macs, mix(~hash_address(flows, "dst_ip").take(rows), macs)))
        rows = np.flatnonzero(outbound)
        rows = rows.compress(changes(target_macs.take(rows)))
        if len(rows := rows.compress(target_macs.take(rows) != 0)):
            macs = target_macs.take(rows)
            parts.insert(0, (rows, _NEXT_HOP, macs, mix(macs, np.ones(1, np.uint64))))
    if not parts:
        return (np.zeros(0, np.intp),) * 4
    columns = zip(*((rows, np.full(len(rows), kind), *rest) for rows, kind, *rest in parts), strict=True)
    joined = [np.concatenate(column) for column in columns]
    order = joined[0].argsort(kind="stable")
    return tuple(column.take(order) for column in joined)
