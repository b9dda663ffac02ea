"""Firefly Algorithm (Yang, 2010).

The steps and constants of EvoloPy's port of Yang's program, which numbers no equations. The rule
paper ran EvoloPy's feature-selection edition.
"""

import numpy as np

from selection.optimizers.base import Optimizer, Steps


class Fireflies(Optimizer):
    alpha = 0.5
    alpha_decay = 1e-4 / 0.9  # over the whole run
    least_beta = 0.2
    gamma = 1.0

    def iterate(self) -> Steps:
        self.keep_fittest(self.size)
        alpha = self.alpha * self.alpha_decay**self.progress
        moved = self.positions.copy()
        first_dimmer = np.searchsorted(self.fitness, self.fitness, side="right")
        for brighter, first in zip(self.positions, first_dimmer, strict=True):
            gap = brighter - moved[first:]
            nearness = np.exp(-self.gamma * (gap**2).sum(axis=1, keepdims=True))
            beta = (1 - self.least_beta) * nearness + self.least_beta
            moved[first:] += beta * gap + alpha * (self.rng.random(gap.shape) - 0.5)
        yield from self.move(moved)
