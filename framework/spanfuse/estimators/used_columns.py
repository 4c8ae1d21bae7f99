"""Predict from just the columns that a model uses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.point_score import PointScore
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import unheard
from spanfuse.data.absence import absent_rows
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable, Rows, View
from spanfuse.data.frames import column_names
from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import Schema
from spanfuse.data.ranges import FEWEST_NEW
from spanfuse.data.views import Views, given_data
from spanfuse.errors import DataError
from spanfuse.estimators.linear_parts import flattened
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import fits_by_columns

Columns = Mapping[str, Ints]
"""By table, the positions of some of its columns."""
_PROBED_ROWS = 8


def narrow(schema: Schema, fitted: FittedSpec, score: PointScore) -> tuple[Schema, FittedSpec]:
    """Make a model that reads, and remembers, only the columns of its point score."""
    tables, cleaned = {}, {}
    for name, known in schema.tables.items():
        if used := [one.position for one in score.columns if one.view == name]:
            kept = np.unique(known.sources()[used])
            tables[name], cleaned[name] = known.only(kept), np.flatnonzero(np.isin(known.sources(), kept))
    columns = [
        replace(one, position=int(cleaned[one.view].searchsorted(one.position))) for one in score.columns
    ]
    starts = dict(zip(fitted.widths, np.cumsum([0, *fitted.widths.values()]), strict=False))
    names = fitted.names and tuple(fitted.names[starts[name] + at] for name in tables for at in cleaned[name])
    absent: dict[tuple[str, ...], int] = {}
    for lacked, count in schema.absent.items():
        own = tuple(name for name in lacked if name in tables)
        absent[own] = absent.get(own, 0) + count
    unread = tuple(name for name in schema.views if name not in tables)
    widths = {name: len(own) for name, own in cleaned.items()}
    fitted = replace(fitted, scorer=replace(score, columns=tuple(columns)), names=names, widths=widths)
    return Schema(tables, absent if any(absent) else {}, unread), fitted


def fill_unused(model: Model, X: Any) -> tuple[Any, Columns]:
    """Complete frames that lack only columns which the model does not use. Return those columns too.

    A column that has nothing but gaps counts as lacking. Any other `X` is returned as it is.
    """
    tables = model.schema.tables
    if model.schema.is_narrowed or not (
        isinstance(X, Views) or (len(tables) == 1 and not isinstance(X, Rows))
    ):
        return X, {}
    given = (
        {name: given_data(view) for name, view in X.items()}
        if isinstance(X, Views)
        else dict.fromkeys(tables, X)
    )
    frames = {name: data for name, data in given.items() if name in tables and isinstance(data, pd.DataFrame)}
    found = {name: _find_lacking(tables[name], frame) for name, frame in frames.items()}
    if isinstance(X, Views) and given.keys() <= model.schema.views.keys():
        found |= {name: (np.arange(known.width),) * 2 for name, known in tables.items() if name not in X}
    for side in (0, 1):
        lacking = {name: own[side] for name, own in found.items() if len(own[side])}
        if lacking and not _needs_refit(model, X) and not is_used(model, lacking):
            index = X.index
            filled = {name: _fill(tables[name], frames.get(name), at, index) for name, at in lacking.items()}
            if not isinstance(X, Views):
                return next(iter(filled.values())), lacking
            own = {name: replace(X[name], data=data) if name in X else data for name, data in filled.items()}
            return type(X)(dict(X.items()) | own), lacking
    return X, {}


def is_used(model: Model, columns: Columns) -> bool:
    """Tell whether any of these columns may move a prediction, by drawing their values twice.

    Only a linear head is trusted to show that in its scores. Any other must not even get the columns.
    """
    if not all(hasattr(known, "blank") and known.form != "sequence" for known in model.schema.views.values()):
        return True
    rng, cases = np.random.default_rng(0), (dict[str, View](), dict[str, View]())
    for name, known in model.schema.views.items():
        blank = known.blank(_PROBED_ROWS, name)
        if isinstance(known, TableColumns):
            if known.is_sparse:
                return True
            first, second = _draw(known, rng), _draw(known, rng)
            second = np.where(np.isin(known.sources(), columns.get(name, ())), second, first)
            cases[0][name], cases[1][name] = (DenseTable(one, blank.facts) for one in (first, second))  # type: ignore[attr-defined]
        else:
            cases[0][name] = cases[1][name] = blank
    absent = {name: np.ones(_PROBED_ROWS, bool) for name in model.schema.views.keys() - model.schema.tables}
    one, other = (Views(views).lacking(absent) for views in cases)
    try:
        with unheard(), np.errstate(all="ignore"):
            return any(
                not np.array_equal(_probe(flattened(fit), one), _probe(flattened(fit), other))
                for _, fit in fits_by_columns(model.fitted)
            )
    except DataError:  # An encoder may refuse such rows.
        return True


def _probe(fitted: FittedSpec, x: Views) -> Floats:
    backend = load_backend("numpy")
    if fitted.scorer.linear_form():
        return np.asarray(fitted.head_scores(x, backend))
    views: Any = fitted.encode(x, backend).items()
    return np.hstack(
        [view.dense() if view.form == "table" else getattr(view, "values", 0) for _, view in views]
    )


def _draw(known: TableColumns, rng: np.random.Generator) -> Floats:
    """Draw rows within the training ranges. A column without one varies from 0 to twice its mean."""
    means = known.means[known.sources()]
    low, high = np.minimum(means, 0), np.where(means, np.maximum(2 * means, 0), 1)
    if known.ranges:
        low[known.ranges.columns], high[known.ranges.columns] = known.ranges.low, known.ranges.high
    shares = rng.random((_PROBED_ROWS, len(means)))
    return np.asarray(low * (1 - shares) + high * shares)


def _find_lacking(known: TableColumns, frame: pd.DataFrame) -> tuple[Ints, Ints]:
    """Return the columns that the frame does not list or has no value of, and then just the former."""
    nothing = np.zeros(0, np.intp)
    given = None if frame.shape[1] == known.width and len(frame) < FEWEST_NEW else column_names(frame)
    if not (known.names and given) or known.gap_meaning == ZERO:
        return nothing, nothing
    if given != known.names and not (len(set(given)) == len(given) and set(given) < set(known.names)):
        return nothing, nothing
    unlisted = nothing if given == known.names else np.flatnonzero(~pd.Index(known.names).isin(given))
    if len(frame) < FEWEST_NEW or not (is_blank := pd.isna(frame.iloc[0].to_numpy())).any():
        return unlisted, nothing
    blank = frame.columns[is_blank][frame.loc[:, is_blank].isna().all()]
    # Rows without any value lack the view.
    return (
        (unlisted, nothing)
        if len(blank) == len(given)
        else (np.union1d(unlisted, np.flatnonzero(pd.Index(known.names).isin(blank))), unlisted)
    )


def _needs_refit(model: Model, X: Any) -> bool:
    """A refit for rows that lack a view may use other columns than the model's own fit."""
    complete = [name for name in model.schema.complete if isinstance(X, Views) and name in X]
    return model.rows is not None and any(absent_rows(X[name]).any() for name in complete)


def _fill(known: TableColumns, frame: pd.DataFrame | None, lacking: Ints, index: pd.Index) -> Any:
    names = np.array(known.names or range(known.width), object)
    index = index if frame is None else frame.index
    filled = pd.DataFrame(np.tile(known.means[lacking], (len(index), 1)), index, names[lacking])
    filled = filled.assign(
        **{
            str(names[at]): known.categories[at][0]
            for at in known.categories
            if at in lacking and known.names
        }
    )
    if frame is None:
        return filled if known.names else filled.to_numpy()
    filled[frame.isna().all(axis=1).to_numpy()] = np.nan
    return pd.concat([frame.drop(columns=filled.columns, errors="ignore"), filled], axis=1)[names]
