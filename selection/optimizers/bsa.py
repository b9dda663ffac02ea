"""Bird Swarm Algorithm (Meng et al., 2016).

Equations 15 to 20, Algorithm 2 and Table 1 of the GTO-BSA paper. `positions` holds each bird's best
place, p, and `birds` where it is now, x.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import EPSILON, Optimizer, Steps
from selection.optimizers.operators import pull

COGNITIVE = SOCIAL = 1.5
A1 = A2 = 1.0
FORAGING_CHANCE = (0.8, 1.0)
FOLLOWING = (0.5, 0.9)
FLIGHT_INTERVAL = 3


def keep_watch(swarm: Optimizer, x: Array) -> Array:
    """Vigilance: towards the centre, and jostled by another member's best place."""
    k = swarm.another()
    own, other = swarm.fitness[:, None], swarm.fitness[k, None]
    scale = swarm.size / (swarm.fitness.sum() + EPSILON)
    a1 = A1 * np.exp(-own * scale)  # eq. 17
    a2 = A2 * np.exp(np.sign(own - other) * other * scale)  # eq. 18
    inwards = a1 * (x.mean(axis=0) - x) * swarm.per_coordinate()
    moved: Array = x + inwards + a2 * (swarm.positions[k] - x) * swarm.per_coordinate(-1, 1)  # eq. 16
    return moved


class BirdSwarm(Optimizer):
    def start(self) -> None:
        self.birds = self.positions.copy()

    def iterate(self) -> Steps:
        self.birds = self._forage() if self.iteration % FLIGHT_INTERVAL else self._fly()
        yield from self.improve(self.birds)

    def _forage(self) -> Array:
        x = self.birds
        foraged = x + pull(self, x, COGNITIVE, SOCIAL)  # eq. 15
        return np.where(self.per_member() < self.per_member(*FORAGING_CHANCE), foraged, keep_watch(self, x))

    def _fly(self) -> Array:
        x = self.birds
        produces = self.rng.random(self.size) < 0.5  # rule 4
        produces[self.fitness.argmax()] = False
        produces[self.fitness.argmin()] = True
        followed = x[self.rng.choice(np.flatnonzero(produces), self.size)]
        produced = x + self.rng.standard_normal(x.shape) * x  # eq. 19
        scrounged = x + (followed - x) * self.per_member(*FOLLOWING) * self.per_coordinate()  # eq. 20
        return np.where(produces[:, None], produced, scrounged)
