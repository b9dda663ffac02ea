"""The daemon's pipeline on capture files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from edge_ids.capture.files import CaptureFiles
from edge_ids.daemon import heap
from edge_ids.decode.traffic import Traffic
from edge_ids.flows.stream import timed
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Record, Recorder, stats, timestamp
from edge_ids.outputs.sink import Run
from edge_ids.outputs.sinks import plan_sinks
from edge_ids.pipeline import Pipeline
from edge_ids.settings import Settings
from edge_ids.settings.setup import load_setup

if TYPE_CHECKING:
    from edge_ids.response.keeper import Keeper

LONGEST_PAUSE_SECONDS = 5.0  # a longer silence, such as between two recordings, is cut to this
_TICK_SECONDS = 0.1
_LONG_BATCHES = 3  # a shorter replay is over before its memory matters
# For each counter that is not zero, the summary names what it counts and what became of that.
_REMARKS = {
    "undecoded": ("packet", "not IP or not decoded"),
    "ignored_flows": ("flagged flow", "ignored by rule"),
    "usual_flows": ("flagged flow", "usual at this site"),
    "evicted_flows": ("flow", "evicted from a full table"),
    "evicted_hosts": ("host record", "evicted from a full table"),
    "shed_evidence": ("clue", "shed from a full table"),
    "dissector_crashes": ("restart", "of the dissector"),
    "unparsed_packets": ("packet", "over the budget for parsing"),
}


def replay(
    paths: Sequence[Path],
    settings: Settings,
    speed: float | None,
    as_json: bool,
    flags: frozenset[str] = frozenset(),
    keep: Path | None = None,
) -> list[str]:
    """Print the alerts and a summary. Returns a sentence for each damage in the files.

    `flags` names the settings that the command line gave, as only those may choose other outputs.
    """
    heap.reuse_freed_memory()
    captures = CaptureFiles(paths)
    setup = load_setup(settings, settings.baseline)
    pipeline = Pipeline(*setup, wall_time=captures.wall_time)
    only_file = click.format_filename(paths[0]) if len(paths) == 1 else None
    identity = repr([_identity(path) for path in paths] if keep else paths)
    recorder = Recorder(
        settings.sensor, setup.model.digest, captures.wall_time, identity, capture_file=only_file
    )
    run = Run(live=False, as_json=as_json, flags=flags)
    with ExitStack() as resources:
        plans = {kind: plan for kind, plan in plan_sinks(settings, run).items() if plan is not None}
        sinks = [resources.enter_context(closing(kind(plan, run))) for kind, plan in plans.items()]
        keeper = (
            resources.enter_context(_keeper(replace(settings, state_dir=keep), pipeline, recorder))
            if keep
            else None
        )

        def records_of(events: list[Event]) -> list[Record]:
            return recorder.records(events, pipeline.site.devices.take_announcements(captures.wall_time))

        def deliver(records: list[Record]) -> None:
            for sink in sinks if records else ():
                sink.send(records)

        first, now, urgent = None, 0, bool(speed or keep or len(sinks) > 1)
        for number, (traffic, now) in enumerate(_paced(captures, speed) if speed else timed(captures)):
            if number == _LONG_BATCHES:
                heap.unmap_spent_code()
            if first is None:
                first = int(traffic.frames["time"][0])
                if keeper:
                    keeper.begin(first)
            events = pipeline.feed(traffic, now, urgent)
            deliver(records_of(keeper.keep(traffic, now, events) if keeper else events))
        events = pipeline.finish()
        deliver(records_of(keeper.finish(events) if keeper else events))

        counters = pipeline.counters() | captures.counters()
        seconds = (now - (first or 0)) // 1000
        deliver([stats(timestamp(captures.wall_time(now)), settings.sensor, seconds, counters)])
        # After damage, a summary of nothing would read as "no attacks".
        if not as_json and (counters["packets"] or not captures.damage):
            click.echo(_summary(counters))
    return captures.damage


def _identity(path: Path) -> object:
    """Today's capture must not take the incident ids of yesterday's of the same name."""
    if not path.is_file() and not path.is_dir():
        return time.time_ns()
    return path.resolve(), path.stat().st_size, path.stat().st_mtime_ns


@contextmanager
def _keeper(settings: Settings, pipeline: Pipeline, recorder: Recorder) -> Iterator["Keeper"]:
    from edge_ids.daemon.status_socket import claimed
    from edge_ids.response.keeper import Keeper

    with claimed(settings.state_dir), closing(Keeper(settings, pipeline, recorder, recording=True)) as keeper:
        yield keeper


def _summary(counters: dict[str, int]) -> str:
    def counted(name: str, noun: str) -> str:
        return f"{counters[name]:,} {noun}{'' if counters[name] == 1 else 's'}"

    alerts = counted("alerts", "alert") if counters["alerts"] else "No alerts"
    totals = f"{alerts} in {counted('packets_read', 'packet')} and {counted('flows', 'flow')}"
    remarks = [
        f"{counted(name, noun)} {fate}" for name, (noun, fate) in _REMARKS.items() if counters.get(name)
    ]
    if counters.get("one_sided"):
        remarks.append("only one direction was recorded, so floods and UDP scans may be missed")
    return "; ".join([totals, *remarks]) + "."


def _paced(batches: Iterable[Traffic], speed: float) -> Iterator[tuple[Traffic, int]]:
    """Hand packets out in ticks, as a live link would. Empty ticks let time pass in a silence."""
    step = max(round(speed * _TICK_SECONDS * 1000), 1)
    now, due, paused = None, time.monotonic(), 0.0
    for batch in batches:
        times = np.ascontiguousarray(batch.frames["time"])
        start = 0
        while start < len(batch):
            if now is None or paused >= LONGEST_PAUSE_SECONDS:
                now = int(times[start])
            until = min(now + step, int(times[-1]))
            seconds = (until - now) / 1000 / speed
            due = max(due + seconds, time.monotonic() - 1)  # no rush after a stall
            time.sleep(max(due - time.monotonic(), 0))
            end = int(np.searchsorted(times, until, side="right"))
            paused = 0.0 if end > start else paused + seconds
            yield batch.take(slice(start, end)), until
            start, now = end, until
