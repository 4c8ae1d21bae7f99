"""Show Typer the options of a command: its own, those of its dataclass parameters, and the common ones."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from spanfuse.cli.scheduler import connected
from spanfuse.errors import DataError, listed, option, options_as_flags
from spanfuse.io.plan import Named, Pairs, ReadingPlan, Words, flag

_FURTHER_SPELLINGS = {
    "output": ["-o"],
    "repeats": ["--repeats"],
    "time_limit": ["--timeout"],
    "probabilities": ["--proba"],
}
_DATA_HELP = (
    "FILE[:KEY], or breast-cancer, diabetes, digits, iris, wine, swiss-roll, swiss-roll-angle or "
    "noisy-classes. Needless if views are all there is."
)
_DATA = Annotated[str | None, typer.Argument(metavar="[DATA]", help=_DATA_HELP)]
_SCHEDULER = flag("ADDRESS", "Spread the work over the Dask cluster there.")


def _load_plugins(files: list[Path] | None) -> None:
    for file in dict.fromkeys(files or ()):
        from spanfuse.runtime.unpackaged import load_plugin_file

        load_plugin_file(file)


_PLUGIN = flag("FILE", "A Python file with components. Repeatable.", callback=_load_plugins)


def as_command(function: Callable[..., None], takes_scheduler: bool = False) -> Callable[..., None]:
    """Return the function with the signature that Typer needs.

    A parameter whose default is a `flag` is an option. One of a dataclass stands for the fields of that
    class or, as `Annotated[ReadingPlan, names]`, for those named.
    """
    flat, groups = [], {}
    for name, one in inspect.signature(function).parameters.items():
        kind, names = (
            get_args(one.annotation) if get_origin(one.annotation) is Annotated else (one.annotation, ())
        )
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            fields = [own for own in dataclasses.fields(kind) if not names or own.name in ("data", *names)]
            groups[name] = kind, fields
            flat += [
                _as_parameter(own.name, _typed_as(own) if kind is ReadingPlan else own.type, own)
                for own in fields
            ]
        else:
            is_option = isinstance(one.default, dataclasses.Field)
            flat.append(
                _as_parameter(name, kind, one.default) if is_option else one.replace(kind=one.KEYWORD_ONLY)
            )
    flat += [_as_parameter("scheduler", str | None, _SCHEDULER)] * takes_scheduler
    flat.append(_as_parameter("plugin", list[Path] | None, _PLUGIN))

    @wraps(function)
    def command(plugin: object, scheduler: str | None = None, **given: Any) -> None:
        for name, (kind, fields) in groups.items():
            read = _parse if kind is ReadingPlan else lambda _, value: value
            given[name] = kind(**{own.name: read(own, given.pop(own.name)) for own in fields})
        with connected(scheduler):
            function(**given)

    command.__dict__["__signature__"] = inspect.Signature(flat)
    command.__annotations__ = {one.name: one.annotation for one in flat}
    return command


def _as_parameter(name: str, kind: Any, field: dataclasses.Field[Any]) -> inspect.Parameter:
    with options_as_flags():
        spelling = option(name) + f"/{option(name, False)}" * (kind == bool | None)
    declared = typer.Option(spelling, *_FURTHER_SPELLINGS.get(name, ()), **field.metadata)
    annotation = _DATA if name == "data" else Annotated[kind, declared]
    default = inspect.Parameter.empty if field.default is ... else field.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _typed_as(field: dataclasses.Field[Any]) -> Any:
    """Collect all the texts given to an option of the plan, since Typer would drop all but the last."""
    return field.type if field.type in (bool, bool | None, float | None) else list[str] | None


def _parse(field: dataclasses.Field[Any], value: Any) -> Any:
    """Return what was typed for an option of the plan as that field takes it."""
    if not isinstance(value, list) or field.type is Words:
        return value
    if field.name == "relabel":
        # Commas separate pairs only if each part has its own =.
        value = [
            one
            for text in value
            for one in (text.split(",") if text.count("=") == text.count(",") + 1 else [text])
        ]
    if field.type not in (Named, Pairs):
        if len(set(value)) > 1:
            raise DataError(f"{option(field.name)} takes one value, and is given {listed(value)}.")
        return value[0]
    pairs = {}
    for text in value:
        # From the right if no name is needed, or if the old label is the one with an =, as in >=50=high.
        is_from_right = field.name == "gaps" or re.match(r"[<>]?=", text)
        name, is_pair, rest = text.rpartition("=") if is_from_right else text.partition("=")
        if field.name != "gaps" and not (name.strip() and is_pair and (rest or field.type is Pairs)):
            raise DataError(f"{option(field.name)} takes {field.metadata['metavar']}, not {text!r}.")
        if name in pairs and field.type is Named:
            raise DataError(f"Two views are named {name!r}.")
        pairs[name] = rest
    return pairs
