"""The thread that stands between the daemon and the disk. No method waits for it, but for `flush`."""

import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edge_ids.errors import EdgeIdsError
from edge_ids.site.device import Device
from edge_ids.site.store import decisions, history, inventory
from edge_ids.site.store.database import DAMAGED_FILE, STORE_FILE, Database, connect, is_damage, salvage
from edge_ids.site.store.evidence_files import EVIDENCE_FOLDER, EvidenceFolder

MAX_UNSAVED = 10_000  # changes
MAX_UNSAVED_CAPTURES = 64
_LOOK_SECONDS = 1.0  # between two looks for new mutes and blocks
_BATCH_SECONDS, _RETRY_SECONDS = 0.5, 5.0
_SLOW_SECONDS, _CLOSE_SECONDS = 30, 10
_NOTICE_SECONDS = 300  # a loss stays a problem this long
_STAMP_GRAIN_NS = 2 * 10**9  # a file may change again this soon and keep its time of change

Change = Callable[[Database], object]


class Limits(NamedTuple):
    store_bytes: int
    evidence_bytes: int
    history_ms: int


@dataclass(frozen=True)
class Recalled:
    """What the last run left."""

    devices: list[Device]
    memory: dict[str, bytes]
    endings: list[dict[str, Any]]
    time: int  # up to which it had seen the traffic


def _recall(database: Database) -> Recalled:
    devices, note = inventory.devices(database), inventory.sensor_note(database)
    return Recalled(devices, inventory.memory(database), history.endings(database), note.time if note else 0)


class Writer:
    """A change that the disk refuses is tried again, and a later one with its key takes its place."""

    def __init__(self, state_dir: Path, limits: Limits) -> None:
        self.limits = limits
        self.now = 0  # the sensor's time, by which incidents grow old
        self.recalled: Recalled | None = None
        self.has_tried = threading.Event()  # to read what the last run left
        self.decided = decisions.Decided()
        self.failures = self.lost = 0
        self.rebuilds = 0  # rises when the file is a new one, which lacks what is in memory
        self._state_dir, self._path = state_dir, state_dir / STORE_FILE
        self._changes: dict[Hashable, Change] = {}
        self._captures: dict[str, bytes] = {}
        self._evidence: EvidenceFolder | None = None
        self._turn = threading.Condition()
        self._rounds = self._wanted_rounds = 0
        self._has_recalled = self._is_closing = self._has_ended = False
        self._stamp: object = None
        self._failed: dict[str, str] = {}
        self._notice, self._noticed_at = "", 0.0
        self._round_began = time.monotonic()
        threading.Thread(target=self._run, name="store", daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return len(self._changes) > MAX_UNSAVED // 2 or len(self._captures) > MAX_UNSAVED_CAPTURES // 4

    def put(self, key: Hashable, change: Change) -> None:
        self._queue(self._changes, key, change, MAX_UNSAVED)

    def put_capture(self, incident_id: str, capture: bytes) -> None:
        self._queue(self._captures, incident_id, capture, MAX_UNSAVED_CAPTURES)

    def problem(self) -> str:
        if self._has_ended and not self._is_closing:
            return "The site store is no longer written; report the traceback in the log, and restart."
        if time.monotonic() - self._round_began > _SLOW_SECONDS:
            return f"{self._path} has not answered for over {_SLOW_SECONDS} s; check its disk."
        is_fresh = time.monotonic() - self._noticed_at < _NOTICE_SECONDS
        return next(iter(self._failed.copy().values()), self._notice if is_fresh else "")

    def flush(self, seconds: float) -> bool:
        """Wait until all that was put has been tried. Returns whether it was saved."""
        with self._turn:
            self._wanted_rounds = wanted = self._rounds + 2  # the one under way may have missed it
            self._turn.notify_all()
            self._turn.wait_for(lambda: self._rounds >= wanted or self._has_ended, seconds)
            return self._rounds >= wanted and not self._failed

    def close(self, seconds: float = _CLOSE_SECONDS) -> None:
        self.flush(seconds)
        with self._turn:
            self._is_closing = True
            self._turn.notify_all()

    def _queue(self, waiting: dict[Any, Any], key: Hashable, value: object, most: int) -> None:
        with self._turn:
            waiting[key] = value
            if len(waiting) > most:
                del waiting[next(iter(waiting))]
                self.lost += 1
                self._note("Changes to the site store were lost lately, as its disk is too slow or failing.")
            self._turn.notify_all()

    def _note(self, notice: str) -> None:
        self._notice, self._noticed_at = notice, time.monotonic()

    def _run(self) -> None:
        try:
            self._attempt(self._path, self._exchange)
            self.has_tried.set()
            self._attempt(self._path, self._check)
            self._work()
        finally:
            with self._turn:
                self._has_ended = True
                self._turn.notify_all()

    def _check(self) -> None:
        """Damage among old incidents would otherwise show only to the commands, which cannot mend it."""
        with closing(connect(self._state_dir, create=True)) as database:
            is_sound = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
        if not is_sound:
            self._start_anew()

    def _work(self) -> None:
        while not self._is_closing:
            self._round_began = time.monotonic()
            had_work = bool(self._changes or self._captures)
            self._attempt(self._state_dir / EVIDENCE_FOLDER, self._save_captures)
            self._attempt(self._path, self._exchange)
            pause = _RETRY_SECONDS if self._failed else _BATCH_SECONDS if had_work else 0
            with self._turn:
                self._rounds += 1
                self._turn.notify_all()
                if pause:
                    self._turn.wait_for(self._is_urged, pause)
                else:
                    self._turn.wait_for(
                        lambda: self._is_urged() or self._changes or self._captures, _LOOK_SECONDS
                    )

    def _is_urged(self) -> bool:
        return self._is_closing or self._rounds < self._wanted_rounds

    def _attempt(self, place: Path, step: Callable[[], None]) -> None:
        try:
            try:
                step()
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                self._start_anew()
                step()
        except (sqlite3.Error, OSError, EdgeIdsError) as error:
            self.failures += 1
            cause = getattr(error, "strerror", None) or error
            self._failed[place.name] = (
                str(error)
                if isinstance(error, EdgeIdsError)
                else f"Cannot write {place}: {cause}; changes wait in memory until it works again."
            )
        else:
            self._failed.pop(place.name, None)

    def _start_anew(self) -> None:
        self.failures += 1
        saved = salvage(self._state_dir)
        self.rebuilds += 1
        self._note(
            f"The site store was damaged, and {saved:,} of its records were saved into a new one; "
            f"the old file is kept as {DAMAGED_FILE}."
        )

    def _save_captures(self) -> None:
        self._evidence = self._evidence or EvidenceFolder(self._state_dir)
        self._evidence.shrink_to(self.limits.evidence_bytes)
        with self._turn:
            captures = self._captures.copy()
        for incident_id, capture in captures.items():
            self._evidence.save(incident_id, capture)
            self._evidence.shrink_to(self.limits.evidence_bytes)
            self._strike_off(self._captures, {incident_id: capture})

    def _exchange(self) -> None:
        """The file is opened anew each time, so it may be deleted or replaced while the daemon runs."""
        with self._turn:
            changes = self._changes.copy()
        stamp = self._file_stamp()
        if not changes and stamp and stamp == self._stamp:
            return
        if self._has_recalled and not self._path.exists():
            self.rebuilds += 1
        with closing(connect(self._state_dir, create=True)) as database:
            if not self._has_recalled:
                self.recalled, self._has_recalled = _recall(database), True
            self._read_decisions(database)  # first, so that a full disk does not hold a mute back
            self._stamp = stamp
            if changes:
                self._commit(database, changes)

    def _file_stamp(self) -> object:
        """Changes when the file does, and once more when a second change can no longer hide in its time."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        is_recent = abs(time.time_ns() - status.st_mtime_ns) < _STAMP_GRAIN_NS
        return status.st_ino, status.st_mtime_ns, is_recent

    def _read_decisions(self, database: Database) -> None:
        if (decided := decisions.decided(database)) != self.decided:
            self.decided = decided

    def _commit(self, database: Database, changes: dict[Hashable, Change]) -> None:
        limits = self.limits
        with database:
            database.execute("BEGIN IMMEDIATE")
            for change in changes.values():
                change(database)
            gone = history.prune(database, self.now - limits.history_ms, limits.store_bytes)
            if inventory.shed_devices(database, limits.store_bytes):
                self._note("The site store has no room for all devices; raise store_megabytes.")
        self._strike_off(self._changes, changes)
        if self._evidence:
            self._evidence.discard(gone)

    def _strike_off(self, waiting: dict[Any, Any], done: dict[Any, Any]) -> None:
        with self._turn:
            for key, value in done.items():
                if waiting.get(key) is value:
                    del waiting[key]
