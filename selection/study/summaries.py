"""The tables of a report, as rows of text. The page, the terminal and LaTeX each lay them out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from selection.metrics import RATES
from selection.options import SearchOptions
from selection.study.measures import HELD_OUT, MEASURES, ranked_measures
from selection.study.plan import RULE_CLASSIFIERS, RULE_SUBSETS
from selection.study.published import RULE_DATASET, RULE_FIGURES, published_mean
from selection.study.results import DatasetResults, Study, defined, ranked_scores
from selection.study.statistics import SIGNIFICANCE, friedman, pairwise
from selection.training.recipe import candidates_title

NO_VALUE = "-"


class Cell(NamedTuple):
    text: str
    aside: str = ""
    style: str = ""
    shade: float = 0.0


class Grid(NamedTuple):
    header: list[str]
    rows: list[tuple[str, list[Cell]]]


def main_grid(found: DatasetResults, options: SearchOptions) -> Grid:
    return _beside_all_features(found, options, [*ranked_measures(options.score), "evaluations", "seconds"])


def held_out_grid(found: DatasetResults, options: SearchOptions) -> Grid:
    names = [name for name in HELD_OUT if len(found.values(found.optimizers[0], name))]
    rows = _beside_all_features(found, options, names).rows
    return Grid(["Held out", *(HELD_OUT[name] for name in names)], rows)


def rates_grid(found: DatasetResults, prefix: str) -> Grid:
    return _means(found, [prefix + name for name in RATES])


def classes_grid(found: DatasetResults, measure: str) -> Grid:
    """Each class's held-out precision, recall or f1. No rows for a study that did not keep them."""
    rows = []
    for name, first in found.results(found.optimizers[0])[0].by_class.items():
        samples = [defined(r.by_class[name][measure] for r in found.results(o)) for o in found.optimizers]
        rows.append((name, [Cell(f"{first['rows']:,}"), *_with_best(samples, "test_accuracy")]))
    return Grid(["Class", "Rows", *found.optimizers], rows)


def paper_grid(found: DatasetResults) -> Grid:
    """Our mean with the paper's beside it. No rows unless the paper has this dataset and an optimizer."""
    names = ("fitness", "accuracy", "sensitivity", "specificity", "n_features", "seconds")
    benchmark = None if found.dataset.binary else found.dataset.benchmark

    def beside(optimizer: str, name: str) -> Cell:
        theirs = format(published_mean(benchmark, optimizer, name), MEASURES[name].format)
        return Cell(_spread(found.values(optimizer, name), name).text, f"paper {theirs}")

    known = [name for name in found.optimizers if published_mean(benchmark, name, "fitness")]
    return Grid(_header(names), [(optimizer, [beside(optimizer, n) for n in names]) for optimizer in known])


def ranks_grid(datasets: Sequence[DatasetResults], options: SearchOptions) -> Grid:
    """Friedman ranks over one dataset's runs, or over several datasets' means."""
    names = ranked_measures(options.score)
    tests = [friedman(ranked_scores(datasets, name)) for name in names]
    rows = [
        (
            optimizer,
            [Cell(f"{t.ranks[i]:.2f}", style="best" * (t.ranks[i] == t.ranks.min()).item()) for t in tests],
        )
        for i, optimizer in enumerate(datasets[0].optimizers)
    ]
    p_values = [Cell(NO_VALUE if test.p_value is None else f"{test.p_value:.2g}") for test in tests]
    return Grid(_header(names), [*rows, ("p-value", p_values)])


def pairs_grid(found: DatasetResults, name: str) -> Grid:
    p_values, leads = pairwise(ranked_scores([found], name))

    def cell(row: int, column: int) -> Cell:
        text = "" if row == column else f"{p_values[row, column]:.2g}"
        if p_values[row, column] >= SIGNIFICANCE:
            return Cell(text)
        return Cell(f"▲ {text}", style="wins") if leads[row, column] else Cell(f"▼ {text}", style="loses")

    names = found.optimizers
    return Grid(["", *names], [(n, [cell(row, c) for c in range(len(names))]) for row, n in enumerate(names)])


def picks_grid(found: DatasetResults) -> Grid:
    """The share of runs that kept each feature, most often kept first."""
    optimizers, runs = found.optimizers, len(found.runs)
    counts = [Counter(f for result in found.results(name) for f in result.features) for name in optimizers]
    rows = []
    for feature, total in sum(counts, Counter[str]()).most_common():
        shares = [total / runs / len(optimizers), *(count[feature] / runs for count in counts)]
        rows.append((feature, [Cell(f"{share:.0%}", shade=share) for share in shares]))
    return Grid(["Feature", "Overall", *optimizers], rows)


def cross_grid(study: Study) -> Grid:
    """The mean of the attacks caught and the normal rows passed, which is 50% by chance in any mix."""
    measures = {(result.dataset, result.tested_on): result.measures for result in study.crossings}
    names = list(dict.fromkeys(name for pair in measures for name in pair))

    def cell(pair: Mapping[str, float | None]) -> Cell:
        tpr, fpr = pair.get("test_tpr"), pair.get("test_fpr")
        if tpr is None or fpr is None:
            return Cell(NO_VALUE)
        aside = f"TPR {tpr:.0%}, FPR {fpr:.0%}, {pair['n_features']} of {pair['all_n_features']}"
        return Cell(f"{(tpr + 1 - fpr) / 2:.1%}", aside, shade=max(tpr - fpr, 0))

    rows = [(train, [cell(measures.get((train, test), {})) for test in names]) for train in names]
    return Grid(["Trained on", *(f"Tested on {name}" for name in names)], rows)


def rules_grid(found: DatasetResults) -> Grid:
    """Each subset's size and held-out accuracy, beside the rule paper's where it has the dataset."""
    comparable = found.dataset.binary and found.dataset.benchmark == RULE_DATASET
    rows = []
    for subset in RULE_SUBSETS:
        cells = [_spread(found.values(subset, "n_features", "tree"), "n_features")]
        cells += [
            _spread(found.values(subset, "test_accuracy", c), "test_accuracy") for c in RULE_CLASSIFIERS
        ]
        if comparable:
            size, *accuracies = RULE_FIGURES[subset]
            cells += [Cell(str(size)), *(Cell(f"{accuracy:.2f}%") for accuracy in accuracies)]
        rows.append((subset, cells))
    theirs = ["Paper: features", "Paper: J48", "Paper: SVM"] if comparable else []
    return Grid(["Subset", "Features", "Tree", "SVM", *theirs], rows)


def rule_rates_grid(found: DatasetResults, classifier: str) -> Grid:
    names = [*("test_" + name for name in RATES), "test_mcc"]
    rows = [(s, [_spread(found.values(s, name, classifier), name) for name in names]) for s in RULE_SUBSETS]
    return Grid(_header(names, "Subset"), rows)


def _beside_all_features(found: DatasetResults, options: SearchOptions, names: list[str]) -> Grid:
    grid, count = _means(found, names), int(found.with_all_features("n_features")[0])
    cells = [_spread(found.with_all_features(name), name) for name in names]
    return Grid(
        grid.header, [*grid.rows, (f"all {candidates_title(count, found.dataset.live, options)}", cells)]
    )


def _means(found: DatasetResults, names: list[str]) -> Grid:
    columns = [_with_best([found.values(o, name) for o in found.optimizers], name) for name in names]
    return Grid(
        _header(names), [(o, [column[i] for column in columns]) for i, o in enumerate(found.optimizers)]
    )


def _with_best(samples: list[Array], name: str) -> list[Cell]:
    scores = [MEASURES[name].sign * values.mean() if len(values) else np.inf for values in samples]
    marked = [score == min(scores) < max(scores) and name != "evaluations" for score in scores]
    return [
        _spread(values, name, "best" if best else "") for values, best in zip(samples, marked, strict=True)
    ]


def _spread(values: Array, name: str, style: str = "") -> Cell:
    """The mean, and the deviation as the papers define it: over n, not n - 1."""
    if not len(values):
        return Cell(NO_VALUE)
    form = MEASURES[name].format
    return Cell(format(values.mean(), form), "± " + format(values.std(), form).rstrip("%"), style)


def _header(names: Sequence[str], first: str = "Optimizer") -> list[str]:
    return [first, *(MEASURES[name].title for name in names)]
