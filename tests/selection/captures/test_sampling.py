import numpy as np
import pytest

from edge_ids.errors import EdgeIdsError
from selection.options import SearchOptions
from selection.training.captures import sample_all, training_sources
from selection.training.sources import scenarios


def test_workers_sample_the_same_rows_although_their_hashes_differ():
    sources = scenarios(["tcp_port_scan", "distributed_syn_flood", "everyday"], 1, range(2))
    here, there = (sample_all(sources, SearchOptions(jobs=jobs)) for jobs in (1, 2))
    assert sum(len(rows.attack) for rows in here.values()) > 100
    for source in sources:
        assert np.array_equal(here[source].attack, there[source].attack)
        assert np.array_equal(here[source].normal, there[source].normal)


def test_leaving_out_an_unknown_class_is_refused():
    with pytest.raises(EdgeIdsError, match=r"'scna'; leave out one of .*scan"):
        training_sources([], 0, 6, ["scna"])
