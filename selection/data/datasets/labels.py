"""Class names, and what they mean to the daemon."""

from collections.abc import Sequence

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import ATTACK_CLASSES, NORMAL
from edge_ids.model.file import MAX_CLASSES
from selection.data.datasets.benchmark import Benchmark
from selection.data.tables.cells import Texts, has_value, parse_number

NO_LABEL = -1
ATTACK = "attack"  # every class but the normal one, when there are to be two
_NORMAL_NAMES = (NORMAL, "benign", "0", "false", "no")  # the first that a table has


class ClassNames:
    """Numbers the classes as they appear. Spellings that differ in case, or as 1 and 1.0, are one class."""

    def __init__(self, column: str) -> None:
        self.names: list[str] = []
        self._column = column
        self._numbers: dict[str, int] = {}

    def number(self, labels: Texts) -> Array:
        numbers: Array = np.array([self._number(label) for label in labels.values], np.intp)[labels.codes]
        return numbers

    def _number(self, label: str) -> int:
        if not has_value(label):
            return NO_LABEL
        if "\n" in label or "\r" in label:
            raise EdgeIdsError(f"The label {label[:40]!r} runs over several lines; close its quote.")
        value = parse_number(label.replace(",", "."))
        if value is not None and value.is_integer():
            label = str(int(value))
        number = self._numbers.setdefault(label.casefold(), len(self.names))
        if number == len(self.names):
            self.names.append(label)
        if number >= MAX_CLASSES:
            raise EdgeIdsError(
                f"The column {self._column!r} has over {MAX_CLASSES} different values, which is the limit; "
                "name the column of classes with --label."
            )
        return number


def alert_classes(classes: Sequence[str], benchmark: Benchmark | None) -> list[str]:
    """For each class: "normal", one of the daemon's attack classes, or its own name."""
    lowered = [name.casefold() for name in classes]
    normal = set(lowered) & set(_NORMAL_NAMES[:2]) or [name for name in _NORMAL_NAMES if name in lowered][:1]

    def alert_class(name: str) -> str | None:
        if name in normal:
            return NORMAL
        return name if name in ATTACK_CLASSES else benchmark.alert_class(name) if benchmark else None

    return [alert_class(lower) or name for lower, name in zip(lowered, classes, strict=True)]
