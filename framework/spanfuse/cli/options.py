"""The groups of options that several commands share."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class Layout(StrEnum):
    yaml = "yaml"
    tree = "tree"
    paths = "paths"


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


Many = list[str] | None


@dataclass(frozen=True)
class Reading:
    """How the files are written."""

    separator: Annotated[
        str | None, _option("CHAR", "Between DATA's columns: a character, tab or space.")
    ] = None
    decimal: Annotated[
        str | None, _option("CHAR", "The decimal mark, . or , where a file leaves it open.")
    ] = None
    encoding: Annotated[
        str | None, _option("NAME", "Of text files; by default UTF-8, or else Windows-1252.")
    ] = None
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether DATA's first row names the columns.")
    ] = None
    skip_lines: Annotated[
        Many, _option("[FILE=]N,N-N", "Lines to leave out, of DATA or of FILE. Repeatable.")
    ] = None
    missing: Annotated[Many, _option("WORD", "Another word for a gap, such as -999. Repeatable.")] = None
    reader: Annotated[str | None, _option("NAME", "The reader for DATA; see `spanfuse list readers`.")] = None


@dataclass(frozen=True)
class Joining:
    """The views beside DATA, and how their rows are paired."""

    view: Annotated[Many, _option("NAME=FILE|COLS", "A table, or some of DATA's columns. Repeatable.")] = None
    similarity: Annotated[Many, _option("NAME=FILE", "A similarity matrix. Repeatable.")] = None
    dissimilarity: Annotated[Many, _option("NAME=FILE", "A distance matrix. Repeatable.")] = None
    id: Annotated[str | None, _option("COL", "The column that names the rows. Files are joined by it.")] = (
        None
    )
    common_rows: Annotated[
        bool, typer.Option("--common-rows", help="Keep only the ids that all files have.")
    ] = False


@dataclass(frozen=True)
class Roles:
    """What the columns are for."""

    target: Annotated[
        str | None,
        _option("COL|FILE", "What to learn: a name, first, last (the default), a number or FILE[:KEY]."),
    ] = None
    task: Annotated[Task | None, typer.Option(help="By default, inferred from the target's values.")] = None
    drop: Annotated[Many, _option("COLS", "Columns to leave out: names, 3-9 or gene_*. Repeatable.")] = None
    categorical: Annotated[Many, _option("COLS", "Columns whose numbers are categories. Repeatable.")] = None
    text: Annotated[
        Many, _option("COLS", "Columns of raw texts or paths, each a view of its name. Repeatable.")
    ] = None
    relabel: Annotated[
        Many, _option("OLD=NEW", "Rename or merge a label. OLD= drops its rows. Repeatable.")
    ] = None
    groups: Annotated[str | None, _option("COL|FILE", "No split puts one group on both sides.")] = None
    time: Annotated[
        str | None, _option("COL|FILE", "Numbers or dates. No split then trains on the future.")
    ] = None
    in_order: Annotated[bool, typer.Option("--in-order", help="As --time, for rows in order of time.")] = (
        False
    )
    split: Annotated[
        str | None, _option("COL|FILE", "A fixed split: train and test, or 1 for training rows.")
    ] = None


def _load_plugins(files: list[Path] | None) -> None:
    for file in dict.fromkeys(files or ()):
        from spanfuse.unpackaged import load_plugin_file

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
    return dict(inspect.signature(group).parameters)
