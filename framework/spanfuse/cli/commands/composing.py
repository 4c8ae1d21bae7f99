"""The commands for writing specs and plugins, which need no data."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanfuse.cli.commands.arguments import OVERRIDES, STDOUT, SpecName
from spanfuse.core.notes import note
from spanfuse.io.plan import flag
from spanfuse.persistence.atomic import write_atomically
from spanfuse.persistence.outputs import check_outputs


def list_(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A component, spec or kind.")] = None,
) -> None:
    """List the installed specs and components, or one component's settings."""
    from spanfuse.cli import catalogue

    print(catalogue.overview() if name is None else catalogue.details(name))


def show(
    spec: SpecName,
    overrides: list[str] | None = OVERRIDES,
    format: Literal["yaml", "tree", "paths"] = flag("", "YAML, a tree of the parts, or every path.", "yaml"),
    objective: bool = flag("", "Print what it minimises.", False),
) -> None:
    """Print a spec with `extends` resolved and every default filled in."""
    from spanfuse.cli import parsing, showing
    from spanfuse.specs.writing import as_yaml

    (run,) = parsing.runs_of(spec, overrides)
    if objective:
        print(showing.objectives(run.built))
    elif format == "yaml":
        print(as_yaml(run.built) + showing.declared_space(spec, run.overrides), end="")
    else:
        print(showing.as_tree(run.built, spec) if format == "tree" else showing.as_paths(run.built))


def check(spec: SpecName, overrides: list[str] | None = OVERRIDES) -> None:
    """Validate a spec without any data."""
    from spanfuse.cli import parsing, showing
    from spanfuse.specs.idle import refuse_idle

    run = parsing.runs_of(spec, overrides)[0]
    refuse_idle(run.source, run.overrides)
    print(f"{spec} is valid. {showing.abilities(run.built)}")


def schema(
    output: Path | None = STDOUT, experiment: bool = flag("", "That of an experiment, not a spec.", False)
) -> None:
    """Write the JSON Schema with which an editor completes and checks specs."""
    from spanfuse.experiments.plan import experiment_schema
    from spanfuse.specs.schema import spec_schema

    check_outputs([output], [])
    text = json.dumps(experiment_schema() if experiment else spec_schema(), indent=1)
    if output is None:
        print(text)
    else:
        write_atomically(output, f"{text}\n".encode())
        note(f"Saved {output}. Begin a file with this line:\n# yaml-language-server: $schema={output}")


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the package, its folder and component.")],
    kind: str = flag("KIND", "encoder, codebook, head, solver, or any other kind.", ...),
) -> None:
    """Write an installable package with a working component and its tests."""
    from spanfuse.scaffold import next_steps, write_plugin

    print(*write_plugin(name, kind, Path()), sep="\n")
    note(next_steps(name))
