"""Gorilla Troops Optimizer (Abdollahzadeh et al., 2021).

Equations 2 to 14, Algorithm 1 and Table 1 of the GTO-BSA paper. Its exponent 1/8 in eq. 9 is read as 1/g.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps


class GorillaTroops(Optimizer):
    p = 0.03
    beta = 3.0
    w = 0.8

    def start(self) -> None:
        self.candidates = self.positions.copy()

    def iterate(self) -> Steps:
        c = (np.cos(2 * self.rng.random()) + 1) * (1 - self.progress)  # eqs. 3, 4
        lead = c * self.rng.uniform(-1, 1)  # eq. 5, L
        self.candidates = self.explore(c, lead)
        yield from self.improve(self.candidates)
        self.candidates = self.follow_silverback(lead) if c >= self.w else self.compete()
        yield from self.improve(self.candidates)

    def explore(self, c: float, lead: float) -> Array:
        """Eq. 2."""
        y = self.positions
        h = self.per_coordinate(-c, c) * y  # eqs. 6, 7
        to_another = (self.per_member() - c) * y[self.anyone()] + lead * h
        first, second = (y - self.candidates[self.anyone()] for _ in range(2))
        to_known = y - lead * (lead * first + self.per_member() * second)
        moved = np.where(self.per_member() >= 0.5, to_another, to_known)
        return np.where(self.per_member() < self.p, self.per_coordinate(), moved)

    def follow_silverback(self, lead: float) -> Array:
        m = np.abs(self.candidates.mean(axis=0))  # eqs. 9, 10: the powers g and 1/g cancel
        moved: Array = lead * m * (self.positions - self.best) + self.positions  # eq. 8
        return moved

    def compete(self) -> Array:
        q = self.per_member(-1, 1)  # eq. 12
        normal = self.rng.standard_normal(self.positions.shape)
        e = np.where(self.per_member() >= 0.5, normal, normal[:, :1])  # eq. 14: a vector or one number
        moved: Array = self.best - (self.best - self.positions) * q * self.beta * e  # eqs. 11, 13
        return moved
