"""Every feature that the gateway can compute, and the computing of a chosen few."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.features.flow import FLOW_FEATURES, FlowFeature
from edge_ids.features.host import HOST_FEATURES, LEAST_ROUNDED_UP, HostFeature, HostWindows, coarsen
from edge_ids.features.scopes import FlowColumns
from edge_ids.flows.snapshots import Flows

Feature = FlowFeature | HostFeature
CATALOGUE: dict[str, Feature] = {**FLOW_FEATURES, **HOST_FEATURES}
_ROWS_AT_ONCE = 12_288


class Extractor:
    """Turns a stream of flow snapshots into the named features."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.hosts = HostWindows([name for name in names if name in HOST_FEATURES])

    def extract(self, flows: Flows) -> Iterator[tuple[Flows, Array]]:
        """Yield the snapshots in bounded pieces, each with its float32 matrix of rows by names."""
        for start in range(0, len(flows), _ROWS_AT_ONCE):
            piece = flows[start : start + _ROWS_AT_ONCE]
            columns = FlowColumns(piece)
            yield piece, self._matrix(columns, self.hosts.update(columns))

    def extract_from_floors(self, flows: Flows, floors: Mapping[str, float]) -> Iterator[tuple[Array, Array]]:
        """Count every snapshot, but yield the numbers and matrix of only those that reach one of the floors.

        Without floors, that is all of them.
        """
        for start in range(0, len(flows), _ROWS_AT_ONCE):
            columns = FlowColumns(flows[start : start + _ROWS_AT_ONCE])
            hosts = self.hosts.update(columns)
            reached = np.full(len(columns.flows), not floors)
            for name, floor in floors.items():
                if hosts[name].max() >= LEAST_ROUNDED_UP * floor:
                    reached |= coarsen(hosts[name]) >= floor
            rows = np.flatnonzero(reached)
            if 0 < len(rows) < len(reached):
                columns = FlowColumns(columns.flows.take(rows))
                hosts = {name: values.take(rows) for name, values in hosts.items()}
            if len(rows):
                yield start + rows, self._matrix(columns, hosts)

    def _matrix(self, columns: FlowColumns, hosts: Columns) -> Array:
        matrix = np.empty((len(self.names), len(columns.flows)), np.float32)
        for place, name in enumerate(self.names):
            matrix[place] = coarsen(hosts[name]) if name in hosts else FLOW_FEATURES[name].formula(columns)
        return matrix.T
