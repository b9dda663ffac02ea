import dataclasses

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import Model, ModelInfo, Thresholds
from selection.models.classifiers import train
from selection.models.export import ExtractorGraphs, export_model, with_info
from selection.models.graphs import chain, graph
from selection.models.neighbours import CondensedNeighbours
from selection.models.scaling import Scaling
from selection.options import CLASSIFIER_NAMES


def clusters(classes, seed=0, count=600):
    """Classes that lie orders of magnitude apart, as flow counters do."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, count)
    return (10 ** (labels[:, None] + random.normal(0, 0.25, (count, 3)))).astype(np.float32), labels


def info(classes, inputs=3, **more):
    names = [f"class{number}" for number in range(classes)]
    return ModelInfo(inputs=[f"x{n}" for n in range(inputs)], classes=names, alert_classes=names, **more)


def run(step, rows, outputs):
    import onnxruntime

    model = chain([step], rows.shape[1], outputs).SerializeToString()
    return onnxruntime.InferenceSession(model).run(None, {"features": rows})[0]


@pytest.mark.parametrize("name", CLASSIFIER_NAMES)
@pytest.mark.parametrize("present", [[0, 1], [0, 1, 2, 3], [0, 2, 3]])
def test_the_file_classifies_unseen_rows_as_the_trained_model_does(name, present):
    count = max(present) + 1
    rows, labels = clusters(present)
    trained = train(name, rows, labels, count)
    unseen, truth = clusters(present, seed=1)
    scores = Model(export_model(trained, info(count), rows)).score(unseen)
    np.testing.assert_allclose(scores, trained.scores(unseen), atol=1e-4)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-4)
    assert (scores.argmax(axis=1) == truth).mean() > 0.95


@pytest.mark.parametrize("name", CLASSIFIER_NAMES)
def test_the_same_seed_gives_the_same_bytes(name):
    rows, labels = clusters([0, 1, 2])
    first, second = (export_model(train(name, rows, labels, 3, seed=5), info(3), rows) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("name", CLASSIFIER_NAMES)
def test_weights_decide_between_equal_rows(name):
    rows = np.repeat(np.float32([[1], [1], [100]]), 20, axis=0)
    labels = np.repeat([0, 1, 0], 20)
    for heavy in (0, 1):
        weights = np.where(labels == heavy, 5.0, 1.0)
        assert train(name, rows, labels, 2, weights=weights).predict(rows[:1])[0] == heavy


def test_the_svm_s_kernel_narrows_to_fit_fine_stripes():
    rows = np.float32(10 ** np.random.default_rng(0).uniform(0, 6, (1500, 1)))
    labels = (np.log10(rows[:, 0]) * 4).astype(int) % 2
    trained = train("svm", rows[:1000], labels[:1000], 2)
    assert (trained.predict(rows[1000:]) == labels[1000:]).mean() > 0.9


def test_a_graph_that_disagrees_is_refused():
    rows, labels = clusters([0, 1])
    trained = train("knn", rows, labels, 2)

    class Swapped(CondensedNeighbours):
        def scores(self, rows):
            return super().scores(rows)[:, ::-1]

    wrong = dataclasses.replace(trained, classifier=Swapped(**vars(trained.classifier)))
    with pytest.raises(EdgeIdsError, match="differs from the trained one"):
        export_model(wrong, info(2), rows)


def test_an_extractor_runs_in_front_of_the_mask():
    rows, labels = clusters([0, 1, 2])
    mixing = np.float32([[1, 0, 0, 0], [0, 0, 2, 0], [0, 0, 0, 4]])
    extractor = ExtractorGraphs([graph("y = MatMul(x, mixing)", mixing=mixing)], lambda raw: raw @ mixing)
    mask = [True, False, True, True]
    trained = train("knn", (rows @ mixing)[:, mask], labels, 3)
    content = export_model(trained, info(3, candidates=list("abcd"), mask=mask), rows, extractor)
    assert (Model(content).score(rows).argmax(axis=1) == labels).mean() > 0.95


@given(st.integers(0, 2**31))
def test_the_first_of_equally_distant_prototypes_wins(seed):
    random = np.random.default_rng(seed)
    prototypes, queries = (random.integers(0, 4, (count, 3)) / 4 + 2.0**-20 for count in (30, 50))
    neighbours = CondensedNeighbours(prototypes, np.eye(30, dtype=np.float32))
    expected = np.square(queries[:, None] - prototypes).sum(axis=2).argmin(axis=1)
    assert (neighbours.scores(queries).argmax(axis=1) == expected).all()
    assert (run(neighbours.graph(), queries.astype(np.float32), 30).argmax(axis=1) == expected).all()


def test_few_prototypes_give_the_five_neighbour_answer_on_every_training_row():
    rows, labels = clusters([0, 1])
    labels[::25] ^= 1
    trained = train("knn", rows, labels, 2)
    scaled = trained.scaling.apply(rows).astype(float)
    nearest = np.square(scaled[:, None] - scaled).sum(axis=2).argsort(axis=1)[:, :5]
    assert (trained.predict(rows) == (labels[nearest].sum(axis=1) > 2)).all()
    assert len(trained.classifier.prototypes) < len(rows) / 10


@given(st.lists(st.floats(width=32), min_size=1, max_size=30), st.lists(st.floats(width=32), min_size=1))
def test_any_value_scales_into_the_unit_range_alike_in_numpy_and_the_graph(fitted, seen):
    scaling, rows = Scaling.fit(np.float32(fitted)[:, None]), np.float32(seen)[:, None]
    scaled = scaling.apply(rows)
    assert ((scaled >= 0) & (scaled <= 1)).all()
    np.testing.assert_allclose(run(scaling.graph(), rows, 1), scaled, atol=2e-6)


def test_metadata_is_replaced():
    rows, labels = clusters([0, 1])
    content = export_model(train("knn", rows, labels, 2), info(2), rows)
    changed = msgspec.structs.replace(info(2), thresholds=Thresholds(confidence=0.9))
    assert Model(with_info(content, changed)).info == changed
