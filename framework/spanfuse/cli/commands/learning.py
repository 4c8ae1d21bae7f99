"""The commands that read training data."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import spanfuse
from spanfuse.cli.commands.arguments import BACKEND, SEED, Fitting, Scoring, SpecName, TrainingPlan
from spanfuse.cli.output import check_files, format_frame, save, with_blanks, write_frame
from spanfuse.core.notes import note
from spanfuse.core.text import aligned
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.io.plan import ReadingPlan, flag


def inspect(plan: TrainingPlan) -> None:
    """Show how data is read: types, classes, gaps, duplicates, and what was assumed."""
    from spanfuse.io import inspection

    print(inspection.inspect(plan))


def explore(
    plan: TrainingPlan,
    output: Path = flag("PAGE", "The HTML file to write.", ...),
    sheet: list[str] | None = flag("VIEW", "A view that describes the samples, and is no assay. Repeatable."),
) -> None:
    """Write one page on a study before any model: factors, batches, outliers, swaps and gaps.

    It needs no target, and takes one only from --target.
    """
    from spanfuse.io.pipeline import read_dataset

    check_files([output], plan)
    # A row whose outcome is unknown is still a sample, unless these options say how to read outcomes.
    is_plain = not (
        plan.event or plan.cause or plan.relabel or plan.order or plan.positive or plan.target[1:]
    )
    data = read_dataset(plan.for_task("factoring" if is_plain else None))
    page = spanfuse.explore(data, sheet=sheet or None)
    print(*page.findings or ["Nothing stands out."], sep="\n")
    save(page.save, output)


def evaluate(
    specs: Annotated[str, typer.Argument(metavar="SPEC[,SPEC...]", help="Shipped specs or YAML files.")],
    plan: ReadingPlan,
    scoring: Scoring,
    fitting: Fitting,
    repeats: str = flag("N", "Repeat with N seeds from --seed up, or with those listed, as in 0,5,9.", "1"),
    by_view: bool = flag("", "Refit with each view or column alone, and left out.", False),
    clinical: str | None = flag("VIEW", "Add a linear model of it as a baseline."),
    by_group: bool = flag("", "Also print each group's score.", False),
    permutations: int = flag("N", "Shuffle the target N times for a p-value.", 0, min=0),
    vary: list[str] | None = flag("PATH=A,B", "A row for each value of a setting. Repeatable, for a grid."),
    output: Path | None = flag("FILE", "Save the table, versions and data hash: .json, or else CSV."),
    predictions: Path | None = flag("FILE", "Save the held-out predictions as CSV."),
    decisions: Path | None = flag("FILE", "Save the decision curves as CSV."),
    associations: bool = flag("", "Also print the scores' odds or hazard ratios, adjusted too.", False),
) -> None:
    """Compare specs with each other and with a baseline, on the same folds."""
    from spanfuse.cli import parsing
    from spanfuse.evaluation.metrics import metrics_for
    from spanfuse.io.pipeline import read_dataset

    names = [spec.strip() for spec in specs.split(",")]
    runs = [run for name in names for run in parsing.runs_of(name, fitting.overrides, vary, fitting.backend)]
    check_files([output, predictions, decisions], plan, *names)
    data = read_dataset(plan)
    if decisions and not any(one.needs_probabilities for one in metrics_for(scoring.metric, data)):
        raise DataError(
            "--decisions needs a --metric that reads probabilities, such as brier or horizon_brier."
        )
    # A progress bar or a plugin that prints must not get among the results.
    with redirect_stdout(sys.stderr):
        result = spanfuse.evaluate(
            runs,
            data,
            metrics=scoring.metric,
            cv=scoring.cv,
            repeats=parsing.repeats_of(repeats),
            by_view=by_view,
            clinical=clinical,
            permutations=permutations,
            class_weight=parsing.class_weight_of(fitting.class_weight, data.y),
            random_state=fitting.seed,
            verbose=True,
        )
    print(json.dumps(result._records(), indent=2) if scoring.json else result._text())
    if by_group:
        print("\n" + format_frame(result.by_group(), 3, 3), file=sys.stderr if scoring.json else sys.stdout)
    save(lambda path: result.save(path, plan.data), output)
    save(lambda path: write_frame(result.predictions.rename(columns={"model": "spec"}), path), predictions)
    save(lambda path: write_frame(result.decision_curves(), path), decisions)
    if associations:
        ratios = result.associations
        ratios["p_value"] = ratios["p_value"].map("{:.2g}".format)
        print("\n" + format_frame(ratios, 3, 2), file=sys.stderr if scoring.json else sys.stdout)
    if result.failures:
        raise SpanfuseError(f"{len(result.failures)} of the {len(runs)} could not be fitted, as said above.")


def tune(
    spec: SpecName,
    plan: ReadingPlan,
    scoring: Scoring,
    fitting: Fitting,
    output: Path | None = flag("FILE", "The winning spec; by default SPEC-tuned.yaml."),
    study: Path | None = flag("FILE", "Keeps the trials; by default the output's name with .study.json."),
    trials: int | None = flag("N", "How many in all. By default 30, unless there is a time limit.", min=1),
    time_limit: float | None = flag("SECONDS", "End with the trial that passes this.", min=0),
    hold_out: float | None = flag("SHARE", "Of the rows, for the winner; by default 0.2.", min=0.01, max=0.5),
    show_space: bool = flag("", "Only print what would be searched. Needs no DATA.", False),
) -> None:
    """Search a spec's settings, save the best as a spec, and score it on unseen rows. Repeat it to resume."""
    from spanfuse.cli import parsing, showing
    from spanfuse.evaluation.folds import USUAL_FOLDS
    from spanfuse.io.pipeline import read_dataset

    (run,) = parsing.runs_of(spec, fitting.overrides, None, fitting.backend)
    space = run.space()
    if show_space:
        print(
            json.dumps(space.written(), indent=2) if scoring.json else showing.space_as_yaml(space.written())
        )
        return
    output = output or Path(f"{Path(spec).stem}-tuned.yaml")
    study = study or output.parent / f"{output.stem}.study.json"
    check_files([output, study], plan, *space.files())
    data = read_dataset(plan)
    with redirect_stdout(sys.stderr):
        best = spanfuse.tune(
            run,
            data,
            trials=trials,
            time_limit=time_limit,
            metric=scoring.metric,
            cv=scoring.cv or USUAL_FOLDS,
            hold_out=hold_out,
            study=study,
            output=output,
            class_weight=parsing.class_weight_of(fitting.class_weight, data.y),
            random_state=fitting.seed,
            verbose=True,
        )
    files = {"output": str(output), "study": str(study)}
    print(json.dumps(best._record() | files, indent=2) if scoring.json else best)


def run(
    experiment: Annotated[
        Path, typer.Argument(metavar="EXPERIMENT", help="A YAML file, or a shipped experiment.")
    ],
    output: list[Path] | None = flag("FILE", "Save the table: .csv, .md or .tex. Repeatable."),
    results: Path | None = flag("FOLDER", "Keeps finished fits; by default NAME.results beside it."),
    folder: Path | None = flag("FOLDER", "Where the data's paths start; by default the file's folder."),
    only: list[str] | None = flag("WORDS", "Run just the data sets with this in their names. Repeatable."),
    plots: Path | None = flag("FOLDER", "Save the scores, the ranks and the curves there as PDF files."),
    backend: str = BACKEND,
) -> None:
    """Run an experiment, and print its table. Repeat it to resume."""
    from spanfuse.experiments.table import check_format

    check_files(map(check_format, output or ()))
    with redirect_stdout(sys.stderr):
        found = spanfuse.run_experiment(
            experiment, results=results, folder=folder, only=only or (), backend=backend, verbose=True
        )
    print(found)
    save(found.save, *output or ())
    if plots:
        save(found.save_plots, plots)


def fit(
    spec: SpecName,
    plan: TrainingPlan,
    fitting: Fitting,
    output: Path = flag("MODEL", "The model file to write.", ...),
) -> None:
    """Fit a spec on all rows, or on the training rows of --split, and save the model.

    A spec for factors or clusters needs no target. A column that --target names is then only left out.
    """
    from spanfuse.cli import parsing, streamed
    from spanfuse.core.progress import ShownProgress
    from spanfuse.io.pipeline import read_dataset
    from spanfuse.reporting.leaderboard import CAPTION, leaderboard

    (run,) = parsing.runs_of(spec, fitting.overrides, None, fitting.backend)
    check_files([output], plan, spec)
    if (model := streamed.fit_folder(run, plan, fitting.class_weight, fitting.seed)) is None:
        data = read_dataset(plan.for_task(run.own_task))
        weights = {"class_weight": parsing.class_weight_of(fitting.class_weight, data.y)}
        model = replace(run, arguments={**run.arguments, **weights}).fitted(
            data, fitting.seed, ShownProgress()
        )
    for noun in ("clusters", "components"):
        if count := getattr(model, f"n_{noun}_", None):
            note(f"the number of {noun} is {count}")
    if board := leaderboard(model.report_, model._model.task):
        note(f"{aligned(board, 2)}\n{CAPTION}")
    save(model.save, output)


def features(
    plan: TrainingPlan,
    fdr: float = flag("RATE", "The false discovery rate.", 0.2),
    subsamples: int = flag("N", "How many halves of the rows to fit.", 100),
    seed: int = SEED,
    output: Path | None = flag("FILE", "Save every column's row as CSV."),
) -> None:
    """List the columns that a sparse model selects stably, with their signs and frequencies."""
    from spanfuse.io.pipeline import read_dataset

    check_files([output], plan)
    data = read_dataset(plan)
    found = spanfuse.stable_features(data, fdr=fdr, subsamples=subsamples, random_state=seed, verbose=True)
    print(format_frame(with_blanks(found[: max(10, found["selected"].sum())]), 2, 2))
    save(lambda path: write_frame(with_blanks(found), path), output)
