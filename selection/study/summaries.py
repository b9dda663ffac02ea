"""The tables of a report, as rows of text."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from selection.study.measures import RATES
from selection.study.outcome import Outcome
from selection.study.plan import RULE_CLASSIFIERS, RULE_SUBSETS
from selection.study.published import RULE_DATASET, RULE_FIGURES, published_mean
from selection.study.statistics import SIGNIFICANCE, friedman, pairwise

NO_VALUE = "-"


class Measure(NamedTuple):
    title: str
    format: str = ".2%"
    sign: int = -1  # times this, lower is better


class Cell(NamedTuple):
    text: str
    aside: str = ""
    style: str = ""
    shade: float = 0.0


class Grid(NamedTuple):
    header: list[str]
    rows: list[tuple[str, list[Cell]]]


MAIN = {
    "fitness": Measure("Fitness", ".4f", 1),
    "accuracy": Measure("Accuracy"),
    "test_accuracy": Measure("Held-out accuracy"),
    "n_features": Measure("Features", ".1f", 1),
    "evaluations": Measure("Evaluations", ".0f", 1),
    "seconds": Measure("CPU seconds", ".2f", 1),
}
RANKED = ("fitness", "accuracy", "test_accuracy", "n_features")
_RATE_TITLES = ("Sensitivity", "Specificity", "Precision", "F-measure", "TPR", "TNR", "FPR", "FNR")
MEASURES = MAIN | {
    prefix + name: Measure(title, sign=1 if name in ("fpr", "fnr") else -1)
    for prefix in ("", "test_")
    for name, title in zip(RATES, _RATE_TITLES, strict=True)
}


def main_grid(outcome: Outcome) -> Grid:
    grid = _means(outcome, list(MAIN))
    return Grid(
        grid.header, [*grid.rows, ("all features", [_spread(outcome.with_all_features(m), m) for m in MAIN])]
    )


def rates_grid(outcome: Outcome, prefix: str) -> Grid:
    return _means(outcome, [prefix + name for name in RATES])


def paper_grid(outcome: Outcome) -> Grid:
    """Our mean with the paper's beside it. No rows unless the paper has this dataset and an optimizer."""
    names = ("fitness", "accuracy", "sensitivity", "specificity", "n_features", "seconds")
    benchmark = _benchmark(outcome, classes="all")

    def beside(optimizer: str, name: str) -> Cell:
        theirs = format(published_mean(benchmark, optimizer, name), MEASURES[name].format)
        return Cell(_spread(outcome.values(optimizer, name), name).text, f"paper {theirs}")

    known = [name for name in outcome.plan.optimizers if published_mean(benchmark, name, "fitness")]
    return Grid(_header(names), [(optimizer, [beside(optimizer, n) for n in names]) for optimizer in known])


def ranks_grid(outcomes: Sequence[Outcome]) -> Grid:
    """Friedman ranks over one dataset's runs, or over several datasets' means."""
    tests = []
    for name in RANKED:
        blocks = [outcome.matrix(name) * MEASURES[name].sign for outcome in outcomes]
        tests.append(friedman(blocks[0] if len(blocks) == 1 else np.mean(blocks, axis=1)))
    rows = [
        (
            optimizer,
            [Cell(f"{t.ranks[i]:.2f}", style="best" * (t.ranks[i] == t.ranks.min()).item()) for t in tests],
        )
        for i, optimizer in enumerate(outcomes[0].plan.optimizers)
    ]
    p_values = [Cell(NO_VALUE if test.p_value is None else f"{test.p_value:.2g}") for test in tests]
    return Grid(_header(RANKED), [*rows, ("p-value", p_values)])


def pairs_grid(outcome: Outcome, name: str) -> Grid:
    p_values, leads = pairwise(outcome.matrix(name) * MEASURES[name].sign)

    def cell(row: int, column: int) -> Cell:
        text = "" if row == column else f"{p_values[row, column]:.2g}"
        if p_values[row, column] >= SIGNIFICANCE:
            return Cell(text)
        return Cell(f"▲ {text}", style="wins") if leads[row, column] else Cell(f"▼ {text}", style="loses")

    names = outcome.plan.optimizers
    return Grid(["", *names], [(n, [cell(row, c) for c in range(len(names))]) for row, n in enumerate(names)])


def picks_grid(outcome: Outcome) -> Grid:
    """The share of runs that kept each feature, most often kept first."""
    optimizers, runs = outcome.plan.optimizers, outcome.plan.runs
    counts = [Counter(f for result in outcome.results(name) for f in result.features) for name in optimizers]
    rows = []
    for feature, total in sum(counts, Counter[str]()).most_common():
        shares = [total / runs / len(optimizers), *(count[feature] / runs for count in counts)]
        rows.append((feature, [Cell(f"{share:.0%}", shade=share) for share in shares]))
    return Grid(["Feature", "Overall", *optimizers], rows)


def rules_grid(outcome: Outcome) -> Grid:
    """Each subset's size and held-out accuracy, beside the rule paper's where it has the dataset."""
    comparable = _benchmark(outcome, classes="binary") == RULE_DATASET
    rows = []
    for subset in RULE_SUBSETS:
        cells = [_spread(outcome.values(subset, "n_features", "tree"), "n_features")]
        cells += [
            _spread(outcome.values(subset, "test_accuracy", c), "test_accuracy") for c in RULE_CLASSIFIERS
        ]
        if comparable:
            size, *accuracies = RULE_FIGURES[subset]
            cells += [Cell(str(size)), *(Cell(f"{accuracy:.2f}%") for accuracy in accuracies)]
        rows.append((subset, cells))
    theirs = ["Paper: features", "Paper: J48", "Paper: SVM"] if comparable else []
    return Grid(["Subset", "Features", "Tree", "SVM", *theirs], rows)


def rule_rates_grid(outcome: Outcome, classifier: str) -> Grid:
    names = ["test_" + name for name in RATES]
    rows = [(s, [_spread(outcome.values(s, name, classifier), name) for name in names]) for s in RULE_SUBSETS]
    return Grid(_header(names, "Subset"), rows)


def _benchmark(outcome: Outcome, classes: str) -> str | None:
    """The benchmark's name, if the study has the same classes as the paper that it is set beside."""
    return outcome.plan.sources[outcome.dataset].dataset if outcome.plan.options.classes == classes else None


def _means(outcome: Outcome, names: list[str]) -> Grid:
    optimizers, columns = outcome.plan.optimizers, []
    for name in names:
        samples = [outcome.values(optimizer, name) for optimizer in optimizers]
        scores = [MEASURES[name].sign * values.mean() if len(values) else np.inf for values in samples]
        marked = [score == min(scores) < max(scores) and name != "evaluations" for score in scores]
        columns.append(
            [_spread(v, name, "best" if best else "") for v, best in zip(samples, marked, strict=True)]
        )
    return Grid(_header(names), [(n, [column[i] for column in columns]) for i, n in enumerate(optimizers)])


def _spread(values: Array, name: str, style: str = "") -> Cell:
    """The mean, and the deviation as the papers define it: over n, not n - 1."""
    if not len(values):
        return Cell(NO_VALUE)
    form = MEASURES[name].format
    return Cell(format(values.mean(), form), "± " + format(values.std(), form).rstrip("%"), style)


def _header(names: Sequence[str], first: str = "Optimizer") -> list[str]:
    return [first, *(MEASURES[name].title for name in names)]
