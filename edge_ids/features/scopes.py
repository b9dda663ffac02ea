"""The keys under which recent flows are added up: a source, a target, a pair, a service and so on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.batch.hashing import hash_host, hash_pair, mix
from edge_ids.batch.windows import Visit, Windows, crowded
from edge_ids.features.flow import futile
from edge_ids.flows import snapshots
from edge_ids.flows.snapshots import Flows

SCOPES = {
    "source": "from this source",
    "target": "to this target",
    "pair": "from this source to this target",
    "service": "from this source to this port of this target",
    "sweep": "from this source to this port of any target",
    "reverse": "from this target to this source",
}


class ScopeTable(NamedTuple):
    """A table for futile flows alone costs almost nothing while a network is in order."""

    scope: str
    futile_only: bool = False


class FlowColumns(dict[str, Array]):
    """The fields of snapshots, each copied out once: reading one in place strides over the whole record."""

    def __init__(self, flows: Flows) -> None:
        self.flows = flows

    def __missing__(self, name: str) -> Array:
        column = self[name] = np.ascontiguousarray(self.flows[name])
        return column


class ScopedFlows:
    """One batch of snapshots and its visits to the tables, each made when first needed."""

    def __init__(self, columns: FlowColumns, tables: dict[ScopeTable, Windows]) -> None:
        self.columns, flows = columns, columns.flows
        self.new = snapshots.is_new(flows)
        self._tables = tables
        self._src, self._dst = hash_host(flows, "src_ip"), hash_host(flows, "dst_ip")
        self._service = snapshots.service(flows)
        self._visits: dict[ScopeTable, Visit] = {}
        self._novelties: dict[tuple[str, float], Array] = {}

    @cached_property
    def futile(self) -> Array:
        return futile(self.columns)

    @cached_property
    def upward(self) -> Array:
        """Tells the two directions between a pair of hosts apart."""
        return np.asarray(self._src > self._dst)

    @cached_property
    def since_previous_flow(self) -> Array:
        """For new flows, milliseconds since the last new flow to the same service."""
        return self._visit(ScopeTable("service")).since_mark(self.new)

    def novelty(self, scope: str, horizon: float) -> Array:
        """1 for a key that is new to the scope, and near 0 for one that was just seen."""
        if (scope, horizon) not in self._novelties:
            self._novelties[scope, horizon] = self._visit(ScopeTable(scope)).novelty(horizon)
        return self._novelties[scope, horizon]

    def add(self, table: ScopeTable, horizon: float, amounts: Columns) -> Columns:
        """Each series' faded sum as it stood at each row, and 0 at the rows that the table does not take."""
        if not table.futile_only or self.futile.all():
            return self._visit(table).add(horizon, amounts)
        sums = {name: np.zeros(len(self.new), np.float32) for name in amounts}
        if len(rows := np.flatnonzero(self.futile)):
            taken = {name: series.take(rows) for name, series in amounts.items()}
            for name, series in self._visit(table).add(horizon, taken).items():
                sums[name][rows] = series
        return sums

    def _visit(self, table: ScopeTable) -> Visit:
        if table not in self._visits:
            if table not in self._tables:
                self._tables[table] = Windows()
            rows = self._key(table.scope), self.columns["time"], self._in_crowd
            taken = (column.compress(self.futile) for column in rows) if table.futile_only else rows
            self._visits[table] = self._tables[table].visit(*taken)
        return self._visits[table]

    def _key(self, scope: str) -> Array:
        if scope in ("source", "target"):
            return self._src if scope == "source" else self._dst
        if scope == "reverse":  # one entry serves both directions
            return self._src + self._dst
        hosts = self._src if scope == "sweep" else hash_pair(self._src, self._dst)
        return hosts if scope == "pair" else mix(hosts, self._service)

    @cached_property
    def _in_crowd(self) -> Array:
        return crowded(self._dst)
