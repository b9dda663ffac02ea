"""The one way from a problem to a model file: search, fit, export, calibrate."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from edge_ids.model.file import Model, ModelInfo, Thresholds, Training
from selection.metrics import Scores, format_scores
from selection.models.classifiers import Trained, train
from selection.models.export import export_model, with_info
from selection.options import SearchOptions
from selection.printing import say
from selection.search.driver import SearchResult, search
from selection.search.fitness import KnnFitness
from selection.search.problem import Problem
from selection.search.rules import RULES, search_rule

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True, kw_only=True)
class Material:
    """All that differs between training on a table and on captures."""

    problem: Problem
    rows: int  # read
    credit: str
    training: Training
    live: bool = True  # the columns are the catalogue's
    always_kept: Collection[str] = ()  # whatever the search finds
    input_names: dict[str, str] = field(default_factory=dict)  # where the model calls a column otherwise
    fitness: Callable[[Problem, SearchOptions], KnnFitness] = Problem.fitness
    thresholds: Thresholds = field(default_factory=Thresholds)  # before calibration
    calibrate: Callable[[Model], Thresholds] | None = None  # None where the daemon cannot run the model


@dataclass(frozen=True)
class Selection:
    content: bytes  # the model file
    features: list[str]
    rows: int  # read
    search: SearchResult
    scores: Scores  # on rows that neither search nor fit saw
    all_features_scores: Scores
    all_features_title: str

    def as_dict(self) -> dict[str, Any]:
        return {
            "features": self.features,
            "candidates": len(self.search.mask),
            "rows": self.rows,
            "fitness": self.search.fitness,
            "evaluations": self.search.evaluations,
            "search_seconds": self.search.seconds,
            "test_accuracy": self.scores.accuracy,
            "test": self.scores.as_dict(),
            "all_features_test": self.all_features_scores.as_dict(),
        }

    def as_text(self) -> str:
        sides = {"Selected": self.scores, "All features": self.all_features_scores}
        return (
            f"Selected {len(self.features)} of {self.all_features_title}: {', '.join(self.features)}\n"
            f"Fitness {self.search.fitness:.4f} after {self.search.evaluations:,} evaluations.\n\n"
            f"On rows that neither search nor fit saw:\n{format_scores(sides)}"
        )


def make_model(material: Material, options: SearchOptions, optimizer: str, classifier: str) -> Selection:
    """`optimizer` may also name a rule."""
    raw = problem = material.problem
    learned = None
    if options.extractor == "transcnn":
        from selection.deep.learned import learn_problem

        problem, learned = learn_problem(problem, options, options.seed)
    result = run_search(material.fitness(problem, options), optimizer, options)
    result = replace(result, mask=result.mask | np.isin(problem.names, list(material.always_kept)))
    features = list(compress(problem.names, result.mask))

    say(f"Training {classifier} on the selected features, and on all of them to compare.")
    trained, scores = fit_and_score(problem, result.mask, classifier, options.seed, options.jobs)
    baseline = scores
    if not result.mask.all():
        baseline = fit_and_score(problem, np.ones_like(result.mask), classifier, options.seed, options.jobs)[
            1
        ]

    columns = raw.names if learned else features
    info = ModelInfo(
        inputs=[material.input_names.get(name, name) for name in columns],
        classes=problem.classes[: trained.class_count],
        alert_classes=problem.alert_classes[: trained.class_count],
        candidates=problem.names,
        mask=result.mask.tolist(),
        classifier=classifier,
        optimizer=optimizer,
        seed=options.seed,
        thresholds=material.thresholds,
        scores={"fitness": result.fitness, "test_accuracy": scores.accuracy, "test": scores.as_dict()},
        credit=material.credit,
        training=material.training.of_columns(columns),
    )
    rows = np.concatenate([raw.train_x, raw.test_x])
    if learned:
        content, info = learned.export(trained, info, rows)
    else:
        content = export_model(trained, info, rows[:, result.mask])

    if material.calibrate:
        say("Calibrating alert thresholds on benign traffic.")
        thresholds = material.calibrate(Model(content))
        content = with_info(content, msgspec.structs.replace(info, thresholds=thresholds))
    else:
        say("The daemon cannot run this model: it needs live features and a normal class.")
    title = candidates_title(len(problem.names), material.live, options)
    return Selection(content, features, material.rows, result, scores, baseline, title)


def candidates_title(count: int, live: bool, options: SearchOptions) -> str:
    """What "all features" are in a run: every candidate of its search."""
    kind = "learned features" if options.extractor != "none" else "live features" if live else "columns"
    return f"{count} {kind}"


def run_search(fitness: KnnFitness, optimizer: str, options: SearchOptions) -> SearchResult:
    """Search with an optimizer or by a rule, and show how far it is."""
    interval = 0.1 if sys.stderr.isatty() else 5
    with tqdm(desc=f"Searching with {optimizer}", total=1, bar_format=_BAR, mininterval=interval) as bar:

        def show(done: float, best: float) -> None:
            bar.set_postfix_str(f"fitness {best:.4f}", refresh=False)
            bar.update(min(done, 1) - bar.n)

        budget = options.population, options.iterations, options.evaluations
        return (search_rule if optimizer in RULES else search)(
            fitness, optimizer, *budget, options.seed, show
        )


def fit_and_score(
    problem: Problem, mask: Array, classifier: str, seed: int, jobs: int = 1
) -> tuple[Trained, Scores]:
    """Fit on the training rows and score on the test rows, in the columns of the mask."""
    rows, labels = problem.train_x[:, mask], problem.train_y
    class_count = int(labels.max()) + 1  # the classes that only a test table has come last
    names = list(compress(problem.names, mask))
    trained = train(
        classifier, rows, labels, class_count, seed=seed, weights=problem.weights, jobs=jobs, names=names
    )
    return trained, problem.test_scores(trained.predict(problem.test_x[:, mask]))
