"""Genetic algorithm: roulette selection, one-point crossover, mutation and two elites.

The operators of EvoloPy's GA, which has no equations to number. Each gene mutates with a chance of
1 in 100, where EvoloPy mutates one child in 100 and replaces duplicates with random members.
"""

import numpy as np

from selection.optimizers.base import Optimizer, Steps
from selection.optimizers.operators import fit_members


class Genetic(Optimizer):
    elites = 2
    mutation_chance = 0.01

    def iterate(self) -> Steps:
        mothers, fathers = self.positions[fit_members(self, (2, self.size))]
        cuts = self.rng.integers(self.dimensions, size=(self.size, 1))
        children = np.where(np.arange(self.dimensions) < cuts, mothers, fathers)
        mutates = self.per_coordinate() < self.mutation_chance
        children = np.where(mutates, self.per_coordinate(), children)[self.elites :]
        values = yield from self.evaluate(children)
        self.keep_fittest(self.elites)
        self.join(children, values)
