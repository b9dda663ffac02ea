"""What every optimizer must do."""

import functools

import numpy as np
import pytest

from edge_ids.errors import EdgeIdsError
from selection.optimizers import BASELINES, OPTIMIZERS
from selection.optimizers.base import Budget
from selection.search.driver import minimize

pytestmark = pytest.mark.filterwarnings("error")
every_optimizer = pytest.mark.parametrize("name", OPTIMIZERS)


def sphere(z):
    return (z**2).sum(axis=1)


def rastrigin(z):
    return ((10 * z) ** 2 - 10 * np.cos(20 * np.pi * z) + 10).mean(axis=1) / 50


def run(name, budget, function=sphere, dimensions=10, seed=0):
    """The optimum is shifted away from the origin and the centre, which many methods drift to."""
    optimum = np.random.default_rng(100 + seed).uniform(0.15, 0.85, dimensions)
    method = OPTIMIZERS[name](dimensions, budget, np.random.default_rng(seed))
    asked = []

    def objective(batch):
        asked.append(batch.positions.copy())
        return function(batch.positions - optimum)

    minimize(method, objective)
    return method, np.concatenate(asked), optimum


@every_optimizer
@pytest.mark.parametrize(("population", "dimensions"), [(4, 1), (5, 2), (12, 30)])
@pytest.mark.parametrize("function", [sphere, lambda z: np.zeros(len(z))], ids=["sphere", "flat"])
def test_stays_in_bounds_and_reports_the_best_it_asked_for(name, population, dimensions, function):
    method, asked, optimum = run(name, Budget(population, 55), function, dimensions)
    assert ((asked >= 0) & (asked <= 1)).all()
    assert method.best_fitness == function(asked - optimum).min() == function(method.best[None] - optimum)[0]
    spent, best = zip(*method.curve, strict=True)
    assert list(best) == sorted(best, reverse=True)
    assert spent[-1] == len(asked)


@every_optimizer
def test_the_seed_decides_the_run(name):
    def asked(seed):
        return run(name, Budget(6, 4), lambda z: np.ones(len(z)), seed=seed)[1].tolist()

    assert asked(1) == asked(1) != asked(2)
    assert run(name, Budget(6, 9))[1].tolist() == run(name, Budget(6, 9))[1].tolist()


@every_optimizer
@pytest.mark.parametrize("evaluations", [1, 7, 8, 9, 101])
def test_spends_exactly_the_evaluations(name, evaluations):
    method, asked, _ = run(name, Budget(8, 1, evaluations), dimensions=20)
    assert len(asked) == method.evaluations == evaluations


@every_optimizer
@pytest.mark.parametrize("iterations", [1, 6])
def test_runs_exactly_the_iterations(name, iterations):
    assert len(run(name, Budget(8, iterations))[0].curve) == iterations + 1


@functools.cache
def typical_best(name, function):
    return np.median(
        [run(name, Budget(evaluations=3000), function, seed=s)[0].best_fitness for s in range(7)]
    )


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if name not in BASELINES])
@pytest.mark.parametrize("function", [sphere, rastrigin])
def test_beats_random_search_at_equal_evaluations(name, function):
    assert typical_best(name, function) < 0.75 * typical_best("random", function)


@pytest.mark.parametrize("name", ["forward", "bitflip"])
def test_mask_baselines_find_a_planted_mask(name):
    planted = np.arange(25) % 3 == 0
    method = OPTIMIZERS[name](25, Budget(), np.random.default_rng(0))
    minimize(method, lambda batch: ((batch.positions > 0.5) != planted).mean(axis=1))
    assert method.best_fitness == 0


@pytest.mark.parametrize("budget", [{"population": 3}, {"iterations": 0}, {"evaluations": 0}])
def test_an_impossible_budget_is_refused(budget):
    with pytest.raises(EdgeIdsError):
        Budget(**budget)
