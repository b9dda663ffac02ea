# ruff: noqa: E402
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import Model, ModelInfo
from selection.data.datasets.loading import load_table
from selection.deep import learned as learned_module
from selection.deep.learned import learn_problem
from selection.deep.tracing import extractor_graphs
from selection.models.classifiers import train
from selection.options import CLASSIFIER_NAMES, SearchOptions, Source
from selection.search.problem import prepare

OPTIONS = SearchOptions(extractor="transcnn", epochs=20)
MASK = np.arange(64) % 3 == 0


@pytest.fixture(scope="module")
def raw(ring):
    return prepare(load_table(Source(None, (ring,), "place"), OPTIONS), OPTIONS, 0)


@pytest.fixture(scope="module")
def taught(raw):
    return learn_problem(raw, OPTIONS, 0, quiet=True)


@pytest.fixture(scope="module")
def graphs(taught):
    return extractor_graphs(taught[1].network)


def export(raw, problem, learned, classifier):
    trained = train(classifier, problem.train_x[:, MASK], problem.train_y, 2)
    info = ModelInfo(
        inputs=raw.names,
        classes=raw.classes,
        alert_classes=raw.classes,
        candidates=problem.names,
        mask=MASK.tolist(),
    )
    return trained, learned.export(trained, info, raw.train_x)[0]


def briefly(problem, seed=0):
    return learn_problem(problem, replace(OPTIONS, epochs=1), seed, quiet=True)[0]


def test_the_network_learns_a_curved_boundary(raw, taught):
    assert (taught[1].network(raw.test_x).argmax(1).numpy() == raw.test_y).mean() > 0.8


def test_test_rows_have_no_bearing_on_the_features(raw):
    other = replace(raw, test_x=raw.test_x * 1000, test_y=1 - raw.test_y)
    np.testing.assert_allclose(briefly(other).train_x, briefly(raw).train_x, atol=1e-3)


def test_neither_validation_rows_nor_their_copies_are_fitted(raw):
    rows = np.concatenate([raw.train_x, raw.train_x[raw.check_rows]])
    labels = np.concatenate([raw.train_y, raw.check_y])
    labels[raw.check_rows] ^= 1
    other = replace(raw, train_x=rows, train_y=labels)
    np.testing.assert_allclose(briefly(other).test_x, briefly(raw).test_x, atol=1e-3)


def test_the_seed_decides_the_features(raw):
    assert np.array_equal(briefly(raw, 1).train_x, briefly(raw, 1).train_x)
    assert not np.allclose(briefly(raw, 1).train_x, briefly(raw, 2).train_x)


@pytest.mark.parametrize("classifier", CLASSIFIER_NAMES)
def test_the_file_scores_unseen_and_odd_rows_as_pytorch_does(raw, taught, graphs, classifier, monkeypatch):
    monkeypatch.setattr(learned_module, "extractor_graphs", lambda _: graphs)
    problem, learned = taught
    trained, content = export(raw, problem, learned, classifier)
    rows = np.concatenate([raw.test_x, [[np.nan, 11, np.inf, -5, 0]]]).astype(np.float32)
    expected = trained.scores(learned.transform(rows)[:, MASK])
    np.testing.assert_allclose(Model(content).score(rows), expected, atol=1e-3)
    np.testing.assert_allclose(Model(content).score(rows[:1]), expected[:1], atol=1e-3)
    assert b"encoder.py" not in content


def test_a_graph_that_differs_from_the_network_is_refused(raw, graphs, monkeypatch):
    monkeypatch.setattr(learned_module, "extractor_graphs", lambda _: graphs)
    with pytest.raises(EdgeIdsError, match="differs from PyTorch"):
        export(raw, *learn_problem(raw, replace(OPTIONS, epochs=1), 5, quiet=True), "tree")
