"""Which of a table's columns the search may choose among, and a sample of the rows in those columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import CATALOGUE
from selection.data.datasets.reading import EmptyColumnsError, Reader, Rows
from selection.data.datasets.reservoir import Reservoir
from selection.data.datasets.text import TOKEN_NAMES, TextColumn
from selection.data.tables.cells import key
from selection.data.tables.columns import MAX_CATEGORIES, ColumnEncoder
from selection.data.tables.leaks import leak_by_name, leak_by_values
from selection.options import SearchOptions

MAX_ROWS, MAX_CELLS = 300_000, 30_000_000  # of a larger table, a sample is kept
_ASKED = "asked with --drop"


@dataclass(frozen=True)
class Candidates:
    names: dict[str, str]  # by key
    rows: Array
    labels: Array  # numbers of `Reader.classes`
    sheets: Array
    live: bool = False
    categories: dict[str, list[str]] = field(default_factory=dict)  # by key
    left_out: dict[str, str] = field(default_factory=dict)  # keys, with the reason


def text_candidates(reader: Reader, text: TextColumn, seed: int) -> Candidates:
    sample = _sample(reader, text.read(reader), len(TOKEN_NAMES), seed)
    return Candidates(dict(zip(TOKEN_NAMES, TOKEN_NAMES, strict=True)), *sample)


def live_candidates(reader: Reader, options: SearchOptions, lenient: bool) -> Candidates:
    """The catalogue's features that the layout's counters give."""
    offered = {name: name for name in reader.live_names()}
    advice = "with --features all, the table's own columns are searched"
    _find("--keep", options.keep, offered, lenient, advice)
    dropped = _find("--drop", options.drop, offered, lenient, advice)
    reader.report.left_out |= dict.fromkeys(dropped, _ASKED)
    while True:
        names = [name for name in reader.live_names() if name not in dropped]
        _require_some(names, reader)
        try:
            sample = _sample(reader, reader.live(names), len(names), options.seed)
        except EmptyColumnsError as error:
            reader.start_again_without(error)
        else:
            return Candidates(dict(zip(names, names, strict=True)), *sample, live=True)


def own_candidates(reader: Reader, options: SearchOptions, lenient: bool, is_test: bool) -> Candidates:
    """The table's own columns, less the leaks. A test table's values are not judged."""
    spellings = {column: name for column, name in reader.sheets[0].columns.items() if column != reader.label}
    kept = _find("--keep", options.keep, spellings, lenient)
    dropped = _find("--drop", options.drop, spellings, lenient)
    if both := kept & dropped:
        raise EdgeIdsError(f"--keep and --drop both name {spellings[min(both)]!r}; give one of them.")
    known = reader.benchmark.not_features if reader.benchmark else {}
    reasons = {column: known.get(column) or leak_by_name(column) for column in spellings.keys() - kept}
    reasons |= dict.fromkeys(dropped, _ASKED)
    columns = sorted(column for column in spellings if not reasons.get(column))

    ours = [column for column in columns if column in CATALOGUE or column in kept]
    # Any table may have a "duration" or "bytes" in some other unit, so a few such names prove nothing.
    is_flows = not reader.benchmark and len(CATALOGUE.keys() & columns) >= max(3, 0.75 * len(columns))
    if is_flows and options.features == "live":
        reasons |= dict.fromkeys(set(columns) - set(ours), "unknown to the daemon")
        columns = ours
    live = is_flows and CATALOGUE.keys() >= set(columns)
    reader.report.left_out |= {spellings[column]: reason for column, reason in reasons.items() if reason}
    _require_some(columns, reader)

    encoder = ColumnEncoder(columns, kept)
    rows, labels, sheets = _sample(
        reader, reader.columns(columns, encoder.encode), len(columns), options.seed
    )
    categories, left_out = encoder.sort_categories(rows), encoder.left_out
    if (too_many := kept & left_out.keys()) and not is_test:
        raise EdgeIdsError(
            f"The column {spellings[min(too_many)]!r} has over {MAX_CATEGORIES:,} different texts, which is "
            "the limit; turn it into numbers, or do not --keep it."
        )
    for column, values in zip(columns, rows.T, strict=True):
        is_judged = not (live or is_test or column in kept or column in left_out)
        if is_judged and (
            why := leak_by_values(column, values, labels, column in categories, reader.report.rows)
        ):
            left_out[column] = why
    names = {column: column if live else spellings[column] for column in columns}
    return Candidates(names, rows, labels, sheets, live, categories, left_out)


def _find(
    flag: str, asked: Iterable[str], spellings: Mapping[str, str], lenient: bool, advice: str = ""
) -> set[str]:
    """The keys of the columns that a flag names, one at a time or with commas between them."""
    keys = {column: column for column in spellings} | {
        key(name): column for column, name in spellings.items()
    }
    names = [name for text in asked for name in ([text] if key(text) in keys else text.split(","))]
    if (unknown := [name for name in names if key(name) not in keys]) and not lenient:
        shown = ", ".join(name[:30] for name in list(spellings.values())[:60])
        raise EdgeIdsError(
            f"{flag} {unknown[0]} names none of the features {shown}{advice and '; '}{advice}."
        )
    return {keys[key(name)] for name in names if key(name) in keys}


def _require_some(columns: Collection[str], reader: Reader) -> None:
    if not columns:
        reasons = " ".join(reader.report.lines()[1:])
        raise EdgeIdsError(f"{reader.sheets[0].part} has no column that can be a feature. {reasons}")


def _sample(reader: Reader, stream: Iterator[Rows], width: int, seed: int) -> tuple[Array, Array, Array]:
    reservoir = Reservoir(min(MAX_ROWS, MAX_CELLS // width), seed)
    for rows in stream:
        reservoir.add(rows)
    if not reservoir.offered:
        raise reader.no_usable_rows()
    features, labels, sheets = reservoir.rows()
    if len(labels) < reservoir.offered:
        reader.report.notes.append(f"Kept a sample of {len(labels):,} rows, with rare classes whole.")
    return features, labels, sheets
