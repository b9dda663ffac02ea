import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from selection.metrics import Scores, format_scores

NAMES = ["normal", "dos", "scan"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40))
def test_measures_agree_with_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    scores = Scores.of(truth, predicted, NAMES, NAMES)
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert scores.mcc == pytest.approx(metrics.matthews_corrcoef(truth, predicted), abs=1e-9)
    present = np.unique(truth)
    assert scores.macro_f1 == pytest.approx(
        metrics.f1_score(truth, predicted, labels=present, average="macro")
    )


def test_rates_are_of_attack_against_normal_or_else_of_each_class_against_the_rest():
    truth, predicted = np.array([0, 0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 0, 1, 2, 1, 0, 0])
    rates = Scores.of(truth, predicted, NAMES, NAMES).rates()
    assert (rates["tpr"], rates["fpr"], rates["precision"]) == (2 / 4, 1 / 4, 2 / 3)
    assert Scores.of(truth, predicted, "abc", list("abc")).rates()["tpr"] == pytest.approx(
        (3 / 4 + 1 / 2) / 3
    )


def test_novel_rows_are_scored_apart():
    scores = Scores.of(np.array([0, 1, 1, 1]), np.array([0, 1, 1, 0]), NAMES, NAMES, np.arange(4) > 1)
    assert (scores.accuracy, scores.as_dict()["novel"]["accuracy"]) == (0.75, 0.5)
    assert "unlike any training row" in format_scores({"": scores})
