"""Learned features in place of the catalogue's, for training on captures."""

from dataclasses import replace

import numpy as np

from edge_ids.batch.arrays import Array
from selection.deep.fitting import Labelled
from selection.deep.learned import LearnedFeatures
from selection.search.options import SearchOptions
from selection.training.captures import Pool

_TRAINING_ROWS, _VALIDATION_ROWS = 60_000, 3_000


def learn_pool(
    pool: Pool, fitted: Array, validated: Array, options: SearchOptions
) -> tuple[Pool, LearnedFeatures]:
    """`fitted` and `validated` mark the rows that the network may draw on for each purpose."""
    random = np.random.default_rng([options.seed, 4])
    draws = pool.draw(fitted, _TRAINING_ROWS, random), pool.draw(validated, _VALIDATION_ROWS, random)
    training, validation = (Labelled(pool.rows[drawn], pool.labels[drawn]) for drawn in draws)
    learned = LearnedFeatures.learn(training, validation, int(pool.labels.max()) + 1, options)
    return replace(pool, rows=learned.transform(pool.rows)), learned
