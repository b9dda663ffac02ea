"""Gives both directions of a flow one VLAN, where the capture shows them with different tags.

A mirror may tag only one direction, and a router between two VLANs shows each direction with its sender's.
A flow that is seen in one direction with several tags is several flows between equal addresses, and
is left alone. Until a sample of the traffic shows a split flow, only that sample is looked at.
"""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.batch.slots import ABSENT, Slots
from edge_ids.decode.packets import ARP, Packets
from edge_ids.decode.traffic import Traffic

MAX_KEYS = 65_536
_IDLE_MS, _WATCHFUL_MS = 120_000, 3_600_000
_SAMPLE_FRAMES, _SAMPLE_ONE_IN = 512, 31
_UNSEEN, _SEVERAL = -1, -2
_GIVEN = 2  # the column after those of a flow's two sides
_ARP_SENDER_AT, _ARP_TARGET_AT = 14, 24


class _Tags:
    """A few columns of VLANs for each key that was seen lately."""

    def __init__(self, columns: int, idle_ms: int) -> None:
        self.evicted = 0
        self.vlans = np.zeros((columns, MAX_KEYS), np.int16)
        self._slots, self._idle_ms = Slots(MAX_KEYS), idle_ms
        self._seen = np.zeros(MAX_KEYS, np.int64)

    def visit(self, keys: Array, now: int) -> Array:
        """The slot of each key."""
        groups = group(keys)
        slots = self._slots.find(groups.keys)
        fresh = (slots == ABSENT) | (self._seen[slots] < now - self._idle_ms)
        if not self._slots.has_room(slots):
            self.evicted += len(self._slots.evict(self._seen.take(self._slots.used), slots))
        self._slots.fill(groups.keys, slots)
        self.vlans[:, slots[fresh]], self._seen[slots] = _UNSEEN, now
        return slots.take(groups.index)

    def note(self, places: tuple[Array | int, Array], vlans: Array) -> None:
        """A place that is given different VLANs, now or over time, holds _SEVERAL."""
        before = self.vlans[places]
        self.vlans[places] = vlans
        differs = (self.vlans[places] != vlans) | ((before != _UNSEEN) & (before != vlans))
        self.vlans[tuple(np.broadcast_to(each, len(vlans))[differs] for each in places)] = _SEVERAL


class Pairing:
    def __init__(self) -> None:
        self.retagged = 0
        self._watchful_until = -1
        self._flows = _Tags(_GIVEN + 1, _IDLE_MS)
        self._senders = _Tags(1, _WATCHFUL_MS)  # of untagged frames: the VLAN of the answers

    @property
    def evicted(self) -> int:
        return self._flows.evicted + self._senders.evicted

    def paired(self, traffic: Traffic) -> Traffic:
        if not len(traffic):
            return traffic
        seen, now = traffic.frames["vlan_id"], int(traffic.frames["time"][-1])
        if now > self._watchful_until:
            if seen.min() == seen.max():
                return traffic
            sample = _sample(traffic)
            if (self._vlans(sample, now) == sample.frames["vlan_id"]).all():
                return traffic
        given = self._vlans(traffic, now)
        if not (changed := int(np.count_nonzero(given != seen))):
            return traffic
        self.retagged += changed
        self._watchful_until = now + _WATCHFUL_MS
        frames = traffic.frames.take(np.arange(len(traffic)))
        frames["vlan_id"] = given
        return Traffic(frames, traffic.data)

    def _vlans(self, traffic: Traffic, now: int) -> Array:
        """A flow keeps the first VLAN that it is given: its opener's, or else that of the answer."""
        frames = traffic.frames
        own, has_ip = frames["vlan_id"].astype(np.int16), frames["ip_version"] > 0
        source, target = _ends(traffic)
        flow = self._flows.visit(mix(source + target, frames["protocol"]), now)
        side = (source > target).astype(np.intp)
        self._flows.note((side, flow), own)
        forth, back = self._flows.vlans[side, flow], self._flows.vlans[1 - side, flow]
        is_single = (forth != _SEVERAL) & (back != _SEVERAL) & (has_ip | (frames["ether_type"] == ARP))

        wanted = np.where(own > 0, own, back)
        untagged = np.flatnonzero(is_single & has_ip & (own == 0))
        wanted[untagged] = self._answered_on(frames.take(untagged), back[untagged], now)
        given = self._flows.vlans[_GIVEN]
        opening = np.flatnonzero(is_single & (given[flow] == _UNSEEN))
        opening = opening[np.unique(flow[opening], return_index=True)[1]]
        given[flow[opening]] = wanted[opening].clip(0)
        return np.where(is_single, given[flow], own)

    def _answered_on(self, frames: Packets, answers: Array, now: int) -> Array:
        """The VLAN of each frame's answer, or without one, of all the answers that its sender gets."""
        senders, answered = self._senders.visit(hash_address(frames, "src_ip"), now), answers >= 0
        self._senders.note((0, senders[answered]), answers[answered])
        return np.where(answered, answers, self._senders.vlans[0, senders])


def _ends(traffic: Traffic) -> Iterator[Array]:
    """Hashes of the source and the target, of IP and ARP alike."""
    frames = traffic.frames
    for end, arp_at in (("src", _ARP_SENDER_AT), ("dst", _ARP_TARGET_AT)):
        in_arp = traffic.peek(frames, "u4", arp_at, "network_at") * (frames["ether_type"] == ARP)
        yield mix(hash_address(frames, f"{end}_ip", frames[f"{end}_port"]), in_arp)


def _sample(traffic: Traffic) -> Traffic:
    """Chosen by what both directions share."""
    if len(traffic) <= _SAMPLE_FRAMES:
        return traffic
    rows = np.flatnonzero((traffic.frames["src_port"] + traffic.frames["dst_port"]) % _SAMPLE_ONE_IN == 0)
    return traffic.take(rows[:_SAMPLE_FRAMES] if len(rows) > _SAMPLE_FRAMES // 8 else slice(_SAMPLE_FRAMES))
