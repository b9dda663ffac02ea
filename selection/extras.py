"""Clear refusals where an optional package is not installed."""

from importlib.util import find_spec

from edge_ids.errors import EdgeIdsError
from selection.options import SearchOptions


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise EdgeIdsError(f"{purpose} needs {missing[0]}: install edge-ids with its 'deep' extra.")


def require_extra(options: SearchOptions) -> None:
    """Before any table is read, and not after it."""
    if options.text_column:
        require("--text-column", "torch", "onnxscript", "transformers")
    elif options.extractor == "transcnn":
        require("--extractor transcnn", "torch", "onnxscript")
