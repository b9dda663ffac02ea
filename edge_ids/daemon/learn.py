"""Runs the pipeline on files or an interface with a learner looking on, and stores the baseline."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import click

from edge_ids.capture.files import CaptureFiles
from edge_ids.capture.live import LiveCapture
from edge_ids.daemon import heap
from edge_ids.daemon.signals import Requests
from edge_ids.decode.traffic import Traffic
from edge_ids.errors import EdgeIdsError
from edge_ids.flows.stream import timed
from edge_ids.incidents.wording import counted
from edge_ids.outputs.console import Console
from edge_ids.outputs.eve import Recorder
from edge_ids.outputs.sink import Run
from edge_ids.pipeline import Pipeline
from edge_ids.settings import Settings
from edge_ids.settings.setup import load_setup
from edge_ids.site.baseline import BASELINE_FILE, Baseline
from edge_ids.site.devices import MAX_DEVICES
from edge_ids.site.learning import Learner
from edge_ids.storage import replace_file

_DAY_SECONDS = 86_400


def learn(paths: Sequence[Path], seconds: float | None, out: Path | None, settings: Settings) -> None:
    if out is None:
        settings.state_dir.mkdir(parents=True, exist_ok=True)
        out = settings.state_dir / BASELINE_FILE
    if out.resolve() in [path.resolve() for path in paths]:
        raise click.UsageError(f"--out would overwrite the capture {out}; give another name.")
    # Before a day of learning, and not after it.
    if not os.access(out if out.exists() and not out.is_file() else out.parent, os.W_OK):
        raise EdgeIdsError(f"{out.parent} is not a folder that you can write to; give another --out.")
    heap.reuse_freed_memory()
    pipeline = Pipeline(*load_setup(settings, None), witness=lambda _, evidence: learner.observe(evidence))
    learner = Learner(pipeline.site)
    files, console = CaptureFiles(paths), Console(Run(live=False), Run(live=False))
    with ExitStack() as resources:
        if seconds:
            live = resources.enter_context(LiveCapture(settings.interface, settings.bpf))
            live.require_interface()
            recorder, batches = Recorder(settings.sensor, "", live.wall_time), _watch(live, seconds)
        else:
            recorder, batches = Recorder(settings.sensor, "", files.wall_time), timed(files)
        for traffic, now in batches:
            console.send(recorder.records(events := pipeline.feed(traffic, now, urgent=bool(seconds))))
            learner.hear(events)
    console.send(recorder.records(events := pipeline.finish()))
    learner.hear(events)

    baseline = learner.baseline()
    if files.damage:
        raise EdgeIdsError("\n".join([*files.damage, f"{out} was not written."]))
    if not baseline.device_count:
        raise EdgeIdsError(
            "No local device opened a flow, so there is nothing to learn; if yours have public addresses, "
            "give --home-network."
        )
    # Root may learn what the service's own user reads.
    replace_file(out, baseline.content.encode(), mode=0o644)
    click.echo("\n".join(_describe(baseline, out)))
    if pipeline.counters()["refused_devices"]:
        click.echo(
            f"Some devices were left out, as there is room for {MAX_DEVICES:,}; narrow --home-network."
        )


def _watch(live: LiveCapture, seconds: float) -> Iterator[tuple[Traffic, int]]:
    requests, end = Requests(), time.monotonic() + seconds
    click.echo("Learning. Ctrl-C stops early and keeps what is learned.", err=True)
    while time.monotonic() < end and not requests.stop:
        yield live.poll()
    yield from live.drain()


def _describe(baseline: Baseline, out: Path) -> Iterator[str]:
    for routine in baseline.routines:
        yield (
            f"Usual here, and no longer an alert: what looks like {routine.family} "
            f"from {routine.src_ip} to {routine.dest_ip} port {routine.port}."
        )
    devices, hours = counted(baseline.device_count, "device"), baseline.learned_seconds / 3600
    yield f"Learned the habits of {devices} from {hours:.2f} hours into {out}."
    if baseline.learned_seconds < _DAY_SECONDS:
        yield "What a device does only once a day may raise an anomaly: learn for a day or more."
