"""Reads what is left of a damaged spool.

SQLite gives up at the first bad page, and all at once if that is the header or the table's root.
So each leaf page is opened as a database of its own, behind a sound first page.
See https://sqlite.org/fileformat2.html.
"""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

PAGE_BYTES = 4096
_LEAF, _INTERIOR = 0x0D, 0x05
_MAGIC = b"SQLite format 3\0"
_FREE_LIST_AT, _APPLICATION_ID_AT = 32, 68


def lenient_text(text: bytes) -> str:
    """So that a garbled topic spoils its own row, and not the query."""
    return text.decode(errors="replace")


class Salvage:
    """Iterate for the readable rows. `expected` then says how many there were."""

    def __init__(self, path: Path, schema: str) -> None:
        self.expected = 0
        self._path = path
        with closing(sqlite3.connect(":memory:")) as empty:
            empty.executescript(f"PRAGMA page_size = {PAGE_BYTES}; {schema}")
            self._first_page = empty.serialize()[:PAGE_BYTES]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        found = leaves = bad_leaves = 0
        with self._path.open("rb") as file:
            header = file.read(PAGE_BYTES)
            header = header if header.startswith(_MAGIC) and len(header) == PAGE_BYTES else self._first_page
            free = _free_pages(file, header)
            file.seek(PAGE_BYTES)
            for number, page in enumerate(iter(lambda: file.read(PAGE_BYTES), b""), start=2):
                if number not in free and page[0] != _INTERIOR:
                    rows = self._rows(page) if page[0] == _LEAF else []
                    found, leaves = found + len(rows), leaves + bool(rows)
                    bad_leaves += not rows and number > 2  # page 2 is the root
                    yield from rows
        # The spool keeps its count in the header. Where that is missing, a bad page counts as a usual one.
        (counted,) = struct.unpack_from(">i", header, _APPLICATION_ID_AT)
        self.expected = counted or found + bad_leaves * round(found / leaves if leaves else 1)

    def _rows(self, leaf: bytes) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
            database.text_factory = lenient_text
            database.deserialize(self._first_page + leaf.ljust(PAGE_BYTES, b"\0"))
            rows.extend(database.execute("SELECT * FROM messages"))
        return rows


def _free_pages(file: BinaryIO, header: bytes) -> set[int]:
    """They may still hold messages that were delivered long ago."""
    free: set[int] = set()
    (trunk,) = struct.unpack_from(">I", header, _FREE_LIST_AT)
    with suppress(struct.error):
        while trunk and trunk not in free:
            free.add(trunk)
            file.seek((trunk - 1) * PAGE_BYTES)
            trunk, count, *listed = struct.unpack(f">{PAGE_BYTES // 4}I", file.read(PAGE_BYTES))
            free.update(listed[:count] if count <= len(listed) else ())
    return free
