"""Rows that are kept as one array for each column, with the interface of a structured array.

Reading one field of a structured array drags all its rows through the cache, and packets are many and wide.
Here a column is also converted or selected only when somebody reads it, which most never are.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from edge_ids.batch.arrays import Array, Columns


class Table:
    """A column is replaced, and never changed in place: selections and other columns may share it.

    It may be given as one number or in any numeric type. One of several words may be given by its first.
    A column that was not given holds zeros.
    """

    __slots__ = ("_given", "_ready", "_rows", "_size", "dtype")

    def __init__(self, dtype: np.dtype[Any], size: int) -> None:
        self.dtype, self._size = dtype, size
        self._given: dict[str, Any] = {}
        self._rows: Array | range | None = None  # of the given columns, in a selection
        self._ready: Columns = {}

    @staticmethod
    def of(records: Array) -> "Table":
        table = Table(records.dtype, len(records))
        table.update({name: records[name] for name in records.dtype.names or ()})
        return table

    @staticmethod
    def join(parts: Sequence["Table"]) -> "Table":
        joined = Table(parts[0].dtype, sum(map(len, parts)))
        for name in {name for part in parts for name in (*part._given, *part._ready)}:
            joined._ready[name] = np.concatenate([part[name] for part in parts])
        return joined

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[np.void]:
        return iter(self.records())

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: slice | Array) -> "Table": ...
    def __getitem__(self, key: str | slice | Array) -> "Array | Table":
        if isinstance(key, str):
            if (column := self._ready.get(key)) is None:
                column = self._ready[key] = self._converted(key, self._given.get(key, 0), self._rows)
            return column
        if isinstance(key, slice):
            chosen = range(self._size)[key]
            return self if chosen == range(self._size) else self._selection(chosen)
        return self.compress(key) if key.dtype == bool else self.take(key)

    def first_words(self, name: str) -> Array:
        """Of a column of several, without making it if it was given so."""
        given = self._given.get(name)
        if name in self._ready or not isinstance(given, np.ndarray) or given.ndim > 1:
            return self[name][:, 0]
        return given if self._rows is None else _chosen(given, self._rows)

    def __setitem__(self, name: str, values: Any) -> None:
        if self._rows is None:
            self._given[name] = values
            self._ready.pop(name, None)
        else:
            self._ready[name] = self._converted(name, values, None)

    def update(self, columns: Mapping[str, Any]) -> None:
        for name, values in columns.items():
            self[name] = values

    def put(self, rows: Array, columns: Mapping[str, Any]) -> None:
        """Replace columns by copies with other values in some rows."""
        for name, values in columns.items():
            column = self[name].copy()
            if column.ndim > np.ndim(values) > 0:
                column[rows, 0], column[rows, 1:] = values, 0
            else:
                column[rows] = values
            self[name] = self._ready[name] = column

    def take(self, rows: Array) -> "Table":
        """The selection keeps all of this table in memory, unless it is copied."""
        return self._selection(rows)

    def compress(self, mask: Array) -> "Table":
        return self.take(mask.nonzero()[0])

    def columns(self) -> Columns:
        return {name: self[name] for name in self.dtype.names or ()}

    def copy(self) -> "Table":
        return Table.join([self])

    def records(self, dtype: np.dtype[Any] | None = None) -> Array:
        """As a structured array, with all fields or those of `dtype`. Any others that it has are zero."""
        records = np.zeros(self._size, self.dtype if dtype is None else dtype)
        for name in records.dtype.names or ():
            if name in self._given or name in self._ready:
                records[name] = self[name]
        return records

    def _selection(self, rows: Array | range) -> "Table":
        selection, own = Table(self.dtype, len(rows)), self._rows
        if own is None:
            selection._given, selection._rows = self._given | self._ready, rows
            return selection
        selection._given = self._given
        selection._rows = _chosen(
            np.arange(own.start, own.stop, own.step) if isinstance(own, range) else own, rows
        )
        selection._ready = {name: _chosen(column, rows) for name, column in self._ready.items()}
        return selection

    def _converted(self, name: str, values: Any, rows: Array | range | None) -> Array:
        kind = self.dtype[name]
        if not isinstance(values, np.ndarray):
            return np.full(self._size, values, kind) if values else np.zeros(self._size, kind)
        if rows is not None:
            values = _chosen(values, rows)
        if values.ndim > kind.ndim:
            return np.ascontiguousarray(values, kind.base)
        column = np.zeros(self._size, kind)
        column[:, 0] = values
        return column


def _chosen(column: Array, rows: Array | range) -> Array:
    if isinstance(rows, range):
        return column[rows.start : rows.stop : rows.step]
    # `take` is the faster, but would first copy a column that is spread over wider records.
    return column.take(rows, axis=0) if column.flags.c_contiguous else column[rows]
