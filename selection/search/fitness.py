"""What a search minimises: weight * (1 - the KNN's score) + (1 - weight) * share of features kept."""

import math

import numpy as np

from edge_ids.batch.arrays import Array
from selection.metrics import confusion_matrix, named_score
from selection.options import DEFAULTS, ScoreName
from selection.search.knn.predictor import MaskedKnn

EMPTY_MASK_FITNESS = 1.0
_WHOLE = 1 << 40  # an error of 1, in the whole numbers that the kernel counts


class KnnFitness:
    """Eq. 1 of the GTO-BSA paper: a KNN on the `fit` rows, judged on the `check` rows.

    The columns in `always` join every mask.
    """

    def __init__(
        self,
        fit_x: Array,
        fit_y: Array,
        check_x: Array,
        check_y: Array,
        weight: float = DEFAULTS.fitness_weight,
        score: ScoreName = DEFAULTS.score,
        always: Array | None = None,
    ) -> None:
        if not 0 <= weight <= 1:
            raise ValueError(f"weight must be from 0 to 1, not {weight}")
        costs, self._whole = _least_costs(check_y, score)
        self._knn = MaskedKnn(fit_x, fit_y, check_x, check_y, costs)
        self._check_y = check_y
        self._classes = int(max(fit_y.max(), check_y.max())) + 1
        self._weight, self._score, self._always = weight, score, always
        self.dimensions = self._knn.columns
        # Also loads the compiled kernel, so that no search is charged for that.
        self.all_features_fitness = self(np.ones(self.dimensions, bool))

    def __call__(self, mask: Array, cutoff: float = math.inf) -> float:
        """The fitness if it is below `cutoff`; otherwise some value from `cutoff` up to the fitness."""
        if self._always is not None:
            mask = mask | self._always
        kept = int(np.count_nonzero(mask))
        if not kept:
            return EMPTY_MASK_FITNESS
        size_cost = (1 - self._weight) * kept / self.dimensions
        if size_cost >= cutoff or not self._weight:
            return size_cost
        # The margin outweighs rounding, so that one error more surely reaches the cut-off.
        most = int(min(self._whole, (cutoff - size_cost + 1e-12) / self._weight * self._whole))
        counted = self._knn.count_errors(mask, most)
        if self._score == "accuracy":
            return self._weight * counted / self._whole + size_cost
        if counted > most:
            return cutoff
        confusion = confusion_matrix(self._check_y, self._knn.last_predictions, self._classes, self._classes)
        return self._weight * (1 - named_score(self._score, confusion)) + size_cost

    def predict(self, mask: Array) -> Array:
        """The predicted class of each check row."""
        return self._knn.predict(mask if self._always is None else mask | self._always)


def _least_costs(labels: Array, score: ScoreName) -> tuple[Array | None, int]:
    """The least that missing each row takes off the score, and the cost that stands for all of it."""
    if score == "accuracy":
        return None, len(labels)
    sizes = np.bincount(labels)
    # A class's F1 loses at least half of what its recall does.
    return _WHOLE // (sizes[labels] * np.count_nonzero(sizes) * (2 if score == "f1" else 1)), _WHOLE
