"""Appends alerts to a file. It is opened for each write, so logrotate needs no signal."""

import os
from pathlib import Path

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.eve import Record, encode
from edge_ids.outputs.health_report import Report
from edge_ids.outputs.sink import Run, Sink
from edge_ids.settings import Settings


class EveFile(Sink[Path]):
    subject = "EVE file"

    @staticmethod
    def plan(settings: Settings, run: Run) -> Path | None:
        path = settings.eve_file if run.asks_for("eve_file") else None
        if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
            raise EdgeIdsError(
                f"Cannot write the EVE file {path}; name a file in a writable folder that exists."
            )
        return path

    def __init__(self, plan: Path, run: Run) -> None:
        self._path = plan
        self._create()

    def send(self, records: list[Record]) -> None:
        if lines := b"".join(encode(each) + b"\n" for each in records if each["event_type"] == "alert"):
            self._append(lines)

    def review(self, report: Report) -> None:
        self._create()

    def _create(self) -> None:
        """Wazuh starts at the end of a file that it finds, so the file must precede its first alert."""
        if not self._path.exists():
            self._append(b"")

    def _append(self, lines: bytes) -> None:
        """Write all the lines or none."""
        path = self._path
        try:
            with open(
                path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o640)
            ) as file:
                if (written := file.write(lines)) < len(lines):
                    file.truncate(file.tell() - written)
                    raise EdgeIdsError(f"Cannot write {path}: the disk is full; free some space.")
        except OSError as error:
            raise EdgeIdsError(
                f"Cannot write {path}: {error.strerror}; check eve_file and its disk."
            ) from error
