"""Everyday flows for a benchmark's normal class, which in the benchmark is one testbed's."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.capture.files import CaptureFiles
from edge_ids.decode.packets import Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.features.catalogue import Extractor
from edge_ids.features.host import HOST_FEATURES
from edge_ids.flows.meter import Meter
from edge_ids.flows.stream import snapshots
from edge_ids.flows.timeouts import Timeouts
from edge_ids.incidents.classes import EXFILTRATION, FLOOD, NORMAL, SCAN
from edge_ids.model.file import Model, Thresholds
from selection.data.datasets.labels import ATTACK
from selection.data.manifest import Capture
from selection.scenarios import BENIGN_SCENARIOS, EVERYDAY
from selection.training.calibration import UNSEEN_NUMBERS, calibrate
from selection.training.rows import sample_rows
from selection.training.sources import for_each, scenarios

_EVERYDAY_SCENARIOS, _EACH_LOOKALIKE = 80, 4
_ROWS_OF_EACH, _ROWS_OF_A_CAPTURE, _ROWS_OF_A_SERVICE = 150, 4000, 12
_OUTCOME = ("answered", "refused", "is_multicast", "is_udp", "duration")
_START = Thresholds(confidence=0.8, memory_seconds=30.0, evidence={FLOOD: 70.0})
# Without host features, a model flags every failed connection, and cannot tell a theft from an upload.
# So a device may retry a dead server 8 times a second, and extent keeps the failures from counting as a scan.
_LEAST_EVIDENCE = {FLOOD: 250.0, SCAN.name: 8.0, EXFILTRATION.name: 100.0}
_STEADY_LOOKALIKES = ("dead_server", "outage", "stale_connections", "internet_noise")


def everyday_rows(names: Sequence[str], seed: int, extra_captures: Sequence[Path] = ()) -> Array:
    """A float32 matrix of benign flow snapshots by the named features.

    Failed attempts are left out. One of them looks just like one flow of a scan or flood, so it is flagged,
    and the calibrated thresholds tell the two apart by their rate.
    """
    generated = scenarios([EVERYDAY], seed, range(_EACH_LOOKALIKE, _EVERYDAY_SCENARIOS))
    generated += scenarios(BENIGN_SCENARIOS, seed, range(_EACH_LOOKALIKE))

    def rows(capture: Capture, place: int) -> Array:
        most = _ROWS_OF_EACH if place < len(generated) else _ROWS_OF_A_CAPTURE
        columns = [*names, *(name for name in _OUTCOME if name not in names)]
        sampled = sample_rows(capture, columns, most, np.random.default_rng([seed, place])).normal
        flow = dict(zip(columns, sampled.T > 0, strict=True))
        # Announcements and streams need no answer, and neither does the UDP of a site's own capture.
        one_way = flow["is_multicast"] | (flow["is_udp"] & (flow["duration"] | (place >= len(generated))))
        return sampled[(flow["answered"] & ~flow["refused"]) | one_way, : len(names)]

    sources = generated + [Capture(path, NORMAL) for path in extra_captures]
    return np.concatenate(for_each(rows, sources, "Everyday traffic"))


def one_way_rows(names: Sequence[str], seed: int) -> Array:
    """Everyday flows without their replies, as a mirror port of one direction or a lost uplink shows them."""

    def rows(capture: Capture, place: int) -> Array:
        packets = Packets.join([traffic.packets for traffic in CaptureFiles([capture.path])])
        requests = packets[packets["src_port"] >= packets["dst_port"]]
        nothing = np.zeros((0, len(names)), np.float32)
        if not len(requests):  # the scenario shows only the replies
            return nothing
        flows = join_records(list(snapshots([Traffic(requests)], Meter(Timeouts()))))
        # Bare SYNs and pings stay out: a flood's look no different.
        flows = flows[
            (flows["dst_packets"] == 0) & (flows["dst_port"] > 0) & (flows["src_packets"] > flows["src_syn"])
        ]
        if not len(flows):
            return nothing
        matrix = np.concatenate([piece for _, piece in Extractor(names).extract(flows)])
        # Each service counts alike, or the busiest would crowd out the rare.
        random, ports = np.random.default_rng([seed, place]), flows["dst_port"].clip(max=1024)
        picks = [
            random.choice(np.flatnonzero(ports == port), _ROWS_OF_A_SERVICE) for port in np.unique(ports)
        ]
        chosen: Array = matrix[np.concatenate(picks)]
        if "is_multicast" in names:  # DHCP and discovery are also sent to single hosts
            chosen[:, names.index("is_multicast")] = 0
        return chosen

    return np.concatenate(for_each(rows, scenarios([EVERYDAY], seed, range(_EVERYDAY_SCENARIOS)), "Requests"))


def calibrate_on_benign(model: Model, seed: int, extra_captures: Sequence[Path] = ()) -> Thresholds:
    """For a model trained on a table."""
    benign = scenarios([EVERYDAY], seed, range(UNSEEN_NUMBERS, UNSEEN_NUMBERS + 40))
    benign += [Capture(path, NORMAL) for path in extra_captures]
    if HOST_FEATURES.keys() & set(model.info.inputs):
        benign += scenarios(_STEADY_LOOKALIKES, seed, range(UNSEEN_NUMBERS, UNSEEN_NUMBERS + 2))
        return calibrate(model, _START, benign, 1.0)
    found = calibrate(model, msgspec.structs.replace(_START, evidence=_LEAST_EVIDENCE), benign, 1.0)
    evidence = _LEAST_EVIDENCE | found.evidence
    if ATTACK in evidence:  # the daemon calls such a flow a scan or a flood, by its extent
        evidence[FLOOD] = max(evidence[FLOOD], evidence.pop(ATTACK))
    return msgspec.structs.replace(found, evidence=evidence)
