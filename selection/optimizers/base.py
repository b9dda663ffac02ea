"""What all optimizers share: the budget, ask and tell, and the population in the unit cube."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.options import DEFAULTS

SMALLEST_POPULATION = 4
THRESHOLD = 0.5  # a coordinate above this selects its feature
EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Budget:
    """A number of iterations or, if given, of evaluations instead."""

    population: int = DEFAULTS.population
    iterations: int = DEFAULTS.iterations
    evaluations: int | None = None

    def __post_init__(self) -> None:
        if self.population < SMALLEST_POPULATION:
            raise EdgeIdsError(
                f"A population of {self.population} is too small: use {SMALLEST_POPULATION} or more."
            )
        if (self.iterations if self.evaluations is None else self.evaluations) < 1:
            raise EdgeIdsError("The search has no budget: allow at least one iteration or evaluation.")


class Proposals(NamedTuple):
    """Positions to evaluate. One that is not below its cut-off is told as infinity."""

    positions: Array
    cutoffs: Array


Steps = Generator[Proposals, Array, None]


class Optimizer(ABC):
    """Minimises over the unit cube: call `ask` and `tell` in turn until `ask` returns None.

    A method is written as its `iterate` generator, which pauses wherever it needs fitness values.
    Its constants are class attributes, which keywords replace for one run.
    """

    def __init__(self, dimensions: int, budget: Budget, rng: np.random.Generator, **constants: Any) -> None:
        vars(self).update(constants)
        self.dimensions = dimensions
        self.budget = budget
        self.rng = rng
        self.iteration = 0
        self.evaluations = 0
        self.exhausted = False  # the method has nothing left to try
        self.positions = self.first_population()
        self.fitness = np.full(self.size, np.inf)
        self.best = self.positions[0].copy()
        self.best_fitness = np.inf
        self.curve: list[tuple[int, float]] = []  # (evaluations, best fitness) after each iteration
        self._steps = self._run()
        self._waiting: Proposals | None = next(self._steps)

    def first_population(self) -> Array:
        return self.rng.random((self.budget.population, self.dimensions))

    def start(self) -> None:  # noqa: B027
        """Set up the method's own state, once the first population has its fitness."""

    @abstractmethod
    def iterate(self) -> Steps:
        """One iteration, which must evaluate at least one candidate."""

    def ask(self) -> Proposals | None:
        if self._waiting is None or self.budget.evaluations is None:
            return self._waiting
        left = self.budget.evaluations - self.evaluations
        return Proposals(self._waiting.positions[:left], self._waiting.cutoffs[:left])

    def tell(self, values: Array) -> None:
        asked = self.ask()
        if asked is None or len(values) != len(asked.positions):
            raise ValueError("tell needs one value for each candidate that ask returned")
        # Hiding what lies past a cut-off makes a run the same whether or not fitness stopped early.
        values = np.where(values < asked.cutoffs, values, np.inf)
        self.evaluations += len(values)
        leader = values.argmin()
        if values[leader] < self.best_fitness:
            self.best, self.best_fitness = asked.positions[leader].copy(), float(values[leader])
        self.curve[self.iteration :] = [(self.evaluations, self.best_fitness)]
        try:
            self._waiting = None if self.evaluations == self.budget.evaluations else self._steps.send(values)
        except StopIteration:
            self._waiting = None

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def progress(self) -> float:
        """The papers' t / T, or the share of evaluations spent."""
        if self.budget.evaluations is None:
            return self.iteration / self.budget.iterations
        return self.evaluations / self.budget.evaluations

    def evaluate(
        self, candidates: Array, cutoffs: Array | float = np.inf
    ) -> Generator[Proposals, Array, Array]:
        """Clip the candidates to the cube, in place, and return their fitness."""
        if not len(candidates):
            return np.empty(0)
        np.clip(candidates, 0, 1, out=candidates)
        return (yield Proposals(candidates, np.full(len(candidates), cutoffs)))

    def move(self, candidates: Array) -> Steps:
        """Every member takes its candidate's place, for better or worse."""
        self.fitness = yield from self.evaluate(candidates)
        self.positions = candidates

    def improve(
        self, candidates: Array, members: Array | None = None, or_equal: bool = False
    ) -> Generator[Proposals, Array, Array]:
        """Each of the distinct `members` (all by default) moves if its candidate is better. Tells which."""
        members = np.arange(self.size) if members is None else members
        cutoffs = np.nextafter(self.fitness[members], np.inf) if or_equal else self.fitness[members]
        values = yield from self.evaluate(candidates, cutoffs)
        better: Array = np.isfinite(values)
        self.positions[members[better]] = candidates[better]
        self.fitness[members[better]] = values[better]
        return better

    def keep_fittest(self, count: int) -> None:
        """Shrink the population to `count` members, sorted from best to worst."""
        kept = self.fitness.argsort(kind="stable")[:count]
        self.positions, self.fitness = self.positions[kept], self.fitness[kept]

    def join(self, candidates: Array, values: Array) -> None:
        self.positions = np.concatenate([self.positions, candidates])
        self.fitness = np.concatenate([self.fitness, values])

    def per_member(self, low: float = 0, high: float = 1) -> Array:
        """A uniform draw for each member, as a column."""
        return self.rng.uniform(low, high, (self.size, 1))

    def per_coordinate(self, low: float = 0, high: float = 1) -> Array:
        return self.rng.uniform(low, high, self.positions.shape)

    def anyone(self) -> Array:
        """For each member, the index of a random member."""
        return self.rng.integers(self.size, size=self.size)

    def another(self) -> Array:
        """For each member, the index of a random other member."""
        return (np.arange(self.size) + self.rng.integers(1, self.size, self.size)) % self.size

    def _run(self) -> Steps:
        yield from self.move(self.positions)
        self.start()
        while self.progress < 1 and not self.exhausted:
            self.iteration += 1
            before = self.evaluations
            yield from self.iterate() or ()
            if self.evaluations == before and not self.exhausted:  # a budget of evaluations would never end
                raise EdgeIdsError(
                    f"An iteration of {type(self).__name__} evaluated nothing: "
                    "`iterate` must `yield from` improve, move or evaluate."
                )
