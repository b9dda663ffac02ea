"""TransCNN: a network learns features, and the search chooses among those in place of the table's columns.

After "Improved Feature Selection Based on Chaos Game Optimization for Social Internet of Things with a
Novel Deep Learning Model", section 4.

    rows -> encoder (`numeric` or `distilbert`) -> convolutions (`network`) -> learned features

`learned` is the way in. This is the only package that imports PyTorch, and `text` does without it,
so that a model of text can be scored where PyTorch is not installed.
"""

from importlib.util import find_spec

from edge_ids.errors import EdgeIdsError
from selection.search.options import SearchOptions


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise EdgeIdsError(f"{purpose} needs {missing[0]}: install edge-ids with its 'deep' extra.")


def require_extra(options: SearchOptions) -> None:
    """Before any table is read, and not after it."""
    if options.text_column:
        require("--text-column", "torch", "onnxscript", "transformers")
    elif options.extractor == "transcnn":
        require("--extractor transcnn", "torch", "onnxscript")
