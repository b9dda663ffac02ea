"""Hunger Games Search (Yang, Chen, Heidari and Gandomi, 2021).

Equation numbers as mealpy 3.0.3 cites them; constants from the authors' MATLAB code.
"""

import numpy as np

from selection.optimizers.base import EPSILON, Optimizer, Steps


class HungerGames(Optimizer):
    lone_chance = 0.03
    least_hunger = 100.0

    def start(self) -> None:
        self.hunger = np.zeros((self.size, 1))

    def iterate(self) -> Steps:
        x, gap = self.positions, self.fitness[:, None] - self.best_fitness
        # Eqs. 2.8, 2.9. In the unit cube the threshold TH is at most 2, so its floor always applies.
        self.hunger = np.where(gap > 0, self.hunger + self.least_hunger * (1 + self.per_member()), 0)
        total = self.hunger.sum()
        share = self.hunger * self.size / (total + EPSILON)
        w1 = np.where(self.per_coordinate() < self.lone_chance, share * self.per_coordinate(), 1)
        w2 = (1 - np.exp(-np.abs(self.hunger - total))) * self.per_coordinate(0, 2)
        shrink = 2 * (1 - self.progress)  # eq. 2.4
        r = self.per_coordinate(-shrink, shrink)  # eq. 2.3
        side = np.where(self.per_coordinate() > 1 / np.cosh(gap), 1, -1)  # eq. 2.2
        together = w1 * self.best + side * r * w2 * np.abs(self.best - x)
        alone = x * (1 + self.rng.standard_normal((self.size, 1)))
        yield from self.move(np.where(self.per_member() < self.lone_chance, alone, together))  # eq. 2.1
