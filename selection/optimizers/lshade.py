"""L-SHADE: differential evolution with a history of successes and a shrinking population.

Tanabe and Fukunaga (2014). The steps and constants of the authors' code, which numbers no
equations. The first population has the size that was asked for, as in the CGO paper.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import SMALLEST_POPULATION, Optimizer, Steps
from selection.optimizers.operators import binomial_crossover


class LShade(Optimizer):
    memory_size = 6
    archive_rate = 2.6
    best_share = 0.11
    spread = 0.1

    def start(self) -> None:
        self.scale_memory, self.rate_memory = np.full((2, self.memory_size), 0.5)
        self.next_memory = 0
        self.archive = self.positions[:0]

    def iterate(self) -> Steps:
        parents, before = self.positions.copy(), self.fitness.copy()
        slots = self.rng.integers(self.memory_size, size=self.size)
        rates = np.clip(self.rate_memory[slots] + self.spread * self.rng.standard_normal(self.size), 0, 1)
        scales = self._draw_scales(self.scale_memory[slots])
        yield from self.improve(binomial_crossover(self, self._mutants(scales), rates), or_equal=True)

        gains = before - self.fitness
        if gains.any():
            self._remember(gains, scales, rates)
        shrinkage = (self.budget.population - SMALLEST_POPULATION) * self.progress
        self.keep_fittest(round(self.budget.population - shrinkage))
        archive = np.concatenate([self.archive, parents[gains > 0]])
        self.archive = self.rng.permutation(archive)[: round(self.archive_rate * self.size)]

    def _draw_scales(self, centres: Array) -> Array:
        scales = np.zeros(self.size)
        while (redo := scales <= 0).any():
            scales[redo] = centres[redo] + self.spread * self.rng.standard_cauchy(redo.sum())
        return np.minimum(scales, 1)

    def _mutants(self, scales: Array) -> Array:
        """current-to-pbest/1. A coordinate that leaves the cube stops halfway to the wall."""
        x, pool = self.positions, np.concatenate([self.positions, self.archive])
        elite = self.fitness.argsort(kind="stable")[: max(2, round(self.best_share * self.size))]
        first = self.another()
        second = first.copy()
        while (redo := (second == first) | (second == np.arange(self.size))).any():
            second[redo] = self.rng.integers(len(pool), size=redo.sum())
        v = x + scales[:, None] * (x[self.rng.choice(elite, self.size)] - x + x[first] - pool[second])
        return np.where(v < 0, x / 2, np.where(v > 1, (x + 1) / 2, v))

    def _remember(self, gains: Array, scales: Array, rates: Array) -> None:
        """Lehmer means, weighted by gain. A slot whose successes all had rate 0 gives 0 from then on."""
        slot = self.next_memory
        self.scale_memory[slot] = gains @ scales**2 / (gains @ scales)
        ended = self.rate_memory[slot] == -np.inf or not gains @ rates
        self.rate_memory[slot] = -np.inf if ended else gains @ rates**2 / (gains @ rates)
        self.next_memory = (slot + 1) % self.memory_size
