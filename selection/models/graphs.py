"""Small ONNX graphs, and chains of them. Each has one float32 matrix in and one out."""

from collections.abc import Sequence

import numpy as np
import onnx
import onnx.compose
import onnx.parser
from numpy.typing import ArrayLike

from edge_ids.model.file import INPUT, OUTPUT

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8


def graph(body: str, **constants: ArrayLike) -> onnx.GraphProto:
    """A graph from `x` to `y`, written in ONNX's text syntax."""
    parsed = onnx.parser.parse_graph(f"step (float[?, ?] x) => (float[?, ?] y) {{ {body} }}")
    parsed.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return parsed


def join(
    steps: Sequence[onnx.GraphProto], inputs: int | None = None, outputs: int | None = None
) -> onnx.GraphProto:
    """A graph that feeds each step's last output to the next step."""
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []
    latest = INPUT
    for position, step in enumerate(steps):
        renamed = onnx.compose.add_prefix_graph(step, f"{position}.")
        nodes += [onnx.helper.make_node("Identity", [latest], [renamed.input[0].name]), *renamed.node]
        constants += renamed.initializer
        latest = renamed.output[-1].name
    nodes.append(onnx.helper.make_node("Identity", [latest], [OUTPUT]))
    return onnx.helper.make_graph(
        nodes, "edge-ids", [_matrix(INPUT, inputs)], [_matrix(OUTPUT, outputs)], constants
    )


def chain(steps: Sequence[onnx.GraphProto], inputs: int, outputs: int) -> onnx.ModelProto:
    """The joined steps as a model."""
    opsets = [onnx.helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    return onnx.helper.make_model(
        join(steps, inputs, outputs), ir_version=IR_VERSION, opset_imports=opsets, producer_name="edge-ids"
    )


def _matrix(name: str, columns: int | None) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", columns])
