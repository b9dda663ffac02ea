"""The search as a scikit-learn feature selector."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edge_ids.batch.arrays import Array
from selection.data.splitting import hold_out, sample
from selection.models.scaling import Scaling
from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import SMALLEST_POPULATION
from selection.search.driver import search
from selection.search.fitness import KnnFitness

CHECK_SHARE = 0.2


class MetaheuristicSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the features on which a 5-nearest-neighbour classifier does best.

    `fit` samples `search_rows` rows, log-scales them for its own use, and searches with 80% fitted
    and 20% validated. `transform` returns the chosen columns as they came. The parameters are the
    flags of `edge-ids select`. After `fit`: `support_` (the mask), `fitness_`, `n_evaluations_`
    and `curve_` (evaluations and best fitness after each iteration).
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "optimizer": [StrOptions(set(OPTIMIZERS))],
        "population": [Interval(Integral, SMALLEST_POPULATION, None, closed="left")],
        "iterations": [Interval(Integral, 1, None, closed="left")],
        "evaluations": [Interval(Integral, 1, None, closed="left"), None],
        "fitness_weight": [Interval(Real, 0, 1, closed="both")],
        "search_rows": [Interval(Integral, 10, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        optimizer: str = "gto-bsa",
        *,
        population: int = 30,
        iterations: int = 100,
        evaluations: int | None = None,
        fitness_weight: float = 0.99,
        search_rows: int = 10_000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.optimizer = optimizer
        self.population = population
        self.iterations = iterations
        self.evaluations = evaluations
        self.fitness_weight = fitness_weight
        self.search_rows = search_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        rows, y = validate_data(self, X, y, dtype=(np.float64, np.float32), ensure_all_finite="allow-nan")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only 1 class, so no feature is better than another.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        random = np.random.default_rng(seed)
        sampled = sample(labels, self.search_rows, random)
        rows, labels = rows[sampled], labels[sampled]
        check = hold_out(rows, labels, CHECK_SHARE, random)
        if check.all() or not check.any():
            raise ValueError("X has too few different rows in each class to hold some out.")
        scaled = Scaling.fit(rows[~check]).apply(rows)
        fitness = KnnFitness(
            scaled[~check], labels[~check], scaled[check], labels[check], self.fitness_weight
        )
        result = search(fitness, self.optimizer, self.population, self.iterations, self.evaluations, seed)
        self.support_ = result.mask
        self.fitness_ = result.fitness
        self.n_evaluations_ = result.evaluations
        self.curve_ = result.curve
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
