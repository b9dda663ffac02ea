"""The model file: one ONNX graph, with everything else about it in its metadata."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from edge_ids.batch.arrays import Array
from edge_ids.errors import EdgeIdsError
from edge_ids.flows.timeouts import Timeouts

FORMAT_VERSION = 1
METADATA_KEY = "edge_ids"
INPUT, OUTPUT = "features", "scores"
BUILT_IN = Path(__file__).with_name("built_in.onnx")
MAX_MODEL_BYTES, MAX_INPUTS, MAX_CLASSES = 512 << 20, 2_000, 100
_ROWS_AT_ONCE = 256  # a KNN graph holds this many rows of distances to each of its prototypes
_TRIAL_VALUES = (0, 1, 1e3, 1e12)
_EXTERNAL_DATA = b"\n\x08location\x12"  # how protobuf writes the key of a tensor's file name
# onnxruntime's exceptions have no common base. It raises the last two when its own message is garbled.
_RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NoSuchFile,
    runtime.NotImplemented,
    runtime.RuntimeException,
    RuntimeError,
    ValueError,
)

Positive = Annotated[float, msgspec.Meta(gt=0)]


class Thresholds(msgspec.Struct, frozen=True):
    """When a flow is flagged, and how many flagged flows make an incident."""

    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5  # 1 minus the score of the normal class
    memory_seconds: Positive = 60.0  # evidence fades by a factor of e in this time
    evidence: dict[str, Positive] = {}  # by alert class
    default_evidence: Positive = 20.0
    floors: dict[str, float] = {}  # by host feature; if any, only a flow that reaches one is scored


class Training(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model was trained on, and so how to read a table for it."""

    captures: int | None = None  # how many; None for a model of a table
    scenarios: int | None = None
    dataset: str | None = None  # the benchmark, or else
    label: str | None = None  # the column of classes
    binary: bool = False  # every class but the normal one became "attack"
    live: bool = True  # the inputs are the catalogue's features, and not a table's own columns
    columns: list[str] | None = None  # the inputs, as the table names them
    categories: dict[str, list[str]] = {}  # by column, in the order of their numbers
    text_column: str | None = None
    tokenizer: str | None = None  # as JSON
    extractor: str | None = None
    network: dict[str, float | int] = {}  # how the extractor's training went

    def of_columns(self, columns: list[str]) -> Self:
        categories = {name: values for name, values in self.categories.items() if name in columns}
        return msgspec.structs.replace(self, columns=columns, categories=categories)


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    inputs: list[str]  # the graph's input columns, unscaled: catalogue names, if the daemon is to run it
    classes: list[str]  # the graph's output columns, as the training data names them
    alert_classes: list[str]  # for each class: "normal", an attack class, or its own name where none fits
    candidates: list[str] = []  # what the search chose among; may be learned features
    mask: list[bool] = []  # over `candidates`
    classifier: str = ""
    optimizer: str = ""
    seed: int = 0
    timeouts: Timeouts = Timeouts()
    thresholds: Thresholds = Thresholds()
    scores: dict[str, Any] = {}
    credit: str = ""
    training: Training = Training()

    def __post_init__(self) -> None:
        if self.format_version < 1:
            raise ValueError("format versions start at 1")
        if not 0 < len(set(self.inputs)) == len(self.inputs) <= MAX_INPUTS:
            raise ValueError(f"`inputs` must be 1 to {MAX_INPUTS} different names")
        if not 2 <= len(self.classes) == len(self.alert_classes) <= MAX_CLASSES:
            raise ValueError(f"`classes` and `alert_classes` must both have 2 to {MAX_CLASSES} names")
        if not set(self.thresholds.floors) <= set(self.inputs):
            raise ValueError("`floors` must name inputs")
        if len(self.mask) != len(self.candidates):
            raise ValueError("`mask` and `candidates` differ in length")


class _Version(msgspec.Struct):
    format_version: int


class Model:
    """float32 `features` (rows by inputs) in; `scores` (rows by classes, each row summing to 1) out.

    A model that would fail later is refused here: it is tried on a few rows before it is accepted.
    """

    def __init__(self, content: bytes, name: str = "The model") -> None:
        self.name = name
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        self._session = self._open(content)
        self.info = self._read_info()
        self._check_shapes()
        self.score(np.outer(_TRIAL_VALUES, np.ones(len(self.info.inputs))))

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """Open a model file, or the built-in model."""
        path = path or BUILT_IN
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise EdgeIdsError(f"The model {path} {fault}; check the path.")
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise EdgeIdsError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MB for a model.")
        return cls(path.read_bytes(), str(path))

    def score(self, features: Array) -> Array:
        features = np.ascontiguousarray(features, np.float32)
        scores = np.empty((len(features), len(self.info.classes)), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            try:
                result = self._session.run([OUTPUT], {INPUT: features[rows]})[0]
            except _RUNTIME_ERRORS as error:
                raise self._refusal(f"fails when it is run ({_brief(error)})") from error
            if result.shape != scores[rows].shape:
                raise self._refusal(f"does not give a score for each of its {scores.shape[1]} classes")
            scores[rows] = result
        if not (np.abs(scores - 0.5) <= 0.501).all():
            raise self._refusal("gives scores that are not finite numbers from 0 to 1")
        return scores

    def _open(self, content: bytes) -> onnxruntime.InferenceSession:
        if _EXTERNAL_DATA in content:
            raise self._refusal("keeps its weights in external data files, and a model must be one file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # However a reference to another file is spelt, there is none to find.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=0)
        except runtime.InvalidProtobuf as error:
            raise self._refusal("is not an ONNX file, or is cut off") from error
        except _RUNTIME_ERRORS as error:
            raise self._refusal(
                f"is not an ONNX model that onnxruntime can load ({_brief(error)})"
            ) from error

    def _read_info(self) -> ModelInfo:
        try:
            text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
            if text is None:
                raise self._refusal("has no edge-ids metadata: it is another program's model, or cut off")
            version = msgspec.json.decode(text, type=_Version).format_version
            if version > FORMAT_VERSION:
                raise EdgeIdsError(
                    f"{self.name} has format version {version}, and this edge-ids reads {FORMAT_VERSION}; "
                    "upgrade edge-ids."
                )
            return msgspec.json.decode(text, type=ModelInfo)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._refusal(f"has damaged metadata ({_brief(error)})") from error

    def _check_shapes(self) -> None:
        try:
            inputs = {port.name: (port.type, port.shape) for port in self._session.get_inputs()}
            outputs = {port.name: port.type for port in self._session.get_outputs()}
        except UnicodeDecodeError as error:
            raise self._refusal("has damaged names in its graph") from error
        if list(inputs) != [INPUT] or {inputs[INPUT][0], outputs.get(OUTPUT)} != {"tensor(float)"}:
            raise self._refusal(f"does not take float32 {INPUT!r} and give float32 {OUTPUT!r}")
        shape, named = inputs[INPUT][1], len(self.info.inputs)
        if shape and isinstance(shape[0], int):
            raise self._refusal("takes a fixed number of rows")
        if shape and isinstance(shape[-1], int) and shape[-1] != named:
            raise self._refusal(f"takes {shape[-1]} columns, but its metadata names {named} inputs")

    def _refusal(self, fault: str) -> EdgeIdsError:
        return EdgeIdsError(f"{self.name} {fault}; copy it again, or make one with `edge-ids select`.")


def _brief(error: Exception) -> str:
    return " ".join(str(error).rsplit(" : ", 1)[-1].split())[-160:].rstrip(".")
