"""How much evidence flagged flows would pile up, which training needs for each row."""

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.windows import kept_after
from edge_ids.flows.snapshots import Flows
from edge_ids.incidents.classes import FLOOD, attack_class
from edge_ids.incidents.scopes import Scope
from edge_ids.model.scorer import weights


def levels(flows: Flows, name: str, memory_seconds: float) -> Array:
    """The faded evidence at each row, against a flood's target, a tunnel's two ends, or a source."""
    scope = Scope.TARGET if name == FLOOD else Scope.PAIR if attack_class(name).outbound else Scope.SOURCE
    groups = group(scope.hashes(flows))
    time = flows["time"].take(groups.order)
    level = weights(flows, name).take(groups.order)
    gap = time - groups.runs.previous(time, time[groups.runs.first])
    groups.runs.fade(level, kept_after(gap.clip(min=0), memory_seconds))
    return level.take(groups.inverse)
