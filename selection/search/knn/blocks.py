"""Training rows in kd-ordered blocks of one class each, whose boxes prune under any mask."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_ids.batch.arrays import Array
from selection.search.knn.lanes import LANES

NO_ROW = np.iinfo(np.int32).max


class Blocks(NamedTuple):
    """LANES rows make a block, and LANES blocks a group. Unused lanes lie at infinity."""

    values: Array  # [block, column, lane]
    rows: Array  # [block, lane]: the row's index, ascending within a block
    of_row: Array  # [row]: its block
    labels: Array  # [block]
    low: Array  # [group, column, lane]: the corners of each block's box
    high: Array
    rivals: Array  # [class, group]: one bit for each block of another class
    used: Array  # [group]: one bit for each block


def build_blocks(x: Array, y: Array) -> Blocks:
    """Arrange the rows of `x`, whose classes `y` are numbered from 0 without gaps."""
    classes = np.arange(y.max() + 1)
    leaves = [leaf for label in classes for leaf in _kd_leaves(x, np.flatnonzero(y == label))]
    groups = -(-len(leaves) // LANES)
    values = _aligned_infinities(len(leaves), x.shape[1])
    low, high = (_aligned_infinities(groups, x.shape[1]) for _ in range(2))
    rows = np.full((len(leaves), LANES), NO_ROW, np.int32)
    of_row = np.empty(len(x), np.int64)
    labels = np.full(groups * LANES, -1)
    for block, leaf in enumerate(leaves):
        members = x[leaf]
        values[block, :, : len(leaf)] = members.T
        rows[block, : len(leaf)] = leaf
        of_row[leaf] = block
        labels[block] = y[leaf[0]]
        low[block // LANES, :, block % LANES] = members.min(axis=0)
        high[block // LANES, :, block % LANES] = members.max(axis=0)
    lane_bits = 1 << np.arange(LANES)
    by_group = labels.reshape(groups, LANES)
    used = (by_group >= 0) @ lane_bits
    rivals = ((by_group != classes[:, None, None]) @ lane_bits) & used
    return Blocks(values, rows, of_row, labels, low, high, rivals, used)


def _kd_leaves(x: Array, rows: Array) -> Iterator[Array]:
    pending = [rows]
    while pending:
        rows = pending.pop()
        if len(rows) <= LANES:
            yield np.sort(rows)
            continue
        members = x[rows].astype(np.float64)
        column = members[:, members.var(axis=0).argmax()]
        order = column.argsort(kind="stable")
        # Cut between whole blocks, where the two sides differ most: a median would cut through
        # the large clumps of equal values that traffic has, and leave wide boxes.
        cuts = np.arange(LANES, len(rows), LANES)
        sums = np.cumsum(column[order] - column.mean())[cuts - 1]
        gains = sums**2 / (cuts * (len(rows) - cuts))
        cut = cuts[gains.argmax() if gains.any() else len(cuts) // 2]
        pending += [rows[order[cut:]], rows[order[:cut]]]


def _aligned_infinities(count: int, columns: int) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    size = count * columns * LANES
    spare = np.full(size + LANES, np.inf, np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(count, columns, LANES)
