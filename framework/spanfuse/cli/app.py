"""The commands and their options. Each imports its work when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from spanfuse.cli.options import Joining, Layout, PluginFiles, Reading, Roles, with_shared_options

app = typer.Typer(
    help="Learn from small, wide or many-viewed data by building subspaces and fusing them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


SpecName = Annotated[str, typer.Argument(metavar="SPEC", help="A shipped spec or a YAML file.")]
_DATA = (
    "FILE[:KEY], or breast-cancer, diabetes, digits, iris, wine, swiss-roll, swiss-roll-angle or "
    "noisy-classes."
)
Data = Annotated[
    str | None, typer.Argument(metavar="[DATA]", help=f"{_DATA} Needless if views are all there is.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")]
ClassWeight = Annotated[str | None, typer.Option(metavar="WEIGHTS", help="balanced, or as in sick=5,well=1.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Override a setting, as in head.C=10. Repeatable."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds everything random.")]
BackendName = Annotated[str, typer.Option(metavar="NAME", help="numpy, torch, cuda, auto, or a plugin's.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over the Dask cluster there.")
]
TestFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="A fixed split: train on DATA, and test on this.")
]
TestTarget = Annotated[
    str | None, typer.Option(metavar="FILE", help="Its target, if that is in no column of it.")
]
Folds = Annotated[int, typer.Option(min=2, max=10**6, help="The number of folds.")]
MetricName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="accuracy, balanced_accuracy, f1_macro, mcc, roc_auc or log_loss; r2, rmse or mae.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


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
    plugin: PluginFiles = None,
) -> None:
    pass


@app.command()
@with_shared_options
def evaluate(
    context: typer.Context,
    specs: Annotated[str, typer.Argument(metavar="SPEC[,SPEC...]", help="Shipped specs or YAML files.")],
    data: Data = None,
    *,
    roles: Roles,
    joining: Joining,
    test: TestFile = None,
    test_target: TestTarget = None,
    cv: Folds = 5,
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
    metric: MetricName = None,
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
        metrics.metric_for(metric, dataset.task),
        flags.class_weights(class_weight, dataset.y, dataset.task),
    )
    comparison = Comparison.of(
        Contest(dataset, folds.folds_of(dataset, cv, all_seeds), scored_by, weights), runs, by_view
    )
    print(json.dumps(comparison.records(), indent=2) if as_json else tables.as_text(comparison))
    if output is not None:
        records.save(output, comparison, data)
        note(f"Saved {output}")
    if predictions is not None:
        records.save_predictions(predictions, comparison)
        note(f"Saved {predictions}")
    comparison.raise_failures()


@app.command()
@with_shared_options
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
    cv: Folds = 5,
    seed: Seed = 0,
    metric: MetricName = None,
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
    from spanfuse.cli.evaluating.metrics import metric_for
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

    from spanfuse.cli.tuning.whole import Tuning

    output = output or Path(f"{Path(spec).stem}-tuned.yaml")
    study = study or output.parent / f"{output.stem}.study.json"
    check_outputs([output, study], flags.input_paths(joining, roles, data, test, test_target) + space.files())
    library = flags.library_for(reading, [data, test])
    dataset = training.read_dataset(library, data, joining, roles, test, test_target)
    run.built.check_task(dataset.task)
    run.built.check_views(dataset.X.forms)
    space = space.for_views(dataset.X.forms)
    verdict = Tuning(run, space, cv, hold_out, seed, trials, time_limit, study, output).verdict(
        dataset, metric_for(metric, dataset.task), flags.class_weights(class_weight, dataset.y, dataset.task)
    )
    files = {"output": str(output), "study": str(study)}
    print(json.dumps(verdict.record() | files, indent=2) if as_json else verdict.as_text())


@app.command()
@with_shared_options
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


@app.command()
@with_shared_options
def predict(
    model: ModelFile,
    data: Data = None,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", "--proba", help="Add a column for each class.")
    ] = False,
    joining: Joining,
    reading: Reading,
) -> None:
    """Write CSV with each row's id and prediction, in order."""
    from spanfuse import load
    from spanfuse.cli import streamed
    from spanfuse.cli.data import flags, new_rows
    from spanfuse.cli.output import check_outputs, write_csv
    from spanfuse.cli.predictions import prediction_table

    check_outputs([output], flags.input_paths(joining, Roles(), data, model))
    estimator, table = load(model), None
    missing = estimator._model.reading.get("missing", ())
    if data and not missing and streamed.is_plain_folder(data, joining, reading):
        table = streamed.predicted(estimator, data, joining.id, probabilities)
    if table is None:
        new = new_rows.read_rows(flags.library_for(reading, [data], missing), data, joining, estimator._model)
        table = prediction_table(estimator, new, probabilities)
    write_csv(table, output)


@app.command()
@with_shared_options
def explain(
    model: ModelFile,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Rows to take apart and, with their target, to score."),
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PAGE", help="The HTML file to write.")],
    row: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The row to take apart, by id or number; by default the first."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL|FILE", help="By default, the column that was learned.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="COL|FILE", help="Use only the test rows of this split.")
    ] = None,
    joining: Joining,
    reading: Reading,
) -> None:
    """Write one page, with plots, on what a model learned and how it predicts."""
    from spanfuse import load
    from spanfuse.cli import note
    from spanfuse.cli.data import flags, new_rows
    from spanfuse.cli.output import check_outputs
    from spanfuse.cli.page import page
    from spanfuse.files.atomic import write_atomically

    check_outputs([output], flags.input_paths(joining, Roles(target=target, split=split), data, model))
    estimator, new = load(model), None
    if data or target or split or row or joining != Joining():
        library = flags.library_for(reading, [data], estimator._model.reading.get("missing", ()))
        new = new_rows.read_rows(library, data, joining, estimator._model, True, target, split)
    write_atomically(output, page(estimator, model.name, new, row).encode())
    note(f"Saved {output}")


@app.command()
@with_shared_options
def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help=_DATA)],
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


@app.command("list")
@with_shared_options
def list_(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A component, spec or kind.")] = None,
) -> None:
    """List the installed specs and components, or one component's settings."""
    from spanfuse.cli import catalogue

    print(catalogue.overview() if name is None else catalogue.details(name))


@app.command()
@with_shared_options
def show(
    spec: SpecName,
    settings: Settings = None,
    layout: Annotated[
        Layout, typer.Option("--format", help="YAML to start from, a tree of the parts, or every path.")
    ] = Layout.yaml,
) -> None:
    """Print a spec with `extends` resolved and every default filled in."""
    from spanfuse.cli import showing
    from spanfuse.cli.runs import Run

    run = Run.checked(spec, settings)
    if layout == Layout.yaml:
        print(showing.as_yaml(run.built) + showing.declared_space(spec, run.overrides), end="")
    else:
        print(showing.as_tree(run.built, spec) if layout == Layout.tree else showing.as_paths(run.built))


@app.command()
@with_shared_options
def schema(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
) -> None:
    """Write the JSON Schema with which an editor completes and checks specs."""
    import json

    from spanfuse.cli import note
    from spanfuse.cli.output import check_outputs
    from spanfuse.files.atomic import write_atomically
    from spanfuse.specs.schema import spec_schema

    check_outputs([output], [])
    text = json.dumps(spec_schema(), indent=1)
    if output is None:
        print(text)
    else:
        write_atomically(output, f"{text}\n".encode())
        note(f"Saved {output}. Begin a spec with this line:\n# yaml-language-server: $schema={output}")


@app.command()
@with_shared_options
def check(spec: SpecName, settings: Settings = None) -> None:
    """Validate a spec without any data."""
    from spanfuse.cli.runs import Run
    from spanfuse.cli.showing import abilities

    print(f"{spec} is valid. {abilities(Run.checked(spec, settings).built)}")


@app.command()
@with_shared_options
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
    from spanfuse.cli import note
    from spanfuse.scaffold import next_steps, write_plugin

    print(*write_plugin(name, kind, Path()), sep="\n")
    note(next_steps(name))
