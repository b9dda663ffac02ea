"""The daemon and its peers, each watching one interface of a host."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil

from benchmarks.harness import EDGE_IDS, Command, environment
from tests.support.network import Host

OURS = "`run`"
SENSORS: dict[str, Command] = {
    OURS: [EDGE_IDS, "run", "--interface", "eth0", "--json", "--state-dir", "."],
    "Suricata": ["suricata", "-k", "none", "-l", ".", "-S", os.devnull, "--af-packet=eth0"],
    "Argus": ["argus", "-X", "-i", "eth0", "-w", "flows"],
    "nfpcapd": ["nfpcapd", "-i", "eth0", "-w", "."],
}


class Sensor:
    def __init__(self, host: Host, command: Command, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._output, self._errors = folder / "output", folder / "errors"
        with host.entered(), self._output.open("w") as output, self._errors.open("w") as errors:
            self._process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=environment() | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def seconds(self) -> float:
        """CPU time so far, to the nanosecond: /proc counts in hundredths of a second."""
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in self._processes())

    def peak_megabytes(self) -> list[float]:
        """The most resident memory that each process has had."""
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._processes())
        return [int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 for status in statuses]

    def lines(self) -> list[str]:
        return self._output.read_text().splitlines()

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)  # the group that it leads, with its helpers
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _processes(self) -> list[psutil.Process]:
        if self._process.poll() is not None:
            raise click.ClickException(f"{self._process.args!r} ended: {self._errors.read_text()[-2000:]}")
        leader = psutil.Process(self._process.pid)
        return [leader, *leader.children(recursive=True)]
