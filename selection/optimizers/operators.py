"""Random steps that several optimizers use."""

import math

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import EPSILON, Optimizer

LEVY_BETA = 1.5
LEVY_SCALE = 0.01
_LEVY_SIGMA = (
    math.gamma(1 + LEVY_BETA)
    * math.sin(math.pi * LEVY_BETA / 2)
    / (math.gamma((1 + LEVY_BETA) / 2) * LEVY_BETA * 2 ** ((LEVY_BETA - 1) / 2))
) ** (1 / LEVY_BETA)


def levy_steps(swarm: Optimizer) -> Array:
    """Heavy-tailed steps for each coordinate, by Mantegna's method."""
    u, v = swarm.rng.standard_normal((2, *swarm.positions.shape))
    steps: Array = LEVY_SCALE * u * _LEVY_SIGMA / np.abs(v) ** (1 / LEVY_BETA)
    return steps


def roulette(rng: np.random.Generator, weights: Array, shape: int | tuple[int, ...]) -> Array:
    """Indices drawn in proportion to `weights`, or evenly if those are all zero."""
    weights = weights + EPSILON
    return rng.choice(len(weights), shape, p=weights / weights.sum())


def fit_members(swarm: Optimizer, shape: int | tuple[int, ...]) -> Array:
    """A roulette wheel on fitness, mirrored so that the lowest has the widest slot."""
    return roulette(swarm.rng, swarm.fitness.max() + swarm.fitness.min() - swarm.fitness, shape)


def distinct_others(swarm: Optimizer, count: int) -> Array:
    """`count` rows of indices of other members, distinct as far as the population allows."""
    offsets = swarm.rng.random((swarm.size - 1, swarm.size)).argsort(axis=0) + 1
    others: Array = (np.arange(swarm.size) + offsets[np.arange(count) % len(offsets)]) % swarm.size
    return others


def one_coordinate(swarm: Optimizer) -> Array:
    """A mask of one random coordinate of each member."""
    chosen: Array = np.arange(swarm.dimensions) == swarm.rng.integers(swarm.dimensions, size=(swarm.size, 1))
    return chosen


def binomial_crossover(swarm: Optimizer, mutants: Array, rates: Array) -> Array:
    """Each coordinate comes from the mutant at its member's rate, and at least one does."""
    taken = (swarm.per_coordinate() < rates[:, None]) | one_coordinate(swarm)
    return np.where(taken, mutants, swarm.positions)


def pull(swarm: Optimizer, x: Array, own: float, social: float) -> Array:
    """A random pull on each row of `x`, towards its member's best place and towards the best of all."""
    to_own = own * swarm.per_coordinate() * (swarm.positions - x)
    both: Array = to_own + social * swarm.per_coordinate() * (swarm.best - x)
    return both
