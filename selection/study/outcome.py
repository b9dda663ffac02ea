"""A study's finished results, as arrays and as CSV."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_ids.batch.arrays import Array
from selection.study.folder import RULES_CSV, RUNS_CSV, StudyFolder
from selection.study.plan import Plan, Result, planned_keys

_LEADING_MEASURES = ("fitness", "accuracy", "test_accuracy", "n_features", "evaluations", "seconds")


@dataclass(frozen=True)
class Outcome:
    """One dataset of a finished study."""

    plan: Plan
    folder: StudyFolder
    dataset: str

    def results(self, subset: str, classifier: str = "knn") -> list[Result]:
        return [
            self.folder.results[self.dataset, run, subset, classifier] for run in range(1, self.plan.runs + 1)
        ]

    def values(self, subset: str, measure: str, classifier: str = "knn") -> Array:
        """The measure in each run that defines it."""
        values = (result.measures.get(measure) for result in self.results(subset, classifier))
        return np.array([value for value in values if value is not None], float)

    def matrix(self, measure: str) -> Array:
        """Runs by optimizers."""
        return np.column_stack([self.values(optimizer, measure) for optimizer in self.plan.optimizers])

    def with_all_features(self, measure: str) -> Array:
        return self.values(self.plan.optimizers[0], "all_" + measure)


def write_csv(plan: Plan, folder: StudyFolder) -> None:
    """Write what is finished: runs.csv for the searches, and rules.csv for the subsets that were scored."""
    searches, scorings = [], []
    for result in filter(None, map(folder.results.get, planned_keys(plan))):
        rest = {
            "run": result.run,
            **{name: None for name in _LEADING_MEASURES if name in result.measures},
            **result.measures,
            "seed": plan.seed(result.run),
            "features": ";".join(result.features),
        }
        if result.classifier == "knn":
            searches.append({"dataset": result.dataset, "optimizer": result.subset, **rest})
        else:
            scorings.append(
                {"dataset": result.dataset, "subset": result.subset, "classifier": result.classifier, **rest}
            )
    for name, rows in ((RUNS_CSV, searches), (RULES_CSV, scorings)):
        if rows:
            _write_rows(folder.path / name, rows)


def _write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows({name: _inert(cell) for name, cell in row.items()} for row in rows)


def _inert(cell: object) -> object:
    """Names come from the user's table, and a spreadsheet would run one that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
