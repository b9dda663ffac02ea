"""Dwarf Mongoose Optimization Algorithm (Agushaka, Ezugwu and Abualigah, 2022).

The four phases and constants of mealpy 3.0.3's OriginalDMOA, which numbers no equations.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import EPSILON, Optimizer, Steps
from selection.optimizers.operators import roulette


class DwarfMongooses(Optimizer):
    babysitters = 3
    peep = 2.0

    def start(self) -> None:
        self.failures = np.zeros(self.size, int)
        self.mean_mound = -np.inf

    def iterate(self) -> Steps:
        # The alpha group forages around fit members.
        alphas = roulette(self.rng, np.exp(-self.fitness / (self.fitness.mean() + EPSILON)), self.size)
        self.failures += ~(yield from self.improve(self._forage()[alphas]))

        # Scouts look for the next sleeping mound.
        scouted = self._forage()
        values = yield from self.evaluate(scouted)
        mounds = (values - self.fitness) / (np.maximum(values, self.fitness) + EPSILON)
        better = values < self.fitness
        self.positions[better] = scouted[better]
        self.failures += ~better

        # Babysitters that have failed for long start afresh.
        patience = round(0.6 * self.dimensions * self.babysitters)
        tired = np.flatnonzero(self.failures[: self.babysitters] >= patience)
        self.positions[tired] = self.rng.random((len(tired), self.dimensions))
        self.failures[tired] = 0

        # The whole group moves on.
        cf = (1 - self.progress) ** (2 * self.progress)
        side = -1 if mounds.mean() > self.mean_mound else 1
        self.mean_mound = mounds.mean()
        step = cf * self._call() * self.per_member() * (self.positions - mounds[:, None])
        yield from self.move(self.positions + side * step)

    def _call(self) -> Array:
        return self.per_coordinate(-self.peep / 2, self.peep / 2)

    def _forage(self) -> Array:
        moved: Array = self.positions + self._call() * (self.positions - self.positions[self.another()])
        return moved
