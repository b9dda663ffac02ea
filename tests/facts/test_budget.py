import random
from collections import Counter

import numpy as np
import pytest

from edge_ids.facts.budget import SAMPLED, TIER_SHARES, WINDOW_MS, ParsingBudget, WindowCounts


@pytest.mark.parametrize("seed", range(5))
def test_a_tally_counts_as_a_dictionary_does_in_any_batches(seed):
    rng = random.Random(seed)
    keys = [slot << 58 | rng.getrandbits(30) + 1 for slot in range(40)]
    rows = [(rng.choice(keys), number // 300, rng.randrange(1, 9)) for number in range(2_000)]
    counts, expected = Counter(), []
    for key, window, amount in rows:
        expected.append(counts[key, window])
        counts[key, window] += amount

    tally, columns = WindowCounts(6), np.array(rows, np.uint64)
    pieces = np.split(columns, sorted(rng.sample(range(1, len(rows)), 30)))
    found = [tally.add(piece[:, 0], piece[:, 1], piece[:, 2].astype(int))[0] for piece in pieces]

    assert np.concatenate(found).tolist() == expected


def test_a_flood_is_sampled_and_its_size_still_known():
    budget = ParsingBudget(100)
    counts = budget.admit(np.ones(50_000, np.uint64), np.zeros(50_000, int))
    assert np.count_nonzero(counts) < 200
    assert 50_000 - SAMPLED < counts.sum() <= 50_000
    assert budget.skipped == 50_000 - np.count_nonzero(counts)
    assert budget.admit(np.ones(1, np.uint64), np.array([WINDOW_MS])) == 1


@pytest.mark.parametrize("forged", [1, 250, 10**9], ids=["one source", "a subnet", "all new"])
def test_a_flood_leaves_a_quiet_host_its_first_packets(forged):
    sources = np.random.default_rng(0).integers(10, 10 + forged, 60_000).astype(np.uint64)
    quiet = np.arange(30_000, 30_400, 100)
    sources[quiet] = 1
    counts = ParsingBudget(512).admit(sources, np.zeros(len(sources), int))
    assert counts[quiet[1:]].all()
    assert np.count_nonzero(counts) < sum(TIER_SHARES)
