"""The classifiers that a model can hold. Each scores rows in Python, and builds the graph that does so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import onnx

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.data.splitting import sample
from selection.models.graphs import graph
from selection.models.neighbours import CondensedNeighbours
from selection.models.scaling import Scaling
from selection.options import CLASSIFIER_NAMES

BOOSTED_TREES = "boosted trees"
MAX_ROWS = {"knn": 64_000, "svm": 16_000}  # their fits take more than linear time


class Classifier(Protocol):
    def scores(self, rows: Array) -> Array: ...

    def graph(self) -> onnx.GraphProto: ...


@dataclass(frozen=True)
class Trained:
    """A fitted classifier that takes raw rows, and scores every class whether or not it saw any of it."""

    classifier: Classifier
    seen: Array  # the class of each of the classifier's outputs
    class_count: int
    scaling: Scaling | None = None

    def scores(self, rows: Array) -> Array:
        scores = np.zeros((len(rows), self.class_count), np.float32)
        scores[:, self.seen] = self.classifier.scores(self.scaling.apply(rows) if self.scaling else rows)
        return scores

    def predict(self, rows: Array) -> Array:
        """Class numbers. Of equal scores the lower class wins."""
        predicted: Array = self.scores(rows).argmax(axis=1)
        return predicted

    def graphs(self) -> list[onnx.GraphProto]:
        steps = [self.scaling.graph()] if self.scaling else []
        steps.append(self.classifier.graph())
        if len(self.seen) < self.class_count:
            spread = np.eye(self.class_count, dtype=np.float32)[self.seen]
            steps.append(graph("y = MatMul(x, spread)", spread=spread))
        return steps


def train(
    name: str,
    rows: Array,
    labels: Array,
    class_count: int,
    *,
    seed: int = 0,
    weights: Array | None = None,
    jobs: int = 1,
    names: Sequence[str] = (),
) -> Trained:
    """Fit the named classifier on raw rows, whose labels are class numbers."""
    weights = np.ones(len(rows)) if weights is None else weights
    chosen = np.flatnonzero(weights > 0)
    if len(chosen) > MAX_ROWS.get(name, len(chosen)):
        chosen = chosen[np.sort(sample(labels[chosen], MAX_ROWS[name], np.random.default_rng(seed)))]
    seen, codes = np.unique(labels[chosen], return_inverse=True)
    if len(seen) < 2:
        raise EdgeIdsError("The training rows are all of one class; give rows of at least two.")
    rows, weights = rows[chosen].astype(np.float32, copy=False), weights[chosen]
    if name == BOOSTED_TREES:
        from selection.models.boosting import BoostedTrees

        return Trained(BoostedTrees.fit(rows, codes, weights, seed, names), seen, class_count)
    scaling = Scaling.fit(rows)
    scaled = scaling.apply(rows)
    classifier: Classifier
    match name:  # scikit-learn takes a second to load, and the KNN does without it
        case "knn":
            classifier = CondensedNeighbours.fit(scaled, codes, weights)
        case "svm":
            from selection.models.svm import SupportVectors

            classifier = SupportVectors.fit(scaled, codes, weights, seed)
        case "tree" | "forest":
            from selection.models.trees import Trees

            classifier = Trees.fit(name, scaled, codes, weights, seed, jobs)
        case _:
            raise ValueError(f"classifier must be one of {CLASSIFIER_NAMES}, not {name!r}")
    return Trained(classifier, seen, class_count, scaling)
