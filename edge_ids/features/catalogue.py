"""Every feature that the gateway can compute, and the computing of a chosen few."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.features.flow import FLOW_FEATURES, FlowFeature
from edge_ids.features.host import HOST_FEATURES, HostFeature, HostWindows
from edge_ids.features.scopes import FlowColumns

Feature = FlowFeature | HostFeature
CATALOGUE: dict[str, Feature] = {**FLOW_FEATURES, **HOST_FEATURES}
_ROWS_AT_ONCE = 8192


class Extractor:
    """Turns a stream of flow snapshots into the named features."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.hosts = HostWindows([name for name in names if name in HOST_FEATURES])

    def extract(self, flows: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the snapshots in bounded pieces, each with its float32 matrix of rows by names."""
        for start in range(0, len(flows), _ROWS_AT_ONCE):
            piece = flows[start : start + _ROWS_AT_ONCE]
            columns = FlowColumns(piece)
            hosts = self.hosts.update(piece, columns)
            matrix = np.empty((len(self.names), len(piece)), np.float32)
            for place, name in enumerate(self.names):
                matrix[place] = hosts[name] if name in hosts else FLOW_FEATURES[name].formula(columns)
            yield piece, matrix.T
