"""The commands that use a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import spanfuse
from spanfuse.cli.commands.arguments import STDOUT, ModelFile
from spanfuse.cli.output import check_files, save, with_blanks, write_csv, write_frame
from spanfuse.cli.predictions import Uncertainty, prediction_table
from spanfuse.core.notes import note
from spanfuse.errors import DataError, choices
from spanfuse.io.plan import DIALECT, JOINING, ReadingPlan, flag

_NEW_ROWS = (*JOINING, "fill_columns", *DIALECT)
_UNMEASURED = "How much this model relies on the missing columns cannot be measured."


def _load_predictor(path: Path) -> Any:
    if not (model := spanfuse.load(path))._task.has_target:
        raise DataError(f"{path} holds a model for {model._task}, and this is for one that learned a target.")
    return model


def predict(
    model: ModelFile,
    plan: Annotated[ReadingPlan, _NEW_ROWS],
    uncertainty: Uncertainty,
    output: Path | None = STDOUT,
) -> None:
    """Write CSV with each row's id and its prediction, cluster or factors, in order."""
    from spanfuse.cli import streamed
    from spanfuse.estimators.perturbation import describe_missing_columns
    from spanfuse.io.pipeline import read_new_rows
    from spanfuse.tasks.metrics.survival import POOLED

    check_files([output], plan, model, uncertainty.strata)
    estimator, strata = spanfuse.load(model), uncertainty.strata
    state = estimator._model
    has_strata = bool(uncertainty.needs_curves and state.study.strata)
    if strata and not has_strata:
        raise DataError(
            "--strata is for --at and --median-time, and for a model that was fitted with strata."
        )
    if has_strata or (table := streamed.predict_folder(estimator, plan, uncertainty)) is None:
        reads_strata = has_strata and strata not in (POOLED, *state.study.strata)
        plan = replace(plan, strata=(strata,)) if strata and reads_strata else plan
        new = read_new_rows(plan, estimator, ["strata"] * reads_strata)
        if new.has_filled_columns:
            note(describe_missing_columns(state, state.schema.read(new.views)) or _UNMEASURED)
        extras = uncertainty.columns(estimator, new.views, new.strata if reads_strata else strata)
        table = prediction_table(estimator, new.views, new.own_ids, new.id_name, extras)
    write_csv(table, output)


def impute(
    model: ModelFile,
    plan: Annotated[ReadingPlan, _NEW_ROWS],
    only: str | None = flag("VIEW", "The table to write, if the model has several."),
    output: Path | None = STDOUT,
) -> None:
    """Write a table as CSV, with its gaps and its absent rows filled in by a model of factors."""
    from spanfuse.io.pipeline import read_new_rows

    check_files([output], plan, model)
    if not isinstance(estimator := spanfuse.load(model), spanfuse.Factors):
        raise DataError(f"{model} is no model of factors. Fit the spec `factors`.")
    names = list(estimator._model.schema.tables)
    if (name := only or (names[0] if len(names) == 1 else None)) not in names:
        raise DataError(f"Say with --only which table to write. {choices(only or '', names)}")
    new = read_new_rows(replace(plan, allow_absent=True), estimator, [])
    filled = estimator.impute(new.views)[name].data
    write_csv(
        [(new.id_name, *filled), *zip(new.ids, *(own for _, own in filled.items()), strict=True)], output
    )


def adapt(
    model: ModelFile,
    plan: Annotated[ReadingPlan, ("target", "event", "entry", *_NEW_ROWS)],
    output: Path = flag("MODEL", "The model file to write.", ...),
    only: list[str] | None = flag("VIEW", "A table to convert; by default all but `clinical`. Repeatable."),
    recalibrate: bool = flag("", "Also calibrate the model again, on DATA's outcomes.", False),
) -> None:
    """Save a copy of a model for another platform, from a cohort that was measured on it."""
    from spanfuse.io.pipeline import read_new_rows

    check_files([output], plan, model)
    estimator = _load_predictor(model)
    new = read_new_rows(plan, estimator, ["target"] * recalibrate)
    if recalibrate and new.y is None:
        raise DataError("--recalibrate needs the rows' outcomes. Give them as --target.")
    save(estimator.adapt(new, new.y if recalibrate else None, views=only or None).save, output)


def formula(model: ModelFile, output: Path | None = flag("FILE", "Also save the points as CSV.")) -> None:
    """Print a signature's points, and how they become its predictions."""
    check_files([output], ReadingPlan(), model)
    print(found := _load_predictor(model).formula())
    save(lambda path: write_frame(with_blanks(found.to_frame()), path), output)


def explain(
    model: ModelFile,
    plan: Annotated[
        ReadingPlan, ("target", "event", "cause", "entry", "split", "groups", "sites", "time", *_NEW_ROWS)
    ],
    output: Path = flag("PAGE", "The HTML file to write.", ...),
    row: str | None = flag("ID", "The row to take apart, by id or number; by default the first."),
    cv: str | None = flag("K", "Folds to refit on, if DATA has training rows. 0 refits nothing."),
    unseen: bool = flag("", "The model was not trained on any row of DATA.", False),
    learning_curve: bool = flag("", "Add the score by the number of training rows.", False),
) -> None:
    """Write one page, with plots, on what a model learned and how it predicts.

    DATA has rows to take apart and, with their target, to score. The target, event, groups and time are by
    default those of the fit. With --split, only the test rows are scored.
    """
    from spanfuse.cli.parsing import row_of
    from spanfuse.io.known_views import Known
    from spanfuse.io.pipeline import read_new_rows

    check_files([output], plan, model)
    estimator, has_rows = spanfuse.load(model), row or plan != ReadingPlan()
    known = replace(Known.of(estimator), wants_all=True)
    new = read_new_rows(plan, known, ["target", "groups", "sites", "time"]) if has_rows else None
    page = spanfuse.report(
        estimator,
        new,
        row=row_of(row, new),
        title=model.name,
        cv=cv,
        unseen=unseen,
        learning_curve=learning_curve,
    )
    save(page.save, output)
