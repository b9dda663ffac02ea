"""Rows split for one run: test rows, training rows, and among those the rows that fitness sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.incidents.classes import NORMAL
from selection.data.datasets.loading import Table
from selection.data.splitting import hold_out, is_among, sample
from selection.metrics import Scores
from selection.models.scaling import Scaling
from selection.options import SearchOptions
from selection.search.fitness import KnnFitness


@dataclass(frozen=True, kw_only=True)
class SearchRows:
    """Unscaled training rows. Fitness fits a KNN to some of them, and checks it on others."""

    train_x: Array
    train_y: Array
    fit_rows: Array  # places among the training rows
    check_rows: Array

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.fit(self.train_x[self.fit_rows])

    @cached_property
    def fit_x(self) -> Array:
        return self.scaling.apply(self.train_x[self.fit_rows])

    @cached_property
    def check_x(self) -> Array:
        return self.scaling.apply(self.train_x[self.check_rows])

    @property
    def fit_y(self) -> Array:
        labels: Array = self.train_y[self.fit_rows]
        return labels

    @property
    def check_y(self) -> Array:
        labels: Array = self.train_y[self.check_rows]
        return labels

    def fitness(self, options: SearchOptions) -> KnnFitness:
        return KnnFitness(
            self.fit_x, self.fit_y, self.check_x, self.check_y, options.fitness_weight, options.score
        )


@dataclass(frozen=True, kw_only=True)
class Problem(SearchRows):
    """Neither search nor fit sees the test rows."""

    test_x: Array
    test_y: Array
    names: list[str]
    classes: list[str]
    alert_classes: list[str]
    weights: Array | None = None  # of the training rows, for the classifier

    @property
    def normal(self) -> int | None:
        return self.alert_classes.index(NORMAL) if NORMAL in self.alert_classes else None

    @cached_property
    def is_novel(self) -> Array:
        """Which test rows equal no training row, in all the candidate columns."""
        return ~is_among(self.test_x, self.train_x)

    def test_scores(self, predicted: Array) -> Scores:
        return Scores.of(self.test_y, predicted, self.classes, self.alert_classes, self.is_novel)

    def check_scores(self, predicted: Array) -> Scores:
        return Scores.of(self.check_y, predicted, self.classes, self.alert_classes)


def draw_search_rows(rows: Array, labels: Array, size: int, seed: int) -> SearchRows:
    """At most `size` of the rows, of which a fifth of each class is for checking."""
    random = np.random.default_rng([seed, 1])
    drawn = sample(labels, size, random)
    check = hold_out(labels[drawn], random)
    return SearchRows(train_x=rows, train_y=labels, fit_rows=drawn[~check], check_rows=drawn[check])


def prepare(table: Table, options: SearchOptions, seed: int) -> Problem:
    """Split the table, unless it came split, and draw the search's rows from its training side."""
    random = np.random.default_rng([seed, 0])
    test = hold_out(table.labels, random) if table.official_test is None else table.official_test
    train = random.permutation(np.flatnonzero(~test))  # so that no class wins ties by its place in the file
    return Problem(
        **vars(draw_search_rows(table.rows[train], table.labels[train], options.search_rows, seed)),
        test_x=table.rows[test],
        test_y=table.labels[test],
        names=table.names,
        classes=table.classes,
        alert_classes=table.alert_classes,
    )
