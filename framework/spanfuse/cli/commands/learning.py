"""The commands that read training data."""

from pathlib import Path
from typing import Annotated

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
    TestFile,
    TestTarget,
)
from spanfuse.cli.options import Joining, Reading, Roles


def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    *,
    roles: Roles,
    joining: Joining,
    reading: Reading,
) -> None:
    """Show how data is read: types, classes, gaps, duplicates, and what was assumed."""
    from spanfuse.cli import inspection
    from spanfuse.cli.data import flags

    assumed: list[str] = []
    print(
        inspection.inspect(
            flags.library_for(reading, [data], say=assumed.append), data, joining, roles, assumed
        )
    )


def evaluate(
    context: typer.Context,
    specs: Annotated[str, typer.Argument(metavar="SPEC[,SPEC...]", help="Shipped specs or YAML files.")],
    data: Data = None,
    *,
    roles: Roles,
    joining: Joining,
    test: TestFile = None,
    test_target: TestTarget = None,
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
    import json

    from spanfuse.cli import note
    from spanfuse.cli.data import flags, training
    from spanfuse.cli.evaluating import folds, metrics, records, tables
    from spanfuse.cli.evaluating.comparison import Comparison
    from spanfuse.cli.evaluating.scoring import Contest
    from spanfuse.cli.output import check_outputs
    from spanfuse.cli.runs import Run, variants
    from spanfuse.cli.scheduler import connected

    context.with_resource(connected(scheduler))
    names = [spec.strip() for spec in specs.split(",")]
    runs = [Run.checked(name, settings, backend, varied) for name in names for varied in variants(vary)]
    all_seeds = folds.parse_seeds(seeds, seed)
    check_outputs([output, predictions], flags.input_paths(joining, roles, data, test, test_target, *names))
    library = flags.library_for(reading, [data, test])
    dataset = training.read_dataset(library, data, joining, roles, test, test_target)
    scored_by, weights = (
        metrics.metrics_for(metric, dataset.task),
        flags.class_weights(class_weight, dataset.y, dataset.task),
    )
    splits = folds.folds_of(dataset, folds.parse_folds(cv, dataset), all_seeds)
    comparison = Comparison.of(Contest(dataset, splits, scored_by, weights), runs, by_view)
    print(json.dumps(comparison.records(), indent=2) if as_json else tables.as_text(comparison))
    if output is not None:
        records.save(output, comparison, data)
        note(f"Saved {output}")
    if predictions is not None:
        records.save_predictions(predictions, comparison)
        note(f"Saved {predictions}")
    comparison.raise_failures()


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
    test: TestFile = None,
    test_target: TestTarget = None,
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
    import json
    import math

    from spanfuse.cli.data import flags, training
    from spanfuse.cli.evaluating.metrics import metrics_for
    from spanfuse.cli.output import check_outputs
    from spanfuse.cli.runs import Run
    from spanfuse.cli.scheduler import connected
    from spanfuse.cli.showing import space_as_yaml

    if not all(math.isfinite(number or 0) for number in (time_limit, hold_out)):
        raise typer.BadParameter("--time-limit and --hold-out take finite numbers.")
    context.with_resource(connected(scheduler))
    run = Run.checked(spec, settings, backend)
    space = run.space()
    if show_space:
        print(json.dumps(space.written(), indent=2) if as_json else space_as_yaml(space.written()))
        return

    from spanfuse.cli.tuning.study import claimed
    from spanfuse.cli.tuning.whole import Tuning

    output = output or Path(f"{Path(spec).stem}-tuned.yaml")
    study = study or output.parent / f"{output.stem}.study.json"
    check_outputs([output, study], flags.input_paths(joining, roles, data, test, test_target) + space.files())
    library = flags.library_for(reading, [data, test])
    dataset = training.read_dataset(library, data, joining, roles, test, test_target)
    run.built.check_task(dataset.task)
    run.built.check_views(dataset.X.forms)
    space = space.for_views(dataset.X.forms)
    aim, *others = metrics_for(metric, dataset.task)
    if others:
        raise typer.BadParameter("A search aims at one --metric. Score its winner by others with `evaluate`.")
    tuning = Tuning(run, space, cv, hold_out, seed, trials, time_limit, study, output)
    with claimed(study):
        verdict = tuning.verdict(dataset, aim, flags.class_weights(class_weight, dataset.y, dataset.task))
    files = {"output": str(output), "study": str(study)}
    print(json.dumps(verdict.record() | files, indent=2) if as_json else verdict.as_text())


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
    from spanfuse.cli import note, streamed
    from spanfuse.cli.data import flags, training
    from spanfuse.cli.leaderboard import CAPTION, leaderboard
    from spanfuse.cli.output import aligned, check_outputs
    from spanfuse.cli.runs import Run
    from spanfuse.cli.scheduler import connected

    context.with_resource(connected(scheduler))
    run, model = Run.checked(spec, settings, backend), None
    check_outputs([output], flags.input_paths(joining, roles, data, spec))
    if data and streamed.is_plain_folder(data, joining, reading):
        model = streamed.fitted(run, data, joining, roles, class_weight, seed)
    if model is None:
        dataset = training.read_dataset(flags.library_for(reading, [data]), data, joining, roles)
        model = run.fitted(dataset, seed, flags.class_weights(class_weight, dataset.y, dataset.task))
    model.save(output)
    if board := leaderboard(model.report_, not hasattr(model, "classes_")):
        note(f"{aligned(board, 2)}\n{CAPTION}")
    note(f"Saved {output}")
