"""Parts of the pipeline, timed within this process, and the alternatives that they were chosen over."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from _lib_engine import ffi, lib

from benchmarks.harness import Bench, table
from benchmarks.shapes import SHAPES, capture
from edge_ids.batch.arrays import Array, group, join_records
from edge_ids.batch.slots import ABSENT, Slots
from edge_ids.capture.files import CaptureFiles
from edge_ids.capture.recording import Recording
from edge_ids.flows.meter import Meter, flow_keys
from edge_ids.flows.stream import snapshots, timed
from edge_ids.flows.timeouts import Timeouts
from edge_ids.model.file import Model
from edge_ids.model.scorer import Scorer
from edge_ids.pipeline import Pipeline

_SHAPES = ("mixed", "flood")
_LIBRARY_PACKETS = 10_000


def _seconds(bench: Bench, work: Callable[[], Iterable[object]]) -> float:
    times = []
    for _ in range(bench.repeat):
        began = time.process_time()
        deque(work(), maxlen=0)
        times.append(time.process_time() - began)
    return min(times)


def _shares(bench: Bench, path: Path) -> list[float]:
    model, batches = Model.load(), list(CaptureFiles([path]))
    flows = join_records(list(snapshots(batches, Meter(model.info.timeouts))))

    def detect() -> Iterable[object]:
        pipeline = Pipeline(model)
        yield from (pipeline.feed(traffic, now, urgent=False) for traffic, now in timed(batches))
        yield pipeline.finish()

    reading = _seconds(bench, lambda: CaptureFiles([path]))
    counting = _seconds(bench, lambda: snapshots(batches, Meter(model.info.timeouts)))
    scoring = _seconds(bench, lambda: Scorer(model).flag(flows))
    return [reading, counting, scoring, max(_seconds(bench, detect) - counting - scoring, 0)]


def shares(bench: Bench) -> str:
    """Where `replay` spends its time, after start-up."""
    rows = [
        [SHAPES[name].title, *(f"{part:.3f} s" for part in _shares(bench, capture(bench, name)))]
        for name in _SHAPES
    ]
    return table(["Traffic", "Decoding", "Counting flows", "Features and model", "Incidents"], rows)


def _engine_meter(batches: list[Array]) -> Iterable[object]:
    """The least that the engine's own counting needs: no expiry, no snapshots, and nothing read back."""
    slots, flows = Slots(1 << 19), np.empty(1 << 19, object)
    scratch = np.empty_like(max(batches, key=len))
    pointers = np.empty(len(scratch), object)
    structs = ffi.from_buffer("struct nf_packet[]", scratch.view(np.uint8))
    for index in range(len(scratch)):
        pointers[index] = structs + index
    settings = (1, 1, 0, 0, ffi.NULL, 0)  # IP sizes, statistics, no dissection
    for packets in batches:
        scratch.view(np.uint8)[: packets.nbytes] = packets.view(np.uint8)
        groups = group(flow_keys(packets)[0])
        found = slots.find(groups.keys)
        fresh = found == ABSENT
        slots.fill(groups.keys, found)
        firsts = groups.order[groups.runs.first[fresh]]
        flows[found[fresh]] = np.fromiter(
            map(lib.meter_initialize_flow, pointers[firsts], *map(repeat, settings)), object
        )
        later = np.delete(np.arange(len(packets)), firsts)
        constants = map(repeat, (120_000, 1_800_000, *settings))
        yield bytes(
            map(lib.meter_update_flow, flows[found[groups.index[later]]], pointers[later], *constants)
        )
    yield from map(lib.meter_free_flow, flows[slots.used], repeat(0), repeat(0), repeat(1))


def meters(bench: Bench) -> str:
    """Counting flows with numpy, against the engine's `meter_update_flow`."""

    def row(name: str) -> list[str]:
        batches = list(CaptureFiles([capture(bench, name)]))
        ways = (lambda: snapshots(batches, Meter(Timeouts())), lambda: _engine_meter(batches))
        return [SHAPES[name].title, *(f"{_seconds(bench, way):.3f} s" for way in ways)]

    return table(["Traffic", "numpy", "The engine's meter"], map(row, _SHAPES))


def readers(bench: Bench) -> str:
    """Decoding the public captures with the engine, the converter, dpkt and scapy."""
    import dpkt
    from scapy.all import PcapReader

    path = capture(bench, "real")
    whole = Recording(path)
    deque(whole, maxlen=0)

    def converter() -> Recording:
        recording = Recording(path)
        recording.is_file = False
        return recording

    def with_dpkt() -> Iterable[object]:
        with path.open("rb") as file:
            yield from (dpkt.ethernet.Ethernet(frame) for _, frame in dpkt.pcap.Reader(file))

    def with_scapy() -> Iterable[object]:
        with PcapReader(str(path)) as reader:
            yield from reader

    ways: dict[str, tuple[Callable[[], Iterable[object]], int]] = {
        "The engine, with the converter for its doubts": (lambda: Recording(path), whole.frames_read),
        "The converter alone": (converter, whole.frames_read),
        "dpkt": (lambda: islice(with_dpkt(), _LIBRARY_PACKETS), _LIBRARY_PACKETS),
        "scapy": (lambda: islice(with_scapy(), _LIBRARY_PACKETS), _LIBRARY_PACKETS),
    }
    rows = [[title, f"{1e6 * _seconds(bench, way) / count:.2f}"] for title, (way, count) in ways.items()]
    return table(["Reader", "Microseconds a packet"], rows)
