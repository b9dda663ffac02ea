"""Features of the recent behaviour of a flow's source, target, pair and service."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.batch.windows import Windows
from edge_ids.features.flow import ratio
from edge_ids.features.scopes import SCOPES, FlowColumns, ScopedFlows, ScopeTable
from edge_ids.features.series import SERIES

HORIZONS = {"short": 5.0, "long": 300.0}
LEAST_ROUNDED_UP = 0.93  # share of a value that `coarsen` may turn into it
UPWARD = "upward"  # a formula may read this beside the sums


_HARMFUL_SERIES = {"flows", "packets", "bytes", "open", "logins", "half_open", "malformed"}
_HARMFUL_SERIES |= {"futile_flows", "futile_packets", "futile_services", "futile_known"}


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

    @property
    def rises_with_harm(self) -> bool:
        return self.series[0] in _HARMFUL_SERIES

    @property
    def counts_only_futile(self) -> bool:
        return self.series[0].startswith("futile_")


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
    "brief": Measure("flows", "Connections with data that closed within 10 s,", ("brief",)),
    "held": Measure("flows", "Connections still open when first scored,", ("held",)),
    "open": Measure("flows", "Connections that have not closed,", ("open",)),
    "logins": Measure("flows", "Logins that ended within a minute and 6 kB of replies,", ("logins",)),
    "half_open": Measure("flows", "Accepted SYNs that were not followed up,", ("half_open",)),
    "futile": Measure("services", "Distinct services among futile flows", ("futile_services",)),
    "futile_known": Measure("ports", "Distinct service ports among futile flows", ("futile_known",)),
    "futile_share": Measure(
        "share", "Futile share of the distinct services among flows", ("futile_services", "services"), _share
    ),
    "futile_flows": Measure("flows", "New futile flows", ("futile_flows",)),
    "futile_packets": Measure("packets", "Packets of futile flows", ("futile_packets",)),
    "crafted": Measure("flows", "New futile flows with impossible TCP flags", ("malformed",)),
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
    (ScopeTable("source"), "short"): "flows hosts",
    (ScopeTable("source"), "long"): "flows bytes hosts failed unanswered refused",
    (
        ScopeTable("target"),
        "short",
    ): "flows packets bytes sources unanswered replies held futile_flows futile_packets",
    (ScopeTable("target"), "long"): "flows sources unanswered futile logins",
    (ScopeTable("pair"), "short"): "flows packets ports",
    (ScopeTable("pair"), "long"): "ports failed unanswered refused malformed probes",
    (ScopeTable("pair", futile_only=True), "long"): "futile futile_known crafted",
    (ScopeTable("service"), "short"): "flows packets bytes",
    (ScopeTable("service"), "long"): "flows packets unanswered brief held open logins half_open "
    "mean_payload reply_payload interval irregularity",
    (ScopeTable("reverse"), "short"): "opened",
    (ScopeTable("sweep"), "short"): "targets",
    (ScopeTable("sweep"), "long"): "targets failed unanswered futile futile_share",
}


@dataclass(frozen=True)
class HostFeature:
    name: str
    unit: str
    meaning: str
    table: ScopeTable
    horizon: float
    measure: Measure

    @property
    def shared(self) -> bool:
        """Other hosts' traffic changes it."""
        return self.table.scope == "target"

    @property
    def rises_with_harm(self) -> bool:
        """More of it never makes a flow more innocent."""
        return self.measure.rises_with_harm


def _host_feature(table: ScopeTable, word: str, span: str) -> HostFeature:
    measure, horizon = _MEASURES[word], HORIZONS[span]
    meaning = f"{measure.meaning} {SCOPES[table.scope]}, fading over {horizon:.0f} s"
    meaning += "; 0 unless this flow is futile" if table.futile_only else ""
    return HostFeature(f"{table.scope}_{word}_{span}", measure.unit, meaning, table, horizon, measure)


HOST_FEATURES = {
    feature.name: feature
    for (table, span), words in _OFFERED.items()
    for feature in (_host_feature(table, word, span) for word in words.split())
}


def coarsen(values: Array) -> Array:
    """Round to four significant bits (within 6%), so that a flood's rows repeat and are scored once."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    coarse = ((bits + np.uint32(1 << 19)) & np.uint32(0xFFF0_0000)).view(np.float32)
    return np.asarray(coarse * (coarse >= 0.01))


class HostWindows:
    """Keeps only the sums that the named features need."""

    def __init__(self, names: Sequence[str]) -> None:
        self._features = [HOST_FEATURES[name] for name in names]
        self._series: dict[tuple[ScopeTable, float], dict[str, None]] = {}
        for feature in self._features:
            wanted = self._series.setdefault((feature.table, feature.horizon), {})
            wanted.update(dict.fromkeys(name for name in feature.measure.series if name != UPWARD))
        self._windows: dict[ScopeTable, Windows] = {}

    @property
    def evicted(self) -> int:
        return sum(windows.evicted for windows in self._windows.values())

    def update(self, columns: FlowColumns) -> Columns:
        """Count snapshots, which come in time order, and return each feature at each, yet to be coarsened."""
        if not self._features:
            return {}
        batch = ScopedFlows(columns, self._windows)
        sums = {}
        for (table, horizon), series in self._series.items():
            amounts = {name: SERIES[name](batch, horizon) for name in series}
            sums[table, horizon] = batch.add(table, horizon, amounts) | {UPWARD: batch.upward}
        values = {}
        for feature in self._features:
            own, measure = sums[feature.table, feature.horizon], feature.measure
            values[feature.name] = measure.formula(*(own[name] for name in measure.series))
        return values
