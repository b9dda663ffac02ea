"""Reptile Search Algorithm (Abualigah, Abd Elaziz, Sumari, Geem and Gandomi, 2022).

The steps and constants of the authors' MATLAB code, which numbers no equations. Each of the four
ways to move has a quarter of the run. The reduction is (best - x) / best, as other versions have it:
that code lacks the brackets, and is then worse than random search.
"""

from selection.optimizers.base import EPSILON, Optimizer, Steps


class Reptiles(Optimizer):
    alpha = 0.1
    beta = 0.005

    def iterate(self) -> Steps:
        x, best, r = self.positions, self.best, self.per_coordinate()
        others = x[self.rng.integers(self.size, size=x.shape), range(self.dimensions)]
        reduction = (best - others) / (best + EPSILON)
        difference = self.alpha + (x - x.mean(axis=1, keepdims=True)) / (best + EPSILON)
        if self.progress < 1 / 4:  # high walk
            moved = best - best * difference * self.beta - reduction * r
        elif self.progress < 2 / 4:  # belly walk
            moved = best * others * 2 * self.rng.integers(-1, 2) * (1 - self.progress) * r
        elif self.progress < 3 / 4:  # coordinated hunt
            moved = best * difference * r
        else:  # cooperative hunt
            moved = best - best * difference * EPSILON - reduction * r
        yield from self.improve(moved)
