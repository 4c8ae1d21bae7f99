"""Fitted state, which the framework saves on behalf of its components."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar

from spanfuse.errors import PluginError

_CLASSES: dict[str, list[type["Fitted"]]] = {}
"""By tag, each definition in turn: a notebook cell may run again."""


@dataclass(frozen=True)
class Section:
    """What a fitted part adds to the model's report.

    Attributes
    ----------
    title, caption : str
        Plain text. Parts that give a section of one title, such as the members of a blend, share it.
    draw : callable, optional
        `draw(canvas, reports)` plots on a `Canvas`. `reports` has the `report()` of each of those parts, by
        the member's name, which is empty for a lone model.
    table : list of lists, optional
        The first row is the header.
    name : str, optional
        By which `spanfuse.plots` finds the plot.
    """

    title: str
    caption: str = ""
    draw: Callable[..., object] | None = None
    table: Sequence[Sequence[object]] = ()
    name: str = ""


class Fitted:
    """Base of what `fit` returns: a frozen dataclass of NumPy arrays, JSON values and other fitted parts."""

    weight_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that weight noise disturbs. Each holds an array, or a mapping of arrays."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        known = _CLASSES.setdefault(tag_of(cls), [])
        if known and known[0].__module__ != cls.__module__:
            raise PluginError(
                f"{known[0].__module__} and {cls.__module__} both define the fitted class {cls.__name__}. "
                "Model files know it by package and class name, so rename one."
            )
        known.append(cls)

    def report(self) -> Mapping[str, Any]:
        """JSON values that this part adds to the model's `report_`."""
        return {}

    def without_rows(self) -> "Fitted":
        """This part for a model file, without what tells of single rows and is not needed to predict."""
        return self

    def sections(self) -> Sequence[Section]:
        """What this part adds to the report's page."""
        return ()

    def check_saved(self) -> None:
        """Raise `ValueError` if the fields, which `load` has just read from a stranger's file, are unsafe.

        A part needs this if compiled code trusts its arrays, or if a number in it sets how long it runs.
        """


def held(value: object, kind: type[Any]) -> Iterator[Any]:
    """The outermost values of this kind inside a fitted part."""
    if isinstance(value, kind):
        yield value
    elif is_dataclass(value):
        yield from held([getattr(value, field.name) for field in fields(value)], kind)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from held(item, kind)


def fields_of(record: Any) -> dict[str, Any]:
    """Return the arguments that would build this dataclass again. Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.init}


def strip_rows(value: Any) -> Any:
    """Return the value with every fitted part inside it `without_rows`. What is unchanged is not copied."""
    if isinstance(value, Fitted) and is_dataclass(value):
        own = fields_of(value)
        stripped = strip_rows(own)
        return (value if stripped is own else replace(value, **stripped)).without_rows()
    if isinstance(value, Mapping):
        items = tuple(value.values())
        return value if (stripped := strip_rows(items)) is items else dict(zip(value, stripped, strict=True))
    if isinstance(value, list | tuple):
        stripped = [strip_rows(item) for item in value]
        return value if all(map(operator.is_, stripped, value)) else type(value)(stripped)
    return value


def tag_of(cls: type) -> str:
    """The name in a model file. It leaves out the module, so a class may move within its package."""
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def fitted_class(tag: str) -> type[Fitted] | None:
    """Look among the classes already defined: a model file never causes an import."""
    # A class that comes back from a worker leaves an empty one behind, which cloudpickle made and dropped.
    newest_first = reversed(_CLASSES.get(tag, []))
    return max(newest_first, key=lambda cls: "__dataclass_fields__" in vars(cls), default=None)
