"""The rows of many captures as one problem for the search and the classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.incidents.classes import NORMAL, family
from selection.options import SearchOptions
from selection.search.fitness import KnnFitness
from selection.search.problem import Problem
from selection.training.candidates import ALWAYS_KEPT, CANDIDATES
from selection.training.rows import SampledRows
from selection.training.sources import CaptureSource, Scenario

_FULL_WEIGHT = 90  # an attack of few rows, such as a flood in one flow, is weighted up towards this
_FOLDS, _CHECK_FOLD, _TEST_FOLD = 6, 3, 5  # the search fits folds 0 to 2 and validates on 3 and 4
_TRIAL_MASKS = 12
_NORMAL_SHARE = 0.5  # of the rows that fitness sees; the attack families share the rest equally


@dataclass(frozen=True)
class Pool:
    rows: Array
    labels: Array
    folds: Array  # whole captures share one
    weights: Array

    @classmethod
    def of(cls, sampled: Mapping[CaptureSource, SampledRows], classes: list[str]) -> Self:
        parts = []
        dealt: dict[str, int] = {}
        for source, each in sampled.items():
            kind = source.name if isinstance(source, Scenario) else each.label
            turn = dealt[kind] = dealt.get(kind, -1) + 1
            boost = max(_FULL_WEIGHT / max(each.attack_weights.sum(), 20), 1)
            for rows, weights, name in (
                (each.normal, each.normal_weights, NORMAL),
                (each.attack, boost * each.attack_weights, family(each.label)),
            ):
                constants = classes.index(name), turn % _FOLDS
                parts.append((rows, *(np.full(len(rows), value) for value in constants), weights))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def draw(self, among: Array, count: int, rng: np.random.Generator) -> Array:
        drawn, attacks = [], np.unique(self.labels[self.labels > 0])
        for label in (0, *attacks):
            rows = np.flatnonzero(among & (self.labels == label))
            share = (1 - _NORMAL_SHARE) / len(attacks) if label else _NORMAL_SHARE
            order = np.argsort(rng.exponential(size=len(rows)) / self.weights[rows])
            drawn.append(rows[order[: max(round(count * share), 1)]])
        return rng.permutation(np.concatenate(drawn))


def fitness_of(problem: Problem, options: SearchOptions) -> KnnFitness:
    fit_y, check_y = problem.fit_y, problem.check_y
    if options.classes == "binary":
        fit_y, check_y = np.minimum(fit_y, 1), np.minimum(check_y, 1)
    always = np.isin(problem.names, ALWAYS_KEPT)  # none of the features that a network has learned
    return KnnFitness(
        problem.fit_x, fit_y, problem.check_x, check_y, options.fitness_weight, options.score, always
    )


def problem_of(pool: Pool, classes: list[str], options: SearchOptions) -> Problem:
    """Validates on other captures than it fits, and mostly on rows that some masks get right and others not.

    Nearly all rows are easy under any mask, and would hide the few that need a certain feature.
    """
    rng = np.random.default_rng(options.seed)
    test = pool.folds == _TEST_FOLD
    place_in_training = np.cumsum(~test) - 1
    fit = pool.draw(pool.folds < _CHECK_FOLD, round(0.8 * options.search_rows), rng)
    offered = pool.draw((pool.folds >= _CHECK_FOLD) & ~test, 3 * options.search_rows, rng)
    problem = Problem(
        train_x=pool.rows[~test],
        train_y=pool.labels[~test],
        weights=pool.weights[~test],
        fit_rows=place_in_training[fit],
        check_rows=place_in_training[offered],
        test_x=pool.rows[test],
        test_y=pool.labels[test],
        names=CANDIDATES,
        classes=classes,
        alert_classes=classes,
    )
    trial = fitness_of(problem, options)
    truth = np.minimum(problem.check_y, 1) if options.classes == "binary" else problem.check_y
    masks = rng.random((_TRIAL_MASKS, len(CANDIDATES))) < 0.5
    wrong = np.mean([trial.predict(mask) != truth for mask in masks], axis=0)
    order = np.argsort(rng.exponential(size=len(offered)) / (wrong * (1 - wrong) + 0.002))
    return replace(problem, check_rows=problem.check_rows[order[: round(0.2 * options.search_rows)]])
