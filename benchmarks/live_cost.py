"""What the daemon and its peers cost while all of them watch the same cable between two new namespaces."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import click

from benchmarks import loads
from benchmarks.harness import Bench, table
from benchmarks.loads import Cable
from benchmarks.sensors import OURS, SENSORS, Sensor
from benchmarks.shapes import capture
from edge_ids.daemon.status_socket import ask
from tests.support.network import Host

_START_SECONDS, _WARMING_SECONDS, _SECONDS_A_REPEAT = 6, 6, 5
# Title: the load, and whether segments are offloaded. What leaves flows behind comes last.
CASES: dict[str, tuple[Callable[[Cable, float], None], bool]] = {
    "Idle": (loads.idle, False),
    "A quiet site of 50 devices": (loads.quiet_site, False),
    "One 1 Gbit/s stream": (loads.stream, False),
    "The same, offloaded": (loads.stream, True),
    "1 Gbit/s in 32 streams": (partial(loads.stream, streams=32), False),
    "2,000 connections a second": (loads.connections, False),
    "The same, offloaded ": (loads.connections, True),
    f"A spoofed flood of {loads.FLOOD_RATE:,} packets a second": (loads.flood, False),
}


def _shares(sensors: dict[str, Sensor], load: Callable[[float], None], seconds: float) -> dict[str, float]:
    """Of a core, in the middle of the load."""

    def read(delay: float) -> tuple[float, dict[str, float]]:
        time.sleep(delay)
        return time.monotonic(), {name: sensor.seconds() for name, sensor in sensors.items()}

    with ThreadPoolExecutor(1) as pool:
        readings = pool.map(read, (_WARMING_SECONDS, seconds))
        load(_WARMING_SECONDS + seconds + 1)
        (began, before), (ended, after) = readings
    return {name: (after[name] - before[name]) / (ended - began) for name in sensors}


def against_peers(bench: Bench) -> str:
    """Share of a core that `run` and its peers take on a live link, under each load. Needs root."""
    capture(bench, "flood")
    rows, lost_before = [], 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cable = Cable(bench, *(stack.enter_context(closing(Host(f"10.9.0.{number}"))) for number in (1, 2)))
        cable.sender.cable(cable.watched)
        sensors = {
            name: stack.enter_context(closing(Sensor(cable.watched, command, folder / name.strip("`"))))
            for name, command in SENSORS.items()
        }
        time.sleep(_START_SECONDS)
        for title, (load, offloaded) in CASES.items():
            cable.offload(offloaded)
            shares = _shares(sensors, partial(load, cable), _SECONDS_A_REPEAT * bench.repeat)
            ours, memory = shares.pop(OURS), sensors[OURS].peak_megabytes()
            cells = [f"**{share / ours:.1f}x** ({share:.2%})" for share in shares.values()]
            lost = ask(folder / "run").counters["kernel_drops"] - lost_before
            lost_before += lost
            peaks = f"{max(memory):.0f} MB, {sum(memory):.0f} MB"
            rows.append([title.strip(), f"{ours:.2%}", peaks, f"{lost:,}", *cells])
            click.echo(rows[-1], err=True)
    return table(["Load", OURS, "Its largest process, and all", "Packets lost", *list(SENSORS)[1:]], rows)
