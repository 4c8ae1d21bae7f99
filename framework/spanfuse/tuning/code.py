"""A digest of the code behind a model, by which stored results are known to be out of date."""

import dis
import hashlib
import pickle
import sys
import uuid
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from spanfuse.contracts.component import Component

_OURS = ("spanfuse", "spanfuse_plugins")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_CONSTANTS = (bool, int, float, complex, str, bytes, type(None))


def plugin_code(spec: Component) -> dict[str, Any]:
    """Return the entry of a store's `setup` for a spec's plugins. A spec of built-in parts has none."""
    classes = dict.fromkeys(type(part) for _, part in spec.walk() if _package(type(part)) not in _OURS)
    return {"code of the plugins": {"sha256": code_digest(*classes)}} if classes else {}


def code_digest(*values: object) -> str:
    """Hash classes, functions or estimators, with the user's code that they reach, as it is loaded now.

    An installed library counts by its version. Global lists and dicts may be state, and count by their file.
    What cannot be read counts as changed.
    """
    try:
        return hashlib.sha256(repr(list(_Walk().parts(values))).encode()).hexdigest()
    except (pickle.PicklingError, RecursionError, TypeError, ValueError):
        return uuid.uuid4().hex


def _package(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name).partition(".")[0]


class _Walk:
    """Yields what identifies each value, and goes into each class, function and package once."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    @cached_property
    def _distributions(self) -> Mapping[str, list[str]]:
        """Reading these is slow, and a walk through built-in parts or a script alone needs none."""
        return packages_distributions()

    def parts(self, value: Any) -> Iterator[object]:
        if isinstance(value, _CONSTANTS):
            yield value
        elif isinstance(value, type | FunctionType | ModuleType):
            yield from self._definition(value)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names
            yield from self.parts(value.co_consts)
        elif isinstance(value, Mapping | list | tuple):
            yield len(value)
            for item in value.items() if isinstance(value, Mapping) else value:
                yield from self.parts(item)
        elif isinstance(value, frozenset):
            yield sorted(map(repr, value))
        elif hasattr(value, "get_params"):
            yield from self.parts((type(value), value.get_params(deep=False)))
        else:
            yield joblib.hash(value)
            yield from self.parts(type(value))

    def _definition(self, value: Any) -> Iterator[object]:
        package = _package(value)
        yield package, getattr(value, "__qualname__", value.__name__)
        if value in self._seen or package in _OURS or package in sys.stdlib_module_names:
            return
        self._seen.add(value)
        # A script's own file is left out, or a new data set in it would count as new code.
        file = package != "__main__" and getattr(sys.modules.get(package), "__file__", None)
        is_library = bool(file and _LIBRARY_FOLDERS & set(Path(file).parts))
        if file and package not in self._seen:
            self._seen.add(package)
            yield [version(name) for name in self._distributions.get(package, ())]
            # A plugin may be installed anew under its old version.
            if not is_library or (isinstance(value, type) and issubclass(value, Component)):
                files = Path(file).parent.rglob("*.py") if Path(file).stem == "__init__" else [Path(file)]
                yield [hashlib.sha256(one.read_bytes()).hexdigest() for one in sorted(files)]
        if not is_library:
            for name, member in _members(value):
                # Methods, properties and compiled loops wrap their functions.
                for wrapped in ("__func__", "fget", "func", "py_func"):
                    member = member if isinstance(member, type) else getattr(member, wrapped, member)
                if _is_code_or_constant(member):
                    yield name
                    yield from self.parts(member)


def _is_code_or_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_code_or_constant, value))
    return isinstance(value, (*_CONSTANTS, type, FunctionType, ModuleType, CodeType))


def _members(value: Any) -> list[tuple[str, Any]]:
    """Return what a class or a module defines, or what a function is made of and refers to."""
    if isinstance(value, type):
        own = [(name, one) for name, one in vars(value).items() if name != "__firstlineno__"]
        return [("bases", value.__bases__), *own]
    if isinstance(value, ModuleType):
        return [(name, one) for name, one in vars(value).items() if not name.startswith("__")]
    steps = list(_instructions(value.__code__))
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"} - assigned)
    cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
    return [
        ("code", value.__code__),
        *(("default", one) for one in (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())),
        *((name, value.__globals__.get(name)) for name in names),
        *((name, cell.cell_contents) for name, cell in cells if name not in assigned),
    ]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
