"""A source as a table in memory: its usable columns, its classes, and as many rows as are needed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import Training
from selection.data.datasets.candidates import live_candidates, own_candidates, text_candidates
from selection.data.datasets.crossing import cross_table
from selection.data.datasets.labels import ATTACK, alert_classes, normal_classes
from selection.data.datasets.reading import Reader, recognise
from selection.data.datasets.table import Table
from selection.data.datasets.text import TextColumn
from selection.options import SearchOptions, Source

__all__ = ["Table", "load_table", "read_table"]

AnyPath = str | PathLike[str]


def read_table(
    paths: AnyPath | Sequence[AnyPath] = (),
    *,
    dataset: str | None = None,
    label: str | int | None = None,
    **options: Any,
) -> Table:
    """Read a benchmark, or any table by its `label`, as `edge-ids select` does.

    The options are the command's flags: `features`, `classes`, `normal`, `drop`, `keep`, `protocol`,
    `test_data` and `seed`.
    """

    def several(given: Any) -> tuple[str, ...]:
        return tuple(map(str, [given] if isinstance(given, str | PathLike) else given))

    if (dataset is None) == (label is None) or not (dataset or paths):
        raise EdgeIdsError("Give dataset=NAME, or paths with label=COLUMN.")
    options |= {name: several(options[name]) for name in ("drop", "keep", "test_data") if name in options}
    source = Source(dataset, tuple(map(Path, several(paths))), None if label is None else str(label))
    return load_table(source, SearchOptions(**options))


def load_table(source: Source, options: SearchOptions, lenient: bool = False) -> Table:
    """`lenient` passes over a --drop, --keep or --normal that fits only other tables of a study."""
    reader = Reader(source, options.protocol == "official")
    if not options.test_data:
        return _load(reader, source, options, lenient)
    if options.protocol == "official":
        raise EdgeIdsError("--test-data gives the test rows, so leave out --protocol official.")
    test_source = replace(source, paths=tuple(map(Path, options.test_data)))
    if _marks(reader) != _marks(recognise(test_source, live=False)):  # their own columns cannot be compared
        options = replace(options, features="live")
    train = _load(reader, source, options, lenient)
    test = _load(
        recognise(test_source, train.live),
        source,
        replace(options, classes="all"),
        lenient=True,
        is_test=True,
    )
    train.report.notes += [f"Test table: {line}" for line in test.report.lines(columns=False)]
    return cross_table(train, test)


def _marks(reader: Reader) -> Sequence[str]:
    return reader.benchmark.marks if reader.benchmark else ()


def _load(
    reader: Reader, source: Source, options: SearchOptions, lenient: bool, is_test: bool = False
) -> Table:
    report, benchmark = reader.report, reader.benchmark
    text = TextColumn.for_encoder(options.text_column, options.text_encoder) if options.text_column else None
    if text:
        found = text_candidates(reader, text, options.seed)
    elif reader.has_counters and options.features == "live":
        found = live_candidates(reader, options, lenient)
    else:
        found = own_candidates(reader, options, lenient, is_test)

    classes, alerts, labels = _arrange_classes(reader, found.labels, options, lenient, is_test)
    rows = found.rows if labels.min() >= 0 else found.rows[labels >= 0]
    reasons = dict(found.left_out)
    constants: dict[str, float] = {}
    for column, low, high in zip(found.names, np.fmin.reduce(rows), np.fmax.reduce(rows), strict=True):
        if not text and column not in reasons and (np.isnan(low) or (low == high and not is_test)):
            reasons[column] = "empty or constant"
            constants |= {column: float(low)} if low == high and column not in found.categories else {}
    report.left_out |= {found.names[column]: reason for column, reason in reasons.items()}
    names = {column: name for column, name in found.names.items() if column not in reasons}
    if not names:
        raise EdgeIdsError(f"No column can be a feature. {' '.join(report.lines()[1:])}")
    rows = rows.compress([column in names for column in found.names], axis=1)
    if missing := int((~np.isfinite(rows)).sum()):
        report.notes.append(
            f"{missing:,} cells are missing or infinite; they count as the median or the end of the range."
        )
    training = Training(
        dataset=source.dataset,
        label=source.label,
        binary=options.classes == "binary",
        live=found.live,
        categories={names[column]: values for column, values in found.categories.items() if column in names},
    )
    return Table(
        names=list(names.values()),
        keys=list(names),
        constants=constants,
        rows=np.ascontiguousarray(rows),
        labels=labels[labels >= 0],
        classes=classes,
        alert_classes=alerts,
        official_test=_test_sheets(reader)[found.sheets[labels >= 0]]
        if options.protocol == "official"
        else None,
        of_finished_flows=found.live and reader.has_counters,
        credit=f"{benchmark.credit} {benchmark.terms}".strip() if benchmark and source.dataset else "",
        training=text.noted_in(training) if text else training,
        report=report,
    )


def _arrange_classes(
    reader: Reader, labels: Array, options: SearchOptions, lenient: bool, is_test: bool
) -> tuple[list[str], list[str], Array]:
    """The classes in their final order, their alert classes, and each row's place: -1 for a row to drop."""
    names, binary = reader.classes.names, options.classes == "binary"
    counts = np.bincount(labels, minlength=len(names))
    normal = normal_classes(list(compress(names, counts)), options.normal, reader.report, lenient)
    order = sorted(np.flatnonzero(counts), key=lambda n: (names[n] not in normal, names[n].casefold()))
    places = np.full(len(names), -1)
    if binary and normal:
        classes = [names[order[0]], ATTACK]
        places[:] = [name not in normal for name in names]
    else:
        for number in np.flatnonzero((counts == 1) & (not is_test)):
            reader.report.drop(f"the only one of the class {names[number]!r}", 1)
            order.remove(number)
        classes = [names[number] for number in order]
        places[order] = range(len(order))
        if binary and len(classes) > 2:
            raise EdgeIdsError(
                f"--classes binary needs a normal class: give --normal one of {', '.join(classes)}."
            )
    if len(set(places[order])) < 2 and not is_test:
        found = f"only the class {names[order[0]]!r}" if order else "no class with more than one row"
        raise EdgeIdsError(f"{reader.sheets[0].part} has {found}; give rows of at least two classes.")
    return classes, alert_classes(classes, normal, by_words=bool(reader.benchmark)), places[labels]


def _test_sheets(reader: Reader) -> Array:
    """Which files are the publisher's test set: by their size where mirrors swap names, else by name."""
    is_test: Array = np.array(reader.sheet_rows) == (
        reader.benchmark.official_test_rows if reader.benchmark else -1
    )
    if not is_test.any():
        is_test = np.array(["test" in sheet.part.file_name for sheet in reader.sheets])
    if is_test.all() or not is_test.any():
        raise EdgeIdsError(
            "--protocol official needs a training file and a file with 'test' in its name; "
            "give both with --data, or use --protocol pooled."
        )
    return is_test
