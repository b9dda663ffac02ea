"""How much evidence flagged flows would pile up, which training needs for each row."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.windows import Windows
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.classes import FLOOD, attack_class
from edge_ids.incidents.scopes import Scope


class Levels:
    """Evidence of one class against a flood's target, a tunnel's two ends, or a source."""

    def __init__(self, name: str, memory_seconds: float, scope: Scope | None = None) -> None:
        outbound = attack_class(name).outbound
        self._scope = scope or (Scope.TARGET if name == FLOOD else Scope.PAIR if outbound else Scope.SOURCE)
        self._memory_seconds, self._windows = memory_seconds, Windows()

    def add(self, flows: Flows, amounts: Array) -> Array:
        """The faded sum as it stood at each row."""
        visit = self._windows.visit(self._scope.hashes(flows), flows["time"], np.zeros(len(flows), bool))
        return visit.add(self._memory_seconds, {"level": amounts})["level"]
