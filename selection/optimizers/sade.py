"""SaDE: differential evolution that learns which of four strategies to use.

Qin, Huang and Suganthan (2009). The steps and constants of the authors' MATLAB code, which numbers
no equations. Learning starts after 50 iterations, so a shorter run uses the strategies evenly.
"""

from collections import deque

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import Optimizer, Steps
from selection.optimizers.operators import binomial_crossover, distinct_others, roulette

STRATEGIES = 4


class Sade(Optimizer):
    learning_period = 50
    least_chance = 0.01

    def start(self) -> None:
        self.chances = np.ones(STRATEGIES)
        self.mean_rates = np.full(STRATEGIES, 0.5)
        self.history: deque[tuple[Array, Array, Array]] = deque(maxlen=self.learning_period)

    def iterate(self) -> Steps:
        strategies = roulette(self.rng, self.chances, self.size)
        rates = np.full(self.size, np.inf)
        while (redo := (rates < 0) | (rates > 1)).any():
            rates[redo] = self.rng.normal(self.mean_rates[strategies[redo]], 0.1)
        trials = np.choose(strategies[:, None], self._trials(rates))
        trials = np.where((trials < 0) | (trials > 1), self.per_coordinate(), trials)
        successes = yield from self.improve(trials, or_equal=True)
        self.history.append((strategies, rates, successes))
        if len(self.history) == self.learning_period:
            self._learn()

    def _trials(self, rates: Array) -> list[Array]:
        x = self.positions
        a, b, c, d, e = x[distinct_others(self, 5)]
        f = self.rng.normal(0.5, 0.3, (self.size, 1))
        return [
            binomial_crossover(self, c + f * (a - b), rates),  # rand/1/bin
            binomial_crossover(self, x + f * (self.best - x + a - b + c - d), rates),  # rand-to-best/2/bin
            binomial_crossover(self, e + f * (a - b + c - d), rates),  # rand/2/bin
            x + self.per_member() * (e - x) + f * (a - b),  # current-to-rand/1
        ]

    def _learn(self) -> None:
        strategies, rates, successes = map(np.concatenate, zip(*self.history, strict=True))
        for strategy in range(STRATEGIES):
            tried = strategies == strategy
            good_rates = rates[tried & successes]
            self.chances[strategy] = len(good_rates) / max(tried.sum(), 1) + self.least_chance
            if len(good_rates):
                self.mean_rates[strategy] = np.median(good_rates)
