"""The commands for writing specs and plugins, which need no data."""

from pathlib import Path
from typing import Annotated

import typer

from spanfuse.cli.commands.arguments import (
    Output,
    Settings,
    SpecName,
)
from spanfuse.cli.options import Layout


def list_(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A component, spec or kind.")] = None,
) -> None:
    """List the installed specs and components, or one component's settings."""
    from spanfuse.cli import catalogue

    print(catalogue.overview() if name is None else catalogue.details(name))


def show(
    spec: SpecName,
    settings: Settings = None,
    layout: Annotated[
        Layout, typer.Option("--format", help="YAML to start from, a tree of the parts, or every path.")
    ] = Layout.yaml,
    objective: Annotated[bool, typer.Option("--objective", help="Print what it minimises.")] = False,
) -> None:
    """Print a spec with `extends` resolved and every default filled in."""
    from spanfuse.cli import showing
    from spanfuse.cli.parsing import runs_of
    from spanfuse.specs.writing import as_yaml

    (run,) = runs_of(spec, settings)
    if objective:
        print(showing.objectives(run.built))
    elif layout == Layout.yaml:
        print(as_yaml(run.built) + showing.declared_space(spec, run.overrides), end="")
    else:
        print(showing.as_tree(run.built, spec) if layout == Layout.tree else showing.as_paths(run.built))


def check(spec: SpecName, settings: Settings = None) -> None:
    """Validate a spec without any data."""
    from spanfuse.cli.parsing import runs_of
    from spanfuse.cli.showing import abilities
    from spanfuse.specs.idle import refuse_idle

    run = runs_of(spec, settings)[0]
    refuse_idle(run.source, run.overrides)
    print(f"{spec} is valid. {abilities(run.built)}")


def schema(
    output: Output = None,
    experiment: Annotated[
        bool, typer.Option("--experiment", help="That of an experiment, not a spec.")
    ] = False,
) -> None:
    """Write the JSON Schema with which an editor completes and checks specs."""
    import json

    from spanfuse.core.notes import note
    from spanfuse.experiments.plan import experiment_schema
    from spanfuse.persistence.atomic import write_atomically
    from spanfuse.persistence.outputs import check_outputs
    from spanfuse.specs.schema import spec_schema

    check_outputs([output], [])
    text = json.dumps(experiment_schema() if experiment else spec_schema(), indent=1)
    if output is None:
        print(text)
    else:
        write_atomically(output, f"{text}\n".encode())
        note(f"Saved {output}. Begin a file with this line:\n# yaml-language-server: $schema={output}")


def new_plugin(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Of the package, its folder and its component.")
    ],
    kind: Annotated[
        str,
        typer.Option("--kind", metavar="KIND", help="encoder, codebook, head, solver, or any other kind."),
    ],
) -> None:
    """Write an installable package with a working component and its tests."""
    from spanfuse.core.notes import note
    from spanfuse.scaffold import next_steps, write_plugin

    print(*write_plugin(name, kind, Path()), sep="\n")
    note(next_steps(name))
