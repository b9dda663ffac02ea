"""The code that an optimizer runs: its fingerprint, and its packing for workers that lack its files.

Both follow the loaded objects and not their files. So they hold for a class from a notebook, and for
one whose file was edited after its import.
"""

import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from selection.search.methods import Method

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_WRAPPED = ("fget", "__func__", "__wrapped__", "func")  # of properties, static methods and decorators


def fingerprint(method: Method) -> str:
    """Changes with the class, its parents, and the functions and constants that they name, outside libraries.

    Comments, layout and the wording of docstrings do not count.
    """
    return hashlib.sha256("\n".join(_Walk(method).words).encode()).hexdigest()[:12]


class Parcel:
    """A method on its way to a worker, which may lack the user's modules.

    It is packed only when it leaves this process, and stays packed in Dask's scheduler.
    """

    def __init__(self, content: Method | bytes) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (_packed(self._content) if isinstance(self._content, Method) else self._content,)

    def open(self) -> Method:
        return self._content if isinstance(self._content, Method) else cloudpickle.loads(self._content)


def _packed(method: Method) -> bytes:
    own = [module for module in _Walk(method).modules if _package(module.__name__) != "selection"]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(method))
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class _Walk:
    def __init__(self, method: Method) -> None:
        self.modules: set[ModuleType] = set()
        self._packages = {_package(parent.__module__) for parent in method.kind.__mro__}
        self._seen: set[Any] = set()
        self.words = list(self._words([method.kind, dict(method.constants)], ()))

    def _words(self, thing: Any, names: tuple[str, ...]) -> Iterator[str]:
        """`names` are those that the surrounding function uses, of which a module may hold some."""
        if isinstance(thing, CodeType):
            yield f"{thing.co_code.hex()} {thing.co_names}"
            parts: Any = thing.co_consts
        elif isinstance(thing, ModuleType):
            yield thing.__name__
            held = vars(thing) if self._is_own(thing.__name__) else {}
            fresh = self._first_sight((thing, names))
            parts = [held[name] for name in names if name in held and fresh]
        elif isinstance(thing, type | FunctionType):
            yield thing.__name__
            if not (self._is_own(thing.__module__) and self._first_sight(thing)):
                return
            names = _names(thing.__code__) if isinstance(thing, FunctionType) else ()
            parts = _function_parts(thing, names) if isinstance(thing, FunctionType) else _class_parts(thing)
        elif (parts := _contents(thing)) is None:
            yield _ADDRESS.sub("", repr(thing))
            parts = [type(thing), getattr(thing, "__dict__", {})] if self._is_own_instance(thing) else ()
        for part in parts:
            yield from self._words(part, names)

    def _is_own_instance(self, thing: Any) -> bool:
        return self._is_own(type(thing).__module__) and self._first_sight(id(thing))

    def _first_sight(self, key: Any) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def _is_own(self, name: str | None) -> bool:
        package, module = _package(name or ""), sys.modules.get(name or "")
        if package in sys.stdlib_module_names or package == "edge_ids":
            return False
        if package not in self._packages and "-packages" in str(getattr(module, "__file__", "")):
            return False
        if module:
            self.modules.add(module)
        return True


def _package(module: str) -> str:
    return module.partition(".")[0]


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return (*code.co_names, *inner)


def _function_parts(function: FunctionType, names: tuple[str, ...]) -> list[Any]:
    code = function.__code__
    constants = tuple(None if part is function.__doc__ else part for part in code.co_consts)
    return [
        code.replace(co_consts=constants),
        function.__defaults__,
        function.__kwdefaults__,
        dict(inspect.getclosurevars(function).nonlocals),
        {name: function.__globals__[name] for name in names if name in function.__globals__},
    ]


def _class_parts(kind: type) -> list[Any]:
    """Without what Python notes on a class for itself."""
    members = {
        name: member
        for name, member in sorted(vars(kind).items())
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return [kind.__bases__, members]


def _contents(thing: Any) -> list[Any] | None:
    if isinstance(thing, dict):
        return [part for item in thing.items() for part in item]
    if isinstance(thing, list | tuple):
        return [len(thing), *thing]
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, np.ndarray):
        return [thing.tolist()]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    return [getattr(thing, name) for name in _WRAPPED if hasattr(thing, name)] or None
