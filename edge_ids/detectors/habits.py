"""Devices that depart from the baseline."""

from collections.abc import Iterator

from edge_ids.detectors.base import Detector, Observation
from edge_ids.incidents.classes import ANOMALY
from edge_ids.incidents.clues import clues_of
from edge_ids.incidents.evidence import Evidence

_DEPARTURES, _MEMORY_SECONDS = 6, 1800  # a new habit can be a slow one


class HabitDetector(Detector):
    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        if self.site.habits and len(seen.flows):
            departures = seen.flows.compress(self.site.habits.departures(seen.flows))
            yield Evidence(ANOMALY.name, clues_of(departures, 1 / _DEPARTURES, _MEMORY_SECONDS))
