"""One part of a table, text or Parquet, as named columns in batches of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import IO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from edge_ids.errors import EdgeIdsError
from selection.data.tables.cells import TableBatch, decode, key
from selection.data.tables.dialect import HEAD_BYTES, MAX_COLUMNS, Dialect, Expected, sniff
from selection.data.tables.files import Part

BLOCK_BYTES = 16 << 20
_PARQUET_CELLS = 2_000_000


class Sheet:
    """`columns` maps each key to the name as written. `aliases` gives some keys another."""

    def __init__(self, part: Part, expected: Expected, aliases: Mapping[str, str] | None = None) -> None:
        self.part = part
        self.misshapen = 0  # rows with too many or too few fields
        self.first_misshapen = ""
        self._dialect: Dialect | None = None
        with part.open() as stream:
            head = stream.read(HEAD_BYTES)
            if head.startswith(b"PAR1"):
                names = self._parquet(stream).schema_arrow.names
            else:
                self._dialect = sniff(head, str(part), expected)
                names = self._dialect.names
        self.columns = _by_key(names, aliases or {})

    def batches(self, wanted: Collection[str]) -> Iterator[TableBatch]:
        keys = [column for column in self.columns if column in wanted]
        with self.part.open() as stream:
            try:
                if self._dialect:
                    yield from self._text_batches(stream, self._dialect, keys)
                else:
                    yield from self._parquet_batches(stream, keys)
            except (pa.ArrowException, OSError) as error:
                raise self._damaged(error) from error

    def _text_batches(self, stream: IO[bytes], dialect: Dialect, keys: list[str]) -> Iterator[TableBatch]:
        reading = pyarrow.csv.ReadOptions(
            column_names=list(self.columns), use_threads=False, block_size=4 * BLOCK_BYTES
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=dialect.separator, newlines_in_values=True, invalid_row_handler=self._skip_misshapen
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.binary()),
            include_columns=keys,
            null_values=[""],
            strings_can_be_null=True,
        )
        decimal_commas = set(compress(self.columns, dialect.decimal_commas))
        stream.read(dialect.start)
        for block in self._blocks(stream):
            if not block.isascii():
                block = decode(block).encode()
            table = pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
            yield TableBatch(table, decimal_commas)

    def _blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        """Runs of whole rows."""
        rest, total = b"", 0
        while fresh := stream.read(BLOCK_BYTES):
            total += len(fresh)
            self.part.check_expansion(total)
            block = rest + fresh
            cut = _last_row_end(block) if len(fresh) == BLOCK_BYTES else len(block)
            rest = block[cut:]
            if len(rest) > HEAD_BYTES:
                raise EdgeIdsError(f"{self.part} has a line of over {HEAD_BYTES >> 20} MB, the limit.")
            if cut:
                yield block[:cut]
        if rest:
            yield rest

    def _skip_misshapen(self, row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(" \t,;|`\x1a"):
            self.misshapen += len(row.text.splitlines())  # a stray quote swallows many
            self.first_misshapen = self.first_misshapen or row.text[:60]
        return "skip"

    def _parquet_batches(self, stream: IO[bytes], keys: list[str]) -> Iterator[TableBatch]:
        file = self._parquet(stream)
        stored = dict(zip(self.columns, file.schema_arrow.names, strict=True))
        names = [stored[column] for column in keys]
        for rows in file.iter_batches(_PARQUET_CELLS // len(keys), columns=names, use_threads=False):
            yield TableBatch(pa.table([_plain(rows[name]) for name in names], keys))

    def _parquet(self, stream: IO[bytes]) -> pyarrow.parquet.ParquetFile:
        try:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            names = file.schema_arrow.names
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self._damaged(error) from error
        self.part.check_expansion(file.metadata.num_rows * len(names))
        if len(names) > MAX_COLUMNS or len(set(names)) < len(names):
            raise EdgeIdsError(f"{self.part} repeats a column name or has over {MAX_COLUMNS:,} columns.")
        return file

    def _damaged(self, error: Exception) -> EdgeIdsError:
        return EdgeIdsError(f"{self.part} is cut off or damaged ({str(error)[:120]}); get a fresh copy.")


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


def _last_row_end(block: bytes) -> int:
    """Just past the last line end that is outside quotes, or else past the last of all."""
    ending = b"\n" if b"\n" in block[-HEAD_BYTES:] else b"\r"
    last = cut = block.rfind(ending)
    quotes = block.count(b'"', 0, cut) if b'"' in block else 0
    while quotes % 2 and cut > max(0, last - HEAD_BYTES // 2):
        earlier = block.rfind(ending, 0, cut)
        quotes -= block.count(b'"', max(0, earlier), cut)
        cut = earlier
    return (last if quotes % 2 else cut) + 1


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers as they are, the rest as text, so a time never passes for a number. Lists are left empty."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return cells
    if pa.types.is_nested(kind):
        return pa.nulls(len(cells), pa.binary())
    return cells.cast(pa.string()).cast(pa.binary())
