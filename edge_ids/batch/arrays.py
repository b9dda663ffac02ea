"""Array types that cross module borders, and operations on runs of equal keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]

MAX_GROUPED_ROWS = 1 << 16
_POSITION_BITS = np.uint64(16)


def join_records(parts: Sequence[Array]) -> Array:
    """Concatenate structured arrays as plain bytes, which numpy would copy field by field."""
    dtype = parts[0].dtype
    return np.concatenate([part.view(f"V{dtype.itemsize}") for part in parts]).view(dtype)


def changes(values: Array) -> Array:
    """True where a value differs from the one before it, and for the first."""
    differs = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def never_decreasing(values: Array, least: int) -> Array:
    """The running maximum, from `least`. Values are mostly in order, which is cheaper to see than to make."""
    values = np.maximum(values, least)
    return np.maximum.accumulate(values) if (values[1:] < values[:-1]).any() else values


def among(values: Array, ascending: Array) -> Array:
    """`np.isin` for a sorted array, without its set-up cost."""
    if not len(ascending):
        return np.zeros(len(values), bool)
    return np.asarray(ascending.take(ascending.searchsorted(values), mode="clip") == values)


class Runs:
    """Consecutive stretches of an array, given a mask of where each begins."""

    def __init__(self, begins: Array) -> None:
        self.begins = begins
        self.first = np.flatnonzero(begins)
        self.last = np.append(self.first[1:], len(begins))[: len(self.first)] - 1
        self.lengths = self.last - self.first + 1

    @cached_property
    def index(self) -> Array:
        """The run of each element."""
        return self.spread(np.arange(len(self.first)))

    def spread(self, per_run: Array) -> Array:
        return np.repeat(per_run, self.lengths, axis=0)

    def previous(self, values: Array, before_run: Array) -> Array:
        """Each element's predecessor in its run; `before_run` supplies one for the first."""
        shifted = np.empty_like(values)
        shifted[1:] = values[:-1]
        shifted[self.first] = before_run
        return shifted

    def running_max(self, values: Array) -> Array:
        """Of whole numbers below 2**46."""
        lift = self.index << 46
        return np.asarray(np.maximum.accumulate(values + lift) - lift)

    def fade(self, values: Array, kept: Array) -> None:
        """Turn `values` (series by elements) in place into y[i] = values[i] + kept[i] * y[i - 1] in each run.

        Each pass doubles the reach of every sum, so the loop is logarithmic in the longest run.
        """
        kept = np.where(self.begins, np.float32(0), kept)
        reach, longest = 1, self.lengths.max(initial=0)
        while reach < longest:
            kept *= kept > 1e-12  # subnormal floats are a hundred times slower
            values[..., reach:] += kept[reach:] * values[..., :-reach]
            kept[reach:] = kept[reach:] * kept[:-reach]
            reach *= 2


@dataclass
class Groups:
    order: Array  # brings equal keys together, each group in its original order
    keys: Array  # the distinct ones, ascending
    runs: Runs

    @cached_property
    def inverse(self) -> Array:
        """Undoes `order`."""
        inverse = np.empty_like(self.order)
        inverse[self.order] = np.arange(len(self.order))
        return inverse

    @property
    def index(self) -> Array:
        """The group of each row, in the original order."""
        return self.runs.index.take(self.inverse)


def group(hashes: Array) -> Groups:
    """Group at most MAX_GROUPED_ROWS rows by the top 48 bits of a hash.

    The position rides in the low bits, so a plain sort does the work of the slower stable argsort.
    """
    if len(hashes) > MAX_GROUPED_ROWS:
        raise ValueError(f"cannot group {len(hashes)} rows at once")
    packed = hashes >> _POSITION_BITS << _POSITION_BITS | np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    keys = packed >> _POSITION_BITS
    runs = Runs(changes(keys))
    return Groups(packed.astype(np.uint16).astype(np.intp), keys[runs.first], runs)


def distinct(values: Array) -> int:
    return int(np.count_nonzero(changes(np.sort(values))))
