"""scikit-learn's trees and ensembles of trees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from edge_ids.batch.arrays import Array
from selection.models.graphs import OPSETS


@dataclass(frozen=True)
class Trees:
    estimator: Any  # fitted

    @classmethod
    def fit(cls, name: str, rows: Array, labels: Array, weights: Array, seed: int, jobs: int) -> Self:
        if name == "tree":  # the stand-in for C4.5: splits by information gain, two rows to a leaf, pruning
            tree = DecisionTreeClassifier(
                criterion="entropy", min_samples_leaf=2, ccp_alpha=min(0.01, 3 / len(rows)), random_state=seed
            )
            return cls(tree.fit(rows, labels, sample_weight=weights))
        # Few trees of bounded size, because the gateway walks them all for every flow.
        forest = RandomForestClassifier(32, max_leaf_nodes=1024, random_state=seed, n_jobs=jobs)
        forest.fit(rows, labels, sample_weight=weights)
        return cls(forest.set_params(n_jobs=1))  # threads would add up the votes in varying order

    def scores(self, rows: Array) -> Array:
        scores: Array = self.estimator.predict_proba(rows)
        return scores

    def graph(self) -> onnx.GraphProto:
        from skl2onnx import to_onnx  # takes a second to load

        example = np.zeros((1, self.estimator.n_features_in_), np.float32)
        model: onnx.ModelProto = to_onnx(
            self.estimator, example, options={"zipmap": False}, target_opset=OPSETS
        )
        return model.graph
