"""Groups of options, and --plugin, for several commands to share."""

import dataclasses
import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer


class Layout(StrEnum):
    yaml = "yaml"
    tree = "tree"
    paths = "paths"


def _load_plugins(files: list[Path] | None) -> None:
    for file in dict.fromkeys(files or ()):
        from spanfuse.runtime.unpackaged import load_plugin_file

        load_plugin_file(file)


PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", callback=_load_plugins, help="A Python file with components. Repeatable."),
]


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let Typer see each field of a command's dataclass parameters as an option of its own, and --plugin."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in parameters.items() if dataclasses.is_dataclass(one.annotation)
    }

    @wraps(command)
    def regrouped(plugin: object, **given: Any) -> None:
        made = {
            name: group(**{key: given.pop(key) for key in _fields(group)}) for name, group in groups.items()
        }
        command(**given, **made)

    flat = [
        one
        for name, own in parameters.items()
        for one in (_fields(groups[name]).values() if name in groups else [own])
    ]
    flat.append(
        inspect.Parameter("plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginFiles)
    )
    signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])
    regrouped.__dict__["__signature__"] = signature
    regrouped.__annotations__ = {one.name: one.annotation for one in flat}
    return regrouped


def _fields(group: Any) -> dict[str, inspect.Parameter]:
    def as_option(field: inspect.Parameter) -> inspect.Parameter:
        kind, flag = get_args(field.annotation)
        option = typer.Option(*filter(None, [flag.spelling]), metavar=flag.metavar or None, help=flag.help)
        return field.replace(annotation=Annotated[kind, option])

    return {name: as_option(field) for name, field in inspect.signature(group).parameters.items()}
