"""Describe what is installed, from the components' own declarations."""

import inspect
import io
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ruamel.yaml import YAML

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component, plain, slots_of
from spanfuse.contracts.encoder import ViewReader
from spanfuse.errors import SpecError, choices
from spanfuse.registry import SPEC, Entry, installed
from spanfuse.specs.build import load_backend
from spanfuse.specs.spec import Spec

_FORMS = ("table", "similarity", "dissimilarity", "sequence")


def overview(only_kind: str | None = None) -> str:
    registry = installed()
    width = max((len(name) for _, name in registry.entries), default=0)
    sections = []
    for kind in sorted({kind for kind, _ in registry.entries}, key=lambda kind: (kind != SPEC, kind)):
        if only_kind in (None, kind):
            entries = [registry.entries[kind, name] for name in registry.names(kind)]
            sections.append(
                "\n".join([f"{kind}s", *(f"  {e.name:<{width}}  {_summary(e)}" for e in entries)])
            )
    if only_kind in (None, Backend.kind):
        lines = (f"  {name:<{width}}  {_hardware(name)}" for name in registry.names(Backend.kind))
        sections.append("\n".join(["hardware found", *lines]))
    if registry.broken:
        sections.append(
            "\n".join(["broken plugins", *(f"  {name}: {why}" for name, why in registry.broken.items())])
        )
    return "\n\n".join(sections)


def _hardware(name: str) -> str:
    try:
        backend = load_backend(name)
    except SpecError:
        return "needs settings"
    reason = backend.absence()
    return f"absent: {reason}" if reason else backend.hardware()


def details(name: str) -> str:
    entries = installed().entries
    found = [entry for entry in entries.values() if entry.name == name]
    if found:
        return "\n\n".join(_described(entry) for entry in sorted(found, key=lambda entry: entry.kind != SPEC))
    if any(kind == name.removesuffix("s") for kind, _ in entries):
        return overview(name.removesuffix("s"))
    valid = sorted({part for key in entries for part in key})
    raise SpecError(f"Nothing installed is named {name!r}. {choices(name, valid)}")


def as_yaml(spec: Spec) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(spec.settings(), text)
    return text.getvalue()


def space_as_yaml(space: Mapping[str, Any], title: str = "search") -> str:
    """With a line for each path."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 10_000
    yaml.representer.sort_base_mapping_type_on_output = False
    for path, values in space.items():
        yaml.dump({path: plain(values)}, text)
    return "\n".join([f"{title}:", *(f"  {line[1:-1]}" for line in text.getvalue().splitlines())])


def abilities(spec: Spec) -> str:
    """What a spec can be fitted on. One that fits nothing is an error."""
    tasks = _passing({task: partial(spec.check_task, task) for task in sorted(Component.tasks)})
    named = {name for _, part in spec.walk() if isinstance(part, ViewReader) for name in part.views or ()}
    if named:
        return f"It does {' and '.join(tasks)}, and needs the views: {', '.join(sorted(named))}."
    forms = _passing({form: partial(spec.check_views, {"X": form}) for form in _FORMS})
    return f"It does {' and '.join(tasks)}, on views of the forms: {', '.join(forms)}."


def _passing(checks: dict[str, Callable[[], None]]) -> list[str]:
    passed, errors = [], []
    for name, check in checks.items():
        try:
            check()
            passed.append(name)
        except SpecError as error:
            errors.append(error)
    if not passed:
        raise errors[0]
    return passed


def _summary(entry: Entry) -> str:
    if entry.kind == SPEC:
        first = entry.item.read_text(encoding="utf-8").partition("\n")[0]
        summary = first.lstrip("# ") if first.startswith("#") else ""
    else:
        summary = entry.item.summary()
    return str(summary) + ("" if entry.plugin.name == "spanfuse" else f" [{entry.plugin.name}]")


def _described(entry: Entry) -> str:
    title = f"{entry.name} ({entry.kind}, from {entry.plugin.name} {entry.plugin.version})"
    if entry.kind == SPEC:
        return f"{title}\n\n{entry.item.read_text(encoding='utf-8').rstrip()}"
    cls: type[Component] = entry.item
    lines = [title, inspect.cleandoc(cls.__doc__ or "")]
    slots = slots_of(cls)
    for setting, field in cls.model_fields.items():
        default = (
            "required"
            if field.is_required()
            else json.dumps(field.get_default(call_default_factory=True), default=str)
        )
        options = _parts_for(cls, setting) if setting in slots else _literals(field.annotation)
        lines += ["", f"  {setting}: {default}" + (f"  ({' | '.join(options)})" if options else "")]
        lines += [f"      {line}" for line in (field.description or "").splitlines()]
    if cls.search_space:
        lines += ["", space_as_yaml(cls.search_space, "tune searches by default")]
    return "\n".join(lines)


def _parts_for(cls: type[Component], setting: str) -> list[str]:
    registry, base = installed(), slots_of(cls)[setting].base
    names = registry.names(SPEC if issubclass(base, Spec) else base.kind)
    problem = cls.model_construct().problems().get(setting)
    return [
        name
        for name in names
        if not problem or issubclass(problem, registry.entries[base.kind, name].item.solves)
    ]


def _literals(annotation: Any) -> list[str]:
    arguments = getattr(annotation, "__args__", ())
    return [word for part in arguments for word in ([part] if isinstance(part, str) else _literals(part))]
