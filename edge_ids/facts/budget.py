"""Decides which packets are worth parsing, so that a flood costs little and hides nobody else."""

import numpy as np

from edge_ids.batch.arrays import Array, Runs, group
from edge_ids.batch.hashing import mix

WINDOW_MS = 10_000
TIER_SHARES = (1_000, 2_500, 2_500, 2_500, 1_500)  # packets in a window
SAMPLED = 1_024  # beyond a share, one packet in so many is read, and stands for them all
_TIER_STARTS = np.array([0, 4, 32, 256])  # by how many packets the source has already sent in the window
_STRANGERS = 0
_SOURCE_BITS = 16


class WindowCounts:
    """Counts keys by window. A table of fixed size, in which a key displaces the one in its slot."""

    def __init__(self, bits: int) -> None:
        self._bits = np.uint64(bits)
        self._marks = np.zeros(1 << bits, np.uint32)
        self._windows = np.zeros(1 << bits, np.uint16)
        self._counts = np.zeros(1 << bits, np.uint32)

    def add(self, keys: Array, windows: Array, amounts: Array | None = None) -> tuple[Array, Array]:
        """For each row, its key's count before it in its window, and whether the table knew the key.

        The top bits of a key are its slot, and the low 32 its mark.
        """
        spare = np.uint64(64) - self._bits
        groups = group(keys >> spare << np.uint64(16))
        slots, by_slot = groups.keys.astype(np.intp), groups.runs
        marks, windows = (
            keys.astype(np.uint32).take(groups.order),
            windows.astype(np.uint16).take(groups.order),
        )
        known = marks == by_slot.previous(marks, self._marks[slots])
        goes_on = known & (windows == by_slot.previous(windows, self._windows[slots]))
        streaks = Runs(by_slot.begins | ~goes_on)
        carried = np.zeros(len(keys), np.int64)
        carried[by_slot.first] = self._counts[slots] * goes_on[by_slot.first]
        amounts = np.ones(len(keys), np.int64) if amounts is None else amounts.take(groups.order)
        before = amounts.cumsum() - amounts
        before += streaks.spread(carried[streaks.first] - before[streaks.first])
        last = by_slot.last
        self._marks[slots], self._windows[slots] = marks[last], windows[last]
        self._counts[slots] = before[last] + amounts[last]
        return before.take(groups.inverse), known.take(groups.inverse)


class ParsingBudget:
    """Each source has a share of every window, and so has each tier of packets.

    Sources that were never heard before are one tier, which is all that forged sources can use up. The
    other tiers are a source's first 4 packets, those up to its 32nd, those up to its 256th, and the rest.
    So the first packets of a quiet host never compete with the later ones of a loud host.
    """

    def __init__(self, source_share: int, tier_shares: tuple[int, ...] = TIER_SHARES) -> None:
        self.skipped = 0
        self._source_share, self._tier_shares = source_share, np.array(tier_shares)
        self._sources, self._tiers = WindowCounts(_SOURCE_BITS), WindowCounts(3)

    def admit(self, sources: Array, time: Array) -> Array:
        """For each packet, how many it stands for, or 0 to skip it. `sources` are any whole numbers."""
        windows = time // WINDOW_MS
        sent, known = self._sources.add(mix(sources.astype(np.uint64), np.ones(1, np.uint64)), windows)
        counts = _sampled(sent, self._source_share)
        within = np.flatnonzero(sent < self._source_share)
        tiers = np.where(known[within], _TIER_STARTS.searchsorted(sent[within], "right"), _STRANGERS)
        spent, _ = self._tiers.add(tiers.astype(np.uint64) << np.uint64(61), windows[within])
        counts[within] = _sampled(spent, self._tier_shares[tiers])
        self.skipped += len(counts) - int(np.count_nonzero(counts))
        return counts


def _sampled(before: Array, share: Array | int) -> Array:
    return np.where(before < share, 1, SAMPLED * ((before - share) % SAMPLED == SAMPLED - 1))
