"""What a study has finished, arranged for reading."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edge_ids.batch.arrays import Array
from selection.metrics import RATES
from selection.study.folder import Dataset, StudyFolder
from selection.study.measures import MEASURES
from selection.study.plan import SEARCH_CLASSIFIER, Result, Task, seed_of

Row = dict[str, Any]

# Scripts may count the columns of runs.csv and rules.csv, so all others come after these.
_FIRST_COLUMNS = (
    *("fitness", "accuracy", "test_accuracy", "n_features", "evaluations", "seconds"),
    *(prefix + rate for prefix in ("", "test_") for rate in RATES),
    *("all_fitness", "all_n_features", "all_accuracy", "all_test_accuracy", "seed", "features"),
)


@dataclass(frozen=True)
class DatasetResults:
    """The optimizers that can be compared on one dataset, and the runs that they all finished."""

    dataset: Dataset
    optimizers: list[str]
    runs: list[int]
    finished: dict[Task, Result]

    @property
    def has_rules(self) -> bool:
        return any(task.classifier != SEARCH_CLASSIFIER for task in self.finished)

    def results(self, subset: str, classifier: str = SEARCH_CLASSIFIER) -> list[Result]:
        tasks = (Task(self.dataset.name, run, subset, classifier) for run in self.runs)
        return [self.finished[task] for task in tasks if task in self.finished]

    def values(self, subset: str, measure: str, classifier: str = SEARCH_CLASSIFIER) -> Array:
        """The measure in each run that defines it."""
        return defined(result.measures.get(measure) for result in self.results(subset, classifier))

    def matrix(self, measure: str) -> Array:
        """Runs by optimizers."""
        return np.column_stack([self.values(optimizer, measure) for optimizer in self.optimizers])

    def with_all_features(self, measure: str) -> Array:
        return self.values(self.optimizers[0], "all_" + measure)


def ranked_scores(datasets: Sequence[DatasetResults], measure: str) -> Array:
    """One dataset's runs, or several datasets' means, by optimizers. Lower is better."""
    blocks = [found.matrix(measure) * MEASURES[measure].sign for found in datasets]
    return blocks[0] if len(blocks) == 1 else np.array([block.mean(axis=0) for block in blocks])


def defined(values: Iterable[float | None]) -> Array:
    return np.array([value for value in values if value is not None], float)


class Study:
    """The finished ones among some tasks, or else all that the folder holds."""

    def __init__(self, folder: StudyFolder, tasks: Iterable[Task] | None = None) -> None:
        self.folder = folder
        self.options = folder.options
        tasks = _in_order(folder) if tasks is None else tasks
        self.results = [folder.results[task] for task in tasks if task in folder.results]

    @cached_property
    def datasets(self) -> list[DatasetResults]:
        names = dict.fromkeys(result.dataset for result in self.results if result.task.is_search)
        return [self._of_dataset(name) for name in names]

    @property
    def can_rank_over_datasets(self) -> bool:
        first, *others = (found.optimizers for found in self.datasets)
        return len(first) > 1 and bool(others) and all(other == first for other in others)

    @property
    def crossings(self) -> list[Result]:
        return [result for result in self.results if result.tested_on]

    def runs(self) -> list[Row]:
        """The rows of runs.csv."""
        searches = (result for result in self.results if result.task.is_search)
        return [{"dataset": r.dataset, "optimizer": r.subset, **self._columns(r)} for r in searches]

    def rules(self) -> list[Row]:
        """The rows of rules.csv."""
        return [
            {"dataset": r.dataset, "subset": r.subset, "classifier": r.classifier, **self._columns(r)}
            for r in self.results
            if r.classifier != SEARCH_CLASSIFIER
        ]

    def classes(self) -> list[Row]:
        """The rows of classes.csv."""
        return [
            {
                "dataset": r.dataset,
                "subset": r.subset,
                "classifier": r.classifier,
                "run": r.run,
                "class": name,
            }
            | measures
            for r in self.results
            if not r.tested_on
            for name, measures in r.by_class.items()
        ]

    def cross(self) -> list[Row]:
        """The rows of cross.csv."""
        return [
            {"trained_on": r.dataset, "tested_on": r.tested_on, "optimizer": r.subset, **self._columns(r)}
            for r in self.crossings
        ]

    def _columns(self, result: Result) -> Row:
        cells = result.measures | {
            "seed": seed_of(result.run, self.options),
            "features": ";".join(result.features),
        }
        return {"run": result.run} | {name: None for name in _FIRST_COLUMNS if name in cells} | cells

    def _of_dataset(self, name: str) -> DatasetResults:
        finished = {r.task: r for r in self.results if r.dataset == name and not r.tested_on}
        by_run = defaultdict(list)
        for task in filter(lambda task: task.is_search, finished):
            by_run[task.run].append(task.subset)
        fullest = max(by_run.values(), key=len)
        runs = sorted(run for run, optimizers in by_run.items() if set(optimizers) >= set(fullest))
        return DatasetResults(self.folder.datasets[name], fullest, runs, finished)


def _in_order(folder: StudyFolder) -> list[Task]:
    """Workers finish in any order. Datasets and subsets keep that of their first results."""
    datasets, subsets = list(folder.datasets), list(dict.fromkeys(task.subset for task in folder.results))
    return sorted(
        folder.results,
        key=lambda task: (
            datasets.index(task.dataset),
            subsets.index(task.subset),
            task.classifier,
            task.run,
        ),
    )
