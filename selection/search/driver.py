"""The one driver: runs any optimizer on a fitness, with a cache of masks and early stopping."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import THRESHOLD, Batch, Budget, Optimizer
from selection.search.fitness import KnnFitness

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
    optimizer: str,
    population: int = 30,
    iterations: int = 100,
    evaluations: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> SearchResult:
    """Find a good mask of features. `evaluations`, if given, is the budget instead of `iterations`."""
    if optimizer not in OPTIMIZERS:
        raise EdgeIdsError(f"There is no optimizer {optimizer!r}: choose from {', '.join(OPTIMIZERS)}.")
    started = time.thread_time()
    budget = Budget(population, iterations, evaluations)
    # With one stream, all methods would start from the same population, and vote alike in a rule.
    rng = np.random.default_rng([seed, *optimizer.encode()])
    method = OPTIMIZERS[optimizer](fitness.dimensions, budget, rng)
    minimize(method, CachedFitness(fitness), progress)
    mask, value = method.best > THRESHOLD, method.best_fitness
    if not mask.any():  # a tiny budget met nothing but the empty mask, and no model can use that
        mask, value = ~mask, fitness.all_features_fitness
    return SearchResult(mask, value, method.evaluations, time.thread_time() - started, method.curve)


def minimize(
    method: Optimizer, objective: Callable[[Batch], Array], progress: Progress | None = None
) -> None:
    """Ask and tell until the budget is spent."""
    while (batch := method.ask()) is not None:
        done = method.progress
        method.tell(objective(batch))
        if progress:
            progress(1.0 if method.ask() is None else done, method.best_fitness)


class CachedFitness:
    """The fitness of a batch of positions, computing each mask only as far as its cut-off needs."""

    def __init__(self, fitness: KnnFitness) -> None:
        self._fitness = fitness
        self._known: dict[bytes, tuple[float, bool]] = {}  # a value, and whether exact or a lower bound

    def __call__(self, batch: Batch) -> Array:
        masks = np.ascontiguousarray(batch.positions > THRESHOLD)
        return np.array(list(map(self._value, masks, batch.cutoffs.tolist())))

    def _value(self, mask: Array, cutoff: float) -> float:
        key = mask.tobytes()
        value, exact = self._known.get(key, (-np.inf, False))
        if not exact and value < cutoff:
            value = self._fitness(mask, cutoff)
            self._known[key] = value, value < cutoff
        return value
