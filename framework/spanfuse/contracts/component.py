"""A component is its settings: declared once, typed and described."""

import ast
import inspect
import math
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import pairwise
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from spanfuse.data.forms import Forms
from spanfuse.errors import SpecError
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named

T = TypeVar("T")


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = Annotated[list[T], BeforeValidator(as_list), Field(min_length=1)]
"""A list setting that may also be written as its one item."""


def slot(default: object) -> Any:
    """The default of a setting that holds components: `solver: Solver = slot("smo")`.

    Parameters
    ----------
    default : str, dict or list
        As it would be written in a spec.

    Returns
    -------
    pydantic.Field
    """
    return Field(default=default, validate_default=True)


@dataclass(frozen=True)
class Slot:
    """A setting that holds components."""

    base: "type[Component]"
    shape: Literal["one", "list", "mapping"] = "one"
    optional: bool = False
    default: object = None


@dataclass(frozen=True)
class Usage:
    """What a component is about to be fitted on, as far as its `acts_only` may ask."""

    task: Task
    forms: Forms | None
    """Of the views that it gets, or None if those are not known before the fit."""
    holds_out: bool
    """Whether the spec sets validation rows aside."""


def only_in(*tasks: str) -> tuple[str, Callable[[Any, Usage], bool]]:
    """The entry of `acts_only` for a setting that acts in some tasks alone.

    Parameters
    ----------
    *tasks : str
        Their names.

    Returns
    -------
    tuple
        The words for the refusal, and the test.
    """
    return f"in {' and '.join(tasks)}", lambda _, usage: usage.task in tasks


class Component(BaseModel):
    """Base of every kind. Fields are the settings, and the docstring under each describes it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: ClassVar[str]
    """The kind, such as "encoder". Each base class sets it."""
    name: ClassVar[str]
    """What a spec writes after `use`."""
    tasks: ClassVar[frozenset[str]] = frozenset({"classification", "regression"})
    """The tasks that it can learn. A head or a loss may add "survival". Other kinds that do regression take
    part in that too, and see the residuals in `Target.values`. A head that finds clusters has just
    "clustering"."""
    handles_late_entry: ClassVar[bool] = False
    """For a head or loss in survival, whether it allows for rows that were not at risk from time 0."""
    handles_absence: ClassVar[bool] = False
    """Whether it learns soundly from rows that lack a view, which `Views.absent` marks."""
    works_in_double: ClassVar[bool] = False
    """Whether its `work` is in double precision, at which many GPUs are slower than the CPU."""
    sizing: ClassVar[tuple[str, ...]] = ()
    """The settings to lower when memory runs out."""
    search_space: ClassVar[Mapping[str, Any]] = {}
    """What `tune` searches by default, written as a spec's `search`, with paths from this component."""
    acts_only: ClassVar[Mapping[str, tuple[str, Callable[[Any, Usage], object]]]] = {}
    """The settings that do not always act. A key has their paths, between commas. Its value has the words
    that follow "it acts only", and a test of the component and its `Usage`. Where the test fails, a user who
    writes such a setting is refused."""
    is_precaution: ClassVar[bool] = False
    """For an encoder, whether a user may list it for data that has no view for it."""
    in_prose: ClassVar[str] = ""
    """Its method as the report's paragraph on methods names it, in words that follow "by"."""

    @field_validator("*", mode="before")
    @classmethod
    def _read_setting(cls, value: object, info: ValidationInfo) -> object:
        setting = info.field_name or ""
        if setting in slots_of(cls):
            # Only the layer of specs can turn names into components, and it is built on this one.
            return resolve_name("spanfuse.specs.build:fill_slot")(slots_of(cls)[setting], value, setting)
        if isinstance(value, bool) and _is_numeric(cls.model_fields[setting].annotation):
            raise ValueError("expected a number")
        return value

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"Cannot set {name!r}: a component is only its settings, which are frozen. Return what `fit` "
                "learns in a frozen dataclass."
            )
        super().__setattr__(name, value)

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def problems(self) -> Mapping[str, type]:
        """The type of problem that this component hands to each of its solver slots."""
        return {}

    def check_task(self, task: str, path: str = "") -> None:
        """Refuse a task that this component, or one inside it, cannot learn."""
        if not (named := task_named(task)).is_done_by(self):
            advice = "" if named.has_target or not self.tasks >= Component.tasks else " It needs a target."
            raise SpecError(f"{path}: the {self.kind} {self.name!r} does not do {task}.{advice}")
        for step, part in self.parts():
            part.check_task(task, f"{path}.{step}" if path else step)

    def needs_held_out(self) -> bool:
        """Whether `fit` wants `Target.held_out`. By default, if any nested part does."""
        return any(part.needs_held_out() for _, part in self.parts())

    def work(self, n_rows: int, n_columns: int) -> float:
        """Roughly the operations of a fit that a GPU would speed up. By default, the nested parts'."""
        return sum(part.work(n_rows, n_columns) for _, part in self.parts())

    def takes_landmarks(self) -> bool:
        """Whether a pairwise view may have columns for only some rows. By default, if a part says so."""
        return any(part.takes_landmarks() for _, part in self.parts())

    def parts(self) -> Iterator[tuple[str, "Component"]]:
        """The components in this one's slots, each with its path."""
        for setting in slots_of(type(self)):
            held = getattr(self, setting)
            if isinstance(held, Component):
                yield setting, held
            elif held:
                pairs = held.items() if isinstance(held, Mapping) else enumerate(held)
                yield from ((f"{setting}.{key}", part) for key, part in pairs)

    def walk(self, path: str = "") -> Iterator[tuple[str, "Component"]]:
        """This component and every one inside it, each with its path."""
        yield path, self
        for step, part in self.parts():
            yield from part.walk(f"{path}.{step}" if path else step)

    def settings(self) -> dict[str, Any]:
        """This component as it is written in a spec, defaults filled in, in strict JSON types."""
        values = {setting: plain(getattr(self, setting)) for setting in type(self).model_fields}
        if not hasattr(self, "name"):
            return values
        # The registry is built on this layer.
        return {"use": resolve_name("spanfuse.runtime.registry:installed")().name_of(type(self)), **values}


@cache
def slots_of(cls: type[Component]) -> dict[str, Slot]:
    """The settings of `cls` that hold components, read from their annotations."""
    slots = {}
    for setting, field in cls.model_fields.items():
        options = _options(field.annotation)
        held = next((option for option in options if option is not type(None)), None)
        shapes: dict[object, Literal["list", "mapping"]] = {list: "list", dict: "mapping"}
        shape = shapes.get(get_origin(held))
        base = get_args(held)[-1] if shape else held
        if isinstance(base, type) and issubclass(base, Component):
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            slots[setting] = Slot(base, shape or "one", type(None) in options, default)
    return slots


@cache
def descriptions_of(cls: type[Component]) -> dict[str, str]:
    """By setting, the docstring under it. pydantic would read these at import, for a second of every run."""
    found: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        found |= _docstrings(base) if issubclass(base, Component) else {}
    return {name: field.description or found.get(name, "") for name, field in cls.model_fields.items()}


@cache
def _docstrings(cls: type) -> dict[str, str]:
    try:
        source = inspect.getsource(cls)
    except (OSError, TypeError):
        return {}
    # A class inside a function is indented, and its docstrings may not be.
    nodes = ast.walk(ast.parse(f"if True:\n{source}" if source[0].isspace() else source))
    body = next((node.body for node in nodes if isinstance(node, ast.ClassDef)), [])
    return {
        ast.unparse(setting.target): inspect.cleandoc(text)
        for setting, below in pairwise(body)
        if isinstance(setting, ast.AnnAssign) and isinstance(below, ast.Expr)
        if isinstance(text := getattr(below.value, "value", None), str)
    }


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, types.UnionType) else (annotation,)


def _is_numeric(annotation: Any) -> bool:
    def leaves(part: Any) -> set[object]:
        if isinstance(part, type) and not get_args(part):
            return {part}
        return {leaf for argument in get_args(part) for leaf in leaves(argument)}

    found = leaves(annotation)
    return bool(found & {int, float}) and bool not in found


def plain(value: object) -> object:
    """A setting's value in strict JSON types."""
    if isinstance(value, Component):
        return value.settings()
    if isinstance(value, Mapping | BaseModel):
        return {key: plain(item) for key, item in dict(value).items()}
    if isinstance(value, Enum | PurePath):
        return plain(value.value) if isinstance(value, Enum) else str(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    # JSON has no infinity, and the string reads back as one.
    return str(value) if isinstance(value, float) and math.isinf(value) else value
