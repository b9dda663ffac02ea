"""The compiled loop of the KNN: exact predictions from as few distances as possible.

Most queries never need their k nearest rows. If one block holds a majority of k rows within some
radius, and too few rows of other classes lie within it to outvote them, that block's class has
won. Each query remembers the block that served it last, and only when that proof fails does it
search in full.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from edge_ids.batch.arrays import Array
from selection.search.knn.blocks import NO_ROW, Blocks
from selection.search.knn.lanes import (
    LANES,
    box_distances,
    count_lanes,
    first_lane,
    lanes_within,
    least_above,
    row_distances,
)

_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
# The helpers allocate nothing, and counting references to their arrays would cost more than they do.
_helper = njit(cache=True, _nrt=False, forceinline=True)


class Queries(NamedTuple):
    values: Array  # [query, column]
    codes: Array  # [column, query]: a hash of each value
    homes: Array  # the block that decided each query last time
    predictions: Array


class _Scratch(NamedTuple):
    columns: Array
    point: Array  # the query's values in those columns
    distances: Array  # [0] to the home block's rows, [1] to another block's
    bounds: Array  # [group, lane]: to each block's box
    nearest: Array  # the ranks of the nearest rows so far, in order


@_helper
def _radius_holding(distances: Array, count: int) -> np.float32:
    radius = least_above(distances, 0, -1)
    while count_lanes(lanes_within(distances, 0, radius)) < count:
        radius = least_above(distances, 0, radius)
    return np.float32(radius)


@_helper
def _home_wins(blocks: Blocks, work: _Scratch, home: int) -> bool:
    k = len(work.nearest)
    majority = k // 2 + 1
    radius = _radius_holding(work.distances, majority)
    if radius == np.inf:
        return False
    spare_votes = k - majority
    for group in range(len(blocks.used)):
        lanes = blocks.rivals[blocks.labels[home], group]
        if lanes:
            box_distances(blocks.low, blocks.high, group, work.columns, work.point, work.bounds, group)
            lanes &= lanes_within(work.bounds, group, radius)
        while lanes:
            block = group * LANES + first_lane(lanes)
            lanes &= lanes - 1
            row_distances(blocks.values, block, work.columns, work.point, work.distances, 1)
            spare_votes -= count_lanes(lanes_within(work.distances, 1, radius))
            if spare_votes < 0:
                return False
    return True


@_helper
def _rank(distance: np.float32, row: int) -> np.int64:
    """One number that sorts by distance and then by row, as the bits of a positive float do."""
    return (np.int64(np.float32(distance).view(np.int32)) << 32) | row


@_helper
def _radius(work: _Scratch) -> np.float32:
    return np.int32(work.nearest[-1] >> 32).view(np.float32)


@_helper
def _keep_nearest(blocks: Blocks, work: _Scratch, block: int, slot: int, radius: np.float32) -> None:
    lanes = lanes_within(work.distances, slot, radius)
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        rank = _rank(work.distances[slot, lane], blocks.rows[block, lane])
        if rank < work.nearest[-1]:
            for place in range(len(work.nearest)):  # no branch to mispredict
                work.nearest[place], rank = min(rank, work.nearest[place]), max(rank, work.nearest[place])


@_helper
def _find_nearest(blocks: Blocks, work: _Scratch, home: int) -> None:
    for place in range(len(work.nearest)):
        work.nearest[place] = _rank(np.float32(np.inf), NO_ROW)
    _keep_nearest(blocks, work, home, 0, _radius_holding(work.distances, len(work.nearest)))
    for group in range(len(blocks.used)):
        box_distances(blocks.low, blocks.high, group, work.columns, work.point, work.bounds, group)
    # The closest boxes go first, and shrink the radius for the rest.
    close = _radius(work) * np.float32(0.05)
    for first_pass in (True, False):
        for group in range(len(blocks.used)):
            lanes = lanes_within(work.bounds, group, close)
            if not first_pass:
                lanes = ~lanes & lanes_within(work.bounds, group, _radius(work))
            lanes &= blocks.used[group]
            while lanes:
                lane = first_lane(lanes)
                lanes &= lanes - 1
                block = group * LANES + lane
                if (
                    block != home
                    and _rank(work.bounds[group, lane], blocks.rows[block, 0]) < work.nearest[-1]
                ):
                    row_distances(blocks.values, block, work.columns, work.point, work.distances, 1)
                    _keep_nearest(blocks, work, block, 1, _radius(work))


@_helper
def _winning_block(blocks: Blocks, work: _Scratch) -> int:
    """The block of the nearest row of the class with the most votes."""
    winner, most = 0, 0
    for rank in work.nearest:
        block, votes = blocks.of_row[rank & NO_ROW], 0
        for other in work.nearest:
            votes += blocks.labels[blocks.of_row[other & NO_ROW]] == blocks.labels[block]
        if votes > most or (votes == most and blocks.labels[block] < blocks.labels[winner]):
            winner, most = block, votes
    return winner


@_helper
def _earlier_twin(queries: Queries, columns: Array, seen: Array, hashes: Array, query: int) -> int:
    """An answered query that is equal in these columns, or else this one, which is then noted."""
    slot = np.int64(hashes[query] * _HASH_FACTOR >> np.uint64(32)) & (len(seen) - 1)
    while seen[slot] >= 0:
        other = seen[slot]
        if hashes[other] == hashes[query]:
            equal = True
            for column in columns:
                equal &= queries.values[other, column] == queries.values[query, column]
            if equal:
                return int(other)
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot] = query
    return query


@njit(cache=True, nogil=True)
def classify(
    block_arrays: tuple[Array, ...],
    query_arrays: tuple[Array, ...],
    mask: Array,
    k: int,
    order: Array,
    truth: Array,
    costs: Array,
    misses: Array,
    most: int,
) -> int:
    """Predict the queries in `order` and sum the costs of the errors, stopping as soon as they pass `most`.

    The arrays come as plain tuples, which numba recognises much faster than named ones.
    """
    blocks, queries = Blocks(*block_arrays), Queries(*query_arrays)
    columns = np.flatnonzero(mask)
    work = _Scratch(
        columns,
        np.empty(len(columns), np.float32),
        np.empty((2, LANES), np.float32),
        np.empty((len(blocks.used), LANES), np.float32),
        np.empty(k, np.int64),
    )
    hashes = np.zeros(len(order), np.uint32)
    for column in columns:
        for query in range(len(order)):
            hashes[query] += queries.codes[column, query]
    slots = 2
    while slots < 2 * len(order):
        slots *= 2
    seen = np.full(slots, -1, np.int32)
    spent = 0
    for query in order:
        twin = _earlier_twin(queries, columns, seen, hashes, query)
        if twin == query:
            for place in range(len(columns)):
                work.point[place] = queries.values[query, columns[place]]
            home = queries.homes[query]
            row_distances(blocks.values, home, columns, work.point, work.distances, 0)
            if not _home_wins(blocks, work, home):
                _find_nearest(blocks, work, home)
                queries.homes[query] = _winning_block(blocks, work)
        queries.predictions[query] = blocks.labels[queries.homes[twin]]
        if queries.predictions[query] != truth[query]:
            misses[query] += 1
            spent += costs[query]
            if spent > most:
                break
    return spent
