"""Picks the packets that the dissector sees, and gives its answers to the flows.

Only the first conversation of two hosts on one port is dissected, and later flows share its label.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import KEY_SHIFT, Array, Rows, Runs, among, changes, group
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


class Label(NamedTuple):
    """Text from packets, which may hold anything. Empty where unknown."""

    application: str = ""
    category: str = ""
    server_name: str = ""


@dataclass(slots=True)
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

    def _keys(self, rows: Rows) -> Array:
        low = (
            np.minimum(rows["src_port"], rows["dst_port"]).astype(np.uint64) << np.uint64(8)
            | rows["protocol"]
        )
        if self._each_flow:
            low |= np.maximum(rows["src_port"], rows["dst_port"]).astype(np.uint64) << np.uint64(24)
        return np.asarray(mix(hash_ends(rows), low) >> KEY_SHIFT)

    def _pick(self, traffic: Traffic) -> None:
        packets = traffic.packets
        has_payload = packets["payload_size"] > 0
        if not (count := int(np.count_nonzero(has_payload))):
            return
        spent = self._is_spent(int(packets["time"][0]), int(packets["time"][-1]))
        if spent and not self._gathering:
            self.skipped += count
            return
        packets = packets.compress(has_payload)
        keys = self._keys(packets)
        rows = (self._recent.take(keys.astype(np.uint16)) != keys).nonzero()[0]
        if spent:
            wanted = self._is_gathering(keys[rows])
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

    def _is_gathering(self, keys: Array) -> Array:
        return among(keys, np.sort(np.fromiter(self._gathering, np.uint64)))

    def _gather(self, traffic: Traffic, packets: Packets, keys: Array) -> None:
        groups = group(keys << KEY_SHIFT)
        runs, slots = groups.runs, self._slots.find(groups.keys)
        firsts = groups.order[runs.first]
        flows = packets["src_port"].astype(np.int64) + packets["dst_port"]  # tells one key's flows apart
        if len(fresh := np.flatnonzero(slots == ABSENT)):
            fresh = fresh[np.argsort(firsts[fresh])]
            fresh = np.sort(fresh[self._affordable(packets.take(firsts[fresh]))])
        if len(fresh):
            slots[fresh], openers = self._make_room(groups.keys[fresh]), packets.take(firsts[fresh])
            columns = flows[firsts[fresh]], slots[fresh], openers["ip_version"], openers["protocol"]
            begun = map(_Conversation, *(each.tolist() for each in (*columns, openers["time"] + _GATHER_MS)))
            self._gathering.update(zip(groups.keys[fresh].tolist(), begun, strict=True))
        active = self._is_gathering(groups.keys)
        self._settle(groups.keys[~active & (slots != ABSENT)])
        self.skipped += int(runs.lengths[slots == ABSENT].sum())
        if conversations := [self._gathering[key] for key in groups.keys[active].tolist()]:
            rows = groups.order.compress(runs.spread(active))
            owners = np.arange(len(conversations)).repeat(runs.lengths[active])
            is_own = flows[rows] == np.take([each.flow for each in conversations], owners)
            _add(conversations, owners[is_own], traffic, packets.take(rows[is_own]))

    def _affordable(self, openers: Packets) -> Array:
        """Neither end may use more than its share, so that a flood leaves some for others."""
        if self._each_flow:
            return np.arange(len(openers))
        chosen, periods = [], Runs(changes(openers["time"] // _PERIOD_MS))
        sources, targets = hash_host(openers, "src_ip").tolist(), hash_host(openers, "dst_ip").tolist()
        for first, last in zip(periods.first.tolist(), periods.last.tolist(), strict=True):
            if (period := int(openers["time"][first]) // _PERIOD_MS) != self._period:
                saved = self._budget - self._spent[0] + _EARNED * (period - self._period)
                self._period, self._spent, self._budget = period, Counter(), min(saved, _MOST_SAVED)
            spent, share = self._spent, self._budget // _HOST_SHARE
            for row in range(first, last + 1):
                if spent.get(targets[row], 0) < share > spent.get(sources[row], 0):
                    if spent[0] >= self._budget:
                        break
                    for payer in (0, sources[row], targets[row]):
                        spent[payer] = spent.get(payer, 0) + 1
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
        self._recent[key % _RECENT] = key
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


def _add(conversations: list[_Conversation], owners: Array, traffic: Traffic, packets: Packets) -> None:
    """`owners` ascend, and give the conversation of each packet."""
    runs = Runs(changes(owners))
    early = np.flatnonzero(np.arange(len(owners)) - runs.spread(runs.first) < _PACKETS)
    packets, data = packets.take(early), traffic.data
    ends = np.minimum(packet_end(packets), packets["network_at"] + _BYTES)
    addresses = (packets[name].view("V16").ravel() for name in ("src_ip", "dst_ip"))
    columns = (packets[name] for name in ("time", "network_at", "src_port", "dst_port"))
    for owner, end, src_ip, dst_ip, time, start, src_port, dst_port in zip(
        *(each.tolist() for each in (owners[early], ends, *addresses, *columns)), strict=True
    ):
        conversation = conversations[owner]
        if time <= conversation.ends_at and len(conversation.packets) < _PACKETS:
            conversation.packets.append((src_ip, dst_ip, src_port, dst_port, bytes(data[start:end])))
