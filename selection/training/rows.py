"""Labelled feature rows from one capture, sampled so that no capture or busy host drowns the others."""

import ipaddress
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_ids.batch.addresses import address_of
from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_address, mix
from edge_ids.capture.files import CaptureFiles
from edge_ids.errors import EdgeIdsError
from edge_ids.features.catalogue import Extractor
from edge_ids.features.flow import bare_syn, closed, futile, handshake
from edge_ids.features.host import HostWindows, coarsen
from edge_ids.features.scopes import FlowColumns
from edge_ids.flows import snapshots as snapshot
from edge_ids.flows.meter import Meter
from edge_ids.flows.snapshots import Flows
from edge_ids.flows.stream import snapshots
from edge_ids.flows.timeouts import Timeouts
from edge_ids.flows.traits import is_crafted
from edge_ids.incidents.classes import BRUTEFORCE, C2, EXFILTRATION, FLOOD, NORMAL, SCAN, family
from edge_ids.incidents.scopes import Scope
from edge_ids.model.scorer import weights
from edge_ids.observer import Observer
from selection.data.manifest import Capture
from selection.training.levels import Levels

# An attack's first flows look like anyone's, and would teach the model to flag a lone failed connection.
# They are left out until this many flows, or what weighs as much, have piled up in this many seconds.
_WARM_UP = {
    FLOOD: (15, 60),
    BRUTEFORCE.name: (5, 300),
    C2.name: (6, 300),
    EXFILTRATION.name: (5, 300),
}
_LEAST_EXTENT = {"pair_futile_long": 6, "sweep_futile_long": 6, "pair_crafted_long": 2}  # of a scan
_LONG_FLOW_PACKETS = 20
_MOST_WEIGHT = 10


@dataclass(frozen=True)
class SampledRows:
    """A row's weight grows with the evidence that it would give if flagged, as does the cost of a mistake."""

    label: str
    attack: Array
    attack_weights: Array
    normal: Array
    normal_weights: Array


def read_snapshots(capture: Capture, timeouts: Timeouts) -> Iterator[Flows]:
    """A damaged capture is refused, as nobody would notice a model that was trained on half of it."""
    files = CaptureFiles([capture.path])
    if capture.generated:  # it has no copies to drop and no applications to name, which takes the most time
        yield from snapshots(files, Meter(timeouts))
    else:
        yield from (seen.flows for seen in Observer(timeouts).play(files))
    if files.damage:
        raise EdgeIdsError(files.damage[0])


class _Sample:
    """A draw without replacement from a stream of rows, each with its own chance."""

    def __init__(self, size: int, columns: int, rng: np.random.Generator) -> None:
        self.rows, self.weights, self._keys = np.zeros((0, columns), np.float32), np.zeros(0), np.zeros(0)
        self._size, self._rng = size, rng

    def offer(self, features: Array, rows: Array, weights: Array, chances: Array) -> None:
        """`chances` are those of the `rows`, which pick from `features` and `weights`."""
        keys = self._rng.exponential(size=len(rows)) / (chances * weights[rows])
        best = np.argsort(keys)[: self._size]
        keys, rows = np.concatenate([self._keys, keys[best]]), rows[best]
        kept = np.argsort(keys)[: self._size]
        self.rows, self._keys = np.concatenate([self.rows, features[rows]])[kept], keys[kept]
        self.weights = np.concatenate([self.weights, weights[rows]])[kept]


class _TellingRows:
    """Picks those of an attack's rows that show it."""

    def __init__(self, name: str) -> None:
        self._name, self._elapsed = name, 0.0
        self._least, seconds = _WARM_UP.get(name, (0, 1))
        self._levels = Levels(name, seconds, Scope.TARGET if name == BRUTEFORCE.name else None)
        self._extents = HostWindows(list(_LEAST_EXTENT))

    def among(self, flows: Array, hostile: Array) -> tuple[Array, Array]:
        """Their numbers, and how far the attack has come at each."""
        if self._name == SCAN.name:  # a connection that works is no probe
            hostile = hostile & futile(flows)
        if self._name == BRUTEFORCE.name:  # a login that goes on may yet succeed
            hostile = hostile & closed(flows) & (flows["src_payload"] > 0) & (flows["dst_payload"] > 0)
        rows = np.flatnonzero(hostile)
        if not len(rows):
            return rows, np.zeros(0)
        flows = flows.take(rows)
        amounts = self._amounts(flows)
        progress = self._elapsed + np.cumsum(amounts)
        self._elapsed = float(progress[-1])
        if self._name == SCAN.name:
            extents = self._extents.update(FlowColumns(flows))
            warm = np.any([coarsen(extents[name]) >= least for name, least in _LEAST_EXTENT.items()], axis=0)
        else:
            warm = self._levels.add(flows, amounts) >= self._least
        return rows[warm], np.maximum(progress[warm], 1)

    def _amounts(self, flows: Flows) -> Array:
        if self._name == FLOOD:
            return _flood_amounts(flows)
        if self._name == EXFILTRATION.name:
            return weights(flows, self._name)
        return np.asarray(snapshot.is_new(flows) | (self._name == BRUTEFORCE.name))


def _flood_amounts(flows: Flows) -> Array:
    """Honest clients open a hundred connections that fail or stay open, and several hundred that work."""
    failed, held = futile(flows), handshake(flows) & ~closed(flows)
    odd = is_crafted(flows) | failed & handshake(flows)
    each = np.select([odd, bare_syn(flows), failed, held], [1, 0.2, 0.12, 0.22], 0.045)
    volume = (weights(flows, FLOOD) - 1) * (flows["src_packets"] > _LONG_FLOW_PACKETS)
    return np.asarray(each * snapshot.is_new(flows) + volume)


def sample_rows(capture: Capture, names: Sequence[str], most: int, rng: np.random.Generator) -> SampledRows:
    """At most `most` normal rows, and as many of the attack."""
    if capture.label != NORMAL and not capture.attackers and not capture.victims:
        capture = _with_busiest_party(capture)
    extractor, telling = Extractor(names), _TellingRows(family(capture.label))
    attack, normal = _Sample(most, len(names), rng), _Sample(most, len(names), rng)
    for batch in read_snapshots(capture, Timeouts()):
        for flows, features in extractor.extract(batch):
            hostile, weight = capture.attack_flows(flows), np.minimum(weights(flows, FLOOD), _MOST_WEIGHT)
            rows, progress = telling.among(flows, hostile)
            attack.offer(features, rows, weight, progress**-0.75)  # early rows decide the time to alert
            if capture.rest_is_normal:  # the victim's replies too
                rows = np.flatnonzero(~hostile)
                services = group(mix(hash_address(flows, "src_ip"), flows["dst_port"]))
                normal.offer(features, rows, weight, services.runs.lengths[services.index[rows]] ** -0.5)
    return SampledRows(capture.label, attack.rows, attack.weights, normal.rows, normal.weights)


def _with_busiest_party(capture: Capture) -> Capture:
    """Where a manifest names nobody: the busiest target of a flood, or else the busiest source."""
    name = family(capture.label)
    field = "dst_ip" if name == FLOOD else "src_ip"
    busy: Counter[str] = Counter()
    for batch in read_snapshots(capture, Timeouts()):
        for flows, _ in Extractor([]).extract(batch):
            hosts = group(hash_address(flows, field))
            totals = np.add.reduceat(weights(flows, name)[hosts.order], hosts.runs.first)
            firsts = hosts.order[hosts.runs.first]
            for host in np.lexsort((firsts, -totals))[:8]:
                busy[str(address_of(flows[firsts[host]], field))] += totals[host]
    named = tuple(ipaddress.ip_network(host) for host, _ in busy.most_common(1))
    as_victim = replace(capture, victims=named)
    return as_victim if name == FLOOD or as_victim.sources else replace(capture, attackers=named)
