from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, f1_score

from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import Budget
from selection.search.driver import minimize, search
from selection.search.fitness import KnnFitness
from selection.search.knn.predictor import MaskedKnn


def plain_knn(fit_x, fit_y, query_x, mask):
    distances = np.zeros((len(query_x), len(fit_x)), np.float32)
    for column in np.flatnonzero(mask):
        distances += (query_x[:, column, None] - fit_x[:, column]) ** 2
    nearest = distances.argsort(axis=1, kind="stable")[:, :5]
    return np.array([np.bincount(votes).argmax() for votes in fit_y[nearest]])


def table(rng, rows, columns, classes, levels, noise):
    """Few levels give equal rows and equal distances; noise gives split votes."""
    x = (rng.integers(levels, size=(rows, columns)) / levels).astype(np.float32)
    y = (x[:, :2].mean(axis=1) * classes).astype(int)
    return x, 3 * np.where(rng.random(rows) < noise, rng.integers(classes, size=rows), y)


@pytest.mark.parametrize("rows", [1, 2, 4, 6, 33, 300, 2500])
@given(
    seed=st.integers(0, 999),
    columns=st.integers(1, 12),
    classes=st.sampled_from([1, 2, 5, 40]),
    levels=st.sampled_from([1, 2, 3, 10, 10**6]),
    noise=st.sampled_from([0, 0.1, 1]),
)
def test_kernel_equals_plain_numpy(rows, seed, columns, classes, levels, noise):
    rng = np.random.default_rng(seed)
    x, y = table(rng, rows + 40, columns, classes, levels, noise)
    knn = MaskedKnn(x[:rows], y[:rows], x[rows:], y[rows:])
    for mask in rng.random((4, columns)) < 0.6:
        expected = plain_knn(x[:rows], y[:rows], x[rows:], mask)
        errors = np.count_nonzero(expected != y[rows:])
        assert knn.count_errors(mask, 3) == min(errors, 4)
        assert knn.predict(mask).tolist() == expected.tolist()


def test_ties_go_to_the_lower_row_and_then_the_lower_class():
    labels = np.array([2, 2, 1, 1, 0, *[2] * 100])
    knn = MaskedKnn(np.zeros((105, 1)), labels, np.ones((1, 1)), np.array([1]))
    assert knn.predict(np.array([True])).tolist() == [1]


@pytest.fixture(scope="module")
def rows():
    x, y = table(np.random.default_rng(0), 260, 9, 3, 4, 0.15)
    return x[:200], y[:200], x[200:], y[200:]


@pytest.mark.parametrize(
    ("score", "oracle"), [("balanced", balanced_accuracy_score), ("f1", partial(f1_score, average="macro"))]
)
def test_other_scores_are_scikit_learns(rows, score, oracle):
    fitness = KnnFitness(*rows, 0.9, score=score)
    for mask in np.tril(np.ones((9, 9), bool)):
        error = 1 - oracle(rows[3], plain_knn(*rows[:3], mask))
        assert fitness(mask) == pytest.approx(0.9 * error + 0.1 * mask.mean())


def test_columns_that_are_always_kept_join_every_mask(rows):
    first, second = np.eye(9, dtype=bool)[:2]
    assert KnnFitness(*rows, always=first)(second) == KnnFitness(*rows)(first | second)


@pytest.mark.parametrize("score", ["accuracy", "balanced", "f1"])
@pytest.mark.parametrize("weight", [0, 0.9, 0.99, 1])
def test_a_cutoff_never_hides_a_better_mask(rows, weight, score):
    fitness = KnnFitness(*rows, weight, score=score)
    for mask in np.random.default_rng(1).random((40, 9)) < 0.5:
        exact = fitness(mask)
        assert fitness(mask, np.nextafter(exact, 2)) == exact
        for cutoff in (exact, exact * 0.8, exact / 3, 0):
            assert cutoff <= fitness(mask, cutoff) <= exact


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_cache_and_early_stop_change_no_result(rows, name):
    def plain_fitness(mask):
        errors = np.count_nonzero(plain_knn(*rows[:3], mask) != rows[3])
        return 0.99 * errors / 60 + (1 - 0.99) * mask.sum() / 9 if mask.any() else 1.0

    plain = OPTIMIZERS[name](9, Budget(8, 12), np.random.default_rng([3, *name.encode()]))
    minimize(plain, lambda batch: np.array([plain_fitness(row > 0.5) for row in batch.positions]))
    fast = search(KnnFitness(*rows), name, population=8, iterations=12, seed=3)
    assert fast.curve == plain.curve
    assert fast.mask.tolist() == (plain.best > 0.5).tolist()


def test_progress_rises_to_one(rows):
    reports = []
    result = search(KnnFitness(*rows), "gto-bsa", evaluations=200, progress=lambda *now: reports.append(now))
    assert reports[-1] == (1, result.fitness)
    assert [done for done, _ in reports] == sorted(done for done, _ in reports)


def test_a_search_never_returns_the_empty_mask(rows):
    fitness = KnnFitness(rows[0][:, :1], rows[1], rows[2][:, :1], rows[3])
    assert all(search(fitness, "gto-bsa", evaluations=1, seed=seed).mask.all() for seed in range(8))


@pytest.mark.parametrize("bad", [np.full((60, 9), np.nan), np.zeros((60, 8)), np.zeros((59, 9))])
def test_unusable_rows_are_refused(rows, bad):
    with pytest.raises(ValueError, match=r"NaN|width|label"):
        KnnFitness(rows[0], rows[1], bad, rows[3])
