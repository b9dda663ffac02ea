import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.errors import EdgeIdsError
from edge_ids.model import file as model_file
from edge_ids.model.file import METADATA_KEY, Model
from selection.models.graphs import chain, graph

INFO = {
    "format_version": 1,
    "inputs": ["packets", "bytes"],
    "classes": ["calm", "flood"],
    "alert_classes": ["normal", "dos"],
}
MIXING = np.eye(2, dtype=np.float32)


def proto(body="z = MatMul(x, mixing) y = Softmax(z)", metadata=None, **changes):
    built = chain([graph(body, mixing=MIXING)], 2, 2)
    text = json.dumps(INFO | changes) if metadata is None else metadata
    onnx.helper.set_model_props(built, {METADATA_KEY: text} if text else {})
    return built


def content(*arguments, **changes):
    return proto(*arguments, **changes).SerializeToString()


def test_scores_any_number_of_rows():
    model = Model(content())
    rows = np.tile([[9, 0], [0, 9]], (300, 1))
    assert model.score(rows).argmax(axis=1).tolist() == [0, 1] * 300
    assert model.score(rows[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "not an ONNX"),
        (b"path,label\nscan.pcap,scan\n", "not an ONNX"),
        (content()[:150], "cut off"),
        (content(metadata=""), "no edge-ids metadata"),
        (content(metadata="{"), "damaged metadata"),
        (content(metadata='{"format_version": 2, "inputs": 5}'), "format version 2.*upgrade"),
        (content(inputs="packets"), "damaged metadata.*inputs"),
        (content(inputs=["bytes", "bytes"]), "different names"),
        (content(alert_classes=["normal"]), "alert_classes"),
        (content(thresholds={"memory_seconds": 0}), "memory_seconds"),
        (content(mask=[True]), "mask"),
        (content(inputs=["bytes"]), "takes 2 columns, but its metadata names 1"),
        (content(classes=list("abc"), alert_classes=list("abc")), "each of its 3 classes"),
        (content("y = Div(x, x)"), "not finite"),
        (content("y = Identity(x)"), "from 0 to 1"),
        (content("y = Frobnicate(x)"), "can load.*Frobnicate"),
        (content("i = Cast<to = 7>(x) y = GatherElements(x, i)"), "fails when it is run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_is_refused_with_the_cause(file, cause):
    with pytest.raises(EdgeIdsError, match=f"^m.onnx .*{cause}"):
        Model(file, "m.onnx")


def test_a_fixed_batch_or_other_names_are_refused():
    fixed, renamed = proto(), proto()
    fixed.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
    renamed.graph.input[0].name = renamed.graph.node[0].input[0] = "X"
    for built, cause in ((fixed, "fixed number of rows"), (renamed, "does not take float32 'features'")):
        with pytest.raises(EdgeIdsError, match=cause):
            Model(built.SerializeToString())


def test_external_data_is_refused_even_where_its_file_is_at_hand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save_model(proto(), "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with pytest.raises(EdgeIdsError, match="external data"):
        Model.load(tmp_path / "m.onnx")


def test_missing_and_oversize_files(tmp_path, monkeypatch):
    (tmp_path / "m.onnx").write_bytes(content())
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    for name, cause in (("none.onnx", "does not exist"), (".", "not a file"), ("m.onnx", "over the limit")):
        with pytest.raises(EdgeIdsError, match=cause):
            Model.load(tmp_path / name)


@given(st.lists(st.tuples(st.integers(0, len(content()) - 1), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_model_is_refused_or_scores_soundly(changes):
    damaged = bytearray(content())
    for place, value in changes:
        damaged[place] = value
    try:
        scores = Model(bytes(damaged)).score(np.ones((3, 2)))
    except EdgeIdsError:
        return
    assert scores.shape == (3, 2)
    assert np.isfinite(scores).all()


def test_loading_needs_no_onnx_package(tmp_path):
    (tmp_path / "m.onnx").write_bytes(content())
    script = "import pathlib, sys; from edge_ids.model.file import Model; "
    script += "Model.load(pathlib.Path('m.onnx')); sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
