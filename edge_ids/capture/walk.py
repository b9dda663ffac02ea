"""Finds the records of a stream in which each record's size tells where the next begins.

Following sizes one by one costs more than all decoding. So numpy first guesses where records begin, by
some bytes that most have in common, and only the places where the guesses do not link up are walked.
The result is exact whatever the guesses are.
"""

from collections.abc import Callable

import numpy as np

from edge_ids.batch.arrays import Array

NO_GUESSES = np.zeros(0, np.intp)
_WORD_BITS = 16
_POOR_GUESSES = 16  # with a break after fewer than this many, it is quicker to walk all
_SCAN_BYTES = 1 << 18  # fit the processor's cache


def walk(start: int, end: int, guesses: Array, sizes: Array, size_at: Callable[[int], int]) -> Array:
    """The records that begin from `start` up to `end`, or up to one whose `size_at` is zero.

    `guesses` ascend and lie before `end`. `sizes` holds their sizes, all above zero.
    """
    following = guesses + sizes
    run_ends = np.append(np.flatnonzero(following[:-1] != guesses[1:]), len(guesses) - 1)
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


def find_pairs(data: Array, pair: int) -> Array:
    """Where an array of bytes holds a native 16-bit value: the first such place in each 32 bytes, at most."""
    size = max(len(data) - 1, 0) // 32 * 32
    words = np.empty(size // 32, np.uint16)  # one bit for each two bytes
    for start in range(0, size, _SCAN_BYTES):
        piece = data[start : min(start + _SCAN_BYTES, size) + 1]
        found = piece[:-1].view(np.uint16) == pair
        found |= piece[1:].view(np.uint16) == pair
        words[start // 32 : (start + _SCAN_BYTES) // 32] = np.packbits(found, bitorder="little").view("<u2")
    places = np.flatnonzero(words != 0)
    words = words.take(places)
    halves = _WORD_BITS * places + np.bitwise_count(~words & words - np.uint16(1))
    return np.asarray(2 * halves + (data[:size].view(np.uint16).take(halves) != pair))
