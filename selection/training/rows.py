"""Labelled feature rows from one capture, sampled so that no capture or busy host drowns the others."""

import ipaddress
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_ids.batch.addresses import address_of
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.capture.files import CaptureFiles
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import Extractor
from edge_ids.flows import snapshots as snapshot
from edge_ids.flows.meter import Meter
from edge_ids.flows.stream import snapshots
from edge_ids.flows.timeouts import Timeouts
from edge_ids.incidents.classes import FLOOD, NORMAL, family
from edge_ids.model.scorer import weights
from selection.data.manifest import Capture
from selection.training.levels import levels

# An attack's first flows look like anyone's, and would teach the model to flag a lone failed connection.
# They are left out until this many flows, or this much evidence by volume, have gone by.
_WARM_UP = {"scan": 9, FLOOD: 40, "bruteforce": 4, "c2": 6, "exfiltration": 5}
_BY_VOLUME = (FLOOD, "exfiltration")
_TRICKLE, _TRICKLE_SECONDS = 25, 15


_MOST_WEIGHT = 20


@dataclass(frozen=True)
class Rows:
    """A row's weight grows with the evidence that it would give if flagged, as does the cost of a mistake."""

    label: str
    attack: Array
    attack_weights: Array
    normal: Array
    normal_weights: Array


def read_snapshots(path: Path, timeouts: Timeouts) -> Iterator[Array]:
    """A damaged capture is refused, as nobody would notice a model that was trained on half of it."""
    files = CaptureFiles([path])
    yield from snapshots(files, Meter(timeouts))
    if files.damage:
        raise EdgeIdsError(files.damage[0])


class _Sample:
    """A draw without replacement from a stream of rows, each with its own chance."""

    def __init__(self, size: int, columns: int, rng: np.random.Generator) -> None:
        self.rows, self.weights, self._keys = np.zeros((0, columns), np.float32), np.zeros(0), np.zeros(0)
        self._size, self._rng = size, rng

    def offer(self, rows: Array, weights: Array, chances: Array) -> None:
        keys = np.concatenate([self._keys, self._rng.exponential(size=len(rows)) / (chances * weights)])
        kept = np.argsort(keys)[: self._size]
        self.rows, self._keys = np.concatenate([self.rows, rows])[kept], keys[kept]
        self.weights = np.concatenate([self.weights, weights])[kept]


def sample_rows(capture: Capture, names: Sequence[str], most: int, rng: np.random.Generator) -> Rows:
    """At most `most` normal rows, and as many of the attack."""
    if capture.label != NORMAL and not capture.attackers and not capture.victims:
        capture = _with_busiest_party(capture)
    name, extractor, elapsed = family(capture.label), Extractor(names), 0.0
    attack, normal = _Sample(most, len(names), rng), _Sample(most, len(names), rng)
    for batch in read_snapshots(capture.path, Timeouts()):
        for flows, features in extractor.extract(batch):
            hostile = capture.attack_flows(flows)
            ordinary = ~hostile & capture.rest_is_normal  # the victim's replies too
            if name == "scan":  # the scanner's real conversations, where the manifest names no victim
                hostile &= (flows["src_messages"] < 2) | (flows["dst_messages"] < 2)
            amounts = weights(flows, name) if name in _BY_VOLUME else snapshot.is_new(flows)
            progress = elapsed + np.cumsum(amounts * hostile)
            elapsed = float(progress[-1])
            hostile &= progress > _WARM_UP.get(name, 0)
            if name == FLOOD and hostile.any():  # a trickle looks like devices that retry a dead server
                hostile[hostile] = levels(flows.compress(hostile), name, _TRICKLE_SECONDS) > _TRICKLE
            weight = np.minimum(weights(flows, FLOOD), _MOST_WEIGHT)
            # An attack's early rows decide the time to alert.
            attack.offer(features[hostile], weight[hostile], progress[hostile] ** -0.75)
            services = group(mix(hash_address(flows, "src_ip"), flows["dst_port"]))
            crowd = services.runs.lengths[services.index]
            normal.offer(features[ordinary], weight[ordinary], crowd[ordinary] ** -0.5)
    return Rows(capture.label, attack.rows, attack.weights, normal.rows, normal.weights)


def _with_busiest_party(capture: Capture) -> Capture:
    """Where a manifest names nobody: the busiest target of a flood, or else the busiest source."""
    name = family(capture.label)
    field = "dst_ip" if name == FLOOD else "src_ip"
    busy: Counter[str] = Counter()
    for batch in read_snapshots(capture.path, Timeouts()):
        for flows, _ in Extractor([]).extract(batch):
            hosts = group(hash_address(flows, field))
            totals = np.add.reduceat(weights(flows, name)[hosts.order], hosts.runs.first)
            firsts = hosts.order[hosts.runs.first]
            for host in np.lexsort((firsts, -totals))[:8]:
                busy[str(address_of(flows[firsts[host]], field))] += totals[host]
    named = tuple(ipaddress.ip_network(host) for host, _ in busy.most_common(1))
    as_victim = replace(capture, victims=named)
    return as_victim if name == FLOOD or as_victim.sources else replace(capture, attackers=named)
