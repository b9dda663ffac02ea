"""Models of one rule, so that tests of the daemon do not depend on what the built-in model has learned."""

import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edge_ids.model.file import INPUT, METADATA_KEY, OUTPUT, ModelInfo, Thresholds


def rule_model(path, feature="refused", classes=("scan",), evidence=20.0, **info):
    """A flow whose feature is 1 gets the first class, 2 the second, and so on. All others are normal."""
    names = ["normal", *classes]
    constants = {
        "values": np.arange(len(names), dtype=np.float32),
        "half": np.eye(1, len(names), dtype=np.float32) / 2,
    }
    graph = helper.make_graph(
        [
            helper.make_node("Equal", [INPUT, "values"], ["matches"]),
            helper.make_node("Cast", ["matches"], ["votes"], to=TensorProto.FLOAT),
            helper.make_node("Add", ["votes", "half"], ["ranked"]),
            helper.make_node("Hardmax", ["ranked"], [OUTPUT]),
        ],
        "rule",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [None, 1])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [None, len(names)])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    thresholds = Thresholds(default_evidence=evidence)
    metadata = ModelInfo(inputs=[feature], classes=names, alert_classes=names, thresholds=thresholds, **info)
    helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(metadata).decode()})
    path.write_bytes(model.SerializeToString())
    return path
