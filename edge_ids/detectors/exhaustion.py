"""Slow exhaustion: one source gathers connections to a service, and keeps them without using them."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import mix
from edge_ids.batch.windows import Windows
from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.features.flow import handshake
from edge_ids.flows import snapshots
from edge_ids.incidents import wording
from edge_ids.incidents.classes import FLOOD
from edge_ids.incidents.evidence import Evidence, Finding
from edge_ids.incidents.scopes import Scope
from edge_ids.site.knowledge import Site

_HELD = 50  # connections
_HELD_SECONDS, _YOUNG_SECONDS = 900.0, 5.0
_GREETING_BYTES, _GREETED_WORTH = 64, 0.25  # as much as a broker or an SSH server says to a silent client
_REPORT_MS = 5000
_MAX_KEYS = 16_384


class ExhaustionDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._services = Windows(_MAX_KEYS)

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        flows = seen.flows
        earlier_payload = flows["dst_payload"] - flows["new_dst_payload"]
        flows = flows.compress((earlier_payload < _GREETING_BYTES) & handshake(flows))
        closings, acknowledgements = flows["fin"] + flows["rst"], flows["src_packets"] - flows["src_syn"]
        now = _idleness(acknowledgements, closings, flows["dst_payload"])
        before = _idleness(
            acknowledgements - flows["new_src_packets"],
            closings - flows["new_fin"] - flows["new_rst"],
            flows["dst_payload"] - flows["new_dst_payload"],
        )
        if not len(rows := np.flatnonzero(now + before)):
            return
        flows, now, before = flows.take(rows), now[rows], before[rows]
        keys = mix(Scope.PAIR.hashes(flows), snapshots.service(flows))
        visit = self._services.visit(keys, flows["time"].copy(), np.zeros(len(flows), bool))
        sums = visit.add(_HELD_SECONDS, {"idleness": now - before, "count": (now > 0) * 1.0 - (before > 0)})
        # A burst of requests to a slow server is over within seconds.
        held = sums["idleness"] - visit.add(_YOUNG_SECONDS, {"young": (now - before).clip(min=0)})["young"]
        rows = np.flatnonzero((held * self.setup.policy.sensitivity >= _HELD) & (now > 0))
        periods = group(mix(keys[rows], flows["time"][rows] // _REPORT_MS))
        for row in np.sort(rows[periods.order[periods.runs.first]]):
            flow, count = flows[row], round(sums["count"][row])
            service = wording.service(int(flow["protocol"]), int(flow["dst_port"]))
            finding = Finding(
                reason=f"about {count:,} connections to {service} held open and idle", count=count
            )
            yield Evidence.concluded(FLOOD, flow, finding, since=int(flow["first_seen"]))


def _idleness(acknowledgements: Array, closings: Array, served_bytes: Array) -> Array:
    worth = np.where(served_bytes == 0, 1, _GREETED_WORTH * (served_bytes < _GREETING_BYTES))
    return np.asarray(worth * ((acknowledgements > 0) & (closings == 0)))
