"""Opens the site store, for the daemon and for commands that run beside it as another user."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_ids.errors import EdgeIdsError

T = TypeVar("T")
Database = sqlite3.Connection

STORE_FILE = "site.sqlite"
DAMAGED_FILE = "site.damaged"
FORMAT_VERSION = 1
_LOCK_SECONDS = 5
_TABLES = {
    "incidents": (
        "id TEXT NOT NULL UNIQUE, time INTEGER, last_seen INTEGER, class TEXT, severity INTEGER, "
        "src_ip TEXT, dest_ip TEXT, src_mac TEXT, dest_mac TEXT, ending TEXT, record TEXT"
    ),
    "devices": "key TEXT PRIMARY KEY, last_seen INTEGER, record TEXT",
    "memory": "name TEXT PRIMARY KEY, content BLOB",
    "mutes": "id TEXT PRIMARY KEY, until INTEGER, hidden INTEGER, record TEXT",
    "blocks": "host TEXT PRIMARY KEY, until INTEGER, record TEXT",
    "notes": "name TEXT PRIMARY KEY, record TEXT",
}
_INDEXES = {"by_time": "incidents (time)", "still_open": "incidents (time) WHERE ending IS NOT NULL"}


def make_private(path: Path, owner: os.stat_result, folder: int | None = None) -> int:
    """Open a new file for writing. It belongs to the state folder's owner, even when root makes it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640, dir_fd=folder)
    give_to(descriptor, owner)
    return descriptor


def give_to(descriptor: int, owner: os.stat_result) -> None:
    if os.geteuid() == 0:
        with suppress(PermissionError):  # a file system without owners
            os.fchown(descriptor, owner.st_uid, owner.st_gid)


def connect(state_dir: Path, create: bool = False) -> Database:
    """With a rollback journal, because a reader who cannot write the folder could not open a WAL."""
    path = state_dir.resolve() / STORE_FILE
    if create and not os.path.lexists(path):
        state_dir.mkdir(0o750, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(make_private(path, state_dir.stat()))
    database = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=_LOCK_SECONDS)
    try:
        # The service's user owns the folder, and must not be able to point root at another file.
        database.text_factory = bytes
        if database.execute("PRAGMA database_list").fetchone()[2] != bytes(path):
            raise EdgeIdsError(f"{path} is a link; put the file itself there, or move the whole folder.")
        database.text_factory = lambda text: text.decode(errors="replace")
        database.execute("PRAGMA trusted_schema = OFF")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            _make_tables(database)
        elif version != FORMAT_VERSION:
            raise EdgeIdsError(
                f"{path} has store format {version}, but this version reads {FORMAT_VERSION}; "
                "run the version that wrote it, or move the file away."
            )
    except BaseException:
        database.close()
        raise
    return database


def _make_tables(database: Database) -> None:
    tables = "".join(f"CREATE TABLE IF NOT EXISTS {name} ({columns});" for name, columns in _TABLES.items())
    indexes = "".join(f"CREATE INDEX IF NOT EXISTS {name} ON {what};" for name, what in _INDEXES.items())
    database.executescript(
        f"PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE; {tables} {indexes} "
        f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    )


@contextmanager
def opened(state_dir: Path, create: bool = False) -> Iterator[Database]:
    """One transaction for a command. Keep it short: while it lasts, the daemon cannot save."""
    path = state_dir / STORE_FILE
    try:
        if not create or os.path.lexists(path):
            path.stat()
            if not os.access(path, os.R_OK):
                raise PermissionError
        with closing(connect(state_dir, create)) as database, database:
            yield database
    except sqlite3.Error as error:
        if is_damage(error):
            raise EdgeIdsError(f"{path} is damaged; restart the daemon, which saves what it can.") from error
        lacks_right = _code(error) == sqlite3.SQLITE_READONLY and os.geteuid()
        remedy = "use sudo" if lacks_right else "check its disk and try again"
        raise EdgeIdsError(f"Cannot use {path}: {error}; {remedy}.") from error
    except PermissionError:
        raise EdgeIdsError(f"No permission to use {path}; use sudo.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise EdgeIdsError(
            f"{state_dir} holds no site store; start the daemon, or give the --state-dir "
            "that it or 'replay --keep' filled."
        ) from None


def is_damage(error: Exception) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def salvage(state_dir: Path) -> int:
    """Move a damaged store aside, and start a new one from the rows that can be read. Returns how many."""
    aside = (state_dir / STORE_FILE).replace(state_dir / DAMAGED_FILE)
    (state_dir / f"{STORE_FILE}-journal").unlink(missing_ok=True)
    source = sqlite3.connect(f"{aside.absolute().as_uri()}?immutable=1", uri=True)
    with closing(source), closing(connect(state_dir, create=True)) as database, database:
        source.text_factory = database.text_factory
        source.execute("PRAGMA writable_schema = ON")  # or a file that was cut short is refused whole
        for table in _TABLES:
            for row in _readable_rows(source, table):
                database.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        return database.total_changes


def _readable_rows(source: Database, table: str) -> Iterator[tuple[object, ...]]:
    """From the first row on, and from the last row back, each until the damage is met."""
    for order in ("ASC", "DESC"):
        with suppress(sqlite3.Error):
            yield from source.execute(f"SELECT * FROM {table} ORDER BY rowid {order}")
            return


def used_bytes(database: Database) -> int:
    query = "SELECT (page_count - freelist_count) * page_size FROM "
    query += "pragma_page_count, pragma_freelist_count, pragma_page_size"
    return int(database.execute(query).fetchone()[0])


def as_text(record: object) -> str:
    return msgspec.json.encode(record).decode()


def decoded(rows: Iterable[tuple[str]], kind: type[T]) -> Iterator[T]:
    """SQLite keeps no checksums, so a record that the disk has garbled shows only here. It is left out."""
    decoder = msgspec.json.Decoder(kind)
    for (text,) in rows:
        try:
            record = decoder.decode(text)
        except (msgspec.DecodeError, TypeError):
            continue
        yield record
