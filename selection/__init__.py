"""The offline stage: tables or captures -> features -> optimizer and fitness -> classifier -> ONNX.

Its Python interface is `read_table`, `run_study`, `open_study` and `MetaheuristicSelector`. Each is imported
at its first use, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selection.data.datasets.loading import read_table
    from selection.selector import MetaheuristicSelector
    from selection.study.api import open_study, run_study

__all__ = ["MetaheuristicSelector", "open_study", "read_table", "run_study"]
_MODULES = {
    "MetaheuristicSelector": "selector",
    "open_study": "study.api",
    "read_table": "data.datasets.loading",
    "run_study": "study.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
