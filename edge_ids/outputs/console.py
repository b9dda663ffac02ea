"""Alerts on standard output, as table rows or as JSON."""

import os

import click

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs import table
from edge_ids.outputs.eve import Record, encode
from edge_ids.outputs.sink import Run, Sink
from edge_ids.settings import Settings

_STDOUT = 1


class Console(Sink[Run]):
    subject = "standard output"

    @staticmethod
    def plan(settings: Settings, run: Run) -> Run:
        return run

    def __init__(self, plan: Run, run: Run) -> None:
        self._as_json = run.as_json
        self._print = _print_unbuffered if run.live else click.echo
        self._header = [] if run.live else [table.HEADER]  # a journal needs none

    def send(self, records: list[Record]) -> None:
        if self._as_json:
            lines = [encode(each).decode() for each in records if each["event_type"] in ("alert", "stats")]
        elif lines := [table.row(each) for each in records if each["event_type"] == "alert"]:
            lines, self._header = self._header + lines, []
        for line in lines:
            self._print(line)


def _print_unbuffered(line: str) -> None:
    """Python's own stream has a lock, which a thread that waits for a reader would hold at exit."""
    rest = f"{line}\n".encode()
    try:
        while rest:
            rest = rest[os.write(_STDOUT, rest) :]
    except OSError as error:
        raise EdgeIdsError(f"Cannot write to standard output: {error.strerror}; check its reader.") from error
