"""Levels below which a model flags next to nothing, so that the gateway need not run it on most flows."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.features.host import HOST_FEATURES
from edge_ids.model.file import Model

_ORDINARY, _GIVEN_UP = 0.85, 0.01  # quantiles of the normal rows, and of the flagged ones
_MOST_ROWS = 30_000


def floors_of(model: Model, rows: Array, labels: Array) -> dict[str, float]:
    """`rows` are in the model's columns, and label 0 is normal.

    Each flagged attack row is put down to the count in which it stands out most from normal rows. A count's
    floor lets through nearly all that are put down to it, of every class. These counts rise with harm, so
    more traffic never takes a flow below a floor.
    """
    names = model.info.inputs
    rising = [name for name in names if name in HOST_FEATURES and HOST_FEATURES[name].rises_with_harm]
    if not rising:
        return {}
    columns = [names.index(name) for name in rising]
    ordinary = 1 + np.quantile(rows[labels == 0][:, columns], _ORDINARY, axis=0)
    floors: dict[str, float] = {}
    for label in np.unique(labels[labels > 0]):
        attack = rows[labels == label]
        attack = attack[:: 1 + len(attack) // _MOST_ROWS]
        counts = attack[1 - model.score(attack)[:, 0] >= model.info.thresholds.confidence][:, columns]
        telling = (counts / ordinary).argmax(axis=1)
        for place in np.unique(telling):
            floor = float(np.quantile(counts[telling == place, place], _GIVEN_UP, method="lower"))
            floors[rising[place]] = min(floor, floors.get(rising[place], floor))
    return floors
