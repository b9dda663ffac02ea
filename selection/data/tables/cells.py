"""What a cell means: a number, a text, or nothing."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edge_ids.batch.arrays import Array

_NO_VALUE = {"", "?", "n/a", "nan", "null", "#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#name?"}
_NO_NUMBER = _NO_VALUE | {"-", "na", "none"}  # in a text column these may well be values
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")


def key(name: str) -> str:
    """A column name without its case, padding and punctuation, by which columns are matched."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    """Without padding, quotes that follow padding, or the full stop of a keyword such as "normal."."""
    text = unicodedata.normalize("NFKC", text).lstrip("\ufeff").strip()  # joined files each bring a mark
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].strip()
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def has_value(text: str) -> bool:
    return text.casefold() not in _NO_VALUE


def parse_number(text: str, decimal_comma: bool = False) -> float | None:
    """NaN for a cell that says it has no value, and None for one that is no number."""
    text = text.casefold().replace("\N{MINUS SIGN}", "-")
    if text in _NO_NUMBER:
        return math.nan
    if "_" in text or (decimal_comma and _GROUPED_BY_POINTS.fullmatch(text)):
        return None
    try:
        if text.startswith("0x"):
            return float(int(text, 16))
        return float(text.replace(",", ".") if decimal_comma else text)
    except (ValueError, OverflowError):
        return None


class MissingColumnError(Exception):
    """A batch was asked for a column that its table lacks."""


@dataclass(frozen=True)
class Texts:
    """A column as its distinct values, and each row's place among them."""

    values: list[str]
    codes: Array

    def among(self, *wanted: str) -> Array:
        """Which rows hold one of these lower-case values."""
        found: Array = np.array([value.casefold() in wanted for value in self.values], bool)[self.codes]
        return found


@dataclass
class TableBatch:
    """Some rows of a table, with columns named by their keys."""

    table: pa.Table
    decimal_commas: Collection[str] = ()  # the columns that write 12,5
    # By column: which rows `numbers` could not read, and the first such cell.
    unreadable: dict[str, tuple[Array, str]] = field(default_factory=dict)
    has_values: dict[str, bool] = field(default_factory=dict)  # for each column that was read

    @classmethod
    def empty(cls, columns: Iterable[str]) -> "TableBatch":
        return cls(pa.Table.from_batches([], pa.schema(dict.fromkeys(columns, pa.float64()))))

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, column: str) -> bool:
        return column in self.table.column_names

    def keep(self, rows: Array) -> "TableBatch":
        return self if rows.all() else TableBatch(self.table.filter(pa.array(rows)), self.decimal_commas)

    def blank(self) -> Array:
        """Which rows have nothing in any column."""
        return self.repeats(dict.fromkeys(self.table.column_names, ""))

    def repeats(self, row: Mapping[str, str]) -> Array:
        """Which rows equal this one, such as the header. An empty cell equals any."""
        same = np.ones(len(self), bool)
        for column in self.table.column_names:
            if same.any():
                text = row[column].casefold()
                same &= self.texts(column).among("", text, text.removesuffix(".1"))
        return same

    def texts(self, column: str) -> Texts:
        encoded = self._cells(column).combine_chunks().cast(pa.string()).dictionary_encode("encode")
        values = [tidy(value or "") for value in encoded.dictionary.to_pylist()]
        self.has_values[column] = any(map(has_value, values))
        return Texts(values, _as_numpy(encoded.indices))

    def numbers(self, column: str) -> Array:
        """float64, with NaN where a cell has no value or is unreadable."""
        try:
            numbers = _plain_numbers(self._cells(column), column in self.decimal_commas)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            numbers = self._parse_numbers(column)
        self.has_values[column] = column in self.unreadable or not np.isnan(numbers).all()
        return numbers

    def holds_plain_numbers(self, column: str) -> bool:
        try:
            return not np.isnan(_plain_numbers(self._cells(column), column in self.decimal_commas)).all()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return False

    def _parse_numbers(self, column: str) -> Array:
        texts = self.texts(column)
        parsed = [parse_number(value, column in self.decimal_commas) for value in texts.values]
        if None in parsed:
            rows = np.array([number is None for number in parsed])[texts.codes]
            self.unreadable[column] = rows, texts.values[parsed.index(None)]
        numbers: Array = np.array(parsed, np.float64)[texts.codes]
        return numbers

    def _cells(self, column: str) -> pa.ChunkedArray:
        if column not in self:
            raise MissingColumnError(column)
        return self.table[column]


def _plain_numbers(cells: pa.ChunkedArray, decimal_comma: bool) -> Array:
    """The fast way, which raises ArrowInvalid unless every cell is empty or an ordinary number."""
    if pa.types.is_string(cells.type):
        if decimal_comma:
            # A point may group thousands here, so it is spoilt and left to `parse_number`.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        if len(cells) and (cells[0].as_py() or "").startswith(" "):
            cells = pc.ascii_trim_whitespace(cells)
        cells[:64].cast(pa.float64())  # a failing cast takes far longer than a good one, so try a few
    return _as_numpy(cells.cast(pa.float64(), safe=False).combine_chunks())


def _as_numpy(cells: pa.Array) -> Array:
    """Arrow's own `to_numpy` loads pandas, which takes longer than most tables do."""
    values: Array = cells.to_numpy(zero_copy_only=False) if cells.null_count else np.from_dlpack(cells)
    return values
