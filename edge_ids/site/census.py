"""Fills the inventory from flows and facts, and tells which device each end of a flow is."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ids.batch.addresses import Address, mac_numbers
from edge_ids.batch.arrays import Array, changes, group, mask_of
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.facts.dhcp import Lease, LeaseRequest
from edge_ids.facts.dns import HostName
from edge_ids.facts.fact import Fact, Mac, is_unicast
from edge_ids.facts.neighbours import ASKING, Claim
from edge_ids.flows.snapshots import Flows
from edge_ids.site.allowance import Allowance
from edge_ids.site.calls import NOBODY
from edge_ids.site.columns import address_text, in_order_of_rows, mac_text, text_of
from edge_ids.site.device import DAY_MS, HOUR_MS, MINUTE_MS, Device
from edge_ids.site.devices import MAX_DEVICES, Devices
from edge_ids.site.home import Home

_HOPS_AT_ONCE, _CLAIM_MS = 32, 2 * MINUTE_MS
_MAX_ENDS, _MAX_CLAIMS = 8 * MAX_DEVICES, 2 * MAX_DEVICES
_MAX_NAME = 64
# A host starts its packets at one of a few round numbers, and each router takes one off.
ROUTED_TTL = mask_of((start - hops for start in (64, 128, 255) for hops in (1, 2, 3)), 256)


class Ends(NamedTuple):
    """For each flow, the places of its source and its target in `devices`, or NOBODY."""

    sources: Array
    targets: Array
    devices: list[Device]


class Census:
    """An address and MAC are looked at once an hour. Unknown ones are on a budget, as floods forge them."""

    def __init__(self, devices: Devices, home: Home) -> None:
        self.skipped = self._next_sweep = 0
        self._devices, self._home = devices, home
        self._known: dict[int, tuple[int, int, Device]] = {}  # by hash: the hour, the epoch and the device
        self._claims: dict[tuple[Mac, bool], tuple[int, Address, int]] = {}
        self._budgets = [Allowance(burst=MAX_DEVICES + 256, every_ms=500) for _proven in (False, True)]

    def is_news(self, claim: Claim) -> bool:
        """False for one that only repeats its MAC's last."""
        headers = claim.headers
        key = headers.src_mac, claim.manner is ASKING
        said = headers.time // _CLAIM_MS, claim.address, headers.dst_mac[0] & 1
        if self._claims.get(key) == said:
            return False
        if len(self._claims) >= _MAX_CLAIMS:
            self._claims.clear()
        self._claims[key] = said
        return True

    def find_routers(self, flows: Flows, outbound: Array) -> None:
        """A router's is the MAC that hosts send their packets for the outside to."""
        macs = mac_numbers(flows, "dst_mac").compress(outbound)
        for number in dict.fromkeys(macs.compress(changes(macs))[:_HOPS_AT_ONCE].tolist()):
            if mac := mac_text(number):
                self._devices.mark_router(mac)

    def observe(self, flows: Flows, facts: Sequence[Fact], src_local: Array, dst_local: Array) -> Ends:
        waiting = deque(facts)
        ends = self._ends(flows, waiting, src_local, dst_local)
        self.hear(waiting)
        return ends

    def hear(self, facts: Sequence[Fact]) -> None:
        for fact in facts:
            self._hear(fact)

    def _hear(self, fact: Fact) -> None:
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

    def _ends(self, flows: Flows, facts: deque[Fact], src_local: Array, dst_local: Array) -> Ends:
        """A sighting is twice a row's number for its sender, and one more for its answerer."""
        answered = dst_local & (flows["new_dst_packets"] > 0)
        places = np.full(2 * len(flows), NOBODY)
        sightings = np.flatnonzero(np.stack([src_local, answered], axis=1))
        if not len(sightings):
            return Ends(places[::2], places[1::2], [])
        hashes = np.zeros(2 * len(flows), np.uint64)
        for is_target, (end, seen) in enumerate((("src", src_local), ("dst", answered))):
            if seen.any():
                macs = mac_numbers(flows, f"{end}_mac") << np.uint64(1) | np.uint64(is_target)
                hashes[is_target::2] = mix(hash_address(flows, f"{end}_ip"), macs)
        hashes, times = hashes.take(sightings), flows["time"].take(sightings >> 1)
        is_one_hour = times[0] // HOUR_MS == times[-1] // HOUR_MS
        groups = group(hashes if is_one_hour else mix(hashes, times // HOUR_MS))
        order, first, last = in_order_of_rows(groups)
        last = sightings.take(last) >> 1
        heard, said, answer, last_seen = (
            flows[name].take(last) for name in ("dst_packets", "src_packets", "dst_payload", "last_seen")
        )
        proven = (heard > 0) & ((said > 1) | (answer > 0))
        columns = (hashes.take(first), sightings.take(first), proven, times.take(first), last_seen)
        devices, by_key, found = list[Device](), dict[str, int](), []
        for key, sighting, is_proven, time, until in zip(*(each.tolist() for each in columns), strict=True):
            while facts and facts[0].headers.time <= time:
                self._hear(facts.popleft())
            if not (device := self._device(key, flows, sighting, time, is_proven)):
                found.append(NOBODY)
                continue
            self._devices.touch(device, until, is_proven)
            found.append(by_key.setdefault(device.key, len(devices)))
            if len(by_key) > len(devices):
                devices.append(device)
        by_group = np.empty(len(order), np.intp)
        by_group[order] = found
        places[sightings.take(groups.order)] = groups.runs.spread(by_group)
        return Ends(places[::2], places[1::2], devices)

    def _device(self, key: int, flows: Flows, sighting: int, time: int, proven: bool) -> Device | None:
        known = self._known.get(key)
        if known and known[0] == time // HOUR_MS and known[1] == self._devices.epoch:
            return known[2]
        if not known and not self._budgets[proven].take(time):
            self.skipped += 1
            return None
        if device := self._sight(flows[sighting >> 1], "dst" if sighting & 1 else "src", proven):
            if len(self._known) >= _MAX_ENDS or time >= self._next_sweep:
                self._sweep(time)
            self._known[key] = time // HOUR_MS, self._devices.epoch, device
        return device

    def _sweep(self, time: int) -> None:
        oldest, self._next_sweep = (time - DAY_MS) // HOUR_MS, time + DAY_MS
        kept = {key: known for key, known in self._known.items() if known[0] >= oldest}
        self._known, self._claims = kept if len(kept) < _MAX_ENDS // 2 else {}, {}

    def _sight(self, flow: np.void, end: str, proven: bool) -> Device | None:
        address, packed = address_text(flow, f"{end}_ip"), flow[f"{end}_mac"].tobytes()
        holder, mac = self._devices.holder(address), packed.hex(":") if is_unicast(packed) else None
        # The MAC that a packet was sent to may have been forged, and a routed packet has a router's.
        is_doubtful = holder is not None if end == "dst" else ROUTED_TTL[flow["ttl"]]
        if is_doubtful and not (holder and holder.mac == mac):
            mac = None
        return self._devices.sight(address, mac, int(flow["last_seen"]), proven)

    def _hear_claim(self, claim: Claim) -> None:
        """Only a request to all takes an address from another device: poisoning uses the other forms."""
        if not _is_own(claim.mac, claim) or claim.address not in self._home:
            return
        address, mac = text_of(claim.address), claim.mac.hex(":")
        holder = self._devices.holder(address)
        is_open = claim.manner is ASKING and not is_unicast(claim.headers.dst_mac)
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
