"""The highest packet rate that is metered without loss, on a veth between two new network namespaces."""

import json
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import click

from benchmarks.harness import Bench, Command, table
from benchmarks.peers import NFSTREAMER
from benchmarks.sender import Sender
from benchmarks.sensors import OURS, SENSORS, Sensor
from benchmarks.shapes import SHAPES, capture
from tests.support.network import Host

_SECONDS = 5  # many times what the kernel's buffer holds at these rates
_FIRST_RATE, _LAST_RATE = 50_000, 6_400_000
_START_SECONDS, _DRAIN_SECONDS = 3, 1.5


def _our_drops(lines: list[str]) -> int:
    return int(json.loads(lines[-1])["stats"]["capture"]["kernel_drops"])


def _stock_drops(lines: list[str]) -> int:
    report = json.loads(lines[-1])
    if not report["packets_processed"]:
        raise click.ClickException("NFStreamer saw no packet.")
    return int(report["packets_dropped_filtered_by_kernel"])


# Each sensor's command, and how its output tells what the kernel dropped.
Contender = tuple[Command, Callable[[list[str]], int]]
_SENSORS: dict[str, Contender] = {
    OURS: (SENSORS[OURS], _our_drops),
    "NFStreamer": ([*NFSTREAMER, "eth0"], _stock_drops),
}


def _trial(sensor: Contender, sender: Sender, rate: int) -> tuple[float, int]:
    """The rate that the sender reached, and the packets dropped."""
    command, drops = sensor
    with ExitStack() as stack:
        source, receiver = (stack.enter_context(closing(Host(f"10.9.0.{number}"))) for number in (1, 2))
        source.cable(receiver, addressed=False)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        wire = stack.enter_context(source.socket(socket.AF_PACKET, socket.SOCK_RAW))
        wire.bind(("eth0", 0))
        with closing(Sensor(receiver, command, folder)) as running:
            time.sleep(_START_SECONDS)
            reached = sender.send(wire, rate, _SECONDS)
            time.sleep(_DRAIN_SECONDS)
        return reached, drops(running.lines())


def _highest_rate(sensor: Contender, sender: Sender) -> tuple[float, bool]:
    """Double the rate until packets are lost, then bisect twice. Also: whether the sender was the limit."""
    best, rate, failed, bisections = 0.0, _FIRST_RATE, 0, 2
    while rate <= _LAST_RATE and bisections >= 0:
        reached, dropped = _trial(sensor, sender, rate)
        click.echo(f"{sensor[0][0]}: {reached:,.0f} packets a second, {dropped:,} dropped", err=True)
        if dropped:
            failed = rate
        elif reached < 0.9 * rate:
            return reached, True
        else:
            best = reached
        bisections -= bool(failed)
        rate = round((best + failed) / 2) if failed else 2 * rate
    return best, False


def loss_free_rate(bench: Bench) -> str:
    """Packets a second that `run` and NFStreamer take from a veth without loss. Needs root."""
    rows = []
    for name in ("mixed", "flood"):
        sender = Sender(capture(bench, name))
        results = [_highest_rate(sensor, sender) for sensor in _SENSORS.values()]
        cells = [f"{round(rate, -3):,.0f}{' (all that was sent)' * limited}" for rate, limited in results]
        rows.append([SHAPES[name].title, *cells, f"**{results[0][0] / max(results[1][0], 1):.1f}x**"])
    return table(["Traffic, looped", *_SENSORS, "Ratio"], rows)
