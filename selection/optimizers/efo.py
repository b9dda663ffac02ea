"""Electric Fish Optimization (Yilmaz and Sen, 2020), not Electromagnetic Field Optimization.

Equation numbers and constants as a public MATLAB version cites them.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import EPSILON, Optimizer, Steps
from selection.optimizers.operators import one_coordinate

LEAST_SPREAD = 1e-5


class ElectricFish(Optimizer):
    amplitude_memory = 0.99999
    heard_share = 0.35  # K, as a share of the population

    def start(self) -> None:
        self.amplitude = self._frequency()

    def iterate(self) -> Steps:
        frequency = self._frequency()
        self.amplitude = self.amplitude_memory * self.amplitude + (1 - self.amplitude_memory) * frequency
        distances = np.linalg.norm(self.positions[:, None] - self.positions, axis=2)
        np.fill_diagonal(distances, np.inf)
        active = frequency > self.per_member()
        passive = self._listen(distances, active[:, 0], frequency)
        yield from self.improve(np.where(active, self._probe(distances), passive))

    def _frequency(self) -> Array:
        if self.fitness.std() < LEAST_SPREAD:
            return self.per_member()
        scaled: Array = (self.fitness.max() - self.fitness[:, None]) / np.ptp(self.fitness)
        return scaled

    def _probe(self, distances: Array) -> Array:
        """Active electrolocation changes one coordinate, by a neighbour in range if there is one."""
        x, in_range = self.positions, distances < self.amplitude
        neighbours = x[(in_range * self.rng.random(in_range.shape)).argmax(axis=1)]
        reach = np.where(in_range.any(axis=1, keepdims=True), neighbours - x, self.amplitude)  # eqs. 6, 7
        moved: Array = x + one_coordinate(self) * self.per_member(-1, 1) * reach
        return moved

    def _listen(self, distances: Array, active: Array, frequency: Array) -> Array:
        """Passive electrolocation moves by the loud, near fish among the active ones."""
        x = moved = self.positions
        if active.any():
            loudness = self.amplitude[active, 0] + EPSILON
            chances = loudness / (distances[:, active] + EPSILON) + EPSILON  # eq. 8
            k = min(round(self.heard_share * self.size), len(loudness))
            weights = self.rng.multinomial(k, chances / chances.sum(axis=1, keepdims=True)) * loudness
            reference = (weights[:, :, None] * x[active]).sum(axis=1) / weights.sum(axis=1)[:, None]  # eq. 9
            step = (reference - x) * self.per_coordinate(-1, 1)  # eq. 10
            moved = x + step * (self.per_coordinate() > frequency)
        return np.where(one_coordinate(self) & (self.per_member() < 0.5), self.per_member(), moved)
