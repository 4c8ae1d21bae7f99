"""The commands that read training data."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanfuse.cli.commands.arguments import (
    DATA_HELP,
    AsJson,
    BackendName,
    ClassWeight,
    Data,
    Folds,
    MetricNames,
    Scheduler,
    Seed,
    Settings,
    SpecName,
)
from spanfuse.core.notes import note
from spanfuse.errors import SpanfuseError
from spanfuse.io.options import Joining, Reading, Roles, Testing

if TYPE_CHECKING:
    from spanfuse.inputs.dataset import Dataset


def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    *,
    roles: Roles,
    joining: Joining,
    reading: Reading,
) -> None:
    """Show how data is read: types, classes, gaps, duplicates, and what was assumed."""
    from spanfuse.io import inspection
    from spanfuse.io.arguments import files_for

    print(inspection.inspect(files_for(reading, [data]), data, joining, roles))


def evaluate(
    context: typer.Context,
    specs: Annotated[str, typer.Argument(metavar="SPEC[,SPEC...]", help="Shipped specs or YAML files.")],
    data: Data = None,
    *,
    roles: Roles,
    joining: Joining,
    testing: Testing,
    cv: Folds = "5",
    seed: Seed = 0,
    seeds: Annotated[
        str | None,
        typer.Option(
            "--repeats",
            "--seeds",
            metavar="N",
            help="Repeat with N seeds from --seed up, or with those listed, as in 0,5,9.",
        ),
    ] = None,
    metric: MetricNames = None,
    class_weight: ClassWeight = None,
    by_view: Annotated[
        bool, typer.Option("--by-view", help="Refit with each view or column alone, and left out.")
    ] = False,
    clinical: Annotated[
        str | None, typer.Option(metavar="VIEW", help="In survival, add a Cox model of it as a baseline.")
    ] = None,
    by_group: Annotated[bool, typer.Option("--by-group", help="Also print each group's score.")] = False,
    permutations: Annotated[
        int, typer.Option(min=0, metavar="N", help="Shuffle the target N times for a p-value.")
    ] = 0,
    settings: Settings = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH=A,B", help="A row for each value of a setting. Repeat it for all combinations."
        ),
    ] = None,
    backend: BackendName = "numpy",
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the table, versions and data hash: .json, or else CSV.",
        ),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the held-out predictions as CSV.")
    ] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Compare specs with each other and with a baseline, on the same folds."""
    from spanfuse.cli import parsing
    from spanfuse.cli.output import write_csv
    from spanfuse.cli.scheduler import connected
    from spanfuse.core.text import aligned
    from spanfuse.evaluation import evaluating

    context.with_resource(connected(scheduler))
    names = [spec.strip() for spec in specs.split(",")]
    runs = [run for name in names for run in parsing.runs_of(name, settings, vary, backend)]
    dataset = _read(data, joining, roles, reading, testing, [output, predictions], names)
    # A progress bar or a plugin that prints must not get among the results.
    with redirect_stdout(sys.stderr):
        result = evaluating.evaluate(
            runs,
            dataset,
            metrics=metric,
            cv=cv,
            repeats=parsing.repeats_of(seeds),
            by_view=by_view,
            clinical=clinical,
            permutations=permutations,
            class_weight=parsing.class_weight_of(class_weight, dataset.y),
            random_state=seed,
            verbose=True,
        )
    print(json.dumps(result._records(), indent=2) if as_json else result._text())
    if by_group:
        groups = result.by_group().round(3).astype(str)
        print(
            "\n" + aligned([list(groups), *groups.to_numpy()], 3), file=sys.stderr if as_json else sys.stdout
        )
    if output is not None:
        result.save(output, data)
        note(f"Saved {output}")
    if predictions is not None:
        frame = result.predictions.rename(columns={"model": "spec"})
        write_csv([list(frame), *frame.itertuples(index=False)], predictions)
        note(f"Saved {predictions}")
    if result.failures:
        raise SpanfuseError(f"{len(result.failures)} of the {len(runs)} could not be fitted, as said above.")


def tune(
    context: typer.Context,
    spec: SpecName,
    data: Data = None,
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The winning spec; by default SPEC-tuned.yaml."),
    ] = None,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keeps the trials; by default the output's name with .study.json."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="How many in all. By default 30, unless there is a time limit.")
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(
            "--time-limit", "--timeout", min=0, metavar="SECONDS", help="End with the trial that passes this."
        ),
    ] = None,
    show_space: Annotated[
        bool, typer.Option("--show-space", help="Only print what would be searched. Needs no DATA.")
    ] = False,
    roles: Roles,
    joining: Joining,
    hold_out: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=0.5, metavar="SHARE", help="Of the rows, to score the winner; by default 0.2."
        ),
    ] = None,
    testing: Testing,
    cv: Folds = "5",
    seed: Seed = 0,
    metric: MetricNames = None,
    class_weight: ClassWeight = None,
    settings: Settings = None,
    backend: BackendName = "numpy",
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Search a spec's settings, save the best as a spec, and score it on unseen rows. Repeat it to resume."""
    from spanfuse.cli import parsing
    from spanfuse.cli.scheduler import connected
    from spanfuse.cli.showing import space_as_yaml

    context.with_resource(connected(scheduler))
    (run,) = parsing.runs_of(spec, settings, None, backend)
    space = run.space()
    if show_space:
        print(json.dumps(space.written(), indent=2) if as_json else space_as_yaml(space.written()))
        return

    from spanfuse.tuning import tuning

    output = output or Path(f"{Path(spec).stem}-tuned.yaml")
    study = study or output.parent / f"{output.stem}.study.json"
    dataset = _read(data, joining, roles, reading, testing, [output, study], space.files())
    with redirect_stdout(sys.stderr):
        best = tuning.tune(
            run,
            dataset,
            trials=trials,
            time_limit=time_limit,
            metric=metric,
            cv=cv,
            hold_out=hold_out,
            study=study,
            output=output,
            class_weight=parsing.class_weight_of(class_weight, dataset.y),
            random_state=seed,
            verbose=True,
        )
    print(
        json.dumps(best._record() | {"output": str(output), "study": str(study)}, indent=2)
        if as_json
        else best
    )


def run(
    context: typer.Context,
    experiment: Annotated[
        Path, typer.Argument(metavar="EXPERIMENT", help="A YAML file of data sets and specs.")
    ],
    *,
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the table: .csv, .md or .tex. Repeatable."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keeps finished fits; by default NAME.results beside it."),
    ] = None,
    backend: BackendName = "numpy",
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment, and print its table. Repeat it to resume."""
    from spanfuse.cli.scheduler import connected
    from spanfuse.experiments.running import run_experiment
    from spanfuse.experiments.table import check_format
    from spanfuse.persistence.outputs import check_outputs

    context.with_resource(connected(scheduler))
    check_outputs(map(check_format, outputs or ()), [])
    with redirect_stdout(sys.stderr):
        found = run_experiment(experiment, results=results, backend=backend, verbose=True)
    print(found)
    for output in outputs or ():
        found.save(output)
        note(f"Saved {output}")


def fit(
    context: typer.Context,
    spec: SpecName,
    data: Data = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    roles: Roles,
    joining: Joining,
    class_weight: ClassWeight = None,
    seed: Seed = 0,
    settings: Settings = None,
    backend: BackendName = "numpy",
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Fit a spec on all rows, or on the training rows of --split, and save the model."""
    from spanfuse.cli import parsing, streamed
    from spanfuse.cli.scheduler import connected
    from spanfuse.core.progress import ShownProgress
    from spanfuse.core.text import aligned
    from spanfuse.reporting.leaderboard import CAPTION, leaderboard

    context.with_resource(connected(scheduler))
    (run,), model = parsing.runs_of(spec, settings, None, backend), None
    if data and streamed.is_plain_folder(data, joining, reading):
        _check(data, joining, roles, Testing(), [output], [spec])
        model = streamed.fitted(run, data, joining, roles, class_weight, seed)
    if model is None:
        dataset = _read(data, joining, roles, reading, Testing(), [output], [spec])
        weights = {"class_weight": parsing.class_weight_of(class_weight, dataset.y)}
        model = replace(run, arguments={**run.arguments, **weights}).fitted(dataset, seed, ShownProgress())
    model.save(output)
    if board := leaderboard(model.report_, model._model.task):
        note(f"{aligned(board, 2)}\n{CAPTION}")
    note(f"Saved {output}")


def features(
    context: typer.Context,
    data: Data = None,
    *,
    roles: Roles,
    joining: Joining,
    fdr: Annotated[float, typer.Option(metavar="RATE", help="The false discovery rate.")] = 0.2,
    subsamples: Annotated[int, typer.Option(metavar="N", help="How many halves of the rows to fit.")] = 100,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save every column's row as CSV.")
    ] = None,
    reading: Reading,
) -> None:
    """List the columns that a sparse model selects stably, with their signs and frequencies."""
    from spanfuse.cli.output import write_csv
    from spanfuse.cli.scheduler import connected
    from spanfuse.core.text import aligned
    from spanfuse.evaluation.stability import stable_features

    context.with_resource(connected(scheduler))
    dataset = _read(data, joining, roles, reading, Testing(), [output], [])
    found = stable_features(dataset, fdr=fdr, subsamples=subsamples, random_state=seed, verbose=True).fillna(
        ""
    )
    shown = found[: max(10, found["selected"].sum())].round(2).astype(str)
    print(aligned([list(shown), *shown.to_numpy()], 2))
    if output is not None:
        write_csv([list(found), *found.itertuples(index=False)], output)
        note(f"Saved {output}")


def _check(
    data: str | None,
    joining: Joining,
    roles: Roles,
    testing: Testing,
    outputs: list[Path | None],
    specs: list[str],
) -> None:
    from spanfuse.io.arguments import input_paths
    from spanfuse.persistence.outputs import check_outputs

    tests = [testing.test, testing.test_target, *(one.partition("=")[2] for one in testing.test_view or ())]
    check_outputs(outputs, input_paths(joining, roles, data, *tests, *specs))


def _read(
    data: str | None,
    joining: Joining,
    roles: Roles,
    reading: Reading,
    testing: Testing,
    outputs: list[Path | None],
    specs: list[str],
) -> "Dataset":
    """Once the outputs are known to be writable, and to be none of the inputs."""
    from spanfuse.io.arguments import files_for
    from spanfuse.io.training import read_dataset

    _check(data, joining, roles, testing, outputs, specs)
    return read_dataset(files_for(reading, [data, testing.test]), data, joining, roles, testing)
