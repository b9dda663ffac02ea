"""Multi-Verse Optimizer (Mirjalili, Mirjalili and Hatamlou, 2016).

Equation numbers as the authors' MATLAB code cites them. The wormhole chance runs over the range in
Table 1 of the GTO-BSA paper. The travelling distance follows eq. 3.4, which falls from about 0.6 to
0 and cannot give that table's "[0.6, 1]".
"""

import numpy as np

from selection.optimizers.base import EPSILON, Optimizer, Steps
from selection.optimizers.operators import fit_members


class MultiVerse(Optimizer):
    first_wep, last_wep = 0.2, 1.0
    p = 6.0

    def iterate(self) -> Steps:
        self.keep_fittest(self.size)
        x = self.positions
        wep = self.first_wep + (self.last_wep - self.first_wep) * self.progress  # eq. 3.3
        tdr = 1 - self.progress ** (1 / self.p)  # eq. 3.4
        inflation = self.fitness[:, None] / (np.linalg.norm(self.fitness) + EPSILON)
        white_holes = np.take_along_axis(x, fit_members(self, x.shape), axis=0)
        moved = np.where(self.per_coordinate() < inflation, white_holes, x)  # eq. 3.1
        wormholes = self.best + tdr * self.per_coordinate(-1, 1)
        moved = np.where(self.per_coordinate() < wep, wormholes, moved)  # eq. 3.2
        moved[0] = x[0]  # the best universe stays
        yield from self.move(moved)
