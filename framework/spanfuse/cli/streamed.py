"""`fit` and `predict` on a folder of Parquet files that is never in memory whole."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.cli.parsing import class_weight_of
from spanfuse.cli.predictions import Uncertainty, prediction_table
from spanfuse.core.notes import note
from spanfuse.core.progress import ShownProgress
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.streams import Stream, as_stream
from spanfuse.data.study import Study
from spanfuse.errors import DataError, counted
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.fitting import ModelFitter
from spanfuse.estimators.increments import summing_head
from spanfuse.evaluation.models import Run
from spanfuse.io.doubts import warn_of_rows
from spanfuse.io.features import build_views
from spanfuse.io.outcomes import Outcome, guess_task
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import input_paths, open_files
from spanfuse.io.roles import assign_roles, record_reading
from spanfuse.io.sources.bundled import is_bundled
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.parts import as_sheet
from spanfuse.tasks.registry import REGRESSION, task_named

_TASK_ROWS = 20_000


def fit_folder(run: Run, plan: ReadingPlan, class_weight: str | None, seed: int) -> SpecEstimator | None:
    """Return the model, or None if the data, the spec or the options call for reading the rows whole.

    The columns get their roles from the first chunk, as those of any table do.
    """
    # A spec that streams at all does so in regression, which has no codebook.
    head, folder = summing_head(run.built, REGRESSION), plan.data
    if (
        head is None
        or not (stream := _open(plan, "id", "target", "task", "drop"))
        or len(stream) <= head.sample
    ):
        return None
    files = open_files(plan)
    files.add(folder, {"": next(stream.chunks())[0]})
    rows = assign_roles(files, plan)
    target, *others = (one.names[0] for one in rows.columns["target"])
    if others:
        return None
    # The files may be sorted by the target, so its values come from all over them.
    sample = pd.concat(_read_column(folder, target, len(stream) // _TASK_ROWS + 1), ignore_index=True)
    column = as_sheet(folder, sample.to_frame(), Dialect())
    task = task_named(plan.task or guess_task(column, column.column(target)))
    if summing_head(run.built, task) is None:
        return None
    if (table := rows.tables.get(ONLY_VIEW)) is None:
        raise DataError(f"{folder} has no column but the target {target!r}.")
    first = Outcome.read(rows, plan)
    y = first.parse(task).y
    seen = Study(targets=(target,)).settle(build_views(first.rows, {}), y, task.outcomes(y), None, None)
    note(
        f"Streaming {len(stream)} rows, {counted(len(table.names), 'column')}; {task} of {target!r} (--task)"
    )
    warn_of_rows(replace(rows, tables={"": replace(table, title=f"in the first {len(rows)} rows, {folder}")}))
    model: SpecEstimator = run.estimator(task, seed, ShownProgress())
    if class_weight:
        labels = np.array(list({label for part in _read_column(folder, target) for label in part.unique()}))
        model.set_params(class_weight=class_weight_of(class_weight, labels))
    state, settings = ModelFitter.of(model, target).fit(folder, target, None, None, None, list(table.names))
    state = replace(state, reading=record_reading(rows, plan), study=replace(state.study, leaks=seen.leaks))
    return model._adopt(replace(state, title=run.title, n_rows=len(stream)), settings)


def predict_folder(model: Any, plan: ReadingPlan, uncertainty: Uncertainty) -> list[tuple[Any, ...]] | None:
    """Return the predictions, or None unless the model takes one plain table by its columns' names."""
    names, record = getattr(model._model.schema.only_table, "names", None), model._model.reading
    if not names or record.missing or not (stream := _open(plan, "id")):
        return None
    first = next(stream.chunks())[0]
    id_name = plan.id or (record.id if record.id in first else None)
    id_name = None if id_name == first.index.name else id_name
    table: list[tuple[Any, ...]] = []
    for frame, _, _ in (as_stream(plan.data, columns=[*names, *filter(None, [id_name])]) or stream).chunks():
        ids, X = frame[id_name] if id_name else frame.index, frame[list(names)]
        own = ids.to_numpy(object) if ids.name else None
        table += prediction_table(model, X, own, ids.name, uncertainty.columns(model, X))[bool(table) :]
    return table


def _open(plan: ReadingPlan, *allowed: str) -> Stream | None:
    """Return the stream, if the plan reads only a folder and has none but the `allowed` options."""
    is_alone = input_paths(plan) == [plan.data] and not is_bundled(plan.data)
    is_folder = is_alone and Path(plan.data).is_dir()
    return as_stream(plan.data) if is_folder and plan == plan.only(allowed) else None


def _read_column(folder: str, name: str, step: int = 1) -> Iterator[pd.Series]:
    stream = as_stream(folder, columns=[name])
    assert stream is not None
    return (frame[name].iloc[::step].copy() for frame, _, _ in stream.chunks())
