"""The `search` of a spec and of those that it extends: a range or a list of choices for each setting."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from spanfuse.contracts.component import plain
from spanfuse.core.grids import Point, expand_grid
from spanfuse.errors import SpecError
from spanfuse.specs.nodes import Node, Origin, join, validate_node
from spanfuse.specs.overrides import apply_overrides, followed

Build = Callable[[Node], object]
"""Raises a `SpecError` if a resolved spec is invalid."""
Options = Callable[["Dimension"], Iterable[Any]]
"""Gives the values to try for a dimension."""


def as_key(value: object) -> str:
    """Return a text that is equal for equal values only, which `True` and `1` are not."""
    return json.dumps(plain(value), sort_keys=True, default=str)


class Range(BaseModel):
    """The numbers from `low` to `high`, both included."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    low: int | float
    high: int | float
    log: bool = Field(default=False, description="Whether to draw on a logarithmic scale.")
    integer: bool | None = Field(default=None, description="Whether to draw whole numbers only.")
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


def _read_values(node: Node, path: str) -> Range | Choices:
    """Read what a `search` says of one path."""
    if isinstance(node.value, list) and node.value:
        return Choices({as_key(item.plain()): item for item in node.value})
    if isinstance(node.value, dict):
        return validate_node(Range, node, path)
    forms = "a list of choices, or a range such as {low: 0.1, high: 10, log: true}"
    raise node.error(path, f"expected {forms}, not {node.plain()!r}.")


@dataclass(frozen=True)
class Dimension:
    """A setting to search."""

    path: str
    values: Range | Choices
    origin: Origin
    is_default: bool = False

    def applied(self, tree: Node, value: Any) -> Node:
        """Return the spec with this setting at a value."""
        if isinstance(self.values, Choices):
            return apply_overrides(tree, {self.path: self.values.nodes[as_key(value)]})
        return apply_overrides(tree, {self.path: Node(value, self.origin)})


@dataclass(frozen=True)
class Search:
    """What a spec and those that it extends say about their search."""

    dimensions: tuple[Dimension, ...] = ()
    """Each after those that swap the part it is in."""
    excluded: tuple[str, ...] = ()
    """The paths that are switched off, with everything under them."""
    defaults: bool | None = None

    def extended(self, tree: Node, own: Iterable[Dimension], build: Build) -> "Search":
        """Move the search to another spec with its `own` dimensions. Drop inherited ones that do not fit."""
        strict = {followed(tree, one.path)[0]: one for one in own}
        every = {followed(tree, one.path)[0]: one for one in self.dimensions} | strict
        kept: list[Dimension] = []
        for steps in sorted(every, key=len):
            try:
                kept.append(_checked(every[steps], tree, kept, build))
            except SpecError:
                if steps in strict:
                    raise
        return replace(self, dimensions=tuple(kept))


def declared_search(tree: Node, build: Build) -> Search:
    """Read and check the `search` of a resolved spec, merged with those that it inherits."""
    search = declared_search(tree.value["extends"], build) if "extends" in tree.value else Search()
    node = tree.value.get("search", Node({}, tree.origin))
    if node.value is None:
        return Search()
    if not isinstance(node.value, dict):
        raise node.error("search", "expected a mapping from paths to values, as in {head.C: [1, 10]}.")
    entries = dict(node.value)
    defaults = entries.pop("defaults", Node(search.defaults, node.origin))
    if not isinstance(defaults.value, bool | None):
        raise defaults.error("search.defaults", f"should be true or false; got {defaults.plain()!r}.")
    own, excluded = read_entries(entries, "")
    inherited = tuple(one for one in search.dimensions if not is_under(tree, one.path, excluded))
    for path in excluded:
        if not any(is_under(tree, one.path, [path]) for one in search.dimensions):
            _reach(tree, path, entries[path].origin)
    return Search(inherited, (*search.excluded, *excluded), defaults.value).extended(tree, own, build)


def read_entries(entries: dict[str, Node], owner: str) -> tuple[list[Dimension], list[str]]:
    """Return the dimensions, and the paths that are switched off. All start at the path `owner`."""
    nodes = {join(owner, path): node for path, node in entries.items()}
    given = {path: node for path, node in nodes.items() if node.value is not None}
    dimensions = [Dimension(path, _read_values(node, path), node.origin) for path, node in given.items()]
    return dimensions, [path for path in nodes if path not in given]


def is_under(tree: Node, path: str, others: Iterable[str]) -> bool:
    """Whether a path is one of the others, or leads into one."""
    steps = followed(tree, path)[0]
    return any(steps[: len(start)] == start for start, _ in (followed(tree, other) for other in others))


def points(
    tree: Node, dimensions: Sequence[Dimension], options: Options = lambda one: one.values.written()
) -> Iterator[tuple[Point, Node]]:
    """Yield each combination of the `options`, by default of the choices, with its spec.

    A setting that the chosen part lacks is left out.
    """
    by_path = {dimension.path: dimension for dimension in dimensions}

    def spec_at(point: Point) -> Node:
        return reduce(lambda changed, path: by_path[path].applied(changed, point[path]), point, tree)

    grid = expand_grid(
        by_path, lambda path, chosen: options(by_path[path]) if has_path(spec_at(chosen), path) else None
    )
    return ((point, spec_at(point)) for point in grid)


def _checked(dimension: Dimension, tree: Node, before: list[Dimension], build: Build) -> Dimension:
    """Check that the values are valid in each part that may be chosen and has the setting. One must."""
    swaps = [one for one in before if isinstance(one.values, Choices) and _may_hold(tree, one, dimension)]
    trees = [changed for _, changed in points(tree, swaps)]
    values = dimension.values
    for host in [one for one in trees if has_path(one, dimension.path)] or trees:
        for value in values.written() if isinstance(values, Choices) else (values.low, values.high):
            _build_at(dimension, host, value, build)
        if isinstance(values, Range) and not values.integer:
            try:
                _build_at(dimension, host, values.low + min(values.high - values.low, 1) / 2, build)
            except SpecError:
                if values.integer is False or not values.has_whole_ends:
                    raise
                values = values.model_copy(update={"integer": True})
    return replace(dimension, values=values)


def _build_at(dimension: Dimension, tree: Node, value: Any, build: Build) -> None:
    try:
        build(dimension.applied(tree, value))
    except SpecError as error:
        if str(error).startswith(f"{dimension.origin}:"):
            raise
        # The fault shows elsewhere, such as in a solver that the chosen head cannot use.
        raise SpecError(f"{dimension.origin}: {dimension.path}: with {value!r}: {error}") from None


def _may_hold(tree: Node, outer: Dimension, inner: Dimension) -> bool:
    start, steps = followed(tree, outer.path)[0], followed(tree, inner.path)[0]
    # A list entry that is swapped by its position may then go by its new name.
    shared = start[:-1] if start and start[-1].isdecimal() else start
    return len(start) < len(steps) and steps[: len(shared)] == shared


def _reach(tree: Node, path: str, origin: Origin) -> None:
    """Raises if the spec has no such path."""
    owner, _, last = path.rpartition(".")
    setting = owner if last in ("use", "extends") else path
    if setting:
        apply_overrides(tree, {setting: Node(None, origin)})


def has_path(tree: Node, path: str) -> bool:
    try:
        _reach(tree, path, tree.origin)
    except SpecError:
        return False
    return True
