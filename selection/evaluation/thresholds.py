"""The yardstick: six fixed thresholds, each over one clock minute."""

import numpy as np

from edge_ids.batch.arrays import Array, Runs, changes
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.decode.packets import TCP
from edge_ids.flows import snapshots

PORTS, HOSTS, FLOWS, SOURCES, ONE_WAY_PACKETS, TCP_CONNECTIONS = 30, 40, 200, 200, 5000, 30
_MINUTE_MS = 60_000


def _reaches(keys: Array, amounts: Array, limit: int) -> Array:
    """The rows by which their key's amounts add up to the limit."""
    order = np.argsort(keys, kind="stable")
    runs, ordered = Runs(changes(keys[order])), amounts[order].astype(np.int64)
    totals = np.cumsum(ordered)
    reached = np.empty(len(keys), bool)
    reached[order] = totals - runs.spread((totals - ordered)[runs.first]) >= limit
    return reached


def _first_of_each(keys: Array, among: Array) -> Array:
    first = np.zeros(len(keys), bool)
    first[np.flatnonzero(among)[np.unique(keys[among], return_index=True)[1]]] = True
    return first


class SixThresholds:
    def __init__(self) -> None:
        self._parts: list[tuple[Array, ...]] = []

    def observe(self, flows: Array, hostile: Array) -> None:
        new = snapshots.is_new(flows)
        minute = np.where(new, flows["first_seen"], flows["last_seen"]) // _MINUTE_MS
        source, target = (mix(hash_address(flows, field), minute) for field in ("src_ip", "dst_ip"))
        port = snapshots.service(flows)
        one_way = flows["new_src_packets"] * (flows["dst_packets"] == 0)
        self._parts.append((minute, source, target, port, new, one_way, hostile))

    def verdict(self) -> tuple[int, bool]:
        """How many minutes alert, and whether the attack's own flows pass a threshold."""
        if not self._parts:
            return 0, False
        minute, source, target, port, new, one_way, hostile = map(
            np.concatenate, zip(*self._parts, strict=True)
        )
        pair = hash_pair(source, target)
        service = mix(pair, port)
        new_service = _first_of_each(service, new)
        alerting = (
            _reaches(pair, new_service, PORTS)
            | _reaches(mix(source, port), new_service, HOSTS)
            | _reaches(service, new, FLOWS)
            | _reaches(target, _first_of_each(pair, new), SOURCES)
            | _reaches(target, one_way, ONE_WAY_PACKETS)
            | _reaches(service, new & (port >> 16 == TCP), TCP_CONNECTIONS)
        )
        return len(np.unique(minute[alerting])), bool((alerting & hostile).any())
