"""The commands that use a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from spanfuse.cli.commands.arguments import (
    Data,
    FillColumns,
    ModelFile,
    Output,
)
from spanfuse.errors import DataError
from spanfuse.io.options import Joining, Reading, Roles

_UNMEASURED = "How much this model relies on the missing columns cannot be measured."


def predict(
    model: ModelFile,
    data: Data = None,
    *,
    output: Output = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", "--proba", help="Add a column for each class.")
    ] = False,
    fill_columns: FillColumns = False,
    confidence_level: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add each row's set of classes, or its interval, at this level."),
    ] = None,
    by_class: Annotated[
        bool, typer.Option("--by-class", help="Make that level hold in every class.")
    ] = False,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="TIMES", help="Add the chance of survival past each, as in 12,60."),
    ] = None,
    strata: Annotated[
        str | None,
        typer.Option(
            metavar="COL|FILE", help="For --at; by default that of the fit. Or one for all, or `pooled`."
        ),
    ] = None,
    joining: Joining,
    reading: Reading,
) -> None:
    """Write CSV with each row's id and prediction, in order."""
    from spanfuse.cli import streamed
    from spanfuse.cli.output import write_csv
    from spanfuse.cli.predictions import Uncertainty, prediction_table
    from spanfuse.core.notes import note
    from spanfuse.estimators.loading import load
    from spanfuse.estimators.reliance import reliance
    from spanfuse.io import arguments, new_rows
    from spanfuse.persistence.outputs import check_outputs
    from spanfuse.tasks.metrics.survival import POOLED

    check_outputs([output], arguments.input_paths(joining, Roles(strata=strata), data, model))
    estimator, table = load(model), None
    uncertainty = Uncertainty(probabilities, confidence_level, by_class, ",".join(at or ()))
    missing = estimator._model.reading.missing
    has_strata = bool(at and estimator._model.study.strata)
    is_for_all = strata in (POOLED, *estimator._model.study.strata)
    if strata and not has_strata:
        raise DataError("--strata is for --at, and for a model that was fitted with strata.")
    if (
        data
        and not (missing or fill_columns or has_strata)
        and streamed.is_plain_folder(data, joining, reading)
    ):
        table = streamed.predicted(estimator, data, joining.id, uncertainty)
    if table is None:
        new = new_rows.read_rows(
            arguments.files_for(reading, [data], missing),
            data,
            joining,
            estimator._model,
            fill_columns=fill_columns,
            design={"strata": strata} if has_strata and not is_for_all else {},
        )
        uncertainty = replace(uncertainty, strata=strata if is_for_all else new.strata)
        if new.has_filled_columns:
            note(reliance(estimator._model, estimator._model.schema.read(new.views)) or _UNMEASURED)
        table = prediction_table(estimator, new.views, new.own_ids, new.id_name, uncertainty)
    write_csv(table, output)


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
    event: Annotated[
        str | None, typer.Option(metavar="COL[=VALUES]", help="In survival, by default that of the fit.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="COL|FILE", help="Score only the test rows of this split.")
    ] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COL|FILE", help="Each row's group; by default that of the fit.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL|FILE", help="Each row's time; by default that of the fit.")
    ] = None,
    fill_columns: FillColumns = False,
    cv: Annotated[
        str | None,
        typer.Option(metavar="K", help="Folds to refit on, if DATA has training rows. 0 refits nothing."),
    ] = None,
    unseen: Annotated[
        bool, typer.Option("--unseen", help="The model was not trained on any row of DATA.")
    ] = False,
    joining: Joining,
    reading: Reading,
) -> None:
    """Write one page, with plots, on what a model learned and how it predicts."""
    from spanfuse.cli.parsing import row_of
    from spanfuse.core.notes import note, shown_by
    from spanfuse.estimators.loading import load
    from spanfuse.io import arguments, new_rows
    from spanfuse.persistence.outputs import check_outputs
    from spanfuse.reporting.report import report
    from spanfuse.reporting.rows import among_all

    roles = Roles(target=target, split=split, event=event, groups=groups, time=time)
    check_outputs([output], arguments.input_paths(joining, roles, data, model))
    estimator, new, design = load(model), None, {"groups": groups, "time": time}
    if data or target or split or row or joining != Joining():
        files = arguments.files_for(reading, [data], estimator._model.reading.missing)
        new = new_rows.read_rows(
            files, data, joining, estimator._model, True, target, split, fill_columns, event, design
        )
    chosen = row_of(row, new)
    if split and new is not None:
        # The other rows show whether the model was fitted under this split. Their notes would repeat.
        with shown_by(lambda _: None):
            every = new_rows.read_rows(
                files, data, joining, estimator._model, True, target, None, fill_columns, event, design
            )
        new, chosen = among_all(new, every, chosen)
    report(estimator, new, row=chosen, title=model.name, cv=cv, unseen=unseen).save(output)
    note(f"Saved {output}")
