"""A stream of labelled rows, with every row that is dropped counted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.data.datasets.benchmark import Benchmark, computable_features
from selection.data.datasets.download import download
from selection.data.datasets.labels import NO_LABEL, ClassNames
from selection.data.datasets.registry import BENCHMARKS
from selection.data.datasets.report import Report
from selection.data.datasets.sheets import benchmark_sheets, table_sheets
from selection.data.tables.cells import MissingColumnError, TableBatch
from selection.data.tables.sheet import Sheet
from selection.options import Source

MAX_FAULTY_SHARE = 0.001  # more than this is a misreading, and not the odd damaged row

# From a batch to its float32 matrix, and a mask of the rows that are flows to the meter.
Encode = Callable[[TableBatch], tuple[Array, Array]]


@dataclass(frozen=True)
class Rows:
    features: Array
    labels: Array  # numbers of `Reader.classes`
    sheet: int


class Reader:
    def __init__(self, source: Source, official: bool = False) -> None:
        self.report = Report()
        self.benchmark = BENCHMARKS[source.dataset] if source.dataset else None
        if source.dataset:
            benchmark = BENCHMARKS[source.dataset]
            paths = source.paths or download(source.dataset, benchmark)
            self.sheets = benchmark_sheets(paths, benchmark, official, self.report)
            self.label = benchmark.marks[0]
        else:
            self.sheets, self.label = table_sheets(source.paths, source.label or "label")
        self.classes = ClassNames(self.label)
        self.sheet_rows = [0] * len(self.sheets)

    def columns(self, names: Sequence[str], encode: Callable[[TableBatch], Array]) -> Iterator[Rows]:
        """The table's own columns."""
        for sheet in self.sheets:
            if missing := [name for name in names if name not in sheet.columns]:
                raise _lacks(sheet, missing)
        return self._read(names, lambda batch: (encode(batch), np.ones(len(batch), bool)))

    def live_names(self, benchmark: Benchmark) -> list[str]:
        """The benchmark's live features that every file's layout can give."""
        names = benchmark.live.split()
        for sheet in self.sheets:
            try:
                counters = benchmark.counters(TableBatch.empty(sheet.columns))
            except MissingColumnError as error:
                raise _lacks(sheet, error.args) from error
            names = [name for name in names if name in computable_features(names, counters)]
        return names

    def live(self, benchmark: Benchmark, names: Sequence[str]) -> Iterator[Rows]:
        """Catalogue features, computed from the benchmark's counters by the daemon's own formulas."""

        def encode(batch: TableBatch) -> tuple[Array, Array]:
            counters = benchmark.counters(batch)
            with np.errstate(invalid="ignore", over="ignore"):
                features = computable_features(names, counters)
                matrix = np.stack([features[name] for name in names], axis=1, dtype=np.float32)
            sound = np.all([values >= 0 for values in counters.values()], axis=0)
            return matrix, sound & np.isfinite(matrix).all(axis=1)

        return self._read(benchmark.counter_columns.split(), encode)

    def _read(self, columns: Sequence[str], encode: Encode) -> Iterator[Rows]:
        wanted = {*columns, self.label, *(self.benchmark.marks if self.benchmark else ())}
        with tqdm(desc="Reading", unit=" rows", unit_scale=True, leave=False, disable=None) as progress:
            for number, sheet in enumerate(self.sheets):
                unreadable, example = 0, ""
                for batch in sheet.batches(wanted):
                    progress.update(len(batch))
                    batch, labels = self._labelled(batch, number)
                    if not len(batch):
                        continue
                    features, is_flow = encode(batch)
                    readable = np.ones(len(batch), bool)
                    for column, (rows, cell) in batch.unreadable.items():
                        readable &= ~rows
                        example = example or f"{cell[:40]!r} in the column {sheet.columns[column]!r}"
                    unreadable += int((~readable).sum())
                    self.report.drop("not IP, or counters missing or negative", (readable & ~is_flow).sum())
                    yield Rows(features[readable & is_flow], labels[readable & is_flow], number)
                self._account(number, unreadable, example)

    def _labelled(self, batch: TableBatch, sheet_number: int) -> tuple[TableBatch, Array]:
        """Without blank rows, unlabelled rows, and the headers of files that were joined."""
        texts = batch.texts(self.label)
        headers = texts.among(self.sheets[sheet_number].columns[self.label].casefold())
        if headers.any():
            batch = batch.keep(~(headers & batch.repeats(self.sheets[sheet_number].columns)))
        labels = self.classes.number(
            self.benchmark.labels(batch) if self.benchmark else batch.texts(self.label)
        )
        labelled = labels != NO_LABEL
        unlabelled = 0 if labelled.all() else int((~batch.keep(~labelled).blank()).sum())
        self.report.drop("no label", unlabelled)
        self.sheet_rows[sheet_number] += int(labelled.sum()) + unlabelled
        return batch.keep(labelled), labels[labelled]

    def _account(self, sheet_number: int, unreadable: int, example: str) -> None:
        sheet = self.sheets[sheet_number]
        rows = self.sheet_rows[sheet_number] + sheet.misshapen
        self.report.rows += rows
        for count, fault, first, remedy in (
            (unreadable, "text in place of a number", example, "write plain numbers, such as -1234.5"),
            (
                sheet.misshapen,
                "too many or too few fields",
                repr(sheet.first_misshapen),
                "mend them, and quote values that hold the separator",
            ),
        ):
            if count > MAX_FAULTY_SHARE * rows:
                raise EdgeIdsError(
                    f"{sheet.part} has {fault} in {count:,} of {rows:,} rows, such as {first}; {remedy}."
                )
            self.report.drop(f"{fault}, such as {first}", count)


def _lacks(sheet: Sheet, columns: Sequence[str]) -> EdgeIdsError:
    names = ", ".join(map(repr, columns[:5])) + f" and {len(columns) - 5} more" * (len(columns) > 5)
    return EdgeIdsError(f"{sheet.part} has no column {names}; give files that all have the columns needed.")
