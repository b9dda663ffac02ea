"""A table split for one run: test rows, training rows, and among those the rows that fitness sees."""

from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.incidents.events import NORMAL
from selection.data.datasets.loading import Table
from selection.data.splitting import hold_out, sample
from selection.models.scaling import Scaling
from selection.search.options import SearchOptions

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Unscaled rows. Neither search nor fit sees the test rows."""

    train_x: Array
    train_y: Array
    test_x: Array
    test_y: Array


@dataclass(frozen=True)
class Problem(Split):
    names: list[str]
    classes: list[str]
    alert_classes: list[str]
    scaling: Scaling  # fitted on the training rows
    fit_x: Array  # scaled
    fit_y: Array
    check_x: Array  # scaled
    check_y: Array
    fit_rows: Array  # places among the training rows
    check_rows: Array

    @property
    def normal(self) -> int | None:
        return self.alert_classes.index(NORMAL) if NORMAL in self.alert_classes else None


def split_table(table: Table, seed: int) -> Split:
    random = np.random.default_rng([seed, 0])
    test = table.official_test
    if test is None:
        test = _hold_out(table.rows, table.labels, random)
    train = random.permutation(np.flatnonzero(~test))  # so that no class wins ties by its place in the file
    return Split(table.rows[train], table.labels[train], table.rows[test], table.labels[test])


def prepare(table: Table, options: SearchOptions, seed: int, split: Split | None = None) -> Problem:
    """Split the table, unless a split is given, and draw the search's rows from its training side."""
    split = split or split_table(table, seed)
    random = np.random.default_rng([seed, 1])
    searched = sample(split.train_y, options.search_rows, random)
    rows, labels = split.train_x[searched], split.train_y[searched]
    check = _hold_out(rows, labels, random)
    scaling = Scaling.fit(split.train_x)
    scaled = scaling.apply(rows)
    return Problem(
        **vars(split),
        names=table.names,
        classes=table.classes,
        alert_classes=table.alert_classes,
        scaling=scaling,
        fit_x=scaled[~check],
        fit_y=labels[~check],
        check_x=scaled[check],
        check_y=labels[check],
        fit_rows=searched[~check],
        check_rows=searched[check],
    )


def _hold_out(rows: Array, labels: Array, random: np.random.Generator) -> Array:
    held = hold_out(rows, labels, HELD_OUT_SHARE, random)
    if not held.any():
        raise EdgeIdsError("There are too few different rows to hold any out; give at least 3 of a class.")
    return held
