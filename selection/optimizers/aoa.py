"""Arithmetic Optimization Algorithm (Abualigah, Diabat, Mirjalili, Abd Elaziz and Gandomi, 2021).

Equation numbers as mealpy 3.0.3 cites them; constants from the authors' MATLAB code.
"""

import numpy as np

from selection.optimizers.base import EPSILON, Optimizer, Steps


class Arithmetic(Optimizer):
    first_moa, last_moa = 0.2, 1.0
    alpha = 5.0
    mu = 0.499

    def iterate(self) -> Steps:
        moa = self.first_moa + (self.last_moa - self.first_moa) * self.progress  # eq. 2
        mop = 1 - self.progress ** (1 / self.alpha)  # eq. 4
        heads = self.per_coordinate() < 0.5
        explored = self.best * self.mu * np.where(heads, 1 / (mop + EPSILON), mop)
        exploited = self.best + self.mu * np.where(heads, -mop, mop)
        yield from self.improve(np.where(self.per_coordinate() > moa, explored, exploited))
