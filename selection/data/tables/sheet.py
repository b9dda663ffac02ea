"""One part of a table, text or Parquet, as named columns in batches of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import compress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from edge_ids.errors import EdgeIdsError
from selection.data.tables.cells import TableBatch, key
from selection.data.tables.dialect import MAX_COLUMNS, MAX_LINE, ZEEK_JOINT, Dialect, Expected, sniff
from selection.data.tables.files import BLOCK_BYTES, Part

_PARQUET_CELLS = 2_000_000
_LONGEST_BLOCK = 8 * BLOCK_BYTES  # one of nothing but escapes stays below it


class Sheet:
    """`columns` maps each key to the name as written. `aliases` gives some keys another."""

    def __init__(self, part: Part, expected: Expected, aliases: Mapping[str, str] | None = None) -> None:
        self.part = part
        self.misshapen = 0  # rows with too many or too few fields
        self.first_misshapen = ""
        self._dialect: Dialect | None = None
        self._constants: dict[str, str] = {}
        with part.open() as stream:
            if stream.read(4) == b"PAR1":
                names = self._parquet(stream).schema_arrow.names
            else:
                with closing(part.text()) as pieces:
                    self._dialect = sniff(next(pieces, ""), str(part), expected)
                names = self._dialect.names
        self.columns = _by_key(names, aliases or {})
        self._stored = list(self.columns)

    def add_constant(self, column: str, text: str) -> None:
        """A column that the file lacks, such as the class that its name gives."""
        self.columns[column] = column
        self._constants[column] = text

    def batches(self, wanted: Collection[str]) -> Iterator[TableBatch]:
        keys = [column for column in self._stored if column in wanted and column in self.columns]
        dialect = self._dialect
        decimal_commas = set(compress(self._stored, dialect.decimal_commas if dialect else ()))
        self.misshapen, self.first_misshapen = 0, ""
        try:
            for table in self._text_tables(dialect, keys) if dialect else self._parquet_tables(keys):
                for column, text in self._constants.items():
                    table = table.append_column(column, pa.repeat(text, len(table)))
                yield TableBatch(table, decimal_commas)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from error

    def _text_tables(self, dialect: Dialect, keys: list[str]) -> Iterator[pa.Table]:
        joined = self._stored[dialect.width - 1 :]  # more than one where Zeek's labels share a field
        fields = self._stored[: dialect.width]
        read = [column for column in fields if column in keys or (column == joined[0] and joined[1:])]
        reading = pyarrow.csv.ReadOptions(column_names=fields, use_threads=False, block_size=_LONGEST_BLOCK)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=False if dialect.is_zeek else '"',
            newlines_in_values=True,
            invalid_row_handler=self._skip_misshapen,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(read, pa.string()),
            include_columns=read,
            null_values=["", "(empty)"] if dialect.is_zeek else [""],
            strings_can_be_null=True,
            check_utf8=False,
        )
        for block in self._whole_rows(dialect.start):
            table = pyarrow.csv.read_csv(pa.BufferReader(block.encode()), reading, parsing, converting)
            yield _split_joined(table, joined).select(keys) if joined[1:] else table

    def _whole_rows(self, start: int) -> Iterator[str]:
        """Arrow's streaming reader would call Python from its own thread, which can abort an early exit."""
        pieces = self.part.text()
        text = next(pieces, "")[start:]
        for piece in pieces:
            cut = _last_row_end(text)
            if len(text) - cut > MAX_LINE:
                raise EdgeIdsError(f"{self.part} has a line of over {MAX_LINE >> 20} MB, which is the limit.")
            if cut:
                yield text[:cut]
            text = text[cut:] + piece
        if text:
            yield text

    def _skip_misshapen(self, row: pyarrow.csv.InvalidRow) -> str:
        is_remark = self._dialect and self._dialect.is_zeek and row.text.startswith("#")
        if row.text.strip(" \t,;|`\x1a") and not is_remark:
            self.misshapen += len(row.text.splitlines())  # a stray quote swallows many
            self.first_misshapen = self.first_misshapen or row.text[:60]
        return "skip"

    def _parquet_tables(self, keys: list[str]) -> Iterator[pa.Table]:
        with self.part.open() as stream:
            file = self._parquet(stream)
            stored = dict(zip(self._stored, file.schema_arrow.names, strict=True))
            names = [stored[column] for column in keys]
            for rows in file.iter_batches(_PARQUET_CELLS // len(keys), columns=names, use_threads=False):
                yield pa.table([_plain(rows[name]) for name in names], keys)

    def _parquet(self, stream: IO[bytes]) -> Any:
        from pyarrow.parquet import ParquetFile

        try:
            file = ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            names = file.schema_arrow.names
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self._damaged(error) from error
        self.part.check_expansion(file.metadata.num_rows * len(names))
        if len(names) > MAX_COLUMNS or len(set(names)) < len(names):
            raise EdgeIdsError(f"{self.part} repeats a column name or has over {MAX_COLUMNS:,} columns.")
        return file

    def _damaged(self, error: Exception) -> EdgeIdsError:
        return EdgeIdsError(f"{self.part} is cut off or damaged ({str(error)[:120]}); get a fresh copy.")


def _last_row_end(text: str) -> int:
    """Just past the last line end that is outside quotes, or else past the last of all."""
    ending = "\n" if "\n" in text else "\r"
    last = cut = text.rfind(ending)
    quotes = text.count('"', 0, cut) if '"' in text else 0
    while quotes % 2 and cut > max(0, last - MAX_LINE // 2):
        earlier = text.rfind(ending, 0, cut)
        quotes -= text.count('"', max(0, earlier), cut)
        cut = earlier
    return (last if quotes % 2 else cut) + 1


def _split_joined(table: pa.Table, columns: list[str]) -> pa.Table:
    pattern = ZEEK_JOINT.join(f"(?P<part{place}>.*?)" for place in range(len(columns)))
    parts = pc.extract_regex(table[columns[0]], f"^{pattern}$").flatten()
    table = table.drop_columns(columns[0])
    for column, cells in zip(columns, parts, strict=True):
        table = table.append_column(column, cells)
    return table


def _by_key(names: Sequence[str], aliases: Mapping[str, str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name in names:
        name = spelling = name or "unnamed"
        copies = 0
        while (column := aliases.get(key(spelling), key(spelling) or spelling)) in columns:
            copies += 1
            spelling = f"{name}.{copies}"
        columns[column] = spelling
    return columns


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers as they are, the rest as text, so a time never passes for a number. Lists are left empty."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return cells
    return pa.nulls(len(cells), pa.string()) if pa.types.is_nested(kind) else cells.cast(pa.string())
