from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

from selection.deep.pool import learn_pool
from selection.search.options import SearchOptions
from selection.training.captures import Pool


def test_only_the_fitted_captures_shape_the_features():
    random = np.random.default_rng(0)
    folds = np.arange(300) % 3
    pool = Pool(random.random((300, 6), np.float32), random.integers(3, size=300), folds, np.ones(300))
    other = replace(pool, rows=np.where(folds[:, None] == 0, pool.rows, 50 * pool.rows))
    first, second = (
        learn_pool(each, folds == 0, folds == 1, SearchOptions(epochs=1))[0].rows for each in (pool, other)
    )
    assert first.shape == (300, 64)
    np.testing.assert_allclose(first[folds == 0], second[folds == 0], atol=1e-3)
    assert not np.allclose(first[folds == 2], second[folds == 2])
