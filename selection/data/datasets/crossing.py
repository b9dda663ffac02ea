"""Training on one table and testing on another, in the features and classes that they share."""

from dataclasses import replace

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.data.datasets.labels import match_classes
from selection.data.datasets.table import Table


def cross_table(train: Table, test: Table) -> Table:
    """The rows of both, with `official_test` marking those of `test`. Its other classes come last."""
    shared = {
        place: values
        for place in range(len(train.names))
        if train.live == test.live and (values := _column_like(train, place, test)) is not None
    }
    if not shared:
        raise EdgeIdsError(
            "The two tables share no feature: give tables with the same columns, or two sets of flows "
            "that both have live features."
        )
    classes, alerts, places = match_classes(
        (train.classes, train.alert_classes), (test.classes, test.alert_classes), train.training.binary
    )
    notes = [f"Testing on {len(test.rows):,} rows of another table, in the {len(shared)} features of both."]
    if unseen := classes[len(train.classes) :]:
        notes.append(f"Only the test table has these classes, which count as missed: {', '.join(unseen)}.")
    lacking = {name: "missing from the test table" for n, name in enumerate(train.names) if n not in shared}
    report = replace(train.report, left_out=train.report.left_out | lacking, notes=train.report.notes + notes)
    return replace(
        train,
        names=[train.names[place] for place in shared],
        keys=[train.keys[place] for place in shared],
        rows=np.concatenate([train.rows[:, list(shared)], np.column_stack(list(shared.values()))]),
        labels=np.concatenate([train.labels, places[test.labels]]),
        classes=classes,
        alert_classes=alerts,
        official_test=np.repeat([False, True], [len(train.rows), len(test.rows)]),
        report=report,
    )


def _column_like(train: Table, place: int, test: Table) -> Array | None:
    """The test table's values of a training column, with categories numbered as in training."""
    key, categories = train.keys[place], train.training.categories.get(train.names[place])
    if key not in test.keys:
        is_constant = key in test.constants and categories is None
        return np.full(len(test.rows), test.constants[key], np.float32) if is_constant else None
    found = test.keys.index(key)
    values, own_categories = test.rows[:, found], test.training.categories.get(test.names[found])
    if categories is None or own_categories is None:
        return values if categories is own_categories else None
    numbers = {name: number for number, name in enumerate(categories)}
    renumbered = np.array([*(numbers.get(name, np.nan) for name in own_categories), np.nan], np.float32)
    column: Array = renumbered[np.nan_to_num(values, nan=-1).astype(int)]
    return column
