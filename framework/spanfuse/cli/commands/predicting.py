"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from spanfuse.cli.commands.arguments import (
    Data,
    ModelFile,
    Output,
)
from spanfuse.cli.options import Joining, Reading, Roles


def predict(
    model: ModelFile,
    data: Data = None,
    *,
    output: Output = None,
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
