"""From a table to a model: search, fit, score beside all features, export."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.events import NORMAL
from edge_ids.model.file import Model, ModelInfo
from selection.data.datasets.loading import Table, load_table
from selection.data.splitting import row_groups
from selection.evaluation.scores import Scores, format_scores, score_predictions
from selection.models.classifiers import Trained, train
from selection.models.export import export_model, with_info
from selection.search.driver import SearchResult, search
from selection.search.fitness import KnnFitness
from selection.search.options import SearchOptions, Source
from selection.search.problem import Problem, prepare, split_table
from selection.search.rules import RULES, search_rule
from selection.training.benign import calibrate_on_benign
from selection.training.live import widen_for_gateway

GIVEAWAY_RECALL = 0.97
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class Outcome:
    content: bytes  # the model file
    features: list[str]
    rows: int  # read
    search: SearchResult
    scores: Scores  # on rows that neither search nor fit saw
    all_features_scores: Scores | None = None

    def as_dict(self) -> dict[str, Any]:
        baseline = self.all_features_scores
        return {
            "features": self.features,
            "candidates": len(self.search.mask),
            "rows": self.rows,
            "fitness": self.search.fitness,
            "evaluations": self.search.evaluations,
            "search_seconds": self.search.seconds,
            "test_accuracy": self.scores.accuracy,
            "test": self.scores.as_dict(),
            "all_features_test": baseline.as_dict() if baseline else None,
        }

    def as_text(self) -> str:
        return (
            f"Selected {self.search.mask.sum()} of {len(self.search.mask)} features: "
            f"{', '.join(self.features)}\n"
            f"Fitness {self.search.fitness:.4f} after {self.search.evaluations:,} evaluations.\n\n"
            "On rows that neither search nor fit saw:\n"
            f"{format_scores(self.scores, self.all_features_scores)}"
        )


def select_on_table(
    source: Source, options: SearchOptions, optimizer: str, classifier: str, benign: tuple[Path, ...] = ()
) -> Outcome:
    """`optimizer` may also name a rule."""
    table = load_table(source, options)
    _say(*table.report.lines())
    for_gateway = table.live and NORMAL in table.alert_classes
    if benign and not for_gateway:
        raise EdgeIdsError("--benign needs a table with live features and a normal class; leave it out.")
    split = split_table(table, options.seed)
    if for_gateway and (source.dataset or benign):
        split = widen_for_gateway(table, split, options.seed, benign)
    problem, learned = prepare(table, options, options.seed, split), None
    if not options.text_column:
        _warn_of_flattery(table, problem)
    if options.extractor == "transcnn":
        from selection.deep.learned import learn_problem

        problem, learned = learn_problem(problem, options, options.seed)
    fitness = KnnFitness(
        problem.fit_x, problem.fit_y, problem.check_x, problem.check_y, options.fitness_weight
    )
    result = run_search(fitness, optimizer, options)

    _say(f"Training {classifier} on the selected features, and on all of them to compare.")
    trained, scores = fit_and_score(problem, result.mask, classifier, options)
    baseline = scores
    if not result.mask.all():
        baseline = fit_and_score(problem, np.ones_like(result.mask), classifier, options)[1]
    features = [name for name, kept in zip(problem.names, result.mask, strict=True) if kept]
    columns = table.names if learned else features
    info = ModelInfo(
        inputs=model_inputs(table, columns),
        classes=table.classes,
        alert_classes=table.alert_classes,
        candidates=problem.names,
        mask=result.mask.tolist(),
        classifier=classifier,
        optimizer=optimizer,
        seed=options.seed,
        scores={"fitness": result.fitness, "test_accuracy": scores.accuracy, "test": scores.as_dict()},
        credit=table.credit,
        training=reading_notes(table, columns),
    )
    rows = np.concatenate([split.train_x, split.test_x])
    if learned:
        content, info = learned.export(trained, info, rows)
    else:
        content = export_model(trained, info, rows[:, result.mask])
    if for_gateway:
        _say("Calibrating alert thresholds on benign traffic.")
        thresholds = calibrate_on_benign(Model(content), options.seed, benign)
        content = with_info(content, msgspec.structs.replace(info, thresholds=thresholds))
    else:
        _say("The daemon cannot run this model: it needs live features and a normal class.")
    return Outcome(content, features, table.report.rows, result, scores, baseline)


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
    problem: Problem, mask: Array, classifier: str, options: SearchOptions
) -> tuple[Trained, Scores]:
    rows, labels = problem.train_x[:, mask], problem.train_y
    trained = train(classifier, rows, labels, len(problem.classes), seed=options.seed, jobs=options.jobs)
    predicted = trained.predict(problem.test_x[:, mask])
    return trained, score_predictions(problem.test_y, predicted, problem.classes, problem.alert_classes)


def model_inputs(table: Table, columns: list[str]) -> list[str]:
    """A table's own "bytes" or "duration" is not the catalogue's, and the daemon must not mistake it."""
    return [f"table:{name}" if name in CATALOGUE and not table.live else name for name in columns]


def reading_notes(table: Table, columns: list[str]) -> dict[str, Any]:
    """How to read a table for a model of these columns."""
    categories = {name: values for name, values in table.reading["categories"].items() if name in columns}
    return table.reading | {"columns": columns, "categories": categories}


def _warn_of_flattery(table: Table, problem: Problem) -> None:
    """Name what would make the scores look better than the model is."""
    classes = np.unique(problem.check_y)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=2 * len(table.classes), class_weight="balanced", random_state=0
    )
    for name, fit, check in zip(table.names, problem.fit_x.T, problem.check_x.T, strict=True):
        right = tree.fit(fit[:, None], problem.fit_y).predict(check[:, None]) == problem.check_y
        recall = np.mean([right[problem.check_y == label].mean() for label in classes])
        if recall >= GIVEAWAY_RECALL and len(classes) > 1:
            _say(f"The column {name!r} alone gives the label away ({recall:.0%}); remove it if it is a leak.")
    if table.official_test is not None:
        groups = row_groups(table.rows)
        if repeats := np.isin(groups[table.official_test], groups[~table.official_test]).sum():
            _say(f"In the official split, {repeats:,} test rows equal a training row; pooled has none.")


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
