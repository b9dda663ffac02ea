"""How a text table is written, judged from its first lines: separator, header and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from edge_ids.errors import EdgeIdsError
from selection.data.tables.cells import key, parse_number, tidy

MAX_COLUMNS = 2_000
ZEEK_JOINT = "   "  # IoT-23 adds its labels to the last field with this between them
MAX_LINE = 1 << 20
_HEAD_RECORDS = 500
_SEPARATORS = "\t;|,"  # on a tie the comma loses, because it may be a decimal mark
# Numbers whose mark cannot be one that groups thousands.
_DECIMAL = r"[+-]?((0|\d{{4,}}){0}\d+|\d+{0}(\d{{1,2}}|\d{{4,}}|\d+[eE][+-]?\d+))"
_WITH_COMMA, _WITH_POINT = (re.compile(_DECIMAL.format(mark)) for mark in (",", r"\."))


class NotATableError(EdgeIdsError):
    """A file that is whole, but not the table that was asked for."""


@dataclass(frozen=True)
class Expected:
    """What tells the header from titles above it, and what to call columns that have no header."""

    names: Collection[str] = ()  # keys, of which the header holds at least `at_least`
    at_least: int = 1
    by_width: Mapping[int, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    width: int  # fields in a row
    start: int  # the character at which the rows begin
    decimal_commas: Sequence[bool] = ()  # for each column
    is_zeek: bool = False


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def sniff(text: str, name: str, expected: Expected) -> Dialect:
    """From the start of a file."""
    head = text[:MAX_LINE]
    if not head.strip():
        raise NotATableError(f"{name} is empty; check the export that made it.")
    if head.count("\0") > len(head) / 100 or head.startswith('{"'):
        raise NotATableError(f"{name} is not a table of delimited text; save it as CSV UTF-8 or Parquet.")
    lines = io.StringIO(head, newline="").readlines()
    if len(text) > len(head) and not lines.pop().endswith("\n") and not lines:
        raise NotATableError(f"{name} has a line of over {MAX_LINE >> 20} MB, which is the limit.")
    if zeek := _zeek_dialect(lines):
        return zeek
    readings = {separator: list(_records(lines, separator)) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _commonest_width(readings[separator])[1])
    records = readings[separator]
    width = _commonest_width(records)[0]
    if width < 2:
        raise NotATableError(f"{name} has no columns split by commas, semicolons, tabs or bars.")
    if width > MAX_COLUMNS:
        raise EdgeIdsError(f"{name} has {width:,} columns, over the limit of {MAX_COLUMNS:,}.")
    names, start = _header(records, width, name, expected)
    rows = [record.cells for record in records if record.start >= start and len(record.cells) == width]
    return Dialect(separator, names, width, start, _decimal_commas(rows))


def _zeek_dialect(lines: list[str]) -> Dialect | None:
    """A Zeek log names its columns after the tag `#fields`, among other lines that start with `#`."""
    remarks = list(takewhile(lambda line: line.startswith("#"), lines))
    for line in remarks:
        if line.startswith("#fields\t"):
            *names, last = line.rstrip().split("\t")[1:]
            start = sum(map(len, remarks))
            return Dialect("\t", names + last.split(ZEEK_JOINT), len(names) + 1, start, is_zeek=True)
    return None


def _decimal_commas(rows: list[list[str]]) -> list[bool]:
    """By column, since a spreadsheet leaves the points in cells that it took for text."""
    if not any("," in "".join(row) for row in rows):
        return []
    leads = [
        sum(bool(_WITH_COMMA.fullmatch(cell)) - bool(_WITH_POINT.fullmatch(cell)) for cell in cells)
        for cells in zip(*rows, strict=True)
    ]
    return [(lead or sum(leads)) > 0 for lead in leads]


def _records(lines: list[str], separator: str) -> Iterator[_Record]:
    reader = csv.reader(lines, delimiter=separator)
    position = read = 0
    try:
        for _, cells in zip(range(_HEAD_RECORDS), reader, strict=False):
            end = position + sum(map(len, lines[read : reader.line_num]))
            record = _Record([tidy(cell) for cell in cells], position, end)
            position, read = end, reader.line_num
            if record.filled:
                yield record
    except csv.Error:  # a quote that never closes, as the wrong separator may well produce
        return


def _commonest_width(records: list[_Record]) -> tuple[int, int]:
    """The usual number of fields, and how many records have it."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def _header(records: list[_Record], width: int, name: str, expected: Expected) -> tuple[list[str], int]:
    full = [record for record in records if record.filled > width / 2] or records
    header = next((record for record in full[:20] if _holds(record, expected)), None)
    if header is None:
        header = next((record for record in full if len(record.cells) == width), full[0])
        if _is_data(header, records):
            numbered = [f"column{number}" for number in range(1, width + 1)]
            return list(expected.by_width.get(width, numbered)), header.start
    rows = [record.cells for record in records if record.start >= header.end and len(record.cells) == width]
    if any(header.cells[width:]) or any(any(row[len(header.cells) :]) for row in rows):
        raise EdgeIdsError(
            f"{name} has {len(header.cells)} names in its header but {width} fields in its rows; "
            "name every column, and quote values that hold the separator, such as decimal commas."
        )
    return (header.cells + [""] * width)[:width], header.end


def _holds(record: _Record, expected: Expected) -> bool:
    return sum(key(cell) in expected.names for cell in record.cells) >= expected.at_least


def _is_data(first: _Record, records: list[_Record]) -> bool:
    """Names are neither numbers nor values of their own columns."""
    later = {cell for record in records if record.cells != first.cells for cell in enumerate(record.cells)}
    return any(
        parse_number(text.replace(",", ".")) is not None or (column, text) in later
        for column, text in enumerate(first.cells)
        if text
    )
