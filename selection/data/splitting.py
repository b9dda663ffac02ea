"""Samples in which rare classes count, and splits that keep the mix of classes."""

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError

RARE_SHARE = 0.2  # of a sample is set aside, in equal parts, for the classes that need it
HELD_OUT_SHARE = 0.2


def row_hashes(rows: Array) -> Array:
    """64 bits for each row, the same for equal rows and in every run. Missing values equal one another."""
    canonical = np.add(rows, 0.0, dtype=np.float32, order="C")  # one zero
    canonical[np.isnan(canonical)] = np.nan
    bits = canonical.view(np.uint32)
    bits ^= bits >> 16  # small whole numbers differ only in their high bits
    factors = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    hashes: Array = np.einsum("ij,j->i", bits, factors)
    return hashes


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The first place of each different row, and for each row which of those it equals."""
    _, first, groups = np.unique(row_hashes(rows), return_index=True, return_inverse=True)
    return first, groups


def is_among(rows: Array, others: Array) -> Array:
    """Which of the rows equal one of the others."""
    wanted, known = row_hashes(rows), np.sort(row_hashes(others))
    found: Array = known[np.searchsorted(known, wanted) % len(known)] == wanted
    return found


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


def hold_out(labels: Array, random: np.random.Generator) -> Array:
    """A mask of a fifth of each class, which leaves rows on both sides wherever a class has two."""
    order = random.permutation(len(labels))
    held = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = order[labels[order] == label]
        if len(members) > 1:
            held[members[: max(1, round(HELD_OUT_SHARE * len(members)))]] = True
    if not held.any():
        raise EdgeIdsError("There are too few rows to hold any out; give at least 3 of a class.")
    return held
