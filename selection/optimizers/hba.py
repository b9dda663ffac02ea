"""Honey Badger Algorithm (Hashim, Houssein, Hussain, Mabrouk and Al-Atabany, 2022).

Equation numbers and constants as mealpy 3.0.3 cites them.
"""

import numpy as np

from selection.optimizers.base import EPSILON, Optimizer, Steps


class HoneyBadgers(Optimizer):
    beta = 6.0
    c = 2.0

    def iterate(self) -> Steps:
        x, to_prey = self.positions, self.best - self.positions
        strength = ((x - np.roll(x, -1, axis=0)) ** 2).sum(axis=1, keepdims=True)
        spread = 4 * np.pi * (to_prey**2).sum(axis=1, keepdims=True) + EPSILON
        intensity = self.per_member() * strength / spread  # eq. 2
        alpha = self.c * np.exp(-self.progress)  # eq. 3
        flag = np.sign(self.per_member(-1, 1))
        first, second = (np.cos(self.per_coordinate(0, 2 * np.pi)) for _ in range(2))
        approach = self.per_coordinate() * alpha * to_prey
        dig = self.beta * intensity * self.best + approach * np.abs(first * (1 - second))  # eq. 4
        yield from self.improve(self.best + flag * np.where(self.per_member() < 0.5, dig, approach))
