"""The yardstick: six fixed thresholds, each over one clock minute."""

from collections import defaultdict

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.decode.packets import TCP
from edge_ids.flows import snapshots
from edge_ids.flows.snapshots import Flows
from selection.evaluation.running_totals import RunningTotals

PORTS, HOSTS, FLOWS, SOURCES, ONE_WAY_PACKETS, TCP_CONNECTIONS = 30, 40, 200, 200, 5000, 30
_MINUTE_MS = 60_000


class SixThresholds:
    def __init__(self) -> None:
        self.minutes: set[int] = set()  # those that alert
        self.caught = False  # the attack's own flows passed a threshold
        self._totals: defaultdict[str, RunningTotals] = defaultdict(RunningTotals)

    def observe(self, flows: Flows, hostile: Array) -> None:
        new, time, totals = snapshots.is_new(flows), flows["time"], self._totals
        minute = np.where(new, flows["first_seen"], flows["last_seen"]) // _MINUTE_MS
        source, target = (mix(hash_address(flows, field), minute) for field in ("src_ip", "dst_ip"))
        port, pair = snapshots.service(flows), hash_pair(source, target)
        connections = totals["connections"].add(mix(pair, port), time, new)
        new_service, new_pair = connections == 1, totals["pairs"].is_first(pair, time, new)
        one_way = flows["new_src_packets"] * (flows["dst_packets"] == 0)
        alerting = (
            (totals["ports"].add(pair, time, new_service) >= PORTS)
            | (totals["hosts"].add(mix(source, port), time, new_service) >= HOSTS)
            | (connections >= np.where(flows["protocol"] == TCP, TCP_CONNECTIONS, FLOWS))
            | (totals["sources"].add(target, time, new_pair) >= SOURCES)
            | (totals["one_way"].add(target, time, one_way) >= ONE_WAY_PACKETS)
        )
        self.minutes.update(np.unique(minute[alerting]).tolist())
        self.caught |= bool((alerting & hostile).any())
