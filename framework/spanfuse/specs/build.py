"""Validate a resolved tree, and build its components."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component, Slot, slots_of
from spanfuse.contracts.solver import can_solve, unseen_change
from spanfuse.errors import choices
from spanfuse.runtime.registry import installed
from spanfuse.specs.nodes import Node, Origin, explain_fault, from_data, join
from spanfuse.specs.overrides import apply_overrides
from spanfuse.specs.resolve import class_of, resolve_slot, resolve_spec
from spanfuse.specs.search import declared_search
from spanfuse.specs.spec import Spec


def load_spec(source: object, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Build a spec from a name, a YAML path or a dict. Raises `SpecError` with the place of any fault."""
    written = resolve_spec(source)
    spec = build_spec(apply_overrides(written, overrides))
    declared_search(written, build_spec)
    return spec


def build_spec(tree: Node) -> Spec:
    spec: Spec = _build_slot(tree, Slot(Spec), "")
    spec.check_earlier(())
    return spec


def build_variants(written: Mapping[str, Any], changes: Iterable[Mapping[str, Any]]) -> list[Spec]:
    """Build a spec for each set of overrides. `Spec.variants` finds this by name, to avoid a cycle."""
    tree = resolve_spec(written)
    return [build_spec(apply_overrides(tree, overrides)) for overrides in changes]


def load_backend(source: object) -> Backend:
    backend: Backend = fill_slot(Slot(Backend), source, "backend")
    return backend


def fill_slot(slot: Slot, value: Any, path: str) -> Any:
    """The components for a slot, given either as such or as they are written in a spec."""
    held = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    if isinstance(value, Component) or (held and all(isinstance(part, Component) for part in held)):
        return value
    return _build_slot(resolve_slot(from_data(value, Origin("arguments")), slot, None, path), slot, path)


def _build_slot(node: Node, slot: Slot, path: str) -> Any:
    if node.value is None:
        if slot.optional:
            return None
        if slot.shape != "one":
            return [] if slot.shape == "list" else {}
        valid = choices("", installed().names(slot.base.kind))
        raise node.error(path, f"a {slot.base.kind} is required here. {valid}")
    if slot.shape == "one":
        return _build_part(node, slot.base, path)
    parts = {
        key: _build_part(item, slot.base, join(path, key))
        for key, item in node.children()
        if item.value is not None
    }
    return parts if slot.shape == "mapping" else list(parts.values())


def _build_part(node: Node, base: type[Component], path: str) -> Component:
    cls = class_of(node, base, path)
    slots = slots_of(cls)
    if issubclass(cls, Spec) and path and "search" in node.value:
        raise node.value["search"].error(
            join(path, "search"), f"only the outermost spec has one. Start its paths with {path!r}."
        )
    settings = {}
    for setting, child in node.value.items():
        if setting in slots:
            settings[setting] = _build_slot(child, slots[setting], join(path, setting))
        elif setting in cls.model_fields:
            settings[setting] = child.plain()
    try:
        part = cls(**settings)
    except ValidationError as error:
        raise explain_fault(error, node, path) from None
    _check_solvers(part, node, path)
    return part


def _check_solvers(part: Component, node: Node, path: str) -> None:
    for setting, problem in part.problems().items():
        solver = getattr(part, setting)
        if not can_solve(solver.solves, problem):
            change = unseen_change(solver.solves, problem)
            raise node.value[setting].error(
                join(path, setting),
                f"the solver {solver.name!r} cannot solve the {problem.__name__} problem of the {part.kind} "
                f"{part.name!r}. {f'{change} ' if change else ''}"
                + choices("", installed().solvers_of(problem)),
            )
