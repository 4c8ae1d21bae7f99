"""The values that a search may give one setting: a range, or a list of choices."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from spanfuse.contracts.component import plain
from spanfuse.specs.faults import validate_node
from spanfuse.specs.nodes import Node


def as_key(value: object) -> str:
    """Return a text that is equal for equal values only, which `True` and `1` are not."""
    return json.dumps(plain(value), sort_keys=True, default=str)


class Range(BaseModel):
    """The numbers from `low` to `high`, both included."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    low: int | float
    high: int | float
    log: bool = False
    integer: bool | None = None
    """None until the setting has shown whether it takes fractions."""

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"`low` should be below `high`; got {self.low} and {self.high}.")
        if self.log and self.low <= 0:
            raise ValueError(f"with `log`, `low` should be above 0; got {self.low}.")
        if self.integer and not self.has_whole_ends:
            raise ValueError(f"with `integer`, both ends should be whole; got {self.low} and {self.high}.")
        return self

    @property
    def has_whole_ends(self) -> bool:
        return self.low % 1 == self.high % 1 == 0

    def __contains__(self, value: Any) -> bool:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.low <= value <= self.high and not (self.integer and value % 1)

    def written(self) -> Any:
        """Return the range as a spec has it."""
        return {key: value for key, value in self if value is not False and value is not None}


@dataclass(frozen=True)
class Choices:
    """A list of different values."""

    nodes: Mapping[str, Node]
    """By `as_key`."""

    def __contains__(self, value: object) -> bool:
        return as_key(value) in self.nodes

    def written(self) -> Any:
        """Return the list as a spec has it."""
        return [plain(node.plain()) for node in self.nodes.values()]


def read_values(node: Node, path: str) -> Range | Choices:
    """Read what a `search` says of one path."""
    if isinstance(node.value, list) and node.value:
        return Choices({as_key(item.plain()): item for item in node.value})
    if isinstance(node.value, dict):
        return validate_node(Range, node, path)
    forms = "a list of choices, or a range such as {low: 0.1, high: 10, log: true}"
    raise node.error(path, f"expected {forms}, not {node.plain()!r}.")
