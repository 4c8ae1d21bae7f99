"""Write reference.md from the built-in components' own declarations."""

import inspect
from pathlib import Path

from spanfuse.cli.describing import facts_of, settings_of
from spanfuse.errors import plural
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.writing import inline

FIRST_KINDS = ["encoder", "kernel", "codebook", "head", "loss", "penalty", "solver", "backend", "reader"]
INTRODUCTION = """# Component reference

Written by `python docs/make_reference.py` from the components' own declarations. `spanfuse list NAME`
prints the same for any installed component. [Specs](specs.md) says how to put them together."""


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def section(cls):
    facts = [f"{label.capitalize()}: {text}." for label, text in facts_of(cls).items()]
    searched = [f"`{path}: {inline(values)}`" for path, values in cls.search_space.items()]
    facts += [f"`tune` searches {', '.join(searched)}."] if searched else []
    rows = [
        f"| `{one.name}` | {'required' if one.default == 'required' else f'`{cell(one.default)}`'} "
        f"| {one.takes.replace(' | ', ', ')} | {cell(one.description)} |"
        for one in settings_of(cls)
    ]
    table = ["| Setting | Default | Takes | Meaning |", "| --- | --- | --- | --- |", *rows] if rows else []
    blocks = [
        f"### {cls.name} ({cls.kind})",
        inspect.cleandoc(cls.__doc__),
        " ".join(facts),
        "\n".join(table),
    ]
    return "\n\n".join(filter(None, blocks))


def reference():
    by_kind = {kind: [] for kind in FIRST_KINDS}
    for (kind, _), entry in sorted(installed().entries.items()):
        if kind != SPEC and entry.plugin.name == "spanfuse":
            by_kind.setdefault(kind, []).append(entry.item)
    index = [
        f"| {kind} | {', '.join(f'[{cls.name}](#{cls.name}-{kind})' for cls in classes)} |"
        for kind, classes in by_kind.items()
    ]
    blocks = [INTRODUCTION, "\n".join(["| Kind | Components |", "| --- | --- |", *index])]
    for kind, classes in by_kind.items():
        blocks += [f"## {plural(kind).capitalize()}", *map(section, classes)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
