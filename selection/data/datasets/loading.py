"""A source as a table in memory: its usable columns, its classes, and as many rows as are needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.events import NORMAL
from edge_ids.model.file import Training
from selection.data.datasets.labels import ATTACK, alert_classes
from selection.data.datasets.reading import Reader, Rows
from selection.data.datasets.report import Report
from selection.data.datasets.reservoir import Reservoir
from selection.data.datasets.text import TOKEN_NAMES, TextColumn
from selection.data.tables.columns import Encoder
from selection.data.tables.leaks import leak_by_name, leak_by_values
from selection.options import SearchOptions, Source

MAX_ROWS, MAX_CELLS = 300_000, 30_000_000  # of a larger table, a sample is kept


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: Array  # float32, unscaled; NaN where a cell has no value
    labels: Array  # places in `classes`
    classes: list[str]  # the normal class first, if there is one
    alert_classes: list[str]
    official_test: Array | None  # under the official protocol, which rows the publisher holds out
    live: bool  # the columns are the catalogue's, so the daemon can run a model of them
    credit: str
    training: Training  # what it takes to read another such table for a model of this one
    report: Report


def load_table(source: Source, options: SearchOptions) -> Table:
    reader = Reader(source, options.protocol == "official")
    benchmark, report = reader.benchmark, reader.report
    categories: dict[str, list[str]] = {}
    reasons: dict[str, str] = {}
    text = TextColumn.for_encoder(options.text_column, options.text_encoder) if options.text_column else None
    if text:
        live, names = False, TOKEN_NAMES
        rows, labels, sheets = _sample(reader, text.read(reader), len(names), options.seed)
    elif benchmark and options.features == "live":
        live, names = True, reader.live_names(benchmark)
        rows, labels, sheets = _sample(reader, reader.live(benchmark, names), len(names), options.seed)
    else:
        live, columns = _own_columns(reader, options)
        encoder = Encoder(columns)
        stream = reader.columns(columns, encoder.encode)
        rows, labels, sheets = _sample(reader, stream, len(columns), options.seed)
        categories = encoder.sort_categories(rows)
        reasons = encoder.left_out
        for column, values in zip(columns, rows.T, strict=True):
            if not (live and column in CATALOGUE) and column not in reasons:
                reason = leak_by_values(column, values, labels, column in categories, report.rows)
                reasons |= {column: reason} if reason else {}
        spellings = dict(zip(columns, columns, strict=True)) if live else reader.sheets[0].columns
        names = [spellings[column] for column in columns]
        reasons = {spellings[column]: reason for column, reason in reasons.items()}
        categories = {spellings[column]: values for column, values in categories.items()}

    classes, labels = _arrange_classes(reader, labels, options.classes == "binary")
    rows, sheets, labels = rows[labels >= 0], sheets[labels >= 0], labels[labels >= 0]
    for name, values in zip(names, rows.T, strict=True):
        known = values[~np.isnan(values)]
        if not text and (not len(known) or known.min() == known.max()):
            reasons[name] = reasons.get(name, "empty or constant")
    report.left_out |= reasons
    usable = [name not in reasons for name in names]
    if not any(usable):
        raise EdgeIdsError(f"No column can be a feature. {' '.join(report.lines()[1:])}")
    rows, names = np.ascontiguousarray(rows[:, usable]), [name for name in names if name not in reasons]
    if missing := int((~np.isfinite(rows)).sum()):
        report.notes.append(
            f"{missing:,} cells are missing or infinite; they count as the median or the end of the range."
        )
    training = Training(
        dataset=source.dataset,
        label=source.label,
        binary=options.classes == "binary",
        live=live,
        categories=categories,
    )
    return Table(
        names=names,
        rows=rows,
        labels=labels,
        classes=classes,
        alert_classes=alert_classes(classes, benchmark),
        official_test=_test_sheets(reader)[sheets] if options.protocol == "official" else None,
        live=live,
        credit=f"{benchmark.credit} {benchmark.terms}" if benchmark else "",
        training=text.noted_in(training) if text else training,
        report=report,
    )


def _own_columns(reader: Reader, options: SearchOptions) -> tuple[bool, list[str]]:
    """Whether the table is the output of `flows`, and the columns that are not leaks by their names."""
    spellings = reader.sheets[0].columns
    known_leaks = reader.benchmark.not_features if reader.benchmark else {}
    columns = []
    for column in sorted(spellings.keys() - {reader.label}):
        if reason := known_leaks.get(column) or leak_by_name(column):
            reader.report.left_out[spellings[column]] = reason
        else:
            columns.append(column)
    if not columns:
        raise EdgeIdsError(f"{reader.sheets[0].part} has only labels and identifiers; it needs features too.")
    in_catalogue = [column for column in columns if column in CATALOGUE]
    # Any table may have a "duration" or "bytes" in some other unit, so a few such names prove nothing.
    if reader.benchmark or len(in_catalogue) < max(3, 0.75 * len(columns)):
        return False, columns
    if options.features == "all":
        return in_catalogue == columns, columns
    for column in set(columns) - set(in_catalogue):
        reader.report.left_out[spellings[column]] = "unknown to the daemon"
    return True, in_catalogue


def _sample(reader: Reader, stream: Iterator[Rows], width: int, seed: int) -> tuple[Array, ...]:
    reservoir = Reservoir(min(MAX_ROWS, MAX_CELLS // width), seed)
    for rows in stream:
        reservoir.add(rows)
    if not reservoir.offered:
        dropped = "".join(f" ({rows:,} dropped: {why})" for why, rows in reader.report.dropped.items())
        raise EdgeIdsError(f"{reader.sheets[0].part} has no usable rows{dropped}; check its export.")
    sample = reservoir.rows()
    if len(sample[0]) < reservoir.offered:
        reader.report.notes.append(f"Kept a sample of {len(sample[0]):,} rows, with rare classes whole.")
    return sample


def _arrange_classes(reader: Reader, labels: Array, binary: bool) -> tuple[list[str], Array]:
    """The classes in their final order, and each row's place among them: -1 for a row to drop."""
    names = reader.classes.names
    normal = [alert == NORMAL for alert in alert_classes(names, reader.benchmark)]
    counts = np.bincount(labels, minlength=len(names))
    order = sorted(np.flatnonzero(counts), key=lambda number: (not normal[number], names[number].casefold()))
    places = np.full(len(names), -1)
    if binary and any(normal):
        classes = [names[order[0]], ATTACK]
        places[:] = np.logical_not(normal)
    else:
        for number in np.flatnonzero(counts == 1):
            reader.report.drop(f"the only one of the class {names[number]!r}", 1)
            order.remove(number)
        classes = [names[number] for number in order]
        places[order] = range(len(order))
        if binary and len(classes) > 2:
            raise EdgeIdsError("--classes binary needs a class named normal or benign; use --classes all.")
    if len(set(places[order])) < 2:
        found = f"only the class {names[order[0]]!r}" if order else "no class with more than one row"
        raise EdgeIdsError(f"{reader.sheets[0].part} has {found}; give rows of at least two classes.")
    return classes, places[labels]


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
