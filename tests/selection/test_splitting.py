import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from selection.data.datasets.loading import read_table
from selection.data.datasets.reading import Rows
from selection.data.datasets.reservoir import Reservoir
from selection.data.splitting import hold_out, row_hashes, sample
from selection.options import SearchOptions
from selection.search.problem import prepare


@given(st.integers(0, 2**31), st.lists(st.integers(2, 300), min_size=1, max_size=6))
def test_a_fifth_of_each_class_is_held_out_and_every_class_is_on_both_sides(seed, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    held = hold_out(labels, np.random.default_rng(seed))
    assert np.bincount(labels[held]).tolist() == [max(1, round(size / 5)) for size in sizes]
    assert set(labels[~held]) == set(labels)


def test_both_zeros_and_all_missing_values_are_equal():
    groups = row_hashes(np.float32([[0.0], [-0.0], [np.nan], [-np.nan], [1]]))
    assert groups[0] == groups[1] != groups[2] == groups[3] != groups[4]


def test_a_sample_keeps_a_rare_class_whole():
    labels = np.repeat([0, 1, 2], [30, 75_000, 25_000])
    counts = np.bincount(labels[sample(labels, 2000, np.random.default_rng(0))])
    assert (counts[0], counts.sum()) == (30, 2000)
    assert 2.6 < counts[1] / counts[2] < 3.4


def test_a_stream_gives_one_sample_however_it_is_batched():
    labels = np.repeat([1, 0, 2], [9000, 7, 9000])
    rows = np.arange(len(labels), dtype=np.float32)[:, None]

    def drawn(step):
        reservoir = Reservoir(500, seed=1)
        for start in range(0, len(labels), step):
            reservoir.add(Rows(rows[start : start + step], labels[start : start + step], 0))
        return reservoir.rows()[0].ravel().astype(int)

    assert drawn(97).tolist() == drawn(len(labels)).tolist()
    counts = np.bincount(labels[drawn(97)])
    assert (counts[0], counts.sum()) == (7, 500)
    assert min(counts[1:]) > 200


def test_nsl_kdd_s_test_rows_keep_the_table_s_mix_although_most_floods_are_equal(data):
    table = read_table(data / "datasets/nsl-kdd/KDDTest+.txt.gz", dataset="nsl-kdd")
    problem = prepare(table, SearchOptions(), seed=0)
    np.testing.assert_allclose(np.bincount(problem.test_y), np.bincount(table.labels) / 5, atol=1)
    trained = {row.tobytes() for row in problem.train_x}
    assert problem.is_novel.tolist() == [row.tobytes() not in trained for row in problem.test_x]
    assert 0.1 < problem.is_novel.mean() < 0.5
