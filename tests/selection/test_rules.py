import numpy as np
import pytest

from edge_ids.errors import EdgeIdsError
from selection.search.driver import search
from selection.search.fitness import KnnFitness
from selection.search.rules import RULES, VOTERS, rule_masks, search_rule

# Table 4 of the rule paper, with PSO's misprinted f34 read as f35.
CHOSEN = {
    "pso": "2 4 5 7 11 12 16 17 18 19 20 22 23 24 25 26 28 30 31 33 35 39 40 41 43",
    "gwo": "1 4 5 6 9 13 16 17 22 23 26 28 29 35 36 37 38 40 41 43",
    "ffa": "1 2 3 6 8 9 10 11 12 13 16 19 26 28 31 32 34 35 37 41 43",
    "ga": "1 2 3 4 6 7 8 9 11 16 21 24 25 27 28 32 34 35 37 39 41 42 43",
}


def test_rules_give_the_papers_table():
    masks = rule_masks({name: np.isin(range(44), np.array(f.split(), int)) for name, f in CHOSEN.items()})
    assert [masks[f"R{n}"].sum() for n in range(1, 14)] == [12, 11, 12, 11, 10, 15, 6, 6, 7, 9, 5, 13, 30]
    assert np.flatnonzero(masks["R12"]).tolist() == [1, 2, 4, 6, 9, 11, 16, 26, 28, 35, 37, 41, 43]


@pytest.fixture
def fitness():
    x = np.random.default_rng(0).random((200, 8))
    y = x[:, 0] > 0.5
    return KnnFitness(x[:150], y[:150], x[150:], y[150:])


@pytest.mark.parametrize("rule", ["R4", "R12"])
def test_a_rule_combines_the_searches_of_its_voters(fitness, rule):
    masks = {voter: search(fitness, voter, evaluations=60, seed=2).mask for voter in VOTERS}
    result = search_rule(fitness, rule, evaluations=60, seed=2)
    assert result.mask.tolist() == rule_masks(masks)[rule].tolist()
    assert (result.fitness, result.evaluations) == (fitness(result.mask), 60 * len(RULES[rule].voters))


def test_a_rule_that_keeps_nothing_is_refused():
    rows, labels = np.zeros((10, 6)), np.zeros(10, int)
    with pytest.raises(EdgeIdsError, match="agree on no feature"):
        search_rule(KnnFitness(rows, labels, rows, labels), "R11")
