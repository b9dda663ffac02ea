"""The work that a study sends to its workers: split a table, search a split, score a subset."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from edge_ids.batch.arrays import Array
from selection.data.datasets.loading import Table
from selection.models.classifiers import train
from selection.search.driver import search
from selection.search.fitness import KnnFitness
from selection.search.knn.predictor import MaskedKnn
from selection.search.options import SearchOptions
from selection.search.problem import Problem, prepare
from selection.study.measures import measure
from selection.study.plan import Result


@dataclass(frozen=True)
class Trial:
    """One run's split of one dataset."""

    dataset: str
    run: int
    seed: int
    options: SearchOptions
    problem: Problem
    scaled_test_x: Array

    def measures(self, truth: Array, predicted: Array, prefix: str = "") -> dict[str, float | None]:
        negative = self.problem.normal
        if negative is None and len(self.problem.classes) == 2:
            negative = 0
        return {prefix + name: value for name, value in measure(truth, predicted, negative).items()}


def prepare_trial(table: Table, dataset: str, run: int, seed: int, options: SearchOptions) -> Trial:
    problem = prepare(table, options, seed)
    if options.extractor == "transcnn":
        from selection.deep.learned import learn_problem

        problem = learn_problem(problem, options, seed, quiet=True)[0]
    return Trial(dataset, run, seed, options, problem, problem.scaling.apply(problem.test_x))


def run_search(trial: Trial, optimizer: str) -> Result:
    problem, options = trial.problem, trial.options
    fitness = KnnFitness(
        problem.fit_x, problem.fit_y, problem.check_x, problem.check_y, options.fitness_weight
    )
    found = search(
        fitness, optimizer, options.population, options.iterations, options.evaluations, trial.seed
    )
    held_out = MaskedKnn(
        np.concatenate([problem.fit_x, problem.check_x]),
        np.concatenate([problem.fit_y, problem.check_y]),
        trial.scaled_test_x,
        problem.test_y,
    )
    everything = np.ones_like(found.mask)
    measures = {
        "fitness": found.fitness,
        "n_features": int(found.mask.sum()),
        "evaluations": found.evaluations,
        "seconds": found.seconds,
        **trial.measures(problem.check_y, fitness.predict(found.mask)),
        **trial.measures(problem.test_y, held_out.predict(found.mask), "test_"),
        "all_fitness": fitness.all_features_fitness,
        "all_n_features": fitness.dimensions,
        "all_accuracy": float(np.mean(fitness.predict(everything) == problem.check_y)),
        "all_test_accuracy": float(np.mean(held_out.predict(everything) == problem.test_y)),
    }
    features = list(compress(problem.names, found.mask))
    return Result(trial.dataset, trial.run, optimizer, "knn", features, measures, found.curve)


def score_subset(trial: Trial, subset: str, mask: Array, classifier: str) -> Result:
    """Fit on the training rows and score on the test rows. An empty subset has no scores."""
    problem = trial.problem
    measures: dict[str, float | None] = {"n_features": int(mask.sum())}
    if mask.any():
        rows, class_count = problem.train_x[:, mask], len(problem.classes)
        model = train(classifier, rows, problem.train_y, class_count, seed=trial.seed)
        measures |= trial.measures(problem.test_y, model.predict(problem.test_x[:, mask]), "test_")
    return Result(trial.dataset, trial.run, subset, classifier, list(compress(problem.names, mask)), measures)
