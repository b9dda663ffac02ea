"""The network up to its feature layer, as steps of a model's graph."""

import logging
import warnings

import onnx
import torch

from selection.deep.network import TransCnn
from selection.models.graphs import OPSETS


def extractor_graphs(network: TransCnn) -> list[onnx.GraphProto]:
    example, axes = network.encoder.example()
    # The exporter talks of its own opsets and of torchvision, about which a user can do nothing.
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            torch.nn.Sequential(network.encoder, network.features).eval(),
            (example,),
            dynamic_shapes=(axes,),
            opset_version=OPSETS[""],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    traced = program.model_proto.graph
    for part in (*traced.node, *traced.initializer):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained it
    return [network.encoder.entrance(), traced]
