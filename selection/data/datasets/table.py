"""Labelled rows in memory."""

from dataclasses import dataclass

from edge_ids.batch.arrays import Array
from edge_ids.model.file import Training
from selection.data.datasets.report import ReadingReport


@dataclass(frozen=True, kw_only=True)
class Table:
    names: list[str]  # the candidate features
    rows: Array  # float32, unscaled; NaN where a cell has no value
    labels: Array  # places in `classes`
    classes: list[str]  # the normal class first, if there is one
    alert_classes: list[str]
    keys: list[str]  # for each name, what matches it in another table
    constants: dict[str, float]  # by key, the columns that were left out for having one value
    official_test: Array | None  # the rows to test on, where the publisher or --test-data says which
    of_finished_flows: (
        bool  # another meter's records, where the daemon also scores flows that have just begun
    )
    credit: str
    training: Training  # what it takes to read another such table for a model of this one
    report: ReadingReport

    @property
    def live(self) -> bool:
        """The columns are the catalogue's, so the daemon can run a model of them."""
        return self.training.live
