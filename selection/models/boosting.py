"""Boosted trees that say whether a flow is an attack, and a small forest that says which.

Boosting every class would be as good, but takes five times the trees, and the gateway walks them all.

Other hosts' traffic can only raise the counts at a flow's target. The boosted trees may only grow more
suspicious as those rise, and the forest does not see them. So other hosts can neither clear a flagged flow
nor change its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
import onnx.compose
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

from edge_ids.batch.arrays import Array
from edge_ids.features.host import HOST_FEATURES
from selection.models.graphs import graph
from selection.models.trees import Trees

_ROUNDS = 70


@dataclass(frozen=True)
class BoostedTrees:
    detector: Trees
    namer: Trees

    @classmethod
    def fit(cls, rows: Array, labels: Array, weights: Array, seed: int, names: Sequence[str]) -> Self:
        """Class 0 is normal. `names` are the columns', in the catalogue or not."""
        attack = labels > 0
        shared = np.array([name in HOST_FEATURES and HOST_FEATURES[name].shared for name in names])
        detector = HistGradientBoostingClassifier(
            max_iter=_ROUNDS,
            learning_rate=0.2,
            max_leaf_nodes=48,
            max_depth=9,
            min_samples_leaf=10,
            l2_regularization=10,
            max_features=0.35,
            monotonic_cst=shared.astype(int),
            early_stopping=False,
            random_state=seed,
        )
        namer = RandomForestClassifier(
            8, criterion="entropy", max_leaf_nodes=128, max_features=0.3, random_state=seed
        )
        with threadpool_limits(1):  # on a busy machine OpenMP's threads mostly wait for each other
            detector.fit(rows, attack, weights)
        return cls(Trees(detector), Trees(namer.fit(rows[attack] * ~shared, labels[attack], weights[attack])))

    def scores(self, rows: Array) -> Array:
        with threadpool_limits(1):
            verdict = self.detector.scores(rows)
        return np.hstack([verdict[:, :1], verdict[:, 1:] * self.namer.scores(rows)])

    def graph(self) -> onnx.GraphProto:
        detector = onnx.compose.add_prefix_graph(self.detector.graph(), "detector_")
        namer = onnx.compose.add_prefix_graph(self.namer.graph(), "namer_")
        ends = graph(
            f"""
            {detector.input[0].name} = Identity(x)
            {namer.input[0].name} = Identity(x)
            normal, attack = Split<axis = 1>({detector.output[-1].name})
            kinds = Mul(attack, {namer.output[-1].name})
            y = Concat<axis = 1>(normal, kinds)
            """
        )
        nodes = [*ends.node[:2], *detector.node, *namer.node, *ends.node[2:]]
        constants = [*detector.initializer, *namer.initializer]
        return onnx.helper.make_graph(nodes, "boosted", ends.input, ends.output, constants)
