"""Runs a model on flow snapshots and names the class of the suspicious ones."""

from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_rows
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE, Extractor
from edge_ids.features.flow import futile
from edge_ids.features.host import HOST_FEATURES
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.classes import EXFILTRATION, FLOOD, NORMAL, family
from edge_ids.model.file import Model

_PACKETS_A_UNIT = {FLOOD: 25, EXFILTRATION.name: 10}
_BYTES_A_UNIT = 100_000


class Judgement(NamedTuple):
    verdicts: Array
    confidences: Array
    by_others: Array  # a heavy snapshot that is flagged only for what other flows do to its target


class Scorer:
    def __init__(self, model: Model) -> None:
        info = model.info
        if info.training.text_column:
            raise EdgeIdsError(
                f"{model.name} classifies text, which a gateway cannot compute from packets: "
                "score it on a table with `edge-ids evaluate --data`."
            )
        if unknown := [name for name in info.inputs if name not in CATALOGUE]:
            raise EdgeIdsError(
                f"{model.name} needs columns that a gateway cannot compute ({', '.join(unknown)}): "
                "train it with --features live."
            )
        if NORMAL not in info.alert_classes:
            raise EdgeIdsError(
                f"{model.name} has no class for normal traffic: train it on data that has one."
            )
        if not info.thresholds.floors.keys() <= HOST_FEATURES.keys():
            raise EdgeIdsError(f"{model.name} sets a floor on what is no host feature: train it again.")
        self.model = model
        self.extractor = Extractor(info.inputs)
        of_class = [family(name) for name in info.alert_classes]
        self.families = sorted(set(of_class) - {NORMAL})
        self._membership = np.array([[own == name for name in self.families] for own in of_class], np.float32)

    def classify(self, features: Array) -> tuple[Array, Array]:
        """For each row, the index of its family or -1 for normal, and the confidence that it is an attack."""
        distinct = group(hash_rows(features))
        scores = self.model.score(features[distinct.order[distinct.runs.first]]) @ self._membership
        confidence = scores.sum(axis=1)
        verdict = np.where(confidence >= self.model.info.thresholds.confidence, scores.argmax(axis=1), -1)
        index = distinct.index
        return verdict.take(index), confidence.take(index)

    def judge(self, flows: Flows) -> Judgement:
        """As `classify`, for the next snapshots of a stream."""
        verdicts, confidences = np.full(len(flows), -1), np.zeros(len(flows), np.float32)
        by_others = np.zeros(len(flows), bool)
        for rows, features in self.extractor.extract_from_floors(flows, self.model.info.thresholds.floors):
            verdicts[rows], confidences[rows] = self.classify(features)
            is_heavy = flows["new_src_packets"][rows] >= _PACKETS_A_UNIT[FLOOD]
            if len(heavy := np.flatnonzero(is_heavy & (verdicts[rows] >= 0))):
                alone = self._as_if_alone(flows.take(rows[heavy]), features[heavy])
                by_others[rows[heavy]] = self.classify(alone)[0] < 0
        return Judgement(verdicts, confidences, by_others)

    def _as_if_alone(self, flows: Flows, features: Array) -> Array:
        """With no more in each feature of the target than the flow itself can have put there."""
        for place, name in enumerate(self.model.info.inputs):
            if (feature := HOST_FEATURES.get(name)) and feature.shared:
                own = flows[f"new_src_{feature.unit}"] if feature.unit in ("packets", "bytes") else 1
                is_its_kind = futile(flows) if feature.measure.counts_only_futile else True
                features[:, place] = np.minimum(features[:, place], own * is_its_kind)
        return features


def weights(flows: Flows, name: str) -> Array:
    """A flagged snapshot weighs 1. A flood or a tunnel can be a single flow, so there volume adds to it."""
    if name not in _PACKETS_A_UNIT:
        return np.ones(len(flows), np.float32)
    volume = flows["new_src_packets"] / _PACKETS_A_UNIT[name] + flows["new_src_bytes"] / _BYTES_A_UNIT
    return np.asarray(1 + volume, np.float32)
