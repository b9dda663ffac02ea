"""A support vector machine with a Gaussian kernel, one against one.

A class's score is the softmax of its worst margin against any other class, so a class that wins all its
duels has the highest. This needs no second fit for probabilities.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import onnx
from scipy.special import softmax
from sklearn.svm import SVC

from edge_ids.batch.arrays import Array
from selection.data.splitting import sample
from selection.models.graphs import graph, join
from selection.models.quantiles import Quantiles

PENALTY = 100.0
_GAMMAS = (1.0, 4.0, 16.0, 64.0)  # over the total variance; of equally good ones the first is taken
_TUNING_ROWS = 10_000
SHARPNESS = 2.0  # on the margin of a two-class machine, the winner scores 98%


@dataclass(frozen=True)
class SupportVectors:
    quantiles: Quantiles
    machine: SVC

    @classmethod
    def fit(cls, rows: Array, labels: Array, weights: Array, seed: int) -> Self:
        """The kernel's width is the one of `_GAMMAS` that does best on rows held out of a sample."""
        quantiles = Quantiles.fit(rows)
        rows = quantiles.apply(rows)
        unit = 1 / (float(rows.var(axis=0).sum()) or 1.0)

        def fitted(gamma: float, places: Array) -> SVC:
            machine = SVC(C=PENALTY, gamma=gamma * unit, decision_function_shape="ovo")
            return machine.fit(rows[places], labels[places], sample_weight=weights[places])

        # A class's rows go to the two sides in turn, so that even a rare one is fitted.
        drawn = sample(labels, _TUNING_ROWS, np.random.default_rng(seed))
        drawn = drawn[np.argsort(labels[drawn], kind="stable")]
        fit, check = drawn[::2], drawn[1::2]
        gamma = _GAMMAS[0]
        if len(np.unique(labels[fit])) > 1:
            gamma = max(
                _GAMMAS, key=lambda g: fitted(g, fit).score(rows[check], labels[check], weights[check])
            )
        # More rows lie closer together, and bear a narrower kernel.
        return cls(quantiles, fitted(gamma * (len(rows) / len(fit)) ** 0.5, np.arange(len(rows))))

    def scores(self, rows: Array) -> Array:
        margins = self.machine.decision_function(self.quantiles.apply(rows)).reshape(len(rows), -1)
        duels, signs = self._duels()
        scores: Array = softmax((margins[:, duels] * signs).min(axis=2) * SHARPNESS, axis=1)
        return scores

    def graph(self) -> onnx.GraphProto:
        vectors, gamma = self.machine.support_vectors_, self.machine.gamma
        duels, signs = self._duels()
        kernel = graph(
            """
            wide = Cast<to = 11>(x)
            length = ReduceSumSquare<axes = [1]>(wide)
            own = Mul(length, gamma)
            products = Gemm(wide, vectors, offsets)
            exponents = Sub(products, own)
            kernel = Exp(exponents)
            margins = Gemm(kernel, coefficients, intercepts)
            narrow = Cast<to = 1>(margins)
            by_class = Gather<axis = 1>(narrow, duels)
            signed = Mul(by_class, signs)
            worst = ReduceMin<axes = [2], keepdims = 0>(signed)
            y = Softmax<axis = 1>(worst)
            """,
            gamma=gamma,
            vectors=2 * gamma * vectors.T,
            offsets=-gamma * np.square(vectors).sum(axis=1),
            coefficients=self._coefficients(),
            intercepts=self.machine.intercept_,
            duels=duels,
            signs=(signs * SHARPNESS).astype(np.float32),
        )
        return join([self.quantiles.graph(), kernel])

    def _pairs(self) -> Array:
        return np.array(list(combinations(range(len(self.machine.classes_)), 2)))

    def _duels(self) -> tuple[Array, Array]:
        """For each class, the pairs that it is in, and the sign of a margin in its favour."""
        pairs = self._pairs()
        duels, sides = np.stack([np.nonzero(pairs == label) for label in np.unique(pairs)], axis=1)
        favoured = 1 if len(pairs) == 1 else 0  # scikit-learn turns the sign round for two classes
        return duels.astype(np.int64), np.where(sides == favoured, 1.0, -1.0)

    def _coefficients(self) -> Array:
        """libsvm's packed dual coefficients as a matrix of support vectors by pairs."""
        packed, pairs = self.machine.dual_coef_, self._pairs()
        owners = np.repeat(np.arange(len(self.machine.n_support_)), self.machine.n_support_)
        matrix = np.zeros((len(owners), len(pairs)))
        for column, (first, second) in enumerate(pairs):
            matrix[owners == first, column] = packed[second - 1, owners == first]
            matrix[owners == second, column] = packed[first, owners == second]
        return matrix
