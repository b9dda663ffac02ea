"""Ranks and tests on a matrix of scores: a row for each block, a column for each method, lower is better."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from edge_ids.batch.arrays import Array

SIGNIFICANCE = 0.05
MOST_EXACT_PAIRS = 50
_DECIMALS = 12  # equal scores that were summed in another order still tie


class Friedman(NamedTuple):
    ranks: Array  # each method's mean rank; 1 is best
    p_value: float | None  # None without three methods, two blocks and some difference


def friedman(scores: Array) -> Friedman:
    scores = scores.round(_DECIMALS)
    blocks, methods = scores.shape
    testable = methods >= 3 and blocks >= 2 and np.ptp(scores, axis=1).any()
    p_value = float(stats.friedmanchisquare(*scores.T).pvalue) if testable else None
    return Friedman(stats.rankdata(scores, axis=1).mean(axis=0), p_value)


def critical_difference(blocks: int, methods: int) -> float:
    """How far apart two mean ranks must be for Nemenyi's test, as in Demšar (2006)."""
    q = stats.studentized_range.ppf(1 - SIGNIFICANCE, methods, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(methods * (methods + 1) / (6 * blocks)))


def tied_groups(ranks: Array, difference: float) -> list[tuple[float, float]]:
    """The lowest and highest rank of each largest group of methods that lie within the difference."""
    ordered = np.sort(ranks)
    ends = np.searchsorted(ordered, ordered + difference) - 1
    return [
        (float(ordered[start]), float(ordered[end]))
        for start, end in enumerate(ends)
        if end > start and (start == 0 or end > ends[start - 1])
    ]


def pairwise(scores: Array) -> tuple[Array, Array]:
    """Holm-corrected Wilcoxon signed-rank p-values, and whether the row's method leads the column's."""
    methods = scores.shape[1]
    pairs = list(combinations(range(methods), 2))
    raw, leads = np.ones(len(pairs)), np.zeros((methods, methods), bool)
    for index, (first, second) in enumerate(pairs):
        gaps = (scores[:, first] - scores[:, second]).round(_DECIMALS)
        gaps = gaps[gaps != 0]
        if len(gaps):
            method = "exact" if len(gaps) <= MOST_EXACT_PAIRS else "approx"
            raw[index] = stats.wilcoxon(gaps, method=method).pvalue
            balance = np.sign(gaps) @ stats.rankdata(np.abs(gaps))
            leads[first, second], leads[second, first] = balance < 0, balance > 0
    p_values = np.ones((methods, methods))
    for (first, second), corrected in zip(pairs, holm(raw), strict=True):
        p_values[first, second] = p_values[second, first] = corrected
    return p_values, leads


def holm(p_values: Array) -> Array:
    order = p_values.argsort()
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
