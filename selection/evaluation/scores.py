"""How well predictions match labels, and a model's scores on a whole table."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import NORMAL
from edge_ids.incidents.evidence import family
from edge_ids.model.file import MAX_CLASSES, Model, ModelInfo
from selection.data.datasets.labels import ATTACK, alert_classes
from selection.data.datasets.reading import Reader, Rows
from selection.data.tables.cells import key
from selection.data.tables.columns import encode_as_trained
from selection.deep.text import TextColumn
from selection.search.options import Source

_MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Scores:
    classes: Sequence[str]
    alert_classes: Sequence[str]
    confusion: Array  # true classes by predicted classes

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def attack_accuracy(self) -> float | None:
        """Attack against normal, whatever the kind of attack. None without a normal class."""
        normal = np.array(self.alert_classes) == NORMAL
        agree = self.confusion[normal[:, None] == normal].sum()
        return float(agree / self.confusion.sum()) if normal.any() else None

    def by_class(self) -> dict[str, dict[str, Any]]:
        """A measure is None where no row bears on it."""
        right, true, predicted = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
        return {
            name: {
                "rows": int(true[place]),
                "precision": _share(right[place], predicted[place]),
                "recall": _share(right[place], true[place]),
                "f1": _share(2 * right[place], true[place] + predicted[place]),
            }
            for place, name in enumerate(self.classes)
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": int(self.confusion.sum()),
            "accuracy": self.accuracy,
            "attack_accuracy": self.attack_accuracy,
            "classes": self.by_class(),
            "confusion": self.confusion.tolist(),
        }


def score_predictions(
    truth: Array, predicted: Array, classes: Sequence[str], alert_classes: Sequence[str]
) -> Scores:
    return Scores(classes, alert_classes, _confusion(truth, predicted, len(classes), len(classes)))


def format_scores(scores: Scores, all_features: Scores | None = None) -> str:
    """A table by class, with the scores of all features beside it if given."""
    sides = [scores, all_features] if all_features else [scores]
    width = max(len("Attack or normal"), *map(len, scores.classes))

    def line(name: str, rows: object, cells: Sequence[str]) -> str:
        return f"{name:<{width}}{rows:>11}" + "".join(f"{cell:>11}" for cell in cells)

    lines = [line("", "", [f"{'Selected features':>33}", f"{'All features':>33}"])] if all_features else []
    lines.append(line("Class", "Rows", [measure.capitalize() for measure in _MEASURES] * len(sides)))
    tables = [side.by_class() for side in sides]
    for name, row in tables[0].items():
        cells = [_percent(table[name][measure]) for table in tables for measure in _MEASURES]
        lines.append(line(name, f"{row['rows']:,}", cells))
    totals: dict[str, list[float | None]] = {
        "Accuracy": [side.accuracy for side in sides],
        "Attack or normal": [side.attack_accuracy for side in sides],
    }
    for name, shares in totals.items():
        if shares[0] is not None:
            lines.append(line(name, f"{scores.confusion.sum():,}", [f"{_percent(s):>33}" for s in shares]))
    return "\n".join(lines)


def score_table(
    model: Model, paths: Sequence[Path], label: str | None = None, dataset: str | None = None
) -> Scores:
    """Score every row. Unless told otherwise, the table is read as the model's training table was."""
    info = model.info
    if not (label or dataset):
        label, dataset = info.training.get("label"), info.training.get("dataset")
    reader = Reader(Source(dataset, tuple(paths), label))
    counts = np.zeros((MAX_CLASSES, len(info.classes)), int)
    for rows in _model_rows(reader, info):
        counts += _confusion(rows.labels, model.score(rows.features).argmax(axis=1), *counts.shape)
    print(*reader.report.lines(), sep="\n", file=sys.stderr)
    if not counts.any():
        raise EdgeIdsError(f"{reader.sheets[0].part} has no usable rows; check its export.")
    return _match_classes(info, reader, counts)


def _model_rows(reader: Reader, info: ModelInfo) -> Iterator[Rows]:
    if "text_column" in info.training:
        return TextColumn.from_notes(info.training).read(reader)
    if reader.benchmark and info.training.get("live", True):
        if missing := sorted(set(info.inputs) - set(reader.live_names(reader.benchmark))):
            raise EdgeIdsError(
                f"The model needs {', '.join(missing)}, which this {reader.benchmark.title} table cannot "
                "give; score it on captures, or on labelled output of `flows`."
            )
        return reader.live(reader.benchmark, info.inputs)
    aliases = reader.benchmark.aliases if reader.benchmark else {}

    def column(name: str) -> str:
        return aliases.get(key(name), key(name) or name)

    columns = [column(name) for name in info.training.get("columns", info.inputs)]
    categories = {column(name): values for name, values in info.training.get("categories", {}).items()}
    return reader.columns(columns, lambda batch: encode_as_trained(batch, columns, categories))


def _match_classes(info: ModelInfo, reader: Reader, counts: Array) -> Scores:
    """A table's class is the model's of the same name, or else of the same meaning, or else a new one."""
    classes, alerts = list(info.classes), list(info.alert_classes)
    names = [name.casefold() for name in classes]
    confusion = np.zeros((len(classes) + MAX_CLASSES,) * 2, int)
    found = reader.classes.names
    for name, alert, row in zip(found, alert_classes(found, reader.benchmark), counts, strict=False):
        if name.casefold() in names:
            place = names.index(name.casefold())
        elif alert in info.alert_classes:
            place = alerts.index(alert)
        elif family(alert) in info.alert_classes:  # a model with one class for dos and ddos
            place = alerts.index(family(alert))
        elif alert != NORMAL and info.training.get("binary") and ATTACK in names:
            place = names.index(ATTACK)
        elif row.any():
            place = len(classes)
            classes.append(name)
            alerts.append(alert)
        else:
            continue
        confusion[place, : len(row)] += row
    return Scores(classes, alerts, confusion[: len(classes), : len(classes)])


def _confusion(truth: Array, predicted: Array, rows: int, columns: int) -> Array:
    cells = truth.astype(np.intp) * columns + predicted
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns)


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
