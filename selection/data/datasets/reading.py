"""A stream of labelled rows, with every row that is dropped counted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from selection.data.datasets.benchmark import Benchmark, computable_features
from selection.data.datasets.labels import NO_LABEL, ClassNames
from selection.data.datasets.registry import BENCHMARKS, METER_LAYOUTS
from selection.data.datasets.report import ReadingReport
from selection.data.datasets.sheets import FILE_LABEL, benchmark_sheets, layout_of, table_sheets
from selection.data.tables.cells import MissingColumnError, TableBatch
from selection.data.tables.dialect import NotATableError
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


class EmptyColumnsError(EdgeIdsError):
    def __init__(self, sheet: Sheet, columns: list[str]) -> None:
        self.columns = columns
        names = ", ".join(repr(sheet.columns[column]) for column in columns)
        super().__init__(f"{sheet.part} has no values in the column {names}; check its export.")


class Reader:
    """`benchmark` is the named one, or else the meter's layout that the table turns out to have."""

    def __init__(self, source: Source, official: bool = False) -> None:
        self.report = ReadingReport()
        self.benchmark: Benchmark | None
        self._own_labels = not source.dataset
        if source.dataset:
            if source.dataset not in BENCHMARKS:
                raise EdgeIdsError(
                    f"There is no dataset {source.dataset!r}: choose from {', '.join(BENCHMARKS)}."
                )
            self.benchmark = BENCHMARKS[source.dataset]
            paths = source.paths or _download(source.dataset)
            self.sheets = benchmark_sheets(paths, self.benchmark, official, self.report)
            present = self.sheets[0].columns
            self.label = next(name for name in (*self.benchmark.label_columns, FILE_LABEL) if name in present)
            for sheet in self.sheets:
                if self.label not in sheet.columns:
                    raise _lacks(sheet, [self.label])
        else:
            self.sheets, self.label = table_sheets(source.paths, source.label or "label", {})
            self.benchmark = layout_of(self.sheets[0], METER_LAYOUTS)
            if self.benchmark:
                self.sheets, self.label = table_sheets(
                    source.paths, source.label or "label", self.benchmark.aliases
                )
        self.classes = ClassNames(self.label)
        self.sheet_rows = [0] * len(self.sheets)

    @property
    def has_counters(self) -> bool:
        return bool(self.benchmark and self.benchmark.live)

    def columns(self, names: Sequence[str], encode: Callable[[TableBatch], Array]) -> Iterator[Rows]:
        """The table's own columns."""
        for sheet in self.sheets:
            if missing := [name for name in names if name not in sheet.columns]:
                raise _lacks(sheet, missing)
        return self._read(names, lambda batch: (encode(batch), np.ones(len(batch), bool)))

    def live_names(self) -> list[str]:
        """The benchmark's live features that every file's layout can give."""
        if not self.benchmark:
            return []
        names = self.benchmark.live.split()
        for sheet in self.sheets:
            try:
                counters = self.benchmark.counters(TableBatch.empty(sheet.columns))
            except MissingColumnError as error:
                raise _lacks(sheet, error.args) from error
            names = list(computable_features(names, counters))
        return names

    def live(self, names: Sequence[str]) -> Iterator[Rows]:
        """Catalogue features, computed from the benchmark's counters by the daemon's own formulas."""
        benchmark = self.benchmark
        assert benchmark

        def encode(batch: TableBatch) -> tuple[Array, Array]:
            counters = benchmark.counters(batch)
            with np.errstate(invalid="ignore", over="ignore"):
                features = computable_features(names, counters)
                matrix = np.stack([features[name] for name in names], axis=1, dtype=np.float32)
            sound = np.all([values >= 0 for values in counters.values()], axis=0)
            return matrix, sound & np.isfinite(matrix).all(axis=1)

        return self._read(benchmark.counter_columns.split(), encode)

    def start_again_without(self, empty: EmptyColumnsError) -> None:
        """Raises the error again if the layout cannot do without those columns."""
        for sheet in self.sheets:
            for column in set(empty.columns) & sheet.columns.keys():
                self.report.left_out[sheet.columns.pop(column)] = "empty"
        try:
            self.live_names()
        except EdgeIdsError:
            raise empty from None
        self.report.rows, self.sheet_rows = 0, [0] * len(self.sheets)
        self.report.dropped.clear()

    def no_usable_rows(self) -> EdgeIdsError:
        dropped = "".join(f" ({rows:,} dropped: {why})" for why, rows in self.report.dropped.items())
        return EdgeIdsError(f"{self.sheets[0].part} has no usable rows{dropped}; check its export.")

    def _read(self, columns: Sequence[str], encode: Encode) -> Iterator[Rows]:
        wanted = {*columns, self.label}
        if self.benchmark:
            wanted |= {*self.benchmark.marks, *self.benchmark.label_columns}
        with tqdm(desc="Reading", unit=" rows", unit_scale=True, leave=False, disable=None) as progress:
            for number in range(len(self.sheets)):
                for rows in self._read_sheet(number, wanted, encode):
                    progress.update(len(rows.labels))
                    yield rows

    def _read_sheet(self, number: int, wanted: set[str], encode: Encode) -> Iterator[Rows]:
        sheet = self.sheets[number]
        unreadable, example, usable = 0, "", 0
        has_values: dict[str, bool] = {}
        for whole in sheet.batches(wanted):
            batch, labels = self._labelled(whole, number)
            if not len(batch):
                continue
            batch.has_values.clear()
            features, is_flow = encode(batch)
            has_values |= {name: has_values.get(name) or has for name, has in batch.has_values.items()}
            readable = np.ones(len(batch), bool)
            for column, (rows, cell) in batch.unreadable.items():
                readable &= ~rows
                example = example or f"{cell[:40]!r} in the column {sheet.columns[column]!r}"
            unreadable += int((~readable).sum())
            self.report.drop("not IP, or counters missing or negative", (readable & ~is_flow).sum())
            kept = readable & is_flow
            usable += int(kept.sum())
            yield Rows(features if kept.all() else features[kept], labels[kept], number)
        self._account(number, unreadable, example)
        if not usable and (empty := [column for column, has in has_values.items() if not has]):
            raise EmptyColumnsError(sheet, empty)

    def _labelled(self, batch: TableBatch, sheet_number: int) -> tuple[TableBatch, Array]:
        """Without blank rows, unlabelled rows, and the headers of files that were joined."""
        texts = batch.texts(self.label)
        headers = texts.among(self.sheets[sheet_number].columns[self.label].casefold())
        if headers.any():
            batch = batch.keep(~(headers & batch.repeats(self.sheets[sheet_number].columns)))
        name_classes = self.benchmark.labels if self.benchmark and not self._own_labels else None
        labels = self.classes.number(name_classes(batch) if name_classes else batch.texts(self.label))
        labelled = labels != NO_LABEL
        unlabelled = 0 if labelled.all() else int((~batch.keep(~labelled).blank()).sum())
        self.report.drop(
            f"no label in the column {self.sheets[sheet_number].columns[self.label]!r}", unlabelled
        )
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


def recognise(source: Source, live: bool) -> Reader:
    """Read a table to test on: as the source says if it fits, and else as whichever benchmark it is.

    For `live` features, a reading that knows the table's counters comes first.
    """
    others = [*(Source(name, source.paths) for name in BENCHMARKS), Source(None, source.paths, "label")]
    readers, refusals = [], []
    for reading in (source, *others):
        try:
            readers.append(Reader(reading))
        except NotATableError as error:
            refusals.append(error)
        if readers and (readers[-1].has_counters or not live):
            return readers[-1]
    if not readers:
        raise refusals[0]
    return readers[0]


def _download(name: str) -> list[Path]:
    from selection.data.datasets.download import download  # requests takes a tenth of a second to load

    return download(name, BENCHMARKS[name])


def _lacks(sheet: Sheet, columns: Sequence[str]) -> EdgeIdsError:
    names = ", ".join(map(repr, columns[:5])) + f" and {len(columns) - 5} more" * (len(columns) > 5)
    return EdgeIdsError(f"{sheet.part} has no column {names}; give files that all have the columns needed.")
