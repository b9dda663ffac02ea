"""Chaos Game Optimization (Talatahari and Azizi, 2021).

Equations 2 to 6 and Algorithm 1 of "Improved Feature Selection Based on Chaos Game Optimization for
Social Internet of Things with a Novel Deep Learning Model". Where it is silent: a mean group is a
random number of random members; each seed draws its own alpha, beta and gamma; alpha takes one of
its four forms at random, with Rand drawn for each coordinate and delta and epsilon 0 or 1; and eq. 5
moves a random number of random coordinates, by R from -1 to 1. Where this departs from it: all members
make their seeds before any is replaced, and Algorithm 1's "higher" objective is read as "better".
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps


class ChaosGame(Optimizer):
    def iterate(self) -> Steps:
        x, size = self.positions, self.size
        groups = self._some_of(size)
        mean = (groups[:, :, None] * x).sum(axis=1) / groups.sum(axis=1, keepdims=True)
        seeds = np.concatenate(
            [
                x + self._step(self.best, mean),  # eq. 2
                self.best + self._step(x, mean),  # eq. 3
                mean + self._step(x, self.best),  # eq. 4
                x + self._some_of(self.dimensions) * self.per_coordinate(-1, 1),  # eq. 5
            ]
        )
        values = yield from self.evaluate(seeds, self.fitness.max())
        self.join(seeds, values)
        self.keep_fittest(size)

    def _some_of(self, count: int) -> Array:
        """For each member, a mask that picks from one to all of `count` things."""
        ranks = self.rng.random((self.size, count)).argsort(axis=1).argsort(axis=1)
        picked: Array = ranks < self.rng.integers(1, count + 1, (self.size, 1))
        return picked

    def _step(self, towards: Array, away: Array) -> Array:
        r = self.per_coordinate()
        delta, epsilon = self.rng.integers(2, size=(2, self.size, 1))
        forms = [r, 2 * r, delta * r + 1, epsilon * r + epsilon]  # eq. 6
        alpha = np.choose(self.rng.integers(len(forms), size=(self.size, 1)), forms)
        step: Array = alpha * (self.per_member() * towards - self.per_member() * away)
        return step
