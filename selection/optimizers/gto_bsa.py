"""GTO-BSA: gorilla troops with the bird swarm's vigilance as local search.

Algorithm 3 and equations 21 to 24 of "An Effective Feature Selection Model Using Hybrid Metaheuristic
Algorithms for IoT Intrusion Detection". Where it is silent: CR is drawn for each coordinate, the
constant of eq. 22 is 1, and YX_r in eq. 23 is a second random candidate.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.bsa import BirdSwarm, keep_watch
from selection.optimizers.gto import GorillaTroops


class GtoBsa(GorillaTroops):
    phi = 1.0
    a1, a2 = BirdSwarm.a1, BirdSwarm.a2

    def explore(self, c: float, lead: float) -> Array:
        first, second = (self.positions - self.candidates[self.anyone()] for _ in range(2))
        moved: Array = self.positions - self._control() * lead * (lead * first + second)  # eq. 23
        return moved

    def follow_silverback(self, lead: float) -> Array:
        moved: Array = self.positions + self._control() * lead * np.abs(self.positions - self.best)  # eq. 24
        return moved

    def compete(self) -> Array:
        return keep_watch(self, self.positions, self.a1, self.a2)

    def _control(self) -> Array:
        """CR times NF: eqs. 21 and 22."""
        return self.per_coordinate(-1, 1) * float(np.sin(self.phi - self.progress))
