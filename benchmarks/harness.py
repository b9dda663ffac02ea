"""Runs whole processes, measures them, and lays out the results as the docs hold them."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

EDGE_IDS = str(Path(sys.executable).with_name("edge-ids"))
ROOT = Path(__file__).parents[1]
_LONG_RUN_SECONDS = 8.0

Command = Sequence[str | int | Path]


@dataclass(frozen=True)
class Usage:
    seconds: float  # user and system CPU time, children included
    megabytes: float  # peak resident memory of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f} s, {self.megabytes:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    work: Path  # keeps generated captures and models between runs
    data: Path | None
    repeat: int
    older: Path | None = None  # holds the packages of an earlier version, to compare with

    def measure(self, command: Command) -> Usage:
        """The least CPU time and the most memory of the runs. A long run is repeated only once."""
        click.echo(" ".join(map(str, command)), err=True)
        runs = [run_once(command)]
        while len(runs) < (self.repeat if runs[0].seconds < _LONG_RUN_SECONDS else min(self.repeat, 2)):
            runs.append(run_once(command))
        return Usage(min(run.seconds for run in runs), max(run.megabytes for run in runs))

    def public(self, path: str) -> Path:
        if not self.data:
            raise click.UsageError("This suite needs the public captures and tables; give --data.")
        return self.data / path


def run_once(command: Command) -> Usage:
    """Run in an empty folder, so that what the command writes there is thrown away."""
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as peak:
        # A direct child would inherit this process's peak memory; GNU time's child does not.
        timed = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        before = _children_seconds()
        result = subprocess.run(
            timed, cwd=folder, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        if result.returncode:
            raise click.ClickException(f"{command[0]} failed: {result.stderr[-2000:]}")
        return Usage(_children_seconds() - before, int(peak.read()) * 1024 / 1e6)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def environment() -> dict[str, str]:
    """Without the user's own settings, with bytecode cached as after pip, and with this package in reach."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("EDGE_IDS_", "PYTHON"))}
    return kept | {"PYTHONPATH": str(ROOT)}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
