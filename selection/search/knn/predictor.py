"""Exact k-nearest-neighbour predictions for fixed rows, under one mask of columns after another.

Distances are float32 sums of squares in column order. Of equally distant rows the lower index is
nearer, and of classes with equal votes the lower wins.
"""

import numpy as np

from edge_ids.batch.arrays import Array
from selection.search.knn.blocks import build_blocks
from selection.search.knn.kernel import Queries, classify

NEIGHBOURS = 5
_CALLS_BETWEEN_SORTS = 32


class MaskedKnn:
    def __init__(
        self, fit_x: Array, fit_y: Array, query_x: Array, query_y: Array, costs: Array | None = None
    ) -> None:
        """A wrong prediction counts as its query's whole number in `costs`, or else as 1."""
        fit_x, query_x = (np.array(x, np.float32, order="C") for x in (fit_x, query_x))
        if fit_x.ndim != 2 or fit_x.shape[1:] != query_x.shape[1:] or not (fit_x.size and query_x.size):
            raise ValueError(f"need two matrices of equal width, not {fit_x.shape} and {query_x.shape}")
        if len(fit_x) != len(fit_y) or len(query_x) != len(query_y):
            raise ValueError("need one label for each row")
        if not (np.isfinite(fit_x).all() and np.isfinite(query_x).all()):
            raise ValueError("the rows hold NaN or infinity")
        self.columns: int = fit_x.shape[1]
        self._classes, labels = np.unique(fit_y, return_inverse=True)
        self._truth = np.where(np.isin(query_y, self._classes), np.searchsorted(self._classes, query_y), -1)
        self._costs = np.ones(len(query_y), np.int64) if costs is None else costs.astype(np.int64)
        self._k = min(NEIGHBOURS, len(fit_x))
        self._blocks = tuple(build_blocks(fit_x, labels))
        homes, predictions, self._misses = np.zeros((3, len(query_x)), np.int64)
        self._queries = Queries(query_x, _value_codes(query_x), homes, predictions)
        self._order = np.arange(len(query_x))
        self._calls = 0

    def count_errors(self, mask: Array, most: int) -> int:
        """The count of wrong predictions, which stops as soon as it is more than `most`."""
        if mask.shape != (self.columns,):
            raise ValueError(f"need a mask of {self.columns} columns, not {mask.shape}")
        if self._calls % _CALLS_BETWEEN_SORTS == 1:
            # Hard rows first, to stop early; then neighbours together, for the processor's cache.
            self._order = np.lexsort((self._queries.homes, -self._misses * self._costs))
        self._calls += 1
        arrays = self._blocks, tuple(self._queries)
        return int(
            classify(*arrays, mask, self._k, self._order, self._truth, self._costs, self._misses, most)
        )

    def predict(self, mask: Array) -> Array:
        self.count_errors(mask, int(self._costs.sum()))
        return self.last_predictions

    @property
    def last_predictions(self) -> Array:
        """Those of the last count, if that did not stop early."""
        predictions: Array = self._classes[self._queries.predictions]
        return predictions


def _value_codes(x: Array) -> Array:
    """Hashes whose sum over a mask's columns tells which rows may be equal under it."""
    factors = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    mixed = x.view(np.uint32) * factors
    mixed = (mixed ^ (mixed >> 29)) * factors
    return np.ascontiguousarray((mixed >> 32).T, np.uint32)
