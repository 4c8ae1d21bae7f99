"""Plain data in which every value remembers where it was written, so that errors can name the place."""

import inspect
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, SequenceNode

from spanfuse.contracts.component import Component
from spanfuse.errors import SpecError, choices

Model = TypeVar("Model", bound=BaseModel)
# A few lines of YAML aliases can expand to billions of values, or to a loop.
MAX_VALUES = 100_000
MAX_DEPTH = 60
MAX_BYTES = 1_000_000
ESTIMATOR_HEAD = "sklearn"


@dataclass(frozen=True)
class Origin:
    source: str
    line: int | None = None
    file: Path | None = None

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}, line {self.line}"


@dataclass(frozen=True)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict of nodes by name."""
    origin: Origin

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [child.plain() for child in self.value] if isinstance(self.value, list) else self.value

    def children(self) -> Iterable[tuple[Any, "Node"]]:
        """By name or by position; a scalar has none."""
        if isinstance(self.value, dict):
            return self.value.items()
        return enumerate(self.value) if isinstance(self.value, list) else ()

    def error(self, path: str, problem: str) -> SpecError:
        return SpecError(f"{self.origin}: {path}: {problem}" if path else f"{self.origin}: {problem}")


def join(path: str, step: object) -> str:
    return f"{path}.{step}" if path else str(step)


def from_data(data: object, origin: Origin) -> Node:
    return _located(data, None, origin, count(), 0)


def from_file(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read the spec {path}: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise SpecError(
            f"{path}: a spec file may have {MAX_BYTES / 1e6:g} MB, and this has more. Is it a spec?"
        )
    origin = Origin(str(path), 1, path.resolve())
    return _located(*_parsed(text, origin.source), origin, count(), 0)


@lru_cache(maxsize=32)
def _parsed(text: bytes, source: str) -> tuple[Any, Any]:
    """The data and its syntax. Every fit reads its spec again, and parsing takes longer than a small fit."""
    return parse_yaml(text, source), _safe_yaml().compose(text)


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Plain data only: a tag that names Python code is an error."""
    try:
        # Before loading, which already expands the aliases behind a merge key.
        _check_expansion(_safe_yaml().compose(text), Origin(source), count(), 0)
        return _safe_yaml().load(text)
    except SpecError:
        raise
    except RecursionError:
        raise _too_large(Origin(source)) from None
    except Exception as error:  # the parser lets assertion, index and recursion errors through
        mark = getattr(error, "problem_mark", None)
        problem = ", ".join(filter(None, (getattr(error, part, None) for part in ("context", "problem"))))
        where = Origin(source, mark and mark.line + 1)
        raise SpecError(f"{where}: not valid YAML: {problem or error}") from None


def validate_node(model: type[Model], node: Node, path: str) -> Model:
    """Make a pydantic model of a node, or raise a `SpecError` at the first fault."""
    for key, child in node.children() if isinstance(node.value, dict) else ():
        if key not in model.model_fields:
            raise child.error(join(path, key), f"there is no such key. {choices(key, model.model_fields)}")
    try:
        return model.model_validate(node.plain())
    except ValidationError as error:
        raise explain_fault(error, node, path) from None


def explain_fault(error: ValidationError, node: Node, path: str) -> Exception:
    """Word the first fault, at the value that has it. A union has a complaint for each alternative."""
    faults = error.errors()
    first = faults[0]
    for step in first["loc"]:
        children = dict(node.children())
        if step in children:
            node, path = children[step], join(path, step)
    if first["type"] == "missing":
        return node.error(join(path, first["loc"][-1]), "this setting is required.")
    faults = [fault for fault in faults if fault["loc"][:1] == first["loc"][:1]]
    problem = " or ".join(dict.fromkeys(fault["msg"].removeprefix("Value error, ") for fault in faults))
    problem = problem.replace("Input should", "should").replace(" or should be ", " or ")
    problem = re.sub(r", unable to parse string as an? \w+", "", problem)
    if not first["loc"]:
        return node.error(path, problem)
    valid = [
        name
        for fault in faults
        if fault["type"] == "literal_error"
        for name in re.findall(r"'(.*?)'", fault["msg"])
    ]
    return node.error(
        path, f"{problem}; got {node.plain()!r}. {choices(node.plain(), valid) if valid else ''}".strip()
    )


def _safe_yaml() -> YAML:
    return YAML(typ="safe", pure=True)


def _too_large(origin: Origin) -> SpecError:
    return SpecError(
        f"{origin}: a spec may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep, and no more."
    )


def _check_expansion(syntax: Any, origin: Origin, counter: Iterator[int], depth: int) -> None:
    if next(counter) > MAX_VALUES or depth > MAX_DEPTH:
        raise _too_large(origin)
    if isinstance(syntax, MappingNode | SequenceNode):
        for item in syntax.value:
            for child in item if isinstance(item, tuple) else [item]:
                _check_expansion(child, origin, counter, depth + 1)


def _located(data: Any, syntax: Any, origin: Origin, counter: Iterator[int], depth: int) -> Node:
    """`syntax` is the YAML node that `data` came from, if any; it knows the lines."""
    if next(counter) > MAX_VALUES or depth > MAX_DEPTH:
        raise _too_large(origin)
    if isinstance(data, Component):
        data = data.settings()
    elif hasattr(data, "get_params") and not isinstance(data, type):
        data = _written_estimator(data)
    elif isinstance(data, os.PathLike):
        data = os.fspath(data)
    elif hasattr(data, "tolist"):
        data = data.tolist()

    def child(value: object, marker: Any, value_syntax: Any) -> Node:
        where = origin if marker is None else Origin(origin.source, marker.start_mark.line + 1, origin.file)
        return _located(value, value_syntax, where, counter, depth + 1)

    if isinstance(data, Mapping):
        pairs = {str(pair[0].value): pair for pair in syntax.value} if isinstance(syntax, MappingNode) else {}
        return Node({str(k): child(v, *pairs.get(str(k), (None, None))) for k, v in data.items()}, origin)
    if isinstance(data, list | tuple):
        items = syntax.value if isinstance(syntax, SequenceNode) else [None] * len(data)
        return Node([child(value, item, item) for value, item in zip(data, items, strict=True)], origin)
    return Node(data, origin)


def _written_estimator(estimator: Any) -> dict[str, Any]:
    """A scikit-learn estimator as the head `sklearn`, with the parameters that are not at their defaults."""
    cls = type(estimator)
    defaults = {name: one.default for name, one in inspect.signature(cls).parameters.items()}
    changed = {
        key: one
        for key, one in estimator.get_params(deep=False).items()
        if repr(one) != repr(defaults.get(key))
    }
    name = cls.__name__ if cls.__module__.startswith("sklearn.") else f"{cls.__module__}.{cls.__name__}"
    return {"use": ESTIMATOR_HEAD, "estimator": name, "params": changed}
