"""`fit` and `predict` on a folder of Parquet files that is never in memory whole."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.cli.parsing import class_weight_of
from spanfuse.cli.predictions import Uncertainty, prediction_table
from spanfuse.core.notes import note, warn
from spanfuse.core.progress import ShownProgress
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.streams import as_stream
from spanfuse.data.study import Study
from spanfuse.data.views import Views
from spanfuse.errors import DataError, counted, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.fitting import ModelFitter
from spanfuse.estimators.increments import summing_head
from spanfuse.evaluation.models import Run
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io import checks, targets
from spanfuse.io.options import Joining, Reading, Roles
from spanfuse.io.row_numbers import index_columns
from spanfuse.io.sources.bundled import BUNDLED
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.sheet import Sheet, from_frame
from spanfuse.tasks.registry import REGRESSION, task_named

_TASK_ROWS = 20_000


def is_plain_folder(data: str, joining: Joining, reading: Reading) -> bool:
    is_folder = os.path.isdir(data) and data.replace("_", "-") not in BUNDLED  # noqa: PTH112 (Path raises on odd names)
    return is_folder and joining == Joining(id=joining.id) and reading == Reading()


def fitted(
    run: Run, folder: str, joining: Joining, roles: Roles, class_weight: str | None, seed: int
) -> SpecEstimator | None:
    """None if the spec, the options or the few rows call for reading the folder whole."""
    # Before any row is read. A spec that streams at all does so in regression, which has no codebook.
    head = summing_head(run.built, REGRESSION)
    if head is None or roles != Roles(target=roles.target, task=roles.task, drop=roles.drop):
        return None
    stream = as_stream(folder)
    if stream is None or len(stream) <= head.sample:
        return None
    first = next(stream.chunks())[0]
    top = from_frame(folder, first, Dialect())
    id_name = joining.id and _one_column(top, joining.id)
    left_out = [name for patterns in roles.drop or () for name in top.select(patterns)]
    names = top.without([*left_out, id_name or ""]).names
    target = _one_column(top, roles.target) if roles.target else names[-1]
    column = from_frame(
        folder,
        pd.concat(_column(folder, target, len(stream) // _TASK_ROWS + 1), ignore_index=True).to_frame(),
        Dialect(),
    )
    task = task_named(roles.task or targets.inferred_task(column, column.column(target)))
    if summing_head(run.built, task) is None:
        return None
    names = [name for name in names if name != target]
    if indexes := list(index_columns(top.only(names), column)):
        note(f"{folder}: {listed(indexes)} only names or numbers the rows, and is no feature")
        names = [name for name in names if name not in indexes]
    if not names:
        raise DataError(f"{folder} has no column but the target {target!r}.")
    values = first[target].to_numpy() if task.has_classes else top.only([target]).cells.numbers
    seen = Study(targets=(target,)).settle(Views(X=first[names]), values, task.has_classes, None, None)
    note(f"Streaming {len(stream)} rows, {counted(len(names), 'column')}; {task} of {target!r} (--task)")
    model: SpecEstimator = run.estimator(task, seed, ShownProgress())
    features = top.only(names)
    for doubt in checks.about_columns(
        features, [name for name in names if first[name].dtype.kind not in "biuf"]
    ):
        warn(f"in the first {len(first)} rows, {doubt}")
    if class_weight:
        labels = np.array(list({label for part in _column(folder, target) for label in part.unique()}))
        model.set_params(class_weight=class_weight_of(class_weight, labels))
    state, settings = ModelFitter.of(model, target).fit(folder, target, None, None, None, names)
    reading = ReadingRecord(
        list(top.names), True, {ONLY_VIEW: names}, id_name or top.id_name, {"target": [target]}
    )
    study = replace(state.study, leaks=seen.leaks)
    return model._adopt(
        replace(state, reading=reading, title=run.title, n_rows=len(stream), study=study), settings
    )


def _one_column(sheet: Sheet, pattern: str) -> str:
    name, *others = sheet.select(pattern)
    if others:
        raise DataError(f"{pattern!r} matches {len(others) + 1} columns of {sheet.title}. Name one.")
    return name


def _column(folder: str, name: str, step: int = 1) -> Iterator[pd.Series]:
    stream = as_stream(folder, columns=[name])
    assert stream is not None
    return (frame[name].iloc[::step].copy() for frame, _, _ in stream.chunks())


def predicted(
    model: Any, folder: str, id_name: str | None, uncertainty: Uncertainty
) -> list[tuple[Any, ...]] | None:
    """None unless the model takes one table by its columns' names."""
    names, stream = getattr(model._model.schema.only_table, "names", None), as_stream(folder)
    if not (names and stream):
        return None
    first = next(stream.chunks())[0]
    id_name = id_name or next((name for name in first if name == model._model.reading.id), None)
    id_name = None if id_name == first.index.name else id_name
    table: list[tuple[Any, ...]] = []
    for frame, _, _ in (as_stream(folder, columns=[*names, *filter(None, [id_name])]) or stream).chunks():
        ids = frame[id_name] if id_name else frame.index
        own = ids.to_numpy(object) if ids.name else None
        table += prediction_table(model, frame[list(names)], own, ids.name, uncertainty)[bool(table) :]
    return table
