"""What `list` prints: all that is installed, or one entry in full."""

import inspect

from spanfuse.cli.describing import facts_of, settings_of
from spanfuse.cli.showing import space_as_yaml
from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.errors import SpecError, choices, plural
from spanfuse.runtime.registry import EXPERIMENT, OWN, SPEC, Entry, installed
from spanfuse.specs.build import load_backend


def overview(only_kind: str | None = None) -> str:
    registry = installed()
    width = max((len(name) for _, name in registry.entries), default=0)
    sections = []
    for kind in sorted({kind for kind, _ in registry.entries}, key=lambda kind: (kind != SPEC, kind)):
        if only_kind in (None, kind):
            entries = [registry.entries[kind, name] for name in registry.names(kind)]
            sections.append(
                "\n".join([plural(kind), *(f"  {e.name:<{width}}  {summary_of(e)}" for e in entries)])
            )
    if only_kind in (None, EXPERIMENT):
        lines = (f"  {name:<{width}}  {summary_of(entry)}" for name, entry in registry.experiments.items())
        sections.append("\n".join([plural(EXPERIMENT), *lines]))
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
    entries = installed().entries | {(one.kind, one.name): one for one in installed().experiments.values()}
    found = [entry for entry in entries.values() if entry.name == name]
    if found:
        return "\n\n".join(_described(entry) for entry in sorted(found, key=lambda entry: entry.kind != SPEC))
    for kind, _ in entries:
        if name in (kind, plural(kind)):
            return overview(kind)
    valid = sorted({part for key in entries for part in key})
    raise SpecError(f"Nothing installed is named {name!r}. {choices(name, valid)}")


def summary_of(entry: Entry) -> str:
    if entry.kind in (SPEC, EXPERIMENT):
        first = entry.item.read_text(encoding="utf-8").partition("\n")[0]
        summary = first.lstrip("# ") if first.startswith("#") else ""
    else:
        summary = entry.item.summary()
    return str(summary) + ("" if entry.plugin.name == OWN else f" [{entry.plugin.name}]")


def _described(entry: Entry) -> str:
    title = f"{entry.name} ({entry.kind}, from {entry.plugin.name} {entry.plugin.version})"
    if entry.kind in (SPEC, EXPERIMENT):
        return f"{title}\n\n{entry.item.read_text(encoding='utf-8').rstrip()}"
    cls: type[Component] = entry.item
    lines = [title, inspect.cleandoc(cls.__doc__ or "")]
    lines += ["", *(f"{label}: {text}" for label, text in facts.items())] if (facts := facts_of(cls)) else []
    for setting in settings_of(cls):
        lines += ["", f"  {setting.name}: {setting.default}  ({setting.takes})"]
        lines += [f"      {line}" for line in setting.description.splitlines()]
    if cls.search_space:
        lines += ["", space_as_yaml(cls.search_space, "tune searches by default")]
    return "\n".join(lines)
