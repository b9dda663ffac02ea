"""Finds the records of a stream in which each record's size tells where the next begins.

Following sizes one by one costs more than all decoding. So numpy first guesses where records begin, by
some bytes that most have in common, and only the places where the guesses do not link up are walked.
The result is exact whatever the guesses are.
"""

from collections.abc import Callable

import numpy as np

from edge_ids.batch.arrays import Array

NO_GUESSES = np.zeros(0, np.intp)
_POOR_GUESSES = 16  # with a break after fewer than this many, it is quicker to walk all
_SCAN_BYTES = 1 << 18  # fit the processor's cache


def walk(start: int, end: int, guesses: Array, sizes: Array, size_at: Callable[[int], int]) -> Array:
    """The records that begin from `start` up to `end`, or up to one whose `size_at` is zero.

    `guesses` ascend and lie before `end`. `sizes` holds their sizes, all above zero.
    """
    following = guesses + sizes
    run_ends = np.append((following[:-1] != guesses[1:]).nonzero()[0], len(guesses) - 1)
    if len(run_ends) > 1 + len(guesses) // _POOR_GUESSES:
        guesses = NO_GUESSES
    parts, position = [NO_GUESSES], start
    while position < end:
        first = guesses.searchsorted(position)
        guess = int(guesses[first]) if first < len(guesses) else end
        if guess == position:
            last = run_ends[run_ends.searchsorted(first)]
            parts.append(guesses[first : last + 1])
            position = int(following[last])
            continue
        walked = []
        while position < guess and (size := size_at(position)):
            walked.append(position)
            position += size
        parts.append(np.array(walked, np.intp))
        if position < guess:
            break
    return np.concatenate(parts)


def find_pairs(data: Array, pair: int, stretch: int) -> Array:
    """Where an array of bytes holds a native 16-bit value: at most the first in each 32 or 64 bytes."""
    size = max(len(data) - 1, 0) // stretch * stretch
    even, odd = data[:size].view(np.uint16), data[1 : size + 1].view(np.uint16)
    bits, step = np.empty(size // 16, np.uint8), _SCAN_BYTES // 2  # one bit for each two bytes
    found, wanted = np.empty((2, min(step, len(even))), bool), np.uint16(pair)
    for start in range(0, len(even), step):
        at_even, at_odd = found[:, : len(even) - start]
        np.equal(even[start : start + step], wanted, out=at_even)
        at_even |= np.equal(odd[start : start + step], wanted, out=at_odd)
        bits[start // 8 : (start + step) // 8] = np.packbits(at_even, bitorder="little")
    words = bits.view(f"<u{stretch // 16}")
    places = (words != 0).nonzero()[0]
    words = words.take(places)
    halves = stretch // 2 * places + np.bitwise_count(~words & words - words.dtype.type(1))
    return np.asarray(2 * halves + (even.take(halves) != wanted))
