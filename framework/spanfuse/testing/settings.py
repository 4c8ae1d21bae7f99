"""The checks of every component, whatever its kind."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress

import cloudpickle

from spanfuse.contracts.component import Component, descriptions_of, slots_of
from spanfuse.contracts.solver import Solver
from spanfuse.data.forms import FORMS
from spanfuse.errors import choices, listed
from spanfuse.runtime.registry import installed
from spanfuse.tasks.registry import TASKS
from spanfuse.testing.assertions import forbid_errors, require


def check_declarations(component: Component) -> None:
    cls = type(component)
    require(hasattr(cls, "kind"), "it has no kind", "Subclass a kind such as Encoder, or set `kind`")
    name = getattr(cls, "name", None)
    require(isinstance(name, str) and name, "it has no name", 'Declare `name: ClassVar[str] = "my-name"`')
    require(component.tasks, "its `tasks` is empty", f"List some of {listed(sorted(TASKS))}")
    settings, solver = list(cls.model_fields), component if isinstance(component, Solver) else None
    conditional = [path for key in component.acts_only for path in key.split(", ")]
    for declaration, names, valid in (
        ("tasks", component.tasks, sorted(TASKS)),
        ("accepts", getattr(component, "accepts", ()), FORMS),
        ("losses", solver and solver.losses, installed().names("loss")),
        ("penalties", solver and solver.penalties, installed().names("penalty")),
        ("sizing", component.sizing, settings),
        ("search_space", [path.partition(".")[0] for path in component.search_space], settings),
        ("acts_only", [path.partition(".")[0] for path in conditional], settings),
        ("problems()", component.problems(), slots_of(cls)),
    ):
        for one in names or ():
            require(one in valid, f"its `{declaration}` names {one!r}", choices(one, valid).rstrip("."))


def check_descriptions(component: Component) -> None:
    cls = type(component)
    require(cls.summary(), "it has no docstring", "Write one: `spanfuse list` shows its first line")
    missing = [setting for setting, description in descriptions_of(cls).items() if not description]
    # Without the source, as at the prompt, the docstrings under the settings cannot be read.
    with suppress(OSError, TypeError):
        inspect.getsource(cls)
        require(not missing, f"no text describes {listed(missing)}", "Put a docstring under each")


def check_json(component: Component) -> None:
    cls, remedy = type(component), "Give settings types that YAML can hold: numbers, text, lists and mappings"
    with forbid_errors("its settings are not JSON: writing them", remedy):
        written = json.loads(json.dumps(component.settings(), allow_nan=False))
    # Nested parts are passed as they are, since only a registered one can be found by its name.
    parts = {setting: getattr(component, setting) for setting in slots_of(cls)}
    read = cls(**{setting: written[setting] for setting in cls.model_fields} | parts)
    for setting, value in component:
        found = getattr(read, setting)
        require(found == value, f"through JSON, `{setting}` changes from {value!r} to {found!r}", remedy)


def check_pickle(component: Component) -> None:
    with forbid_errors("sending it to a worker", "Open files, locks and connections only inside methods"):
        cloudpickle.dumps(component)


SETTINGS_CHECKS: dict[str, Callable[[Component], None]] = {
    "declarations": check_declarations,
    "descriptions": check_descriptions,
    "json": check_json,
    "pickle": check_pickle,
}
