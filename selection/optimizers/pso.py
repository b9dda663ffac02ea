"""Particle Swarm Optimization (Kennedy and Eberhart, 1995), with a falling inertia weight.

The constants are those of Table 1 of the GTO-BSA paper, which prints no equations for it.
`positions` holds each particle's best place. A step is at most the width of the cube.
"""

import numpy as np

from selection.optimizers.base import Optimizer, Steps
from selection.optimizers.operators import pull


class ParticleSwarm(Optimizer):
    cognitive = social = 2.0
    first_inertia, last_inertia = 0.9, 0.2

    def start(self) -> None:
        self.particles = self.positions.copy()
        self.velocity = np.zeros_like(self.positions)

    def iterate(self) -> Steps:
        inertia = self.first_inertia + (self.last_inertia - self.first_inertia) * self.progress
        self.velocity = np.clip(
            inertia * self.velocity + pull(self, self.particles, self.cognitive, self.social), -1, 1
        )
        self.particles = self.particles + self.velocity
        yield from self.improve(self.particles)
