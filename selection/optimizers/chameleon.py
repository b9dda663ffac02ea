"""Chameleon Swarm Algorithm (Braik, 2021).

The steps and constants of the author's MATLAB code, version 1.0, which numbers no equations. Its
eye rotation turns each chameleon about its own position, which moves nothing, so it is left out.
`positions` holds each chameleon's best place.
"""

import numpy as np

from selection.optimizers.base import Optimizer, Steps
from selection.optimizers.operators import pull


class Chameleons(Optimizer):
    perception_chance = 0.1
    p1, p2 = 0.25, 1.5
    c1 = c2 = 1.75
    alpha, beta = 3.5, 3.0
    tongue_acceleration = 2590.0

    def start(self) -> None:
        self.chameleons = self.positions.copy()
        self.velocity = np.zeros_like(self.positions)

    def iterate(self) -> Steps:
        x, t = self.chameleons, self.progress
        own = self.p1 * (self.positions - self.best) * self.per_coordinate()
        track = own + self.p2 * (self.best - x) * self.per_coordinate()
        wander = np.exp(-((self.alpha * t) ** self.beta)) * self.per_coordinate(-1, 1)
        x = x + np.where(self.per_coordinate() >= self.perception_chance, track, wander)

        before = self.velocity
        self.velocity = (1 - t) ** np.sqrt(t) * before + pull(self, x, self.c2, self.c1)
        # Counted from 2, since the published form divides by zero in the first iteration.
        acceleration = self.tongue_acceleration * (1 - 1 / (self.iteration + 1))
        self.chameleons = x + (self.velocity**2 - before**2) / (2 * acceleration)
        yield from self.improve(self.chameleons)
