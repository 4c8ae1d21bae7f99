"""Refuse a setting that the user wrote and that cannot act."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spanfuse.contracts.component import Component, Usage, slots_of
from spanfuse.contracts.encoder import Encoder, Kernel, ViewReader
from spanfuse.contracts.head import Head
from spanfuse.contracts.objective import Penalty
from spanfuse.data.forms import Forms
from spanfuse.errors import SpecError
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.build import build_spec, fill_slot
from spanfuse.specs.nodes import Node, join
from spanfuse.specs.overrides import apply_overrides, followed
from spanfuse.specs.resolve import GIVEN_AS_DATA, resolve_spec
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import TASKS

# `spanfuse show`, `tune` and a model file write out every setting of a spec, and so all of these.
_ALWAYS_RECORDED = ("calibrate", "hold_out", "hold_out_from", "keep_rows")
_ANY_USAGE = [
    Usage(one, None, holds_out) for one in TASKS.values() if one.has_target for holds_out in (True, False)
]


def refuse_idle(
    source: object,
    overrides: Mapping[str, Any] | None,
    data: Sequence[tuple[Task, Forms]] = (),
    n_rows: int | None = None,
) -> None:
    """Raise a `SpecError` for a setting of the user's that acts on none of these data, or on no data at all.

    A value is not the user's if it is the default, comes from a shipped spec, or comes from a spec with every
    setting written out, which is a record. A null or a 0 asks for nothing, and so is never refused. A setting
    that acts in its own spec may be switched off by an override, or by a spec that extends it.
    """
    for path, node, reason in _find_written_in_vain(source, overrides, data, n_rows):
        home = node.origin.file or (source if node.origin == GIVEN_AS_DATA else None)
        with suppress(SpecError):
            if home and all(node != own for _, own, _ in _find_written_in_vain(home, None, data, n_rows)):
                continue
        raise node.error(path, f"this has no effect, since {reason}. Remove it.")


def _find_written_in_vain(
    source: object,
    overrides: Mapping[str, Any] | None,
    data: Sequence[tuple[Task, Forms]],
    n_rows: int | None,
) -> Iterator[tuple[str, Node, str | None]]:
    written = resolve_spec(source)
    tree = apply_overrides(written, overrides)
    spec = build_spec(tree)
    holdings = (True, False) if n_rows is None else (spec.holds_out(n_rows),)
    usages = [Usage(task, forms, holds_out) for task, forms in data for holds_out in holdings]
    shipped = {str(entry.item) for entry in installed().entries.values() if entry.kind == SPEC}
    others = shipped | set(_find_records(written)) | set(_find_records(tree))
    found = []
    for usage in usages or _ANY_USAGE:
        # Of several data sets, some may have views that the spec refuses.
        with suppress(SpecError):
            found.append(dict(find_idle(spec, usage)))
    bases = [*filter(None, (written, written.value.get("extends")))]
    for path, node in _find_choices(spec, tree, "", bases):
        reasons = [_find_reason(idle, path) for idle in found]
        if node.origin.source not in others and reasons and all(reasons):
            yield path, node, reasons[0]


def find_idle(part: Component, usage: Usage, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path of each setting or part in `part` that cannot act, with the reason."""
    for settings, (condition, holds) in part.acts_only.items():
        if not holds(part, usage):
            yield from ((join(path, one), f"it acts only {condition}") for one in settings.split(", "))
    if isinstance(part, ViewReader) and usage.forms is not None and not part.select(usage.forms):
        found = ", ".join(f"{name!r} is a {form}" for name, form in usage.forms.items())
        reason = f"the {part.kind} {part.name!r} takes none of the views there ({found})"
        own = [join(path, setting) for setting in type(part).model_fields] if part.is_precaution else [path]
        yield from ((one, reason) for one in own)
        return
    for step, inner, forms in _find_inputs(part, usage.forms):
        if isinstance(inner, Spec) and type(inner) is not Spec:
            # A member with keys of its own may be meant for other tasks and data.
            first, *rest = (dict(find_idle(inner, one, join(path, step))) for one in _ANY_USAGE)
            yield from ((at, why) for at, why in first.items() if all(at in idle for idle in rest))
        elif inner.kind != "codebook" or usage.task.has_classes:
            yield from find_idle(inner, replace(usage, forms=forms), join(path, step))


def _find_inputs(owner: Component, forms: Forms | None) -> Iterator[tuple[str, Component, Forms | None]]:
    """Yield the parts of `owner`, each with the views that it gets, if those are known before the fit."""
    if forms is not None and isinstance(owner, ViewReader):
        forms = {name: forms[name] for name in owner.select(forms)}
    for step, part in owner.parts():
        is_member = isinstance(part, Head) and "." in step
        shares_views = isinstance(owner, Spec) or isinstance(part, Kernel | Penalty) or is_member
        yield step, part, forms if shares_views else None
        if forms is not None and isinstance(owner, Spec) and isinstance(part, Encoder):
            selected = {name: forms[name] for name in part.select(forms)}
            rest = {name: form for name, form in forms.items() if name not in selected}
            forms = {**rest, **part.gives(selected)} if selected else forms


def _find_choices(
    part: Component, node: Node, path: str, bases: Sequence[Node]
) -> Iterator[tuple[str, Node]]:
    """Yield the settings that are written at other values than their defaults, and the parts so named.

    A default counts too if it replaces another value in one of the `bases`, which the spec builds on.
    """
    slots = slots_of(type(part))
    for setting, field in type(part).model_fields.items():
        written, value, at = node.value.get(setting), getattr(part, setting), join(path, setting)
        if written is None or value is None or (value == 0 and value is not False):
            continue
        if setting not in slots:
            is_change = any((old := followed(one, at)[1]) and old.plain() != written.plain() for one in bases)
            if is_change or value != field.get_default(call_default_factory=True):
                yield at, written
            continue
        slot = slots[setting]
        default = slot.default and fill_slot(slot, slot.default, at)
        if value == default:
            continue
        nodes = [written] if slot.shape == "one" else [one for _, one in written.children() if one.value]
        held = [(step, one) for step, one in part.parts() if step.partition(".")[0] == setting]
        for (step, inner), own in zip(held, nodes, strict=True):
            if "use" in own.value and type(inner) is not type(default):
                yield join(path, step), own.value["use"]
            yield from _find_choices(inner, own, join(path, step), bases)


def _find_reason(idle: Mapping[str, str], path: str) -> str | None:
    return next((reason for at, reason in idle.items() if f"{path}.".startswith(f"{at}.")), None)


def _find_records(node: Node) -> Iterator[str]:
    """Yield the sources in which a spec has every setting written out."""
    children = dict(node.children())
    sources = {children[key].origin.source if key in children else None for key in _ALWAYS_RECORDED}
    if len(sources) == 1:
        yield from filter(None, sources)
    for child in children.values():
        yield from _find_records(child)
