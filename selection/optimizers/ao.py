"""Aquila Optimizer (Abualigah, Yousri, Abd Elaziz, Ewees, Al-qaness and Gandomi, 2021).

Equation numbers and constants from the authors' MATLAB code. The mean of eq. 4 is the population's,
where that code takes the mean of one member's coordinates, and Lévy steps have the usual scale of
0.01, which that code leaves out: in the unit cube, unscaled steps do no better than random search.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps
from selection.optimizers.operators import levy_steps


class Aquila(Optimizer):
    alpha = delta = 0.1
    spiral_radius, spiral_growth, spiral_turn = 10.0, 0.0265, 0.005

    def iterate(self) -> Steps:
        wide, narrow = self._explore() if self.progress <= 2 / 3 else self._exploit()
        yield from self.improve(np.where(self.per_member() < 0.5, wide, narrow))

    def _explore(self) -> tuple[Array, Array]:
        to_centre = self.positions.mean(axis=0) - self.best
        soar = self.best * (1 - self.progress) + to_centre * self.per_member()  # eqs. 3, 4
        d = np.arange(1, self.dimensions + 1)
        angle = 3 * np.pi / 2 - self.spiral_turn * d
        spiral = (self.spiral_radius + self.spiral_growth * d) * (np.cos(angle) - np.sin(angle))  # eqs. 9, 10
        glide = self.best * levy_steps(self) + self.positions[self.anyone()] + spiral * self.per_member()
        return soar, glide  # eq. 5

    def _exploit(self) -> tuple[Array, Array]:
        from_centre = self.best - self.positions.mean(axis=0)
        descend = from_centre * self.alpha - self.per_member() + self.per_member() * self.delta  # eq. 13
        last = max(self.iteration / self.progress, 2)
        quality = self.iteration ** (self.rng.uniform(-1, 1) / (1 - last) ** 2)  # eq. 15
        g1, g2 = self.rng.uniform(-1, 1), 2 * (1 - self.progress)  # eqs. 16, 17
        chase = g1 * (self.per_member() - self.positions * self.per_member())
        return descend, quality * self.best + chase - g2 * levy_steps(self)  # eq. 14
