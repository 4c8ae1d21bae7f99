"""The space that `tune` searches: what a spec declares, or else its components' defaults."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spanfuse.contracts.component import Component, slots_of
from spanfuse.contracts.encoder import Encoder, Kernel
from spanfuse.core.grids import Point
from spanfuse.data.forms import Forms
from spanfuse.specs.build import build_spec
from spanfuse.specs.nodes import Node, Origin, from_data, join
from spanfuse.specs.overrides import apply_overrides, followed
from spanfuse.specs.resolve import class_of, files_of, resolve_spec
from spanfuse.specs.search import (
    Choices,
    Dimension,
    Range,
    Search,
    declared_search,
    has_path,
    is_under,
    read_entries,
)
from spanfuse.specs.spec import Spec


@dataclass(frozen=True)
class Space:
    """The settings of one spec that `tune` searches, with their values."""

    tree: Node
    """The untouched spec."""
    dimensions: tuple[Dimension, ...]
    is_declared: bool = False
    """Whether the spec has a say in it, or only its components."""

    @classmethod
    def of(cls, source: object, overrides: Mapping[str, Any]) -> "Space":
        """Return the space of a spec. A setting that is overridden stays as it is set."""
        written = resolve_spec(source)
        tree, search = apply_overrides(written, overrides), declared_search(written, build_spec)
        dimensions = search.extended(tree, (), build_spec).dimensions
        if search.defaults or (search.defaults is None and not search.dimensions):
            declared = {followed(tree, one.path)[0] for one in dimensions}
            defaults = [
                one for steps, one in _defaults(tree, search.excluded).items() if steps not in declared
            ]
            dimensions = Search(dimensions).extended(tree, defaults, build_spec).dimensions
        fixed = dict(_leaves(overrides, ""))
        taken = {followed(tree, path)[0] for path in fixed}
        free = [one for one in dimensions if followed(tree, one.path)[0] not in taken]
        # A part that is swapped starts afresh, so what is set inside it must be set again.
        inside = {
            path: [one] for path, one in fixed.items() if is_under(tree, path, [own.path for own in free])
        }
        again = read_entries(from_data(inside, Origin("overrides")).value, "")[0]
        return cls(tree, Search(tuple(free)).extended(tree, again, build_spec).dimensions, search != Search())

    def for_views(self, forms: Forms) -> "Space":
        """Leave out the defaults of kernels, and of their encoders, that get no view."""
        spec, idle = build_spec(self.tree), []
        for path, stage in [*((f"encoders.{one.name}", one) for one in spec.encoders), ("head", spec.head)]:
            kernels = [(step, part) for step, part in stage.parts() if isinstance(part, Kernel)]
            for step, kernel in kernels:
                own = {name: forms[name] for name in kernel.select(forms)}
                steps = [join(step, inner) for inner, one in kernel.parts() if _takes_none(one, own)]
                idle += [join(path, one) for one in (steps if own else [step])]
            if isinstance(stage, Encoder) and stage.select(forms):
                break
        kept = [
            one for one in self.dimensions if not (one.is_default and is_under(self.tree, one.path, idle))
        ]
        return replace(self, dimensions=tuple(kept))

    def written(self) -> dict[str, Any]:
        """Return the space as the `search` of a spec."""
        return {one.path: one.values.written() for one in self.dimensions}

    def files(self) -> list[str]:
        """Return the files that the spec is read from."""
        return sorted(map(str, files_of(self.tree)))

    def spec_at(self, point: Point) -> Spec:
        tree = self.tree
        for dimension in self.dimensions:
            # What lies outside a dimension is the spec's own value.
            if dimension.path in point and point[dimension.path] in dimension.values:
                tree = dimension.applied(tree, point[dimension.path])
        return build_spec(tree)

    @cached_property
    def untouched(self) -> Point | None:
        """The point of the spec as it is, if it lies in the space. A default range admits it anyway."""
        settings, point = self._filled.plain(), {}
        for dimension in self.dimensions:
            if not has_path(self.tree, dimension.path):
                continue
            path, values = dimension.path, dimension.values
            options = values.written() if isinstance(values, Choices) else [self.own_value(path)]
            inside = (one for one in options if one in values)
            same = [one for one in inside if self.spec_at({path: one}).settings() == settings]
            if not (same or dimension.is_default):
                return None
            point[path] = same[0] if same else self.own_value(path)
        return point

    def own_value(self, path: str) -> Any:
        """Return the untouched spec's value, with a list of one as its item."""
        node = followed(self._filled, path)[1]
        value = node and node.plain()
        return value[0] if isinstance(value, list) and len(value) == 1 else value

    @cached_property
    def _filled(self) -> Node:
        return from_data(build_spec(self.tree).settings(), self.tree.origin)


def _defaults(tree: Node, excluded: Iterable[str]) -> dict[tuple[str, ...], Dimension]:
    """Return the components' own dimensions by their steps. Of two for one path, the outer one wins."""
    found: dict[tuple[str, ...], Dimension] = {}
    excluded = list(excluded)
    for path, cls in _parts(tree, Spec, ""):
        if cls.search_space:
            origin = Origin(f"the search_space of the {cls.kind} {cls.name!r}")
            own, switched_off = read_entries(from_data(cls.search_space, origin).value, path)
            for one in own:
                steps, node = followed(tree, one.path)
                # One number cannot stand for a list of several, such as the scales of a bank of kernels.
                is_bank = isinstance(one.values, Range) and node and len(list(node.children())) > 1
                if not (is_bank or is_under(tree, one.path, excluded)):
                    found.setdefault(steps, replace(one, is_default=True))
            excluded += switched_off
    return found


def _parts(node: Node, base: type[Component], path: str) -> Iterator[tuple[str, type[Component]]]:
    """Yield every component, outermost first. An entry of a list goes by its name if that is unique."""
    if node.value is None:
        return
    cls = class_of(node, base, path)
    yield path, cls
    for setting, slot in slots_of(cls).items():
        held, at = node.value[setting], join(path, setting)
        if slot.shape == "one":
            yield from _parts(held, slot.base, at)
            continue
        names = {key: use.value for key, item in held.children() if (use := followed(item, "use")[1])}
        for key, item in held.children():
            is_named = slot.shape == "list" and list(names.values()).count(names.get(key)) == 1
            yield from _parts(item, slot.base, join(at, names[key] if is_named else key))


def _leaves(settings: Mapping[str, Any], owner: str) -> Iterator[tuple[str, Any]]:
    for path, value in settings.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, join(owner, path))
        else:
            yield join(owner, path), value


def _takes_none(part: object, forms: Forms) -> bool:
    return isinstance(part, Encoder) and not part.select(forms)
