"""Samples in which rare classes count, and splits that equal rows never straddle."""

import numpy as np

from edge_ids.batch.arrays import Array

RARE_SHARE = 0.2  # of a sample is set aside, in equal parts, for the classes that need it
LARGE_GROUP = 0.01  # of its class


def row_groups(rows: Array) -> Array:
    """A number for each row, the same for equal rows. Missing values equal one another."""
    canonical = np.ascontiguousarray(np.where(np.isnan(rows), np.nan, rows + 0.0))  # one NaN, one zero
    packed = canonical.view(np.dtype((np.void, canonical.shape[1] * canonical.itemsize)))
    return np.unique(packed.ravel(), return_inverse=True)[1]


def take_first(labels: Array, order: Array, size: int) -> Array:
    """The first `size` indexes of `order`, except that each class is sure of a minimum."""
    if len(order) <= size:
        return order
    ordered = labels[order]
    classes = np.unique(ordered)
    minimum = max(1, int(size * RARE_SHARE / len(classes)))
    taken = np.zeros(len(order), bool)
    for label in classes:
        taken[np.flatnonzero(ordered == label)[:minimum]] = True
    taken[np.flatnonzero(~taken)[: max(0, size - int(taken.sum()))]] = True
    chosen: Array = order[taken]
    return chosen


def sample(labels: Array, size: int, random: np.random.Generator) -> Array:
    """Indexes of at most `size` rows in random order: classes in proportion, and rare ones above it."""
    return take_first(labels, random.permutation(len(labels)), size)


def hold_out(rows: Array, labels: Array, share: float, random: np.random.Generator) -> Array:
    """A mask of about `share` of each class, made of whole groups of equal rows.

    Large groups stay behind: one would sway the score alone, and the model needs the commonest rows.
    """
    groups = row_groups(rows)
    sizes = np.bincount(groups)
    order = random.permutation(len(labels))
    group_labels = labels[order[np.unique(groups[order], return_index=True)[1]]]
    held = np.zeros(len(sizes), bool)
    for label in np.unique(group_labels):
        members = random.permutation(np.flatnonzero(group_labels == label))
        if len(members) < 2:
            continue
        wanted = share * sizes[members].sum()
        small = members[sizes[members] <= max(LARGE_GROUP * sizes[members].sum(), sizes[members].min())]
        count = np.searchsorted(np.cumsum(sizes[small]), wanted, side="right")
        held[small[: max(1, count)]] = True
    mask: Array = held[groups]
    return mask
