"""The search as a scikit-learn feature selector."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.optimizers.base import SMALLEST_POPULATION, Optimizer
from selection.options import DEFAULT_OPTIMIZER, DEFAULTS, ScoreName
from selection.search.driver import SearchResult, search
from selection.search.fitness import KnnFitness
from selection.search.methods import load_method
from selection.search.problem import draw_search_rows
from selection.search.rules import RULES, search_rule


class MetaheuristicSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the features on which a 5-nearest-neighbour classifier does best.

    `fit` samples `search_rows` rows, log-scales them for its own use, and searches with 80% fitted
    and 20% validated. `transform` returns the chosen columns as they came. `optimizer` is what
    `edge-ids select` takes as --optimizer or --rule, or a class, and `constants` replace its own.
    `scoring` is --score, and the other parameters are flags of the same name. After `fit`: `support_`
    (the mask), `fitness_`, `n_evaluations_` and `curve_` (evaluations and best fitness after each iteration).
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "optimizer": [str, type],
        "constants": [dict, None],
        "scoring": [StrOptions(set(get_args(ScoreName)))],
        "population": [Interval(Integral, SMALLEST_POPULATION, None, closed="left")],
        "iterations": [Interval(Integral, 1, None, closed="left")],
        "evaluations": [Interval(Integral, 1, None, closed="left"), None],
        "fitness_weight": [Interval(Real, 0, 1, closed="both")],
        "search_rows": [Interval(Integral, 10, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        optimizer: str | type[Optimizer] = DEFAULT_OPTIMIZER,
        *,
        constants: dict[str, Any] | None = None,
        scoring: ScoreName = DEFAULTS.score,  # scikit-learn takes an attribute `score` for a method
        population: int = DEFAULTS.population,
        iterations: int = DEFAULTS.iterations,
        evaluations: int | None = DEFAULTS.evaluations,
        fitness_weight: float = DEFAULTS.fitness_weight,
        search_rows: int = DEFAULTS.search_rows,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.optimizer = optimizer
        self.constants = constants
        self.scoring = scoring
        self.population = population
        self.iterations = iterations
        self.evaluations = evaluations
        self.fitness_weight = fitness_weight
        self.search_rows = search_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        cells, y = validate_data(self, X, y, dtype=None, ensure_all_finite=False)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only 1 class, so no feature is better than another.")
        try:
            result = self._search(np.column_stack([_numbers(column) for column in cells.T]), labels)
        except EdgeIdsError as error:
            raise ValueError(str(error)) from error
        self.support_ = result.mask
        self.fitness_ = result.fitness
        self.n_evaluations_ = result.evaluations
        self.curve_ = result.curve
        return self

    def _search(self, rows: Array, labels: Array) -> SearchResult:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        drawn = draw_search_rows(rows, labels, self.search_rows, seed)
        fitness = KnnFitness(
            drawn.fit_x, drawn.fit_y, drawn.check_x, drawn.check_y, self.fitness_weight, self.scoring
        )
        budget = self.population, self.iterations, self.evaluations
        if (rule := str(self.optimizer).upper()) in RULES and not self.constants:
            return search_rule(fitness, rule, *budget, seed)
        return search(fitness, load_method(self.optimizer, **self.constants or {}), *budget, seed)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _numbers(column: Array) -> Array:
    """Text counts as its place among the column's sorted values, and what is neither as missing."""
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError):
        places = {text: place for place, text in enumerate(sorted({c for c in column if isinstance(c, str)}))}
        return np.array([c if isinstance(c, Real) else places.get(str(c), np.nan) for c in column], float)
