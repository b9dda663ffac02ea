"""How well predictions match labels. Every measure is read off one confusion matrix."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.incidents.classes import NORMAL
from selection.options import ScoreName
from selection.printing import text_table

RATES = ("sensitivity", "specificity", "precision", "f_measure", "tpr", "tnr", "fpr", "fnr")
_BY_CLASS = ("precision", "recall", "f1")


def confusion_matrix(truth: Array, predicted: Array, rows: int, columns: int) -> Array:
    """Counts of true classes by predicted classes."""
    cells = truth.astype(np.intp) * columns + predicted
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns)


def named_score(name: ScoreName, confusion: Array) -> float:
    """Accuracy, or the mean recall (`balanced`) or mean F1 (`f1`) of the classes that have rows."""
    right, true = confusion.diagonal(), confusion.sum(axis=1)
    if name == "accuracy":
        return float(right.sum() / true.sum())
    whole = true if name == "balanced" else (true + confusion.sum(axis=0)) / 2
    return float(np.mean(right[true > 0] / whole[true > 0]))


@dataclass(frozen=True)
class Scores:
    classes: Sequence[str]
    alert_classes: Sequence[str]
    confusion: Array
    novel: "Scores | None" = None  # on those of the rows that equal no training row, if there are any

    @classmethod
    def of(
        cls,
        truth: Array,
        predicted: Array,
        classes: Sequence[str],
        alert_classes: Sequence[str],
        is_novel: Array | None = None,
    ) -> Self:
        novel = None
        if is_novel is not None and is_novel.any():
            novel = cls.of(truth[is_novel], predicted[is_novel], classes, alert_classes)
        return cls(
            classes, alert_classes, confusion_matrix(truth, predicted, len(classes), len(classes)), novel
        )

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return named_score("accuracy", self.confusion)

    @property
    def balanced_accuracy(self) -> float:
        return named_score("balanced", self.confusion)

    @property
    def macro_f1(self) -> float:
        return named_score("f1", self.confusion)

    @property
    def mcc(self) -> float:
        """Matthews' correlation for any number of classes; 0 where either side has only one."""
        true, predicted = (self.confusion.sum(axis) / self.rows for axis in (1, 0))
        spread = math.sqrt((1 - true @ true) * (1 - predicted @ predicted))
        return float((self.accuracy - true @ predicted) / spread) if spread else 0.0

    @property
    def attack_accuracy(self) -> float | None:
        """Attack against normal, whatever the kind of attack. None without a normal class."""
        normal = np.array(self.alert_classes) == NORMAL
        agree = self.confusion[normal[:, None] == normal].sum()
        return float(agree / self.rows) if normal.any() else None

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

    def rates(self) -> dict[str, float | None]:
        """The papers' rates of attack against normal.

        Without a normal class, the first of two classes is the negative one, and with more than two each
        rate is the mean over the classes of one against the rest.
        """
        count = len(self.classes)
        if NORMAL in self.alert_classes:
            positive = np.array([self.alert_classes]) != NORMAL
        else:
            positive = np.eye(count, dtype=bool)[[1] if count == 2 else self.confusion.any(axis=1)]
        tp, fn, fp, tn = (
            ((actual @ self.confusion) * called).sum(axis=1)
            for actual in (positive, ~positive)
            for called in (positive, ~positive)
        )
        tpr, tnr = _mean_ratio(tp, fn), _mean_ratio(tn, fp)
        precision, f_measure = _mean_ratio(tp, fp), _mean_ratio(2 * tp, fp + fn)
        rates = (tpr, tnr, precision, f_measure, tpr, tnr, _mean_ratio(fp, tn), _mean_ratio(fn, tp))
        return dict(zip(RATES, rates, strict=True))

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "macro_f1": self.macro_f1,
            "mcc": self.mcc,
            "attack_accuracy": self.attack_accuracy,
            "classes": self.by_class(),
            "confusion": self.confusion.tolist(),
        } | ({"novel": self.novel.as_dict()} if self.novel else {})


def format_scores(sides: Mapping[str, Scores]) -> str:
    """Scores on the same rows, side by side under their titles: by class, and then in all."""
    titles, scores = list(sides), list(sides.values())
    by_class = [side.by_class() for side in scores]
    rows: list[Sequence[object]] = []
    if any(titles):
        rows.append(["", "", *(cell for title in titles for cell in (title, "", ""))])
    rows.append(["Class", "Rows", *[measure.capitalize() for measure in _BY_CLASS] * len(scores)])
    for name, row in by_class[0].items():
        cells = [_percent(side[name][measure]) for side in by_class for measure in _BY_CLASS]
        rows.append([name, f"{row['rows']:,}", *cells])

    totals: list[Sequence[object]] = [["", "Rows", *titles], *_totals(scores)]
    if novel := [side.novel for side in scores if side.novel]:
        totals.append(["On rows unlike any training row:", "", *[""] * len(scores)])
        totals += [[f"  {name}", *cells] for name, *cells in _totals(novel)]
    return "\n".join([*text_table(rows, left=1), "", *text_table(totals, left=1)])


def _totals(scores: Sequence[Scores]) -> list[list[str]]:
    measures = {
        "Accuracy": [_percent(side.accuracy) for side in scores],
        "Balanced accuracy": [_percent(side.balanced_accuracy) for side in scores],
        "MCC": [f"{side.mcc:.3f}" for side in scores],
    }
    if scores[0].attack_accuracy is not None:
        measures["Attack or normal"] = [_percent(side.attack_accuracy) for side in scores]
    return [[name, f"{scores[0].rows:,}", *cells] for name, cells in measures.items()]


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _mean_ratio(part: Array, rest: Array) -> float | None:
    """A class with nothing to count scores 0, unless that is so of every class."""
    whole = part + rest
    return float(np.mean(part / np.maximum(whole, 1))) if whole.any() else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
