"""Features of the recent behaviour of a flow's source, target, pair and service."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_ids.batch.arrays import Array, Columns, group
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.batch.windows import Visit, Windows
from edge_ids.features.flow import answered, handshake, malformed, ratio, refused
from edge_ids.flows import snapshots

HORIZONS = {"short": 5.0, "long": 300.0}
SCOPES = {
    "source": "from this source",
    "target": "to this target",
    "pair": "from this source to this target",
    "service": "from this source to this port of this target",
    "sweep": "from this source to this port of any target",
    "reverse": "from this target to this source",
}
_SHORT_CONNECTION_MS = 10_000
_LONGEST_INTERVAL_S = 900
UPWARD = "upward"  # a formula may read this beside the sums
_CROWD = 1024  # rows of one batch to one target


class Batch:
    """What the scopes share about one batch of snapshots, worked out on demand."""

    def __init__(self, flows: Array, windows: dict[str, Windows]) -> None:
        self.flows = flows
        self.new = snapshots.is_new(flows)
        self._windows = windows
        self._time = np.ascontiguousarray(flows["time"])
        self._src, self._dst = hash_address(flows, "src_ip"), hash_address(flows, "dst_ip")
        self._visits: dict[str, Visit] = {}

    def _key(self, scope: str) -> Array:
        if scope in ("source", "target"):
            return self._src if scope == "source" else self._dst
        if scope == "reverse":  # one entry serves both directions
            return self._src + self._dst
        hosts = self._src if scope == "sweep" else hash_pair(self._src, self._dst)
        if scope == "pair":
            return hosts
        return mix(hosts, snapshots.service(self.flows))

    @cached_property
    def _in_crowd(self) -> Array:
        """A spoofed flood's keys are shed first, or they would flush out a slower attacker's."""
        if len(self.flows) < _CROWD:
            return np.zeros(len(self.flows), bool)
        targets = group(self._dst)
        return np.asarray((targets.runs.lengths >= _CROWD)[targets.index])

    def visit(self, scope: str) -> Visit:
        if scope not in self._visits:
            if scope not in self._windows:
                self._windows[scope] = Windows()
            self._visits[scope] = self._windows[scope].visit(self._key(scope), self._time, self._in_crowd)
        return self._visits[scope]

    @cached_property
    def upward(self) -> Array:
        """Tells the two directions between a pair of hosts apart."""
        return np.asarray(self._src > self._dst)

    @cached_property
    def unanswered(self) -> Array:
        return np.asarray(self.new & ~answered(self.flows))

    @cached_property
    def refused(self) -> Array:
        return np.asarray(self.new & refused(self.flows))

    @cached_property
    def short(self) -> Array:
        """A connection that carried data and has just closed, soon after it opened."""
        flows = self.flows
        closings = flows["fin"] + flows["rst"]
        just_closed = (closings > 0) & (closings == flows["new_fin"] + flows["new_rst"])
        brief = flows["last_seen"] - flows["first_seen"] < _SHORT_CONNECTION_MS
        return np.asarray(just_closed & brief & (flows["src_payload"] > 0) & handshake(flows))

    @cached_property
    def probe(self) -> Array:
        """A connection that was accepted, and at once reset by its source without a word."""
        flows = self.flows
        silent = flows["src_payload"] + flows["dst_payload"] == 0
        return np.asarray(self.new & handshake(flows) & silent & (flows["rst"] > flows["dst_rst"]))

    @cached_property
    def held(self) -> Array:
        flows = self.flows
        return np.asarray(
            self.new & handshake(flows) & (flows["fin"] + flows["rst"] == 0) & (flows["src_packets"] > 1)
        )

    @cached_property
    def interval(self) -> Array:
        """Seconds since the previous flow to the same service; 0 for the first in a long while."""
        seconds = self.visit("service").since_mark(self.new).astype(np.float32) / 1000
        return np.asarray(seconds * (seconds < _LONGEST_INTERVAL_S))


# What each snapshot adds to a series, given the batch and the horizon.
_SERIES: dict[str, Callable[[Batch, float], Array]] = {
    "flows": lambda b, _: b.new,
    "packets": lambda b, _: b.flows["new_src_packets"],
    "bytes": lambda b, _: b.flows["new_src_bytes"],
    "payload": lambda b, _: b.flows["new_src_payload"],
    "replies": lambda b, _: b.flows["new_dst_packets"],
    "reply_payload": lambda b, _: b.flows["new_dst_payload"],
    "unanswered": lambda b, _: b.unanswered,
    "refused": lambda b, _: b.refused,
    "malformed": lambda b, _: b.new & malformed(b.flows),
    "probes": lambda b, _: b.probe,
    "short": lambda b, _: b.short,
    "held": lambda b, _: b.held,
    "pairs": lambda b, horizon: b.visit("pair").novelty(horizon),
    "services": lambda b, horizon: b.visit("service").novelty(horizon),
    "failed_services": lambda b, horizon: b.visit("service").novelty(horizon) * (b.unanswered | b.refused),
    "flows_up": lambda b, _: b.new & b.upward,
    "flows_down": lambda b, _: b.new & ~b.upward,
    "intervals": lambda b, _: b.interval > 0,
    "interval": lambda b, _: b.interval,
    "interval_squared": lambda b, _: b.interval**2,
}


def _irregularity(count: Array, total: Array, squares: Array) -> Array:
    spread = np.sqrt(np.maximum(ratio(squares * count, total**2) - 1, 0))
    return np.where(count > 2, np.round(spread, 2), 10)


def _share(part: Array, whole: Array) -> Array:
    return np.round(ratio(part, whole), 2)


@dataclass(frozen=True)
class Measure:
    unit: str
    meaning: str
    series: tuple[str, ...]
    formula: Callable[..., Array] = lambda total: total


_MEASURES = {
    "flows": Measure("flows", "New flows", ("flows",)),
    "opened": Measure("flows", "New flows", (UPWARD, "flows_down", "flows_up"), np.where),
    "packets": Measure("packets", "Packets", ("packets",)),
    "bytes": Measure("bytes", "IP bytes", ("bytes",)),
    "hosts": Measure("hosts", "Distinct targets of flows", ("pairs",)),
    "sources": Measure("hosts", "Distinct sources of flows", ("pairs",)),
    "ports": Measure("ports", "Distinct ports of flows", ("services",)),
    "targets": Measure("hosts", "Distinct targets of flows", ("services",)),
    "failed": Measure("services", "Distinct silent or refusing services among flows", ("failed_services",)),
    "unanswered": Measure("share", "Unanswered share of new flows", ("unanswered", "flows"), _share),
    "refused": Measure("share", "Refused share of new flows", ("refused", "flows"), _share),
    "malformed": Measure("flows", "New flows with impossible TCP flags", ("malformed",)),
    "probes": Measure("flows", "Accepted connections that their source reset without data,", ("probes",)),
    "replies": Measure("ratio", "Packets back for each packet", ("replies", "packets"), _share),
    "brief": Measure("flows", "Connections with data that closed within 10 s,", ("short",)),
    "held": Measure("flows", "Connections still open when first scored,", ("held",)),
    "mean_payload": Measure("bytes", "Payload for each packet", ("payload", "packets"), _share),
    "reply_payload": Measure("bytes", "Payload back for each packet", ("reply_payload", "packets"), _share),
    "interval": Measure("s", "Mean time between new flows", ("interval", "intervals"), _share),
    "irregularity": Measure(
        "ratio",
        "Deviation over mean (10 if too few) of the times between new flows",
        ("intervals", "interval", "interval_squared"),
        _irregularity,
    ),
}
_OFFERED = {
    ("source", "short"): "flows hosts",
    ("source", "long"): "flows bytes hosts failed unanswered refused",
    ("target", "short"): "flows packets bytes sources unanswered replies held",
    ("target", "long"): "flows sources unanswered",
    ("pair", "short"): "flows packets ports",
    ("pair", "long"): "ports failed unanswered refused malformed probes",
    ("service", "short"): "flows packets bytes",
    (
        "service",
        "long",
    ): "flows packets unanswered brief held mean_payload reply_payload interval irregularity",
    ("reverse", "short"): "opened",
    ("sweep", "short"): "targets",
    ("sweep", "long"): "targets failed unanswered",
}


@dataclass(frozen=True)
class HostFeature:
    name: str
    unit: str
    meaning: str
    scope: str
    horizon: float
    measure: Measure


def _host_feature(scope: str, word: str, span: str) -> HostFeature:
    measure, horizon = _MEASURES[word], HORIZONS[span]
    meaning = f"{measure.meaning} {SCOPES[scope]}, fading over {horizon:.0f} s"
    return HostFeature(f"{scope}_{word}_{span}", measure.unit, meaning, scope, horizon, measure)


HOST_FEATURES = {
    feature.name: feature
    for (scope, span), words in _OFFERED.items()
    for feature in (_host_feature(scope, word, span) for word in words.split())
}


def _coarsen(values: Array) -> Array:
    """Round to four significant bits (within 6%), so that a flood's rows repeat and are scored once."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    coarse = ((bits + np.uint32(1 << 19)) & np.uint32(0xFFF0_0000)).view(np.float32)
    return np.asarray(coarse * (coarse >= 0.01))


class HostWindows:
    """Keeps only the sums that the named features need."""

    def __init__(self, names: Sequence[str]) -> None:
        self._features = [HOST_FEATURES[name] for name in names]
        self._series: dict[tuple[str, float], dict[str, None]] = {}
        for feature in self._features:
            wanted = self._series.setdefault((feature.scope, feature.horizon), {})
            wanted.update(dict.fromkeys(name for name in feature.measure.series if name != UPWARD))
        self._windows: dict[str, Windows] = {}

    @property
    def evicted(self) -> int:
        return sum(windows.evicted for windows in self._windows.values())

    def update(self, flows: Array) -> Columns:
        """Count snapshots, which come in time order, and return each feature as it stood at each."""
        if not self._features:
            return {}
        batch = Batch(flows, self._windows)
        sums = {}
        for (scope, horizon), series in self._series.items():
            amounts = {name: _SERIES[name](batch, horizon) for name in series}
            sums[scope, horizon] = batch.visit(scope).add(horizon, amounts) | {UPWARD: batch.upward}
        columns = {}
        for feature in self._features:
            own, measure = sums[feature.scope, feature.horizon], feature.measure
            columns[feature.name] = _coarsen(measure.formula(*(own[name] for name in measure.series)))
        return columns
