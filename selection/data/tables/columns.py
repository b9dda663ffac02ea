"""A table's own columns as a matrix: numbers as they are, and categories by number."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from edge_ids.batch.arrays import Array
from selection.data.tables.cells import TableBatch, Texts, has_value, parse_number
from selection.data.tables.leaks import ADDRESS_OR_TIME, FREE_TEXT

MAX_CATEGORIES = 1_000
_JUDGED_ROWS = 5_000
_LIKE_ADDRESS_OR_TIME = re.compile(
    r"\d{1,3}(\.\d{1,3}){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f]*|\d{1,2}:\d\d"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?[ -][a-z]{3,9}[ -]\d\d",
    re.IGNORECASE,
)
# Meant as a number, such as 1,234.5 or (12) or 5%. It must be read rightly or refused, not taken for a name.
_NUMBER_LIKE = re.compile(r"[-+(\N{MINUS SIGN}$€£ ]*\d[\d ,.']*[-)%$€£ ]*")


class ColumnEncoder:
    """Learns whether each column holds numbers or categories from the first rows that have values in it."""

    def __init__(self, columns: Iterable[str], kept: Collection[str] = ()) -> None:
        """In the `kept` columns, addresses and times are categories like any other."""
        self._kept = kept
        self.columns = list(columns)
        self.left_out: dict[str, str] = {}  # with the reason
        self._numeric: set[str] = set()
        self._categories: dict[str, dict[str, int]] = {}

    def encode(self, batch: TableBatch) -> Array:
        matrix = np.full((len(self.columns), len(batch)), np.nan, np.float32)
        for values, column in zip(matrix, self.columns, strict=True):
            if not (column in self._numeric or column in self._categories or column in self.left_out):
                if batch.holds_plain_numbers(column):
                    self._numeric.add(column)
                else:
                    self._judge(column, batch.texts(column))
            if column in self._numeric:
                values[:] = narrow(batch.numbers(column))
            elif column in self._categories:
                values[:] = self._number_categories(column, batch.texts(column))
        return matrix.T

    def sort_categories(self, matrix: Array) -> dict[str, list[str]]:
        """Renumber categories alphabetically, in place, so that the order of the rows does not matter."""
        ordered = {column: sorted(found) for column, found in self._categories.items()}
        for column, names in ordered.items():
            values = matrix[:, self.columns.index(column)]
            known = ~np.isnan(values)
            ranks = np.argsort([self._categories[column][name] for name in names])
            values[known] = ranks[values[known].astype(int)]
        return ordered

    def _judge(self, column: str, texts: Texts) -> None:
        present = np.array([not _is_missing(value) for value in texts.values])
        cells = [texts.values[code] for code in texts.codes[present[texts.codes]][:_JUDGED_ROWS]]
        if not cells:
            return
        counts = Counter(cells).items()
        if sum(count for cell, count in counts if _LIKE_ADDRESS_OR_TIME.match(cell)) > len(cells) / 2:
            if column in self._kept:
                self._categories[column] = {}
            else:
                self.left_out[column] = ADDRESS_OR_TIME
        elif sum(count for cell, count in counts if _is_meant_as_number(cell)) > len(cells) * 0.7:
            self._numeric.add(column)
        else:
            self._categories[column] = {}

    def _number_categories(self, column: str, texts: Texts) -> Array:
        found = self._categories[column]
        for value in filter(has_value, texts.values):
            found.setdefault(value.casefold(), len(found))
        if len(found) > MAX_CATEGORIES:
            self.left_out[column] = FREE_TEXT
            del self._categories[column]
        return _look_up(texts, found)


def encode_as_trained(
    batch: TableBatch, columns: Sequence[str], categories: Mapping[str, list[str]]
) -> Array:
    """The matrix for a model that was trained on such a table. A new category counts as missing."""
    return np.column_stack(
        [
            _look_up(batch.texts(column), {name: code for code, name in enumerate(categories[column])})
            if column in categories
            else narrow(batch.numbers(column))
            for column in columns
        ]
    )


def narrow(numbers: Array) -> Array:
    with np.errstate(over="ignore"):  # too large for float32 is infinite, which scaling allows for
        return numbers.astype(np.float32)


def _look_up(texts: Texts, codes: Mapping[str, int]) -> Array:
    numbers = np.array([codes.get(value.casefold(), np.nan) for value in texts.values], np.float32)
    column: Array = numbers[texts.codes]
    return column


def _is_missing(text: str) -> bool:
    return math.isnan(parse_number(text) or 0)


def _is_meant_as_number(text: str) -> bool:
    return parse_number(text.replace(",", ".")) is not None or bool(_NUMBER_LIKE.fullmatch(text))
