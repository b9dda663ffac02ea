"""The work that a study sends to its workers: split a table, search a split, score a subset."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from edge_ids.batch.arrays import Array
from selection.data.datasets.table import Table
from selection.metrics import Scores
from selection.options import SearchOptions
from selection.search.driver import search
from selection.search.problem import Problem, prepare
from selection.study.code import Parcel
from selection.study.plan import SEARCH_CLASSIFIER, Measures, Result, Task, seed_of
from selection.training.recipe import fit_and_score


@dataclass(frozen=True)
class Trial:
    """One run's split of one dataset."""

    run: int
    options: SearchOptions
    problem: Problem
    with_all_features: Measures

    @property
    def seed(self) -> int:
        return seed_of(self.run, self.options)


def prepare_trial(table: Table, run: int, options: SearchOptions) -> Trial:
    seed = seed_of(run, options)
    problem = prepare(table, options, seed)
    if options.extractor == "transcnn":
        from selection.deep.learned import learn_problem

        problem = learn_problem(problem, options, seed, quiet=True)[0]
    fitness, everything = problem.fitness(options), np.ones(len(problem.names), bool)
    measures = {
        "fitness": fitness.all_features_fitness,
        "n_features": fitness.dimensions,
        **_totals(problem.check_scores(fitness.predict(everything))),
        **_held_out_totals(fit_and_score(problem, everything, SEARCH_CLASSIFIER, seed)[1]),
    }
    return Trial(run, options, problem, measures)


def run_search(trial: Trial, task: Task, method: Parcel) -> Result:
    problem, options = trial.problem, trial.options
    fitness, budget = problem.fitness(options), (options.population, options.iterations, options.evaluations)
    found = search(fitness, method.open(), *budget, trial.seed)
    checked = problem.check_scores(fitness.predict(found.mask))
    held_out = fit_and_score(problem, found.mask, SEARCH_CLASSIFIER, trial.seed)[1]
    measures = {
        "fitness": found.fitness,
        "n_features": int(found.mask.sum()),
        "evaluations": found.evaluations,
        "seconds": found.seconds,
        **_totals(checked),
        **checked.rates(),
        **_held_out_totals(held_out),
        **_named("test_", held_out.rates()),
        **_named("all_", trial.with_all_features),
    }
    features = list(compress(problem.names, found.mask))
    return Result(*task, features, measures, held_out.by_class(), found.curve)


def run_crossing(table: Table, task: Task, method: Parcel, options: SearchOptions) -> Result:
    return run_search(prepare_trial(table, task.run, options), task, method)


def score_subset(trial: Trial, task: Task, mask: Array) -> Result:
    """Fit on the training rows and score on the test rows. An empty subset has no scores."""
    if not mask.any():
        return Result(*task, measures={"n_features": 0})
    scores = fit_and_score(trial.problem, mask, task.classifier, trial.seed)[1]
    measures = {"n_features": int(mask.sum()), **_held_out_totals(scores), **_named("test_", scores.rates())}
    return Result(*task, list(compress(trial.problem.names, mask)), measures, scores.by_class())


def _totals(scores: Scores | None) -> Measures:
    names = ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "attack_accuracy")
    return {name: getattr(scores, name) if scores else None for name in names}


def _held_out_totals(scores: Scores) -> Measures:
    return _named("test_", _totals(scores)) | _named("novel_", _totals(scores.novel))


def _named(prefix: str, measures: Measures) -> Measures:
    return {prefix + name: value for name, value in measures.items()}
