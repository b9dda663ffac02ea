"""Fits a baseline on a site's traffic, leaving out what the detector reports meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from edge_ids.batch.addresses import Network, address_of
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.flows import snapshots
from edge_ids.incidents.classes import FLOOD, family
from edge_ids.incidents.events import Event
from edge_ids.incidents.evidence import Evidence
from edge_ids.observer import Observation
from edge_ids.site.baseline import VOLUME_SECONDS, Baseline, Device, Routine, service_codes, to_private

MAX_DEVICES = 4096
_MAX_HABITS = 256  # services, and peers, of one device
_MAX_ROUTINES = 10_000
_LATE_HABITS = 3  # a device that still finds more in the second half has no fixed set of them
_LEAD_MS = 120_000  # an attack begins before its first flagged flow
_ROUTINE_SHARE, _ROUTINE_MS = 0.75, 600_000

Span = tuple[int, int]
Key = TypeVar("Key")


def _firsts_and_lasts(flows: Array, hashes: Array) -> Iterator[tuple[int, int]]:
    """Each group's first row and last time, in the order of the rows."""
    groups = group(hashes)
    firsts, lasts = groups.order[groups.runs.first], flows["last_seen"][groups.order[groups.runs.last]]
    return iter(sorted(zip(firsts.tolist(), lasts.tolist(), strict=True)))


class _Record:
    """When a device first and last used each service and peer, and its volume in each period."""

    def __init__(self) -> None:
        self.services: dict[int, Span] = {}
        self.peers: dict[str, Span] = {}
        self.flows: Counter[int] = Counter()
        self.bytes: Counter[int] = Counter()


def _note(spans: dict[Key, Span], key: Key, first: int, last: int, limit: int) -> None:
    if key in spans or len(spans) < limit:
        spans[key] = spans.get(key, (first,))[0], last


class Learner:
    """An observer of a pipeline."""

    def __init__(self, home_networks: Sequence[Network]) -> None:
        self._homes = home_networks
        self._records: dict[str, _Record] = {}
        self._flagged: dict[Routine, Span] = {}
        self._start = self._end = 0

    def __call__(self, seen: Observation, evidence: Sequence[Evidence]) -> None:
        if not len(flows := seen.flows):
            return
        self._start, self._end = self._start or int(flows["first_seen"][0]), int(flows["last_seen"].max())
        suspects = [np.zeros(0, np.int64)]
        for each in evidence:
            name = each.attack_class
            self._note_flagged(name, each.clues)
            if name in ("scan", FLOOD):  # never habits, and they would fill the tables
                suspects.append(each.clues["flow_id"])
        self._note_habits(flows.compress(~np.isin(flows["flow_id"], np.concatenate(suspects))))

    def _note_flagged(self, name: str, flows: Array) -> None:
        if name == "scan":
            return
        ends = hash_pair(hash_address(flows, "src_ip"), hash_address(flows, "dst_ip"))
        for row, last in _firsts_and_lasts(flows, mix(ends, flows["dst_port"])):
            flow = flows[row]
            source, target = (str(address_of(flow, field)) for field in ("src_ip", "dst_ip"))
            routine = Routine(name, source, target, int(flow["protocol"]), int(flow["dst_port"]))
            _note(self._flagged, routine, int(flow["first_seen"]), last, _MAX_ROUTINES)

    def _record(self, flow: np.void) -> _Record | None:
        address = address_of(flow, "src_ip")
        local = any(address in home for home in self._homes) if self._homes else address.is_private
        if not local or address.is_unspecified:
            return None
        if len(self._records) < MAX_DEVICES:
            return self._records.setdefault(str(address), _Record())
        return self._records.get(str(address))

    def _note_habits(self, flows: Array) -> None:
        source, codes, private = hash_address(flows, "src_ip"), service_codes(flows), to_private(flows)
        peer = hash_address(flows, "dst_ip") * private >> np.uint64(1)
        for row, last in _firsts_and_lasts(flows, mix(mix(source, codes), peer)):
            if codes[row] and (record := self._record(flows[row])):
                first = int(flows["first_seen"][row])
                _note(record.services, int(codes[row]), first, last, _MAX_HABITS)
                if private[row]:
                    _note(record.peers, str(address_of(flows[row], "dst_ip")), first, last, _MAX_HABITS)
        period = flows["time"] // (1000 * VOLUME_SECONDS)
        groups = group(mix(source, period))
        opened, sent = (
            np.bincount(groups.index, amounts)
            for amounts in (snapshots.is_new(flows), flows["new_src_bytes"])
        )
        for row, count, size in sorted(zip(groups.order[groups.runs.first], opened, sent, strict=True)):
            if record := self._record(flows[row]):
                record.flows[int(period[row])] += int(count)
                record.bytes[int(period[row])] += int(size)

    def baseline(self, events: Sequence[Event]) -> Baseline:
        """`events` are all that the pipeline gave, to its finish."""
        length = self._end - self._start
        enough = max(_ROUTINE_SHARE * length, _ROUTINE_MS)
        routines = [routine for routine, (first, last) in self._flagged.items() if last - first >= enough]
        usual = {(routine.family, routine.src_ip, routine.dest_ip) for routine in routines}
        attacks: defaultdict[str, list[Span]] = defaultdict(list)
        for event in events:
            if (
                event.kind == "ended"
                and (family(event.attack_class), event.src_ip, event.dest_ip) not in usual
            ):
                attacks[event.src_ip].append((event.first_seen - _LEAD_MS, event.last_seen))
        devices = {
            address: self._device(record, attacks[address]) for address, record in self._records.items()
        }
        known = {address: device for address, device in devices.items() if device}
        return Baseline(known, routines, length // 1000)

    def _device(self, record: _Record, attacks: list[Span]) -> Device | None:
        """None for a host that was only ever seen attacking."""

        def clean(first: int, last: int) -> bool:
            return not any(start <= first and last <= end for start, end in attacks)

        def habits(spans: dict[Key, Span]) -> list[Key] | None:
            kept = {key: span for key, span in spans.items() if clean(*span)}
            late = sum(first > (self._start + self._end) / 2 for first, _ in kept.values())
            return None if late > _LATE_HABITS or len(spans) >= _MAX_HABITS else list(kept)

        step = 1000 * VOLUME_SECONDS
        periods = [
            p for p in record.flows if not any(start // step <= p <= end // step for start, end in attacks)
        ]
        services = habits(record.services)
        if not periods and not services:
            return None
        # Learning for less than a period sees only that share of a period's volume.
        stretch = max(step / max(self._end - self._start, 1000), 1)
        peaks = (
            round(stretch * max((volume[p] for p in periods), default=0))
            for volume in (record.flows, record.bytes)
        )
        ports = None if services is None else [divmod(code, 1 << 16) for code in services]
        return Device(ports, habits(record.peers), *peaks)
