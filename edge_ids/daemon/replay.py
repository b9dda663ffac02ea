"""The daemon's pipeline on capture files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np

from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.traffic import Traffic
from edge_ids.flows.stream import timed
from edge_ids.incidents.events import Event
from edge_ids.outputs.eve import Recorder, encode
from edge_ids.outputs.mqtt.topics import messages
from edge_ids.outputs.table import AlertTable
from edge_ids.pipeline import Pipeline
from edge_ids.settings import Settings
from edge_ids.settings.detector import load_detector

LONGEST_PAUSE_SECONDS = 5.0  # a longer silence, such as between two recordings, is cut to this
_TICK_SECONDS = 0.1


def replay(
    paths: Sequence[Path], settings: Settings, speed: float | None, as_json: bool, publish: bool
) -> list[str]:
    """Print the alerts and a summary. Returns a sentence for each damage in the files."""
    captures = CaptureFiles(paths)
    detector = load_detector(settings, settings.baseline)
    pipeline = Pipeline(*detector)
    only_file = str(paths[0]).encode(errors="replace").decode() if len(paths) == 1 else None
    recorder = Recorder(
        settings.sensor, detector.model.digest, captures.wall_time, repr(paths), capture_file=only_file
    )
    table = AlertTable(captures.wall_time)
    with ExitStack() as resources:
        send = None
        if publish:
            from edge_ids.outputs.mqtt.courier import courier

            send = resources.enter_context(courier(settings))

        def report(events: list[Event]) -> None:
            if send and events:
                send(messages(recorder, events))
            if not as_json:
                table.show(events)
                return
            for event in events:
                if event.is_alert:
                    click.echo(encode(recorder.alert(event)))

        first = now = None
        batches = _paced(captures, speed) if speed else timed(captures)
        for traffic, now in batches:
            first = int(traffic.frames["time"][0]) if first is None else first
            report(pipeline.feed(traffic, now, urgent=bool(speed or send)))
        report(pipeline.finish())

        counters = asdict(pipeline.counters())
        counters |= {"packets_read": captures.packets_read, "undecoded": captures.undecoded}
        if as_json:
            click.echo(encode(recorder.stats(now or 0, ((now or 0) - (first or 0)) // 1000, counters)))
        elif counters["packets"] or not captures.damage:  # or it would read as "no attacks"
            click.echo(_summary(counters))
    return captures.damage


def _summary(counters: dict[str, int]) -> str:
    def counted(name: str, noun: str) -> str:
        return f"{counters[name]:,} {noun}{'' if counters[name] == 1 else 's'}"

    remarks = {
        "undecoded": f"{counted('undecoded', 'packet')} not IP or not decoded",
        "ignored_flows": f"{counted('ignored_flows', 'flagged flow')} ignored by rule",
        "usual_flows": f"{counted('usual_flows', 'flagged flow')} usual at this site",
    }
    alerts = counted("alerts", "alert") if counters["alerts"] else "No alerts"
    totals = f"{alerts} in {counted('packets_read', 'packet')} and {counted('flows', 'flow')}"
    return "; ".join([totals, *(text for name, text in remarks.items() if counters[name])]) + "."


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
