"""Messages on their way to the broker: a bounded queue in SQLite that outlives the process."""

import logging
import re
import sqlite3
import threading
from collections.abc import Collection, Iterable
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt.salvage import PAGE_BYTES, Salvage, lenient_text
from edge_ids.outputs.mqtt.topics import Message

SPOOL_FILE = "spool.sqlite"
FORMAT_VERSION = 1
MAX_UNSAVED = 1000
_SCHEMA = "CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB);"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TOPIC = re.compile(r"[\w./-]+", re.ASCII)
_log = logging.getLogger(__name__)


class _GarbledError(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


class Spool:
    """Safe to share between threads. With no path it lives in memory.

    No method raises for a failing disk: changes wait in memory, where the publisher still finds them.
    When the spool is full, the oldest message goes.
    """

    def __init__(self, path: Path | None, limit: int) -> None:
        self.limit = limit
        self.dropped = 0
        self.failures = 0
        self.problem = ""  # why the latest changes are not on disk
        self._path = path
        self._lock = threading.Lock()
        self._unsaved: dict[int, Message] = {}
        self._delivered: set[int] = set()  # still on disk
        self._opening_problem = ""
        self._stored = self._newest = 0
        self._open()
        self._ids = count(self._newest + 1)

    def __len__(self) -> int:
        return max(self._stored - len(self._delivered), 0) + len(self._unsaved)

    def add(self, messages: Iterable[Message]) -> None:
        with self._lock:
            self._unsaved.update((next(self._ids), message) for message in messages)
            self._save()

    def remove(self, ids: Iterable[int]) -> None:
        with self._lock:
            self._delivered.update(number for number in ids if not self._unsaved.pop(number, None))
            self._save()

    def save(self) -> None:
        """Try again what the disk refused."""
        with self._lock:
            self._save()

    def after(
        self, last_id: int, most: int, skipped_topics: Collection[str] = ()
    ) -> list[tuple[int, Message]]:
        """The oldest messages that came after `last_id`, with their ids."""
        with self._lock:
            found = []
            for _ in range(2):  # the second time from what was salvaged
                try:
                    found = self._read(last_id, most, skipped_topics)
                    break
                except sqlite3.Error as error:
                    self._fail(error)
            for number, message in self._unsaved.items():
                if number > last_id and message.topic not in skipped_topics:
                    found.append((number, message))
        return found[:most]

    def close(self) -> None:
        with self._lock:
            self._save()
            self._database.close()

    def _read(self, last_id: int, most: int, skipped_topics: Collection[str]) -> list[tuple[int, Message]]:
        places = ", ".join("?" * len(skipped_topics))
        query = f"SELECT * FROM messages WHERE id > ? AND topic NOT IN ({places}) ORDER BY id"
        with closing(self._database.execute(query, (last_id, *skipped_topics))) as rows:
            waiting = list(islice((row for row in rows if row[0] not in self._delivered), most))
        if not all(map(_is_sound, waiting)):
            raise _GarbledError("a message is garbled")
        return [(number, Message(topic, payload)) for number, topic, payload in waiting]

    def _save(self) -> None:
        if not self._unsaved and not self._delivered:
            self.problem = self._opening_problem
            return
        try:
            with self._database as database:
                gone = database.executemany(
                    "DELETE FROM messages WHERE id = ?", zip(self._delivered)
                ).rowcount
                rows = ((number, *message) for number, message in self._unsaved.items())
                database.executemany("INSERT INTO messages VALUES (?, ?, ?)", rows)
                stored = self._stored - gone + len(self._unsaved)
                excess = max(stored - (MAX_UNSAVED if self._opening_problem else self.limit), 0)
                oldest = "SELECT id FROM messages ORDER BY id LIMIT ?"
                database.execute(f"DELETE FROM messages WHERE id IN ({oldest})", (excess,))
                database.execute(f"PRAGMA application_id = {stored - excess}")  # tells `Salvage` the loss
        except sqlite3.Error as error:
            self._fail(error)
            for number in list(self._unsaved)[:-MAX_UNSAVED]:
                del self._unsaved[number]
                self.dropped += 1
        else:
            self._stored, self.problem = stored - excess, self._opening_problem
            self.dropped += excess
            self._unsaved.clear()
            self._delivered.clear()

    def _fail(self, error: sqlite3.Error) -> None:
        self.failures += 1
        self.problem = f"Cannot use {self._path}: {error}; alerts wait in memory until it works again."
        if _is_damage(error):
            self._database.close()
            self._open(damaged=True)

    def _open(self, damaged: bool = False) -> None:
        try:
            if damaged and self._path:
                self._start_anew(self._path)
            else:
                self._connect(self._path)
        except (sqlite3.Error, OSError) as error:
            if _is_damage(error) and not damaged:
                self._open(damaged=True)
                return
            self.problem = self._opening_problem = (
                f"Cannot open {self._path}: {error}; alerts wait in memory only, so fix the disk and restart."
            )
            self._connect(None)

    def _start_anew(self, path: Path) -> None:
        self.failures += 1
        aside = path.replace(path.with_suffix(".damaged"))
        self._connect(path)
        salvage = Salvage(aside, _SCHEMA)
        with self._database as database:
            rows = (row for row in salvage if _is_sound(row))
            self._stored = database.executemany(
                "INSERT OR IGNORE INTO messages VALUES (?, ?, ?)", rows
            ).rowcount
            database.execute(f"PRAGMA application_id = {self._stored}")
            (self._newest,) = database.execute("SELECT coalesce(max(id), 0) FROM messages").fetchone()
        lost = max(salvage.expected - self._stored, 0)
        self.dropped += lost
        self.problem = ""
        _log.error(
            "The spool was damaged: %d messages saved, %d lost. It is kept as %s.", self._stored, lost, aside
        )

    def _connect(self, path: Path | None) -> None:
        database = sqlite3.connect(path or ":memory:", timeout=1, check_same_thread=False)
        database.text_factory = lenient_text
        try:
            # With an exclusive lock the log needs no shared-memory file, which a full disk could not hold.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT_VERSION):
                raise EdgeIdsError(
                    f"{path} has spool format {version}, but this version reads {FORMAT_VERSION}; "
                    "run the version that wrote it, or move the file away."
                )
            database.executescript(
                f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                f"PRAGMA wal_autocheckpoint = 256; {_SCHEMA}"
            )
            if not version:
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            totals = database.execute("SELECT count(*), coalesce(max(id), 0) FROM messages").fetchone()
        except (sqlite3.Error, EdgeIdsError):
            database.close()
            raise
        self._database = database
        self._stored, self._newest = totals


def _is_sound(row: tuple[Any, ...]) -> bool:
    _, topic, payload = row
    return (
        isinstance(topic, str)
        and isinstance(payload, bytes)
        and bool(_TOPIC.fullmatch(topic))
        and _is_json(payload)
    )


def _is_json(payload: bytes) -> bool:
    try:
        msgspec.json.decode(payload)
    except ValueError:
        return False
    return True


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
