"""Array types that cross module borders, and operations on runs of equal keys."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]

MAX_GROUPED_ROWS = 1 << 16
KEY_SHIFT, _KEY_BITS = np.uint64(16), ~np.uint64(0xFFFF)  # `group` tells keys apart by their top 48 bits


class Rows(Protocol):
    """A structured array or a `Table`: anything with named columns."""

    def __getitem__(self, name: str, /) -> Array: ...

    def __len__(self) -> int: ...


def join_records(parts: Sequence[Array]) -> Array:
    """Concatenate structured arrays as plain bytes, which numpy would copy field by field."""
    dtype = parts[0].dtype
    return np.concatenate([part.view(f"V{dtype.itemsize}") for part in parts]).view(dtype)


def only_fields(dtype: np.dtype[Any], **formats: str) -> np.dtype[Any]:
    """For a view of records that shows some of their fields, whose `item` is then a short tuple."""
    offsets = [cast(Any, dtype.fields)[name][1] for name in formats]
    layout = {"names": list(formats), "formats": list(formats.values()), "offsets": offsets}
    view: np.dtype[Any] = np.dtype(cast(Any, layout | {"itemsize": dtype.itemsize}))
    return view


def chosen(records: Array, rows: Array) -> Array:
    """For ascending rows, without a copy if they are all, as in a flood."""
    return records if len(rows) == len(records) else records.take(rows)


def in_pieces(count: int, most: int) -> list[slice]:
    """Slices of about equal length."""
    pieces = -(-count // most)
    return [slice(count * each // pieces, count * (each + 1) // pieces) for each in range(pieces)]


def changes(values: Array) -> Array:
    """True where a value differs from the one before it, and for the first."""
    differs = np.empty(len(values), bool)
    differs[:1] = True
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def never_decreasing(values: Array, least: int) -> Array:
    """The running maximum, from `least`. Values are mostly in order, which is cheaper to see than to make."""
    if not np.count_nonzero(values[1:] < values[:-1]) and not (values[:1] < least).any():
        return values
    return np.maximum.accumulate(np.maximum(values, least))


def among(values: Array, ascending: Array) -> Array:
    """`np.isin` for a sorted array, without its set-up cost."""
    if not len(ascending):
        return np.zeros(len(values), bool)
    return np.asarray(ascending.take(ascending.searchsorted(values), mode="clip") == values)


def one_of(values: Array, wanted: Iterable[int]) -> Array:
    """`np.isin` for a few numbers: comparing a short column with each is quicker than looking it up."""
    values, mask = np.ascontiguousarray(values), np.zeros(len(values), bool)
    for each in wanted:
        mask |= values == each
    return mask


def mask_of(numbers: Iterable[int], size: int = 1 << 16) -> Array:
    """A table to look ports or other small numbers up in."""
    mask = np.zeros(size, bool)
    mask[list(numbers)] = True
    return mask


class Runs:
    """Consecutive stretches of an array, given a mask of where each begins."""

    def __init__(self, begins: Array) -> None:
        self.begins = begins
        self.first = begins.nonzero()[0]
        ends = np.empty_like(self.first)
        ends[:-1], ends[-1:] = self.first[1:], len(begins)
        self.last, self.lengths = ends - 1, ends - self.first

    @cached_property
    def index(self) -> Array:
        """The run of each element."""
        return self.spread(np.arange(len(self.first)))

    def spread(self, per_run: Array) -> Array:
        return per_run.repeat(self.lengths, axis=0)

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


class Groups:
    def __init__(self, order: Array, keys: Array, runs: Runs) -> None:
        self.order = order  # brings equal keys together, each group in its original order
        self.keys = keys  # the distinct ones, ascending
        self.runs = runs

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
    packed = hashes & _KEY_BITS
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    keys = packed >> KEY_SHIFT
    runs = Runs(changes(keys))
    return Groups((packed & ~_KEY_BITS).view(np.intp), keys[runs.first], runs)


def distinct(values: Array) -> int:
    return int(np.count_nonzero(changes(np.sort(values))))
