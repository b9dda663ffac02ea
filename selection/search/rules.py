"""The rule ensemble: masks made of the features on which PSO, GWO, FFA and GA agree.

Tables 1 and 4 of "A Feature Selection Model for Network Intrusion Detection System Based on PSO,
GWO, FFA and GA Algorithms". R12 and R13 are unions, as in its Table 4.
"""

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.options import DEFAULTS
from selection.search.driver import Progress, SearchResult, search
from selection.search.fitness import KnnFitness

VOTERS = ("pso", "gwo", "ffa", "ga")


class Rule(NamedTuple):
    """Keeps the features that at least `votes` of the `voters` chose."""

    voters: tuple[str, ...]
    votes: int


_INTERSECTIONS = [Rule(group, size) for size in (2, 3, 4) for group in combinations(VOTERS, size)]
RULES = {
    f"R{number}": rule for number, rule in enumerate([*_INTERSECTIONS, Rule(VOTERS, 3), Rule(VOTERS, 2)], 1)
}


def rule_masks(masks: Mapping[str, Array]) -> dict[str, Array]:
    """Each rule that the given voters' masks suffice for, with its mask, which may be empty."""
    return {
        name: np.sum([masks[voter] for voter in rule.voters], axis=0) >= rule.votes
        for name, rule in RULES.items()
        if set(rule.voters) <= set(masks)
    }


def search_rule(
    fitness: KnnFitness,
    rule: str,
    population: int = DEFAULTS.population,
    iterations: int = DEFAULTS.iterations,
    evaluations: int | None = None,
    seed: int = DEFAULTS.seed,
    progress: Progress | None = None,
) -> SearchResult:
    """Search with each of the rule's voters, each on the whole budget, and combine their masks."""
    if rule not in RULES:
        raise EdgeIdsError(f"There is no rule {rule!r}: choose from R1 to R{len(RULES)}.")
    voters = RULES[rule].voters

    def report(finished: int, done: float, best: float) -> None:
        if progress:
            progress((finished + done) / len(voters), best)

    results = {
        voter: search(fitness, voter, population, iterations, evaluations, seed, partial(report, index))
        for index, voter in enumerate(voters)
    }
    mask = rule_masks({voter: result.mask for voter, result in results.items()})[rule]
    if not mask.any():
        raise EdgeIdsError(f"The optimizers of rule {rule} agree on no feature: try R13, or another --seed.")
    value, spent = fitness(mask), sum(result.evaluations for result in results.values())
    return SearchResult(mask, value, spent, sum(r.seconds for r in results.values()), [(spent, value)])
