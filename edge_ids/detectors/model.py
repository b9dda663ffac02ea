"""The ONNX model on its selected features: the judge of scans, floods and whatever it was trained on."""

from collections.abc import Iterator

import numpy as np

from edge_ids.detectors.base import Detector, Observation, Setup
from edge_ids.incidents.clues import clues_of
from edge_ids.incidents.evidence import Evidence
from edge_ids.model.scorer import Scorer, weights
from edge_ids.site.knowledge import Site


class ModelDetector(Detector):
    def __init__(self, setup: Setup, site: Site) -> None:
        super().__init__(setup, site)
        self._scorer = Scorer(setup.model)
        self._flagged = self._earlier_evictions = 0

    def reconfigure(self, setup: Setup) -> None:
        """Keeps the host windows if the model reads the same features."""
        scorer, current = Scorer(setup.model), self._scorer
        if scorer.extractor.names == current.extractor.names:
            scorer.extractor = current.extractor
        else:
            self._earlier_evictions += current.extractor.hosts.evicted
        self.setup, self._scorer = setup, scorer

    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        thresholds = self.setup.model.info.thresholds
        for name, flows, confidence in self._scorer.flag(seen.flows):
            self._flagged += len(flows)
            needed = np.float32(thresholds.evidence.get(name, thresholds.default_evidence))
            yield Evidence(
                name, clues_of(flows, weights(flows, name) / needed, thresholds.memory_seconds, confidence)
            )

    def counters(self) -> dict[str, int]:
        evicted = self._earlier_evictions + self._scorer.extractor.hosts.evicted
        return {"flagged_flows": self._flagged, "evicted_hosts": evicted}
