"""Chaos Game Optimization (Talatahari and Azizi, 2021).

Equations 2 to 6 and Algorithm 1 of "Improved Feature Selection Based on Chaos Game Optimization for
Social Internet of Things with a Novel Deep Learning Model". The integers beta and gamma, the forms
of alpha and the random fourth seed are as in the authors' MATLAB code.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps


class ChaosGame(Optimizer):
    def iterate(self) -> Steps:
        x, size = self.positions, self.size
        ranks = self.rng.random((size, size)).argsort(axis=1)
        groups = ranks < self.rng.integers(1, size + 1, (size, 1))
        mean = (groups[:, :, None] * x).sum(axis=1) / groups.sum(axis=1, keepdims=True)
        seeds = np.concatenate(
            [
                x + self._step(self.best, mean),  # eq. 2
                self.best + self._step(x, mean),  # eq. 3
                mean + self._step(x, self.best),  # eq. 4
                self.per_coordinate(),  # eq. 5
            ]
        )
        values = yield from self.evaluate(seeds, self.fitness.max())
        self.join(seeds, values)
        self.keep_fittest(size)

    def _step(self, towards: Array, away: Array) -> Array:
        r = self.per_coordinate()
        delta, epsilon = self.rng.integers(2, size=(2, self.size, 1))
        forms = [r, 2 * r - 1, delta * r + 1, epsilon * r + 1 - epsilon]  # eq. 6
        alpha = np.choose(self.rng.integers(len(forms), size=(self.size, 1)), forms)
        beta, gamma = self.rng.integers(1, 3, (2, self.size, 1))
        step: Array = alpha * (beta * towards - gamma * away)
        return step
