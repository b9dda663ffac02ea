"""Five nearest neighbours, condensed to the few prototypes that give the same answers.

Each distinct training row takes the vote of its five nearest rows. Prototypes are then added until the
nearest prototype of every row has that row's winner (Hart's rule, grown a cell at a time as in Angiulli's
fast condensation). Of equally distant prototypes the first wins.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from scipy.spatial import KDTree

from edge_ids.batch.arrays import Array
from selection.data.splitting import distinct_rows
from selection.models.graphs import graph

NEIGHBOURS = 5
# Among many points, a neighbour may be twice as far as the true one. That is four times as fast, and on
# NSL-KDD changes 3 votes in 10,000.
_MOST_EXACT_POINTS, _SLACK = 10_000, 1.0
_DISTANCES_AT_ONCE = 1 << 16  # stays in the processor's cache


@dataclass(frozen=True)
class CondensedNeighbours:
    prototypes: Array
    votes: Array  # for each prototype, the share of each class

    @classmethod
    def fit(cls, rows: Array, labels: Array, weights: Array) -> Self:
        first, groups = distinct_rows(rows)
        points = rows[first].astype(np.float64)
        tallies = np.zeros((len(points), labels.max() + 1))
        np.add.at(tallies, (groups, labels), weights)
        copies = np.bincount(groups)
        votes = _votes(points, tallies, copies)
        kept, owners = _condense(points, votes.argmax(axis=1))
        # Prototypes lie on borders, where votes are close. The rows that they stand for say more.
        pooled = votes.copy()
        np.add.at(pooled, owners, votes * copies[:, None])
        votes = (pooled / pooled.sum(axis=1, keepdims=True)).astype(np.float32)
        kept = kept[np.argsort(first[kept])]  # back in the order of the training rows, for the tie rule
        return cls(points[kept], votes[kept])

    def scores(self, rows: Array) -> Array:
        scores: Array = self.votes[_nearest(rows.astype(np.float64), self.prototypes)[0]]
        return scores

    def graph(self) -> onnx.GraphProto:
        # |x - p|^2 = |x|^2 - 2 x.p + |p|^2, whose first term is the same for every prototype.
        return graph(
            """
            wide = Cast<to = 11>(x)
            doubled = Cast<to = 11>(minus_twice)
            products = MatMul(wide, doubled)
            distances = Add(products, squares)
            nearest = ArgMin<axis = 1, keepdims = 0>(distances)
            y = Gather(votes, nearest)
            """,
            minus_twice=(-2 * self.prototypes.T).astype(np.float32),
            squares=np.square(self.prototypes).sum(axis=1),
            votes=self.votes,
        )


def _votes(points: Array, tallies: Array, copies: Array) -> Array:
    """Class shares among the nearest rows. All copies of a point vote, up to the places that are left."""
    ranks = list(range(1, min(NEIGHBOURS, len(points)) + 1))
    tree = KDTree(points, leafsize=32, balanced_tree=False)
    neighbours = np.empty((len(points), len(ranks)), np.intp)
    slack = _SLACK if len(points) > _MOST_EXACT_POINTS else 0
    neighbours[tree.indices] = tree.query(points[tree.indices], k=ranks, eps=slack)[1]  # in the cache's order
    votes = np.zeros_like(tallies)
    places = np.full(len(points), NEIGHBOURS)
    for neighbour in neighbours.T:
        taken = np.minimum(places, copies[neighbour])
        votes += tallies[neighbour] * (taken / copies[neighbour])[:, None]
        places -= taken
    shares: Array = votes / votes.sum(axis=1, keepdims=True)
    return shares


def _condense(points: Array, winners: Array) -> tuple[Array, Array]:
    """The points kept as prototypes, and the nearest of them to each point."""
    owner = np.zeros(len(points), np.intp)
    distance = np.full(len(points), np.inf)
    added = np.unique(winners, return_index=True)[1]
    kept = []
    while len(added):
        kept.append(added)
        nearest, new_distance = _nearest(points, points[added])
        # A tie counts against the point, so the result holds in whatever order prototypes are stored.
        rival = winners[added[nearest]] != winners
        closer = (new_distance < distance) | ((new_distance == distance) & rival)
        owner[closer], distance[closer] = added[nearest[closer]], new_distance[closer]
        wrong = np.flatnonzero(winners[owner] != winners)
        added = wrong[np.unique(owner[wrong], return_index=True)[1]]
    return np.concatenate(kept), owner


def _nearest(points: Array, prototypes: Array) -> tuple[Array, Array]:
    """Each point's nearest prototype, and their squared distance less the point's own squared length."""
    minus_twice, squares = -2 * prototypes.T, np.square(prototypes).sum(axis=1)
    nearest, distance = np.empty(len(points), np.intp), np.empty(len(points))
    step = max(16, _DISTANCES_AT_ONCE // len(prototypes))
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        distances = points[block] @ minus_twice
        distances += squares
        nearest[block] = distances.argmin(axis=1)
        distance[block] = distances[np.arange(len(distances)), nearest[block]]
    return nearest, distance
