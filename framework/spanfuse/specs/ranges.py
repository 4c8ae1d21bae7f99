"""The values that a search may give one setting: a range, or a list of choices."""

import json
import math
from dataclasses import dataclass
from typing import Any

from spanfuse.contracts.component import plain
from spanfuse.errors import choices
from spanfuse.specs.nodes import Node

_KEYS = ("low", "high", "log", "integer")
_FORMS = "a list of choices, or a range such as {low: 0.1, high: 10, log: true}"


def as_key(value: object) -> str:
    """Equal for equal values only, which `True` and `1` are not."""
    return json.dumps(plain(value), sort_keys=True, default=str)


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    integer: bool | None
    """None until the setting has shown whether it takes fractions."""

    @property
    def has_whole_ends(self) -> bool:
        return self.low % 1 == self.high % 1 == 0

    def __contains__(self, value: Any) -> bool:
        return _is_number(value) and self.low <= value <= self.high and not (self.integer and value % 1)

    def written(self) -> Any:
        return {key: value for key, value in vars(self).items() if value is not False and value is not None}


@dataclass(frozen=True)
class Choices:
    nodes: tuple[Node, ...]

    def written(self) -> Any:
        return [plain(node.plain()) for node in self.nodes]

    def position(self, value: object) -> int:
        return [as_key(choice) for choice in self.written()].index(as_key(value))

    def __contains__(self, value: object) -> bool:
        return as_key(value) in map(as_key, self.written())


def values_of(node: Node, path: str) -> Range | Choices:
    if isinstance(node.value, list) and node.value:
        return Choices(tuple({as_key(item.plain()): item for item in node.value}.values()))
    if not isinstance(node.value, dict):
        raise node.error(path, f"expected {_FORMS}, not {node.plain()!r}.")
    for key, child in node.value.items():
        if key not in _KEYS:
            raise child.error(
                path, f"a range has no {key!r}, and a path is written with dots. {choices(key, _KEYS)}"
            )
        if key in ("low", "high") and not _is_number(child.value):
            raise child.error(path, f"`{key}` should be a finite number; got {child.plain()!r}.")
        if key in ("log", "integer") and not isinstance(child.value, bool):
            raise child.error(path, f"`{key}` should be true or false; got {child.plain()!r}.")
    given = node.plain()
    if not given.keys() >= {"low", "high"}:
        raise node.error(path, "a range needs both `low` and `high`.")
    found = Range(given["low"], given["high"], given.get("log", False), given.get("integer"))
    if found.low >= found.high:
        raise node.error(path, f"`low` should be below `high`; got {found.low} and {found.high}.")
    if found.log and found.low <= 0:
        raise node.error(path, f"with `log`, `low` should be above 0; got {found.low}.")
    if found.integer and not found.has_whole_ends:
        raise node.error(
            path, f"with `integer`, both ends should be whole; got {found.low} and {found.high}."
        )
    return found


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf
