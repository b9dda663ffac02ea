"""The one driver: runs any optimizer on a fitness, with a cache of masks and early stopping."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.optimizers.base import THRESHOLD, Budget, Optimizer, Proposals
from selection.options import DEFAULTS
from selection.search.fitness import KnnFitness
from selection.search.methods import MethodLike, load_method

Progress = Callable[[float, float], None]  # the share done, and the best fitness so far


@dataclass(frozen=True)
class SearchResult:
    mask: Array
    fitness: float
    evaluations: int  # candidates asked for, whether or not the cache knew them
    seconds: float  # processor time
    curve: list[tuple[int, float]]  # (evaluations, best fitness) at the start and after each iteration


def search(
    fitness: KnnFitness,
    optimizer: MethodLike,
    population: int = DEFAULTS.population,
    iterations: int = DEFAULTS.iterations,
    evaluations: int | None = None,
    seed: int = DEFAULTS.seed,
    progress: Progress | None = None,
) -> SearchResult:
    """Find a good mask of features. `evaluations`, if given, is the budget instead of `iterations`."""
    chosen = load_method(optimizer)
    started = time.thread_time()
    method = chosen.start(fitness.dimensions, Budget(population, iterations, evaluations), seed)
    try:
        minimize(method, CachedFitness(fitness), progress)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        if chosen.is_own or not chosen.constants:
            raise  # the author of the code needs the traceback
        raise EdgeIdsError(f"{chosen.name} cannot run with those constants: {error}.") from error
    mask, value = method.best > THRESHOLD, method.best_fitness
    if not mask.any():  # a tiny budget met nothing but the empty mask, and no model can use that
        mask, value = ~mask, fitness.all_features_fitness
    return SearchResult(mask, value, method.evaluations, time.thread_time() - started, method.curve)


def minimize(
    method: Optimizer, objective: Callable[[Proposals], Array], progress: Progress | None = None
) -> None:
    """Ask and tell until the budget is spent."""
    while (asked := method.ask()) is not None:
        done = method.progress
        method.tell(objective(asked))
        if progress:
            progress(1.0 if method.ask() is None else done, method.best_fitness)


class CachedFitness:
    """The fitness of candidates, computing each mask only as far as its cut-off needs."""

    def __init__(self, fitness: KnnFitness) -> None:
        self._fitness = fitness
        self._known: dict[bytes, tuple[float, bool]] = {}  # a value, and whether exact or a lower bound

    def __call__(self, asked: Proposals) -> Array:
        masks = np.ascontiguousarray(asked.positions > THRESHOLD)
        return np.array(list(map(self._value, masks, asked.cutoffs.tolist())))

    def _value(self, mask: Array, cutoff: float) -> float:
        key = mask.tobytes()
        value, exact = self._known.get(key, (-np.inf, False))
        if not exact and value < cutoff:
            value = self._fitness(mask, cutoff)
            self._known[key] = value, value < cutoff
        return value
