"""What a search minimises: weight * KNN error + (1 - weight) * share of features kept."""

import math

import numpy as np

from edge_ids.batch.arrays import Array
from selection.search.knn.predictor import MaskedKnn

EMPTY_MASK_FITNESS = 1.0


class KnnFitness:
    """Eq. 1 of the GTO-BSA paper: a KNN on the `fit` rows, judged on the `check` rows."""

    def __init__(
        self, fit_x: Array, fit_y: Array, check_x: Array, check_y: Array, weight: float = 0.99
    ) -> None:
        if not 0 <= weight <= 1:
            raise ValueError(f"weight must be from 0 to 1, not {weight}")
        self._knn = MaskedKnn(fit_x, fit_y, check_x, check_y)
        self._check_y = check_y
        self._weight = weight
        self.dimensions = self._knn.columns
        # Also loads the compiled kernel, so that no search is charged for that.
        self.all_features_fitness = self(np.ones(self.dimensions, bool))

    def __call__(self, mask: Array, cutoff: float = math.inf) -> float:
        """The fitness if it is below `cutoff`; otherwise some value from `cutoff` up to the fitness."""
        kept = int(np.count_nonzero(mask))
        if not kept:
            return EMPTY_MASK_FITNESS
        rows = len(self._check_y)
        size_cost = (1 - self._weight) * kept / self.dimensions
        if size_cost >= cutoff or not self._weight:
            return size_cost
        # The margin outweighs rounding, so that one error more surely reaches the cut-off.
        most_errors = int(min(rows, (cutoff - size_cost + 1e-12) / self._weight * rows))
        return self._weight * self._knn.count_errors(mask, most_errors) / rows + size_cost

    def predict(self, mask: Array) -> Array:
        """The predicted class of each check row."""
        return self._knn.predict(mask)

    def accuracy(self, mask: Array) -> float:
        return float(np.mean(self.predict(mask) == self._check_y))
