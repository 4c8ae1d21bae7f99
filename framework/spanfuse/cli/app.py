"""The commands and their options. Each imports its work when it runs, so that `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Learn from small, wide or many-viewed data by building subspaces and fusing them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


def _named_files(flag: str, what: str) -> object:
    return typer.Option(
        flag, metavar="NAME=FILE", help=f"Add {what}, its rows in the order of DATA. Repeatable."
    )


SpecName = Annotated[str, typer.Argument(metavar="SPEC", help="A shipped spec or a YAML file.")]
Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV file with a header, or breast-cancer, diabetes, digits, iris, wine, swiss-roll, "
        "swiss-roll-angle or noisy-classes.",
    ),
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to learn; by default the last.")]
TaskOption = Annotated[Task | None, typer.Option(help="By default, inferred from the target's values.")]
Time = Annotated[
    str | None,
    typer.Option(metavar="COL", help="A column of numbers or dates. No split then trains on the future."),
]
InOrder = Annotated[bool, typer.Option("--in-order", help="As --time, for rows that are in order of time.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Override a setting, as in head.C=10. Repeatable."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds everything random.")]
BackendName = Annotated[str, typer.Option(metavar="NAME", help="numpy, torch, or a plugin's.")]
Tables = Annotated[list[str] | None, _named_files("--view", "a table")]
Similarities = Annotated[list[str] | None, _named_files("--similarity", "a similarity matrix")]
Dissimilarities = Annotated[list[str] | None, _named_files("--dissimilarity", "a distance matrix")]


def _print_version(wanted: bool) -> None:
    if wanted:
        import spanfuse

        print(f"spanfuse {spanfuse.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def evaluate(
    specs: Annotated[str, typer.Argument(metavar="SPEC[,SPEC...]", help="Shipped specs or YAML files.")],
    data: Data,
    target: Target = None,
    task: TaskOption = None,
    time: Time = None,
    in_order: InOrder = False,
    cv: Annotated[int, typer.Option(min=2, help="The number of folds.")] = 5,
    seed: Seed = 0,
    seeds: Annotated[
        str | None,
        typer.Option(
            metavar="N", help="Repeat with N seeds from --seed up, or with those listed, as in 0,5,9."
        ),
    ] = None,
    settings: Settings = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH=A,B", help="A row for each value of a setting. Repeat it for all combinations."
        ),
    ] = None,
    view: Tables = None,
    similarity: Similarities = None,
    dissimilarity: Dissimilarities = None,
    backend: BackendName = "numpy",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the table, versions and data hash: .json, or else CSV.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Cross-validate specs on the same folds, and compare them."""
    from spanfuse.cli import evaluation, note, results
    from spanfuse.cli.datasets import ViewFiles, read_dataset
    from spanfuse.cli.output import check_output
    from spanfuse.cli.runs import Run, variants

    names, files = (
        [spec.strip() for spec in specs.split(",")],
        ViewFiles.parse(view, similarity, dissimilarity),
    )
    runs = [Run.checked(name, settings, backend, varied) for name in names for varied in variants(vary)]
    all_seeds = evaluation.parse_seeds(seeds, seed)
    if output is not None:
        check_output(output, [*names, data, *files.paths])
    dataset = read_dataset(data, target, task, files, time, in_order)
    rows = evaluation.cross_validate(runs, dataset, cv, all_seeds)
    print(results.as_json(rows) if as_json else results.as_table(rows))
    if output is not None:
        results.save(output, rows, runs, data, dataset, cv, all_seeds)
        note(f"Saved {output}")


@app.command()
def fit(
    spec: SpecName,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    target: Target = None,
    task: TaskOption = None,
    time: Time = None,
    in_order: InOrder = False,
    seed: Seed = 0,
    settings: Settings = None,
    view: Tables = None,
    similarity: Similarities = None,
    dissimilarity: Dissimilarities = None,
    backend: BackendName = "numpy",
) -> None:
    """Fit a spec on all rows, and save the model."""
    from spanfuse.cli import note
    from spanfuse.cli.datasets import ViewFiles, read_dataset
    from spanfuse.cli.output import check_output
    from spanfuse.cli.runs import Run
    from spanfuse.progress import ShownProgress

    run, files = Run.checked(spec, settings, backend), ViewFiles.parse(view, similarity, dissimilarity)
    check_output(output, [spec, data, *files.paths])
    dataset = read_dataset(data, target, task, files, time, in_order)
    run.estimator(dataset.task, seed, ShownProgress()).fit(dataset.X, dataset.y, times=dataset.times).save(
        output
    )
    note(f"Saved {output}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")],
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="As for fit. Leave it out if the views are all the model needs."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    view: Tables = None,
    similarity: Similarities = None,
    dissimilarity: Dissimilarities = None,
) -> None:
    """Write CSV with a prediction for each row, in order."""
    from spanfuse import load
    from spanfuse.cli.datasets import ViewFiles, read_rows
    from spanfuse.cli.output import check_output, write_predictions

    files = ViewFiles.parse(view, similarity, dissimilarity)
    if output is not None:
        check_output(output, [model, data or "", *files.paths])
    estimator = load(model)
    write_predictions(estimator.predict(read_rows(data, files, estimator._model.schema)), output)


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A component, spec or kind.")] = None,
) -> None:
    """List the installed specs and components, or one component's settings."""
    from spanfuse.cli import catalogue

    print(catalogue.overview() if name is None else catalogue.details(name))


@app.command()
def show(spec: SpecName, settings: Settings = None) -> None:
    """Print a spec as YAML, with `extends` resolved and every default filled in."""
    from spanfuse.cli.catalogue import as_yaml
    from spanfuse.cli.runs import Run

    print(as_yaml(Run.checked(spec, settings).built), end="")


@app.command()
def check(spec: SpecName, settings: Settings = None) -> None:
    """Validate a spec without any data."""
    from spanfuse.cli.catalogue import abilities
    from spanfuse.cli.runs import Run

    print(f"{spec} is valid. {abilities(Run.checked(spec, settings).built)}")
