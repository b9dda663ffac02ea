"""The clues of one class that are in no incident yet."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import Array, Groups, among, group, join_records
from edge_ids.incidents.attack_class import Shape
from edge_ids.incidents.clues import ACCEPTED, DETAIL, NO_CLUES, STANDOUT, Clues, has
from edge_ids.incidents.scopes import Scope

MAX_CLUES = 8192
CROWDED = 4096  # this many fresh clues are looked at without waiting
_FORGOTTEN_AFTER = 5  # times a clue's memory
_ENOUGH = 0.999  # 1, as float32 sums reach it
_PAUSE_MS, _STRAY_SHARE = 80, 0.2  # for each second of memory


class Pile:
    def __init__(self) -> None:
        self.shed = self.fresh = 0
        self._clues = NO_CLUES  # in time order, but for the parts that wait to be joined
        self._parts: list[Clues] = []
        self._weight = 0.0  # no less than the heaviest set of clues weighs

    def add(self, clues: Clues) -> None:
        if len(clues):
            self._parts.append(clues)
            self.fresh += len(clues)
            self._weight += float(clues["weight"].sum())

    def ripe(self, shapes: tuple[Shape, ...], sensitivity: float) -> Iterator[tuple[Scope, Clues]]:
        """Takes out each set of clues that makes an incident, oldest first. Must be run to its end."""
        if not self.fresh or (self._weight * sensitivity < _ENOUGH and self.fresh < CROWDED):
            return
        fresh = self._join()
        clues, self.fresh = self._clues, 0
        age = (clues["time"][-1] - clues["time"]).astype(np.float32) / (1000 * clues["memory"])
        weights = clues["weight"] * np.exp(-np.minimum(age, 2 * _FORGOTTEN_AFTER))
        left = age < _FORGOTTEN_AFTER
        self._weight = 0.0
        for scope, fits in shapes:
            usable = left & ~has(clues, STANDOUT) if scope is not Scope.PAIR else left
            groups = group(scope.hashes(clues))
            sums = np.add.reduceat((weights * usable).take(groups.order), groups.runs.first)
            self._weight = max(self._weight, float(sums.max()))
            for rows in _with_news(groups, np.flatnonzero(sums * sensitivity >= _ENOUGH), fresh, scope):
                rows = rows[usable[rows]]
                if fits(chosen := _without_strays(clues.take(rows))):
                    left[rows] = False
                    yield scope, chosen
        self._keep(left, weights)

    def _join(self) -> Clues:
        fresh = join_records([NO_CLUES, *self._parts])
        clues = join_records([self._clues, fresh])
        self._clues, self._parts = clues.take(np.argsort(clues["time"], kind="stable")), []
        return fresh

    def _keep(self, left: Array, weights: Array) -> None:
        """Past the cap, the sources with the least evidence are shed, so that noise hides no attacker."""
        clues, weights = self._clues.compress(left), weights[left]
        if (excess := len(clues) - MAX_CLUES) > 0:
            sources = group(Scope.SOURCE.hashes(clues)).index
            kept = np.sort(np.argsort(np.bincount(sources, weights)[sources], kind="stable")[excess:])
            self.shed += int(np.count_nonzero(weights > DETAIL) - np.count_nonzero(weights[kept] > DETAIL))
            clues, weights = clues.take(kept), weights[kept]
        self._clues = clues


def _with_news(groups: Groups, heavy: Array, fresh: Clues, scope: Scope) -> list[Array]:
    """The rows of each of the `heavy` groups that has a fresh clue."""
    runs = groups.runs
    if len(heavy):
        heavy = heavy[among(groups.keys[heavy], np.sort(scope.keys(fresh)))]
    return sorted(
        (groups.order[runs.first[each] : runs.last[each] + 1] for each in heavy), key=lambda rows: rows[0]
    )


def _without_strays(clues: Clues) -> Clues:
    """A few stray clues from well before a burst would make its reason untrue."""
    weighty = clues.compress(clues["weight"] > 0)
    time, so_far = weighty["time"], weighty["weight"].cumsum()
    pauses = np.diff(time) > np.maximum(time[-1] - time[1:], _PAUSE_MS * weighty["memory"][:-1])
    cuts = np.flatnonzero(pauses & (so_far[:-1] < _STRAY_SHARE * so_far[-1]))
    if not len(cuts):
        return clues
    strays = clues["time"] <= time[cuts[-1]]
    clues["weight"][strays] = 0
    return clues.compress(~strays | has(clues, ACCEPTED))  # an open port is still worth naming
