"""Bird Swarm Algorithm (Meng et al., 2016).

Equations 15 to 20, Algorithm 2 and Table 1 of the GTO-BSA paper. `positions` holds each bird's best
place, p, and `birds` where it is now, x.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.optimizers.base import EPSILON, Optimizer, Steps
from selection.optimizers.operators import pull


def keep_watch(swarm: Optimizer, x: Array, a1: float, a2: float) -> Array:
    """Vigilance: towards the centre, and jostled by another member's best place."""
    k = swarm.another()
    own, other = swarm.fitness[:, None], swarm.fitness[k, None]
    scale = swarm.size / (swarm.fitness.sum() + EPSILON)
    to_centre = a1 * np.exp(-own * scale)  # eq. 17
    jostle = a2 * np.exp(np.sign(own - other) * other * scale)  # eq. 18
    inwards = to_centre * (x.mean(axis=0) - x) * swarm.per_coordinate()
    moved: Array = x + inwards + jostle * (swarm.positions[k] - x) * swarm.per_coordinate(-1, 1)  # eq. 16
    return moved


class BirdSwarm(Optimizer):
    cognitive = social = 1.5
    a1 = a2 = 1.0
    least_foraging, most_foraging = 0.8, 1.0  # P
    least_following, most_following = 0.5, 0.9  # FL
    flight_interval = 3  # FQ

    def start(self) -> None:
        self.birds = self.positions.copy()

    def iterate(self) -> Steps:
        self.birds = self._forage() if self.iteration % self.flight_interval else self._fly()
        yield from self.improve(self.birds)

    def _forage(self) -> Array:
        x = self.birds
        foraged = x + pull(self, x, self.cognitive, self.social)  # eq. 15
        forages = self.per_member() < self.per_member(self.least_foraging, self.most_foraging)
        return np.where(forages, foraged, keep_watch(self, x, self.a1, self.a2))

    def _fly(self) -> Array:
        x = self.birds
        produces = self.rng.random(self.size) < 0.5  # rule 4
        produces[self.fitness.argmax()] = False
        produces[self.fitness.argmin()] = True
        followed = x[self.rng.choice(np.flatnonzero(produces), self.size)]
        produced = x + self.rng.standard_normal(x.shape) * x  # eq. 19
        following = self.per_member(self.least_following, self.most_following)
        scrounged = x + (followed - x) * following * self.per_coordinate()  # eq. 20
        return np.where(produces[:, None], produced, scrounged)
