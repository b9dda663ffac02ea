"""Scans that are too small or too slow for the model, or that everything answers."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, chosen
from edge_ids.detectors.base import Detector, Observation
from edge_ids.flows import traits
from edge_ids.flows.reach import LONG_SECONDS, is_sought
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.classes import SCAN
from edge_ids.incidents.clues import DETAIL, clues_of
from edge_ids.incidents.evidence import Evidence

# What must newly fail, within about a minute or within hours.
_PORTS = (12, 40)
_LOCAL_HOSTS, _LOGIN_HOSTS, _OTHER_HOSTS = (12, 40), (10, 30), (80, 600)
_FIRST_PROBE, _SECOND_PROBE, _FLOODED = 0.2, 1.5, 2048


class SweepDetector(Detector):
    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        reach = seen.reach
        tried = np.maximum(reach.ports_long, reach.hosts_long * ~reach.excused)
        # Each forged source of a flood tries once, and would only push slower scanners off the pile.
        least = _SECOND_PROBE if np.count_nonzero(reach.failed) > _FLOODED else _FIRST_PROBE
        rows = np.flatnonzero(reach.failed & (reach.novelty > 0.5) & (tried >= least))
        if not len(rows):
            return
        flows, hosts = chosen(seen.flows, rows), ~reach.excused[rows]
        needed = self._hosts_needed(flows)
        soon = np.maximum(reach.ports[rows] / _PORTS[0], hosts * reach.hosts[rows] / needed[0])
        long = np.maximum(reach.ports_long[rows] / _PORTS[1], hosts * reach.hosts_long[rows] / needed[1])
        enough = np.maximum(soon, long) * self.setup.policy.sensitivity >= 1
        weight = np.where(enough, 1 / self.setup.policy.sensitivity, DETAIL)
        clues = clues_of(flows, weight, 60)
        # Where the count of hours leads, so should the figures, and so should the incident's patience.
        clues["memory"][long > 2 * soon] = LONG_SECONDS / 5
        yield Evidence(SCAN.name, clues)

    def _hosts_needed(self, flows: Flows) -> Array:
        near = self.site.is_local(flows, "dst_ip") | traits.is_ping(flows)
        return np.array([_OTHER_HOSTS, _LOCAL_HOSTS, _LOGIN_HOSTS])[np.where(is_sought(flows), 2, near)].T
