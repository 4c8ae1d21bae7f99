"""What `show` and `check` print of a spec."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from spanfuse.contracts.component import Component, plain, slots_of
from spanfuse.contracts.encoder import ViewReader
from spanfuse.data.forms import FORMS
from spanfuse.errors import SpecError
from spanfuse.specs.schema import default_of
from spanfuse.specs.space import Space
from spanfuse.specs.spec import Spec
from spanfuse.specs.writing import inline
from spanfuse.tasks.registry import TASKS


def space_as_yaml(space: Mapping[str, Any], title: str = "search") -> str:
    return "\n".join([f"{title}:", *(f"  {inline(path)}: {inline(own)}" for path, own in space.items())])


def declared_space(source: str, overrides: Mapping[str, Any]) -> str:
    space = Space.of(source, overrides)
    return f"{space_as_yaml(space.written())}\n" if space.is_declared and space.dimensions else ""


def as_paths(spec: Spec) -> str:
    """Return a line for each path, which --set takes as it is."""
    return "\n".join(f"{path}={inline(value)}" for path, value in _paths(spec, ""))


def _paths(part: Component, start: str) -> Iterator[tuple[str, object]]:
    for setting in type(part).model_fields:
        inner = _held(part, setting)
        if not inner:
            yield start + setting, getattr(part, setting)
        for step, one in inner.items():
            if not isinstance(one, Spec):
                yield start + step, one.name
            yield from _paths(one, f"{start}{step}.")


def as_tree(spec: Spec, title: str) -> str:
    """Return a tree of the components, each with the settings in which it departs from its defaults."""
    return "\n".join(_branches(spec, title))


def _branches(part: Component, label: str) -> Iterator[str]:
    cls = type(part)
    changed = [
        f"{setting}={inline(value)}"
        for setting, field in cls.model_fields.items()
        if not _held(part, setting)
        and (value := plain(getattr(part, setting))) not in (default_of(field), [default_of(field)])
    ]
    yield "  ".join([label, *changed])
    inner = [pair for setting in cls.model_fields for pair in _held(part, setting).items()]
    for at, (step, one) in enumerate(inner, 1):
        is_named = isinstance(one, Spec) or step.endswith(f".{one.name}")
        first, *rest = _branches(one, step if is_named else f"{step}: {one.name}")
        yield ("└─ " if at == len(inner) else "├─ ") + first
        yield from (("   " if at == len(inner) else "│  ") + line for line in rest)


def _held(part: Component, setting: str) -> dict[str, Component]:
    """Return the components in a setting, by path. A list's entries go by name where that is unique."""
    held = {step: one for step, one in part.parts() if step.partition(".")[0] == setting}
    if not held or slots_of(type(part))[setting].shape != "list":
        return held
    names = [getattr(one, "name", None) for one in held.values()]
    return {
        f"{setting}.{name}" if name and names.count(name) == 1 else step: one
        for name, (step, one) in zip(names, held.items(), strict=True)
    }


def abilities(spec: Spec) -> str:
    """Say what a spec can be fitted on. One that fits nothing is an error."""
    tasks = _passing({name: partial(spec.check_task, task) for name, task in TASKS.items()})
    does = " and ".join(filter(None, [", ".join(tasks[:-1]), tasks[-1]]))
    named = {name for _, part in spec.walk() if isinstance(part, ViewReader) for name in part.views or ()}
    if named:
        return f"It does {does}, and needs the views: {', '.join(sorted(named))}."
    forms = _passing({form: partial(spec.check_views, {"X": form}) for form in FORMS})
    return f"It does {does}, on views of the forms: {', '.join(forms)}."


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


def objectives(spec: Spec) -> str:
    """Return what each part with a solver minimises: its own formula, or else that of its type of problem."""
    blocks = []
    for path, part in spec.walk():
        problems = [inspect.getdoc(problem) or problem.__name__ for problem in part.problems().values()]
        if problems:
            text = part.formula() if hasattr(part, "formula") else "\n\n".join(problems)
            blocks.append(f"{path} ({part.name})\n{textwrap.indent(text, '  ')}")
    return "\n\n".join(blocks) or "No part of this spec states an objective."
