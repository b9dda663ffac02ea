import random

import pytest

from edge_ids.detectors.devices.rhythm import Series


@pytest.mark.parametrize("seed", range(20))
def test_calls_that_come_late_and_in_the_same_instant_give_no_beat_without_a_period(seed):
    rng, series = random.Random(seed), Series()
    for _ in range(60):
        series.add(rng.choice((10_000, 10_000, 10_000, 15_000)))
        beat = series.beat(connections=True)
        assert beat is None or beat.period > 0
