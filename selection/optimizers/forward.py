"""Baseline: sequential forward selection.

From no features, each round adds the one that gives the best fitness, until all are in or the
budget is spent; the best mask on the way wins. An iteration is one population's worth of candidates.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps


class ForwardSelection(Optimizer):
    def first_population(self) -> Array:
        return np.zeros((1, self.dimensions))

    def start(self) -> None:
        self._start_round()

    def iterate(self) -> Steps:
        for _ in range(self.budget.population):
            candidate = self.chosen.copy()
            candidate[0, self.untried.pop()] = 1
            yield from self.improve(candidate)
            if not self.untried:
                self._start_round()
            if self.exhausted:
                return

    def _start_round(self) -> None:
        self.chosen = self.positions.copy()
        self.fitness[0] = np.inf  # the round's best is added even if it is worse than the last round's
        self.untried = self.rng.permutation(np.flatnonzero(self.chosen == 0)).tolist()
        self.exhausted = not self.untried
