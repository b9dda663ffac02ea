import numpy as np
import pytest

from selection.study.statistics import critical_difference, friedman, holm, pairwise, tied_groups


def test_friedman_ranks_the_lowest_first_and_shares_ties():
    test = friedman(np.array([[0.1 + 0.2, 0.3, 0.9], [1, 2, 3]]))
    assert test.ranks.tolist() == [1.25, 1.75, 3]
    assert friedman(np.tile([1.0, 2, 3], (4, 1))).p_value == pytest.approx(np.exp(-4))
    assert friedman(np.ones((5, 3))).p_value is None


def test_pairwise_tests_are_exact_and_corrected():
    steps = np.arange(1.0, 9)
    p_values, leads = pairwise(np.column_stack([steps, 2 * steps, steps]))
    assert p_values[0].tolist() == pytest.approx([1, 3 * 2 / 2**8, 1])
    assert np.argwhere(leads).tolist() == [[0, 1], [2, 1]]


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_the_critical_difference_is_demsars():
    """His example has 4 classifiers on 14 datasets, and his Table 5 gives q = 3.164 for 10."""
    assert critical_difference(14, 4) == pytest.approx(1.25, abs=0.005)
    assert critical_difference(30, 10) == pytest.approx(3.164 * (110 / 180) ** 0.5, abs=0.001)


def test_only_the_largest_groups_within_the_difference_get_a_bar():
    assert tied_groups(np.array([2.2, 1.0, 5.0, 1.5, 2.4]), 1.25) == [(1.0, 2.2), (1.5, 2.4)]
