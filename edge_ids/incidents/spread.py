"""How clues are spread over hosts and ports, which tells one form of an attack from another."""

import numpy as np

from edge_ids.batch.arrays import Array, group
from edge_ids.batch.hashing import hash_host, mix
from edge_ids.flows.snapshots import service
from edge_ids.incidents.clues import Clues

_MANY, _EVENLY = 5, 3.5


def is_spread(clues: Clues, field: str, weights: Array | None = None) -> bool:
    """Whether five or more hosts take part at this end, and no one or two carry most of the weight."""
    weights = np.bincount(
        group(hash_host(clues, field)).index, clues["weight"] if weights is None else weights
    )
    return bool(np.count_nonzero(weights) >= _MANY and weights.sum() ** 2 >= _EVENLY * (weights**2).sum())


def one_for_each_service(clues: Clues) -> Clues:
    """The first clue of each port of each target."""
    groups = group(mix(hash_host(clues, "dst_ip"), service(clues)))
    return clues.take(groups.order[groups.runs.first])


def most_alike(values: Array) -> int:
    return int(np.unique(values, return_counts=True)[1].max(initial=0))
