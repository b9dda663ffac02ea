"""A random sample of a stream of rows, in bounded memory, in which rare classes stay whole."""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.data.datasets.reading import Rows
from selection.data.splitting import take_first


class Reservoir:
    """Each row draws a lot, and the lowest lots stay: overall, and a minimum within each class."""

    def __init__(self, size: int, seed: int) -> None:
        self.offered = 0
        self._size = size
        self._random = np.random.default_rng(seed)
        self._pieces: list[tuple[Array, ...]] = []
        self._held = 0

    def add(self, rows: Rows) -> None:
        count = len(rows.labels)
        sheets = np.full(count, rows.sheet, np.int16)
        self._pieces.append((rows.features, rows.labels, sheets, self._random.random(count)))
        self.offered += count
        self._held += count
        if self._held > 2 * self._size:
            self._thin()

    def rows(self) -> tuple[Array, ...]:
        """Features, labels and sheet numbers, in the order of the stream."""
        self._thin()
        return self._pieces[0][:3]

    def _thin(self) -> None:
        joined = [np.concatenate(arrays) for arrays in zip(*self._pieces, strict=True)]
        self._pieces = []
        _, labels, _, lots = joined
        kept = np.sort(take_first(labels, np.argsort(lots), self._size))
        self._pieces, self._held = [tuple(array[kept] for array in joined)], len(kept)
