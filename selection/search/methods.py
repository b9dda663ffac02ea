"""An optimizer as a user names it: `gto`, `gto(beta=2)`, `drift:Drift(reach=0.3)`, or a class."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from edge_ids.errors import EdgeIdsError
from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import Budget, Optimizer

_WITH_CONSTANTS = re.compile(r"(.*?[\w-])\s*(\([^:]*\))?", re.DOTALL)
_SEPARATOR = re.compile(r",(?![^(]*\))")  # a comma outside brackets


@dataclass(frozen=True)
class Method:
    """An optimizer's class, and the constants that replace its own."""

    title: str  # a name in OPTIMIZERS, or module:Class
    kind: type[Optimizer]
    constants: Mapping[str, Any]

    @property
    def name(self) -> str:
        """What results and models call it."""
        given = ", ".join(f"{name}={value!r}" for name, value in sorted(self.constants.items()))
        return f"{self.title}({given})" if given else self.title

    @property
    def is_own(self) -> bool:
        return self.title not in OPTIMIZERS

    def start(self, dimensions: int, budget: Budget, seed: int) -> Optimizer:
        # With one stream, all methods would start from the same population, and vote alike in a rule.
        stream = self.title.rpartition(":")[2].encode()
        return self.kind(dimensions, budget, np.random.default_rng([seed, *stream]), **self.constants)


MethodLike = str | type[Optimizer] | Method


def load_method(optimizer: MethodLike, /, **constants: Any) -> Method:
    """Find the class and check its constants. Keywords replace constants that the text gives."""
    if isinstance(optimizer, Method):
        title, kind, given = optimizer.title, optimizer.kind, optimizer.constants
    elif isinstance(optimizer, str):
        title, kind, given = _parse(optimizer)
    else:
        title, kind, given = _title(_checked(optimizer, repr(optimizer))), optimizer, {}
    known = constants_of(kind)
    typed = {name: _typed(title, name, value, known) for name, value in {**given, **constants}.items()}
    if missing := [name for name in known if known[name] is inspect.Parameter.empty and name not in typed]:
        raise EdgeIdsError(f"{title} needs a constant: write {title}({missing[0]}=VALUE).")
    return Method(title, kind, typed)


def split_methods(text: str) -> list[str]:
    """The entries of a list with commas between them, or spaces between plain names."""
    entries = [entry.strip() for entry in _SEPARATOR.split(text)]
    return [name for entry in entries for name in ([entry] if {*entry} & {*":("} else entry.split())]


def constants_of(kind: type[Optimizer]) -> dict[str, Any]:
    """The defaults of a class's public attributes, and of the keywords that its own `__init__` adds."""
    attributes = {
        name: value
        for parent in reversed(kind.__mro__)
        for name, value in vars(parent).items()
        if not name.startswith("_") and isinstance(value, Real | str | tuple | None)
    }
    added = [p for p in inspect.signature(kind).parameters.values() if p.kind != p.VAR_KEYWORD]
    keywords = [p for place, p in enumerate(added) if place >= 3 or p.kind == p.KEYWORD_ONLY]
    return attributes | {p.name: p.default for p in keywords}


def _parse(text: str) -> tuple[str, type[Optimizer], dict[str, Any]]:
    found = _WITH_CONSTANTS.fullmatch(text.strip())
    name, brackets = found.groups() if found else (text, None)
    constants = _keywords(brackets, text) if brackets else {}
    if name.lower() in OPTIMIZERS:
        return name.lower(), OPTIMIZERS[name.lower()], constants
    place, _, class_name = name.rpartition(":")
    if not place:
        raise EdgeIdsError(
            f"There is no optimizer {name!r}: choose from {', '.join(OPTIMIZERS)}, or give module:Class."
        )
    kind = _checked(getattr(_import(place), class_name, None), name)
    return _title(kind), kind, constants


def _keywords(brackets: str, text: str) -> dict[str, Any]:
    try:
        call = ast.parse("f" + brackets, mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise EdgeIdsError(f"The constants of {text!r} cannot be read: write them as in gto(beta=2, w=0.7).")


def _import(place: str) -> Any:
    """A module by its name, looked for last in the current folder, or by the path of its file."""
    path = Path(place).expanduser().resolve() if place.endswith(".py") else None
    name, folder = (path.stem, path.parent) if path else (place, Path.cwd())
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except (ImportError, SyntaxError, TypeError) as error:
        raise EdgeIdsError(f"{place} cannot be imported: {error}.") from error
    if path and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise EdgeIdsError(f"Python has another module called {name}: give {place} another name.")
    return module


def _checked(kind: Any, name: str) -> type[Optimizer]:
    if not (isinstance(kind, type) and issubclass(kind, Optimizer)) or inspect.isabstract(kind):
        raise EdgeIdsError(
            f"{name} is not an optimizer: it must be a subclass of selection.optimizers.base.Optimizer "
            "with an `iterate` method."
        )
    return kind


def _title(kind: type[Optimizer]) -> str:
    listed = (name for name, other in OPTIMIZERS.items() if other is kind)
    return next(listed, f"{kind.__module__}:{kind.__name__}")


def _typed(title: str, name: str, value: Any, known: Mapping[str, Any]) -> Any:
    """The value as its default's kind of number, so that beta=2 and beta=2.0 are one method."""
    if name not in known:
        raise EdgeIdsError(f"{title} has no constant {name!r}: it has {', '.join(known) or 'none'}.")
    default = known[name]
    if isinstance(default, bool) or not isinstance(default, Real):
        return value
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise EdgeIdsError(f"The constant {name} of {title} must be a number, not {value!r}.")
    number = float(value)
    return int(number) if isinstance(default, Integral) and number.is_integer() else number
