"""Counts decoded packets into flows, and hands out each flow's snapshots as they fall due.

Snapshots fall due at fixed ages of the flow (0.8, 2, 5 and 10 s, then every 10 s), so they do not depend
on how packets were batched, and one batch may span a millisecond or a week.

A batch is sorted so that each grouping is a set of runs within the one before it. Take a batch with
packets of two connections, A and B, and an idle timeout of 120 s:

    key      A    A    A    A     B    B
    time     0.0  0.3  1.5  200   0.1  0.2
    by_key   [------------------] [--------]   the same addresses, ports, protocol and VLAN
    by_flow  [-------------] [--] [--------]   cut at the timeouts
    steps    [--------] [--] [--] [--------]   cut where a snapshot falls due: 0.8, 2.0, 200.8 and 0.9

Each step becomes one row, with its flow's counters up to the end of the step. A key's last row stays in
the table until it falls due, as more packets may join it. The others, here A's first two, are ready.
"""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, Runs, changes, group, join_records, never_decreasing
from edge_ids.batch.hashing import hash_address, mix, scramble
from edge_ids.batch.slots import ABSENT, Slots
from edge_ids.decode.packets import IDENTITY, NO_PACKETS, Packets
from edge_ids.flows import snapshots as flows
from edge_ids.flows.counting import add_up
from edge_ids.flows.ready import Ready
from edge_ids.flows.snapshots import FLOW, NEWS, WIDTH, Flows, column, columns
from edge_ids.flows.timeouts import Timeouts

MAX_FLOWS = 49_152
_MAX_BATCH, _MOST_COUNTED = 24_576, 65_535  # rows, and the packets in them, whose counts have 16 bits
_CROWDED_BATCH = 5_120  # where most packets are a flow of their own, and take a row each
_EARLY_AGES_MS = np.array([800, 2_000, 5_000, 10_000])
_EARLY_GRAIN_MS = np.gcd.reduce(_EARLY_AGES_MS)
_EARLY_DUE_AGES = _EARLY_AGES_MS.repeat(np.diff(_EARLY_AGES_MS, prepend=0) // _EARLY_GRAIN_MS)
_LATER_STEP_MS = 10_000
_ENDPOINT_BITS = 48
_PIECE_ROWS = 4_096
_EVICTED_PART = 12  # of the table at once, as those rows are copied to be scored
_SWEEP_MS = 10_000
_NEVER = np.iinfo(np.int64).max
_ESTABLISHED_WORTH = 1 << 50  # outweighs any difference in time

# Pings are a flow of their own, or an earlier error or neighbour message would decide who began them.
_ICMP_KINDS = np.full(256, 1 << 8, np.uint16)
_ICMP_KINDS[[0, 8, 128, 129]] = 0

_ROW = np.dtype(f"V{FLOW.itemsize}")
_ID, _SIDE, _FIRST, _LAST, _TIME = map(column, ("flow_id", "side", "first_seen", "last_seen", "time"))


def _due_age(age: Array) -> Array:
    due = _EARLY_DUE_AGES.take(age // _EARLY_GRAIN_MS, mode="clip")
    if age.max() < _EARLY_AGES_MS[-1]:
        return np.asarray(due)
    return np.asarray(np.where(age < _EARLY_AGES_MS[-1], due, (age // _LATER_STEP_MS + 1) * _LATER_STEP_MS))


def flow_keys(packets: Packets) -> tuple[Array, Array]:
    """A hash that both directions of a flow share, and a flag that tells them apart."""
    src, dst = _endpoints(packets)
    higher, lower, kind = np.maximum(src, dst), np.minimum(src, dst), packets["protocol"].astype(np.uint64)
    if np.count_nonzero(packets["icmp_type"]):
        kind |= _ICMP_KINDS.take(packets["icmp_type"])
    if np.count_nonzero(packets["vlan_id"]):
        higher ^= packets["vlan_id"].astype(np.uint64) << _ENDPOINT_BITS
    kind <<= _ENDPOINT_BITS
    lower ^= kind
    return mix(scramble(higher), lower), src > dst


def _endpoints(packets: Packets) -> Iterator[Array]:
    """Address and port in one word, which for IPv6 takes a hash."""
    is_ipv6 = packets["ip_version"] == 6
    ipv6 = np.count_nonzero(is_ipv6)
    for end in ("src", "dst"):
        ports = packets[f"{end}_port"]
        words = ports.astype(np.uint64)
        words <<= 32
        words |= packets.first_words(f"{end}_ip")
        if ipv6:
            rows = slice(None) if ipv6 == len(packets) else is_ipv6.nonzero()[0]
            words[rows] = hash_address(packets[rows], f"{end}_ip", ports[rows])
        yield words


class Meter:
    def __init__(self, timeouts: Timeouts, capacity: int = MAX_FLOWS) -> None:
        self.packets = self.bytes = self.flows = self.evicted = 0
        self._idle, self._active = 1000 * timeouts.idle_seconds, 1000 * timeouts.active_seconds
        self._batch = min(_MAX_BATCH, capacity // 2)
        self._slots = Slots(capacity)
        self._table = np.zeros((capacity + 1, WIDTH), np.int64)  # the row at ABSENT stays blank
        # What sweeps and evictions read of every flow lies apart, so that they need not walk the table.
        self._due = np.full(capacity, _NEVER)
        self._last_seen = np.zeros(capacity, np.int64)
        self._established = np.zeros(capacity, bool)
        self._is_crowded = True
        self._closed = np.zeros(capacity, bool)
        self._slots_touched = 0  # a quiet network uses only the first few
        self._next_due = _NEVER
        self._next_sweep = 0
        self._ready = Ready()
        self.now = 0

    @property
    def active(self) -> int:
        return len(self._slots)

    def active_ids(self) -> Array:
        return np.asarray(self._table[self._slots.used, _ID])

    def feed(self, packets: Packets, now: int) -> Flows:
        """Count packets, and return the snapshots due by `now`, oldest first."""
        return join_records([flows.NO_FLOWS, *self.feed_in_pieces(packets, now)])

    def feed_in_pieces(self, packets: Packets, now: int) -> Iterator[Flows]:
        """As `feed`, for less memory when a flood's whole table falls due at once. Must be run to its end."""
        while True:
            size = self._piece(packets)
            if size:
                self._count(packets[:size])
            if not len(packets := packets[size:]):
                break
            yield from self._advance(self.now)
        yield from self._advance(now)

    def _piece(self, packets: Packets) -> int:
        """How many of the packets to count at once."""
        most = min(self._batch, _CROWDED_BATCH) if self._is_crowded else self._batch
        size = -(-len(packets) // (-(-len(packets) // most) or 1))  # in equal parts
        repeats = packets["repeats"][:size]
        if not np.count_nonzero(repeats):
            return size
        return int((repeats.astype(np.int64) + 1).cumsum().searchsorted(_MOST_COUNTED, side="right"))

    def _advance(self, now: int) -> Iterator[Flows]:
        self.now = max(self.now, now)
        if self.now >= self._next_due:
            touched = self._due[: self._slots_touched]
            due = (touched <= self.now).nonzero()[0]
            if len(due) > _PIECE_ROWS:
                for border in np.sort(self._due[due])[_PIECE_ROWS::_PIECE_ROWS]:
                    self._emit(due[self._due[due] < border])
                    yield from self._ready.take(border)
                due = due[self._due[due] != _NEVER]
            self._emit(due)
            self._next_due = int(touched.min())
        if self.now >= self._next_sweep:
            self._next_sweep = self.now + _SWEEP_MS
            used = slice(self._slots_touched)
            is_over = (self._last_seen[used] <= self.now - self._idle) & (self._due[used] == _NEVER)
            self._slots.release(is_over.take(self._slots.used))
        yield from self._ready.take(_NEVER)

    @property
    def all_due_by(self) -> int:
        return self.now + _LATER_STEP_MS

    def finish(self) -> Flows:
        """The snapshots that are still waiting."""
        return self.feed(NO_PACKETS, self.all_due_by)

    def _emit(self, slots: Array, latest: int = _NEVER) -> None:
        if len(slots):
            self._ready.add(self._table, slots, np.minimum(self._due[slots], latest))
            self._due[slots] = _NEVER

    def _count(self, packets: Packets) -> None:
        keys, sides = flow_keys(packets)
        groups = group(keys)
        order, by_key = groups.order, groups.runs
        time = never_decreasing(packets["time"], self.now)
        self.now = int(time[-1])
        time, side = time.take(order), sides.take(order)

        slots = self._slots.find(groups.keys)
        known, key_time = slots != ABSENT, time[by_key.first]
        # A snapshot that fell due before its flow's next packet must not include that packet.
        self._emit(slots[known & (self._due[slots] <= key_time)])
        stored_first = self._table[slots, _FIRST]
        gap = time - by_key.previous(time, self._last_seen[slots])
        resumes = known & (gap[by_key.first] < self._idle) & (key_time - stored_first < self._active)
        by_flow, first_seen = self._split_flows(time, gap, by_key, resumes, stored_first)

        # Each flow starts from its stored row, or from the blank one and its first packet.
        origin = np.full(len(by_flow.first), ABSENT)
        origin[by_key.begins[by_flow.first]] = np.where(resumes, slots, ABSENT)
        fresh = origin == ABSENT
        gap[by_flow.first[fresh]] = 0
        flow_side = np.where(fresh, side[by_flow.first], self._table[origin, _SIDE] > 0)

        # A step is the packets of a flow that first show in the same snapshot.
        due = first_seen + _due_age(time - first_seen)
        steps = Runs(by_flow.begins | changes(due))
        by_steps_flow = Runs(by_flow.begins[steps.first])
        flow = by_steps_flow.index
        rows = self._table.take(origin[flow], axis=0)
        if len(started := fresh[flow].nonzero()[0]):
            firsts, owners = order[by_flow.first[fresh]], (fresh.cumsum() - 1)[flow[started]]
            _identities(rows)[started] = _identities(packets.take(firsts).records(IDENTITY)).take(owners)
            rows[started, _ID] = self.packets + firsts.take(owners)
        rows[:, _SIDE], rows[:, _FIRST] = flow_side[flow], first_seen[steps.first]
        rows[:, _LAST], rows[:, _TIME] = time[steps.last], due[steps.last]
        reported = ~by_steps_flow.begins | (self._due[origin] == _NEVER)[flow]
        rows[np.flatnonzero(reported & ~fresh[flow]), columns(NEWS)] = 0
        back = side != by_flow.spread(flow_side)
        counted, size = add_up(rows, packets, order, back, gap, steps, by_steps_flow)

        # The last step of each key stays in the table, as more packets may join it.
        stays = np.append(by_key.begins[steps.first[1:]], True)
        if not stays.all():
            leaving = (~stays).nonzero()[0]
            self._ready.add(rows, leaving, rows[leaving, _TIME])
            rows = rows.compress(stays, axis=0)
        self._store(groups.keys, slots, rows, known & ~resumes)
        self._is_crowded = 2 * len(steps.first) > len(packets)
        self.packets, self.bytes = self.packets + counted, self.bytes + size
        self.flows += int(np.count_nonzero(fresh))

    def _split_flows(
        self, time: Array, gap: Array, by_key: Runs, resumes: Array, stored_first: Array
    ) -> tuple[Runs, Array]:
        """Cut each key's packets at the timeouts. Returns the flows, and each packet's flow's first time."""
        begins = by_key.begins | (gap >= self._idle)
        by_flow = Runs(begins) if np.count_nonzero(begins) > len(by_key.first) else by_key
        origin = time.take(by_flow.first)
        origin[by_key.begins[by_flow.first].nonzero()[0][resumes]] = stored_first[resumes]
        first_seen = by_flow.spread(origin)
        if self.now - origin.min() < self._active:
            return by_flow, first_seen
        late = np.flatnonzero(time - first_seen >= self._active)
        if not len(late):
            return by_flow, first_seen
        while len(late):
            stretches = Runs(changes(by_flow.index[late]))
            restarts = late[stretches.first]
            begins[restarts] = True
            first_seen[late] = stretches.spread(time[restarts])
            late = late[time[late] - first_seen[late] >= self._active]
        return Runs(begins), first_seen

    def _store(self, keys: Array, slots: Array, rows: Array, replaced: Array) -> None:
        ended = slots[replaced & (self._due[slots] != _NEVER)]
        self._due[ended] = self.now
        self._emit(ended)
        if not self._slots.has_room(slots):
            self._evict(slots)
        self._slots.fill(keys, slots)
        self._slots_touched = max(self._slots_touched, int(slots.max()) + 1)
        self._table.view(_ROW).ravel()[slots] = rows.view(_ROW).ravel()
        stored = rows.view(FLOW).ravel()
        due = self._due[slots] = stored["time"].copy()
        self._last_seen[slots] = stored["last_seen"]
        exchanged = (stored["src_messages"] > 0) & (stored["dst_messages"] > 0)
        self._established[slots] = exchanged | (stored["src_packets"] > 8)
        self._closed[slots] = (stored["fin"] > 1) & exchanged
        self._next_due = min(self._next_due, int(due.min()))

    def _evict(self, slots: Array) -> None:
        """Ended flows go first, then those with no real exchange, so a flood spares the established."""
        alive = (self._last_seen > self.now - self._idle) & ~self._closed
        worth = self._last_seen + _ESTABLISHED_WORTH * (
            alive.view(np.int8) + (self._established & alive)
        ).astype(np.int64)
        evicted = self._slots.evict(worth.take(self._slots.used), slots, _EVICTED_PART)
        self.evicted += int(alive[evicted].sum())
        self._emit(evicted[self._due[evicted] != _NEVER], self.now)


def _identities(rows: Array) -> Array:
    """The identity words of packets or table rows, as one item each: numpy moves those fastest."""
    return np.ndarray(len(rows), f"V{8 * flows.IDENTITY_WORDS}", rows, 0, rows.strides[:1])
