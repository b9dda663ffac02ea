"""Picks the packets that the dissector sees, and gives its answers to the flows.

Only the first conversation of two hosts on one port is dissected, and later flows share its label.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_ends, hash_host, mix
from edge_ids.batch.slots import ABSENT, Slots
from edge_ids.decode.packets import TCP, UDP, Packets
from edge_ids.decode.traffic import Traffic, packet_end
from edge_ids.flows.dissection.categories import Category, category_of
from edge_ids.flows.dissection.process import DISSECTOR, MAX_OWED
from edge_ids.flows.snapshots import Flows

PATIENT, HURRIED = 30.0, 0.005  # seconds to wait for an answer, in a replay and on a live link
MAX_LABELS = 32_768
_PACKETS, _BYTES, _GATHER_MS = 8, 1500, 400  # of one conversation
_PERIOD_MS, _EARNED, _MOST_SAVED = 60_000, 30, 300  # conversations that a period adds to the budget
_HOST_SHARE = 4  # one host may use a quarter
_REST_MS = 60_000  # after a crash; also how long an unused process stays
_RECENT = 1 << 16
_NAMES_A_SERVER = ("TLS", "QUIC", "DTLS", "HTTP")
_SHIFT = np.uint64(16)


class Label(NamedTuple):
    """Text from packets, which may hold anything. Empty where unknown."""

    application: str = ""
    category: str = ""
    server_name: str = ""


@dataclass
class _Conversation:
    flow: int  # its hash
    slot: int
    version: int
    protocol: int
    ends_at: int
    packets: list[tuple[bytes, bytes, int, int, bytes]] = field(default_factory=list)


class Labels:
    def __init__(self, patience_seconds: float, each_flow: bool = False) -> None:
        """With `each_flow`, every flow is dissected by itself, and there is no budget."""
        self.dissected = self.skipped = self.crashes = 0
        self._patience, self._each_flow = patience_seconds, each_flow
        capacity = MAX_LABELS * (8 if each_flow else 1)
        self._slots = Slots(capacity)
        self._labels: dict[int, Label] = {}  # by slot
        self._category = np.zeros(capacity + 1, np.uint8)  # the last serves ABSENT
        self._known_from = np.zeros(capacity + 1, np.int64)
        self._recent = np.zeros(_RECENT, np.uint64)  # settled keys by their low bits, which spares a search
        self._gathering: dict[int, _Conversation] = {}  # by key
        self._period, self._spent = -1, Counter[int]()  # by host; 0 stands for all
        self._budget = _MOST_SAVED
        self._asked_at = self._rest_until = 0

    def of(self, row: np.void) -> Label:
        """Of a packet, flow or clue."""
        return self.of_all(np.array(row, ndmin=1))[0]

    def of_all(self, rows: Array) -> list[Label]:
        return [self._labels.get(slot, Label()) for slot in self._slots.find(self._keys(rows)).tolist()]

    def categories(self, flows: Flows) -> Array:
        """As known when each snapshot fell due."""
        if not self._labels:
            return np.zeros(len(flows), np.uint8)
        keys = self._keys(flows)
        rows = np.flatnonzero(self._recent.take(keys.astype(np.uint16)) != 0)
        slots, categories = self._slots.find(keys[rows]), np.zeros(len(flows), np.uint8)
        categories[rows] = self._category[slots] * (self._known_from[slots] <= flows["time"][rows])
        return categories

    def read(self, traffic: Traffic, now: int) -> None:
        if len(traffic):
            self._pick(traffic)
        if self._gathering:
            for key, conversation in list(self._gathering.items()):
                if conversation.ends_at < now or len(conversation.packets) == _PACKETS:
                    self._ask(key, conversation)
        DISSECTOR.collect(self._patience)
        if self._asked_at and now - self._asked_at > _REST_MS and self._patience < PATIENT:
            self._asked_at = 0
            DISSECTOR.stop()  # a gateway wants its memory back; a replay would only pay for restarts

    def _keys(self, rows: Array) -> Array:
        low = (
            np.minimum(rows["src_port"], rows["dst_port"]).astype(np.uint64) << np.uint64(8)
            | rows["protocol"]
        )
        if self._each_flow:
            low |= np.maximum(rows["src_port"], rows["dst_port"]).astype(np.uint64) << np.uint64(24)
        return np.asarray(mix(hash_ends(rows), low) >> _SHIFT)

    def _pick(self, traffic: Traffic) -> None:
        packets = traffic.packets
        rows = np.flatnonzero(packets["payload_size"])
        if not len(rows):
            return
        spent = self._is_spent(int(packets["time"][0]), int(packets["time"][-1]))
        if spent and not self._gathering:
            self.skipped += len(rows)
            return
        keys = self._keys(packets)
        rows = rows[(self._recent.take(keys.astype(np.uint16)) != keys)[rows]]
        if spent:
            wanted = np.isin(keys[rows], np.fromiter(self._gathering, np.uint64))
            self.skipped += len(rows) - int(wanted.sum())
            rows = rows[wanted]
        if not len(rows):
            return
        packets, keys = packets.take(rows), keys[rows]
        protocol = packets["protocol"]
        readable = ((protocol == TCP) | (protocol == UDP)) & (packet_end(packets) > packets["payload_at"])
        if readable.any():
            self._gather(traffic, packets.compress(readable), keys[readable])

    def _is_spent(self, first: int, last: int) -> bool:
        same_period = first // _PERIOD_MS == last // _PERIOD_MS == self._period
        return last < self._rest_until or (same_period and self._spent[0] >= self._budget)

    def _gather(self, traffic: Traffic, packets: Packets, keys: Array) -> None:
        groups = group(keys << _SHIFT)
        slots, firsts = self._slots.find(groups.keys), groups.order[groups.runs.first]
        flows = packets["src_port"].astype(np.int64) + packets["dst_port"]  # tells one key's flows apart
        fresh = np.flatnonzero(slots == ABSENT)
        fresh = fresh[np.argsort(firsts[fresh])]
        fresh = np.sort(fresh[self._affordable(packets.take(firsts[fresh]))])
        if len(fresh):
            slots[fresh] = self._make_room(groups.keys[fresh])
        for key, slot, row in zip(
            groups.keys[fresh].tolist(), slots[fresh].tolist(), firsts[fresh], strict=True
        ):
            version, protocol, time = packets[["ip_version", "protocol", "time"]][row].tolist()
            self._gathering[key] = _Conversation(int(flows[row]), slot, version, protocol, time + _GATHER_MS)
        active = np.isin(groups.keys, np.fromiter(self._gathering, np.uint64))
        self._settle(groups.keys[~active & (slots != ABSENT)])
        self.skipped += int(groups.runs.lengths[slots == ABSENT].sum())
        for place in np.flatnonzero(active):
            conversation = self._gathering[int(groups.keys[place])]
            rows = groups.order[groups.runs.first[place] : groups.runs.last[place] + 1]
            rows = rows[flows[rows] == conversation.flow][: _PACKETS - len(conversation.packets)]
            _add(conversation, traffic, packets.take(rows))

    def _affordable(self, openers: Packets) -> Array:
        """Neither end may use more than its share, so that a flood leaves some for others."""
        if self._each_flow:
            return np.arange(len(openers))
        chosen = []
        columns = (openers["time"], hash_host(openers, "src_ip"), hash_host(openers, "dst_ip"))
        for row, (time, source, target) in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
            if (period := time // _PERIOD_MS) != self._period:
                saved = self._budget - self._spent[0] + _EARNED * (period - self._period)
                self._period, self._spent, self._budget = period, Counter(), min(saved, _MOST_SAVED)
            spent, share = self._spent, self._budget // _HOST_SHARE
            if spent[0] < self._budget and spent.get(target, 0) < share > spent.get(source, 0):
                spent.update((0, source, target))
                chosen.append(row)
        return np.array(chosen, np.intp)

    def _make_room(self, keys: Array) -> Array:
        slots = np.full(len(keys), ABSENT)
        if not self._slots.has_room(slots):
            for slot in self._slots.evict(self._known_from.take(self._slots.used), slots).tolist():
                self._labels.pop(slot, None)
            self._recent[self._recent != 0] = 1  # no key's, so that each is looked up again
        self._slots.fill(keys, slots)
        self._category[slots], self._known_from[slots] = Category.UNKNOWN, np.iinfo(np.int64).max
        return slots

    def _settle(self, keys: Array) -> None:
        self._recent[keys.astype(np.uint16)] = keys

    def _ask(self, key: int, conversation: _Conversation) -> None:
        del self._gathering[key]
        self._settle(np.array([key], np.uint64))
        self._known_from[conversation.slot] = self._asked_at = conversation.ends_at
        if DISSECTOR.owed >= MAX_OWED:
            DISSECTOR.collect(self._patience)
        if DISSECTOR.owed >= MAX_OWED or conversation.ends_at < self._rest_until:
            self.skipped += len(conversation.packets)
            return
        request = conversation.version, conversation.protocol, conversation.packets
        DISSECTOR.ask(request, partial(self._hear, conversation.slot))

    def _hear(self, slot: int, texts: list[str] | None) -> None:
        if texts is None:
            self.crashes += self._asked_at >= self._rest_until
            self._rest_until = self._asked_at + _REST_MS
            return
        self.dissected += 1
        application, category, server = texts
        if kind := category_of(application, category):
            carrier = application.partition(".")[0]
            if (
                not self._each_flow and carrier not in _NAMES_A_SERVER
            ):  # a resolver is not what it was asked for
                application, server = carrier if carrier.endswith("DNS") else application, ""
            self._category[slot], self._labels[slot] = kind, Label(application, category, server)


def _add(conversation: _Conversation, traffic: Traffic, packets: Packets) -> None:
    ends = np.minimum(packet_end(packets), packets["network_at"] + _BYTES).tolist()
    fields = ("time", "src_port", "dst_port", "network_at")
    for (time, src_port, dst_port, start), end, src_ip, dst_ip in zip(
        packets[list(fields)].tolist(), ends, packets["src_ip"], packets["dst_ip"], strict=True
    ):
        if time <= conversation.ends_at:
            content = bytes(traffic.data[start:end])
            conversation.packets.append((src_ip.tobytes(), dst_ip.tobytes(), src_port, dst_port, content))
