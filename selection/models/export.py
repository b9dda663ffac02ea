"""A trained classifier as the bytes of a model file, checked by running them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import onnx

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import METADATA_KEY, Model, ModelInfo
from selection.models.classifiers import Trained
from selection.models.graphs import chain, graph

CHECKED_ROWS = 5_000
SCORE_TOLERANCE = 1e-3
# A row that lies within rounding of a boundary may fall on either side of it.
MAX_DIFFERING_SHARE = 0.002


@dataclass(frozen=True)
class ExtractorGraphs:
    """What turns a model's inputs into its candidates, of which the classifier sees those in the mask."""

    graphs: Sequence[onnx.GraphProto]  # at the opsets of `selection.models.graphs`
    transform: Callable[[Array], Array]  # the same in Python


def export_model(
    trained: Trained, info: ModelInfo, rows: Array, extractor: ExtractorGraphs | None = None
) -> bytes:
    """The model file, once it has scored `rows` (raw, in the columns of `info.inputs`) as `trained` does."""
    rows = rows[:: -(-len(rows) // CHECKED_ROWS)].astype(np.float32)
    steps, classified = trained.graphs(), rows
    if extractor:
        kept = np.flatnonzero(info.mask)
        steps = [*extractor.graphs, graph("y = Gather<axis = 1>(x, kept)", kept=kept), *steps]
        classified = extractor.transform(rows)[:, kept]
    content = _serialize(chain(steps, len(info.inputs), len(info.classes)), info)
    errors = np.abs(Model(content, "The exported model").score(rows) - trained.scores(classified))
    differing = int((errors.max(axis=1) > SCORE_TOLERANCE).sum())
    if differing > MAX_DIFFERING_SHARE * len(rows):
        raise EdgeIdsError(
            f"The exported model differs from the trained one on {differing} of {len(rows)} rows, "
            "so it was not written; try another --classifier."
        )
    return content


def with_info(content: bytes, info: ModelInfo) -> bytes:
    """The same graph with other metadata, such as calibrated thresholds."""
    return _serialize(onnx.load_model_from_string(content), info)


def _serialize(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    onnx.helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(info).decode()})
    content: bytes = model.SerializeToString(deterministic=True)
    return content
