"""What the report says of views and columns: over all rows, and in one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.cleaning import TableColumns
from spanfuse.errors import SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.perturbation import row_effects
from spanfuse.plots.bars import Bars, bar_panels
from spanfuse.reporting.block import Block
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.task_sections import SECTIONS

_MOST_FEATURES, _MOST_IN_A_ROW, _MOST_ROWS, _MOST_OUTPUTS, _REPEATS, _FEWEST_ROWS = 15, 10, 200, 6, 3, 5
_TITLE = "The features that matter"
_NO_BIOMARKERS = (
    "Correlated features stand in for each other, so this describes the model, and is no list of biomarkers."
)


def on_shuffled_views(model: SpecEstimator, rows: Rows) -> Iterator[Block]:
    """Show how much the model relies on each of several views."""
    if len(model._model.schema.views) > 1 and (found := _importance(model, rows, "view")) is not None:
        caption = (
            f"{_shuffling(model, rows, 'view')} It is what this model relies on: refitted without a view, "
            "it may do as well. An evaluation by view measures that."
        )
        if absent := [name for name, is_absent in rows.absences().items() if is_absent.all()]:
            caption += f" These rows all lack {', '.join(absent)}."
        bars = list(zip(found["view"], found["importance"], strict=True))
        yield Block("What each view adds", caption, bar_panels({SECTIONS[model._model.task].loss: bars}))


def on_features(model: SpecEstimator, rows: Rows | None) -> Iterator[Block]:
    """Show a linear model's coefficients, or else the importance of the columns on these rows."""
    with suppress(SpecError):
        yield _on_coefficients(model, model.coefficients())
        return
    has_columns = any(isinstance(one, TableColumns) for one in model._model.schema.views.values())
    if rows is None or not has_columns or (found := _importance(model, rows, "column")) is None:
        return
    found = found[found["column"].notna() & (found["importance"] > 0) & (found["block"] == 1)][
        :_MOST_FEATURES
    ]
    bars = [(_label(model, one.view, one.column), one.importance) for one in found.itertuples()]
    caption = f"{_shuffling(model, rows, 'feature')} {_NO_BIOMARKERS}"
    if not bars:
        yield Block(_TITLE, caption, lead="No single feature matters by itself.")
    else:
        lead = f"On these rows, the model relies most on {_first(bars)}."
        yield Block(_TITLE, caption, bar_panels({SECTIONS[model._model.task].loss: bars}), lead=lead)


def on_row(model: SpecEstimator, rows: Rows, at: int) -> Block:
    """Take one row's prediction apart, by view and by feature."""
    truth = None if rows.y is None else rows.y[at]
    sentence, quantity, direction = SECTIONS[model._model.task].summarise_row(
        model, rows.views[at : at + 1], truth
    )
    by_view, by_column = row_effects(model._model, model._settings, rows.views, at, direction)
    absent = [name for name, is_absent in rows.absences().items() if is_absent[at]]
    columns = [(_label(model, *key), one) for key, one in by_column.items() if one and key[0] not in absent]
    is_one_of_many = len(model._model.schema.views) > 1
    views = [(name, one) for name, one in by_view.items() if is_one_of_many and name not in absent]
    found = {"by view": _largest(views, len(views)), "by feature": _largest(columns, _MOST_IN_A_ROW)}
    panels, lead = {label: bars for label, bars in found.items() if bars}, f"{rows.name(at)} {sentence}"
    caption = (
        f"A bar is what that part of the row adds to {quantity}, compared with average values in its place. "
        "Blue raises it, and red lowers it. The bars need not sum to the prediction."
    ) * bool(panels)
    caption += f" The row lacks {', '.join(absent)}." * bool(absent)
    caption += "" if rows.are_new else f" It is one of {rows.title}."
    return Block("One prediction, taken apart", caption, bar_panels(panels) if panels else None, lead=lead)


def _on_coefficients(model: SpecEstimator, weights: pd.DataFrame) -> Block:
    def bars(values: Any, most: int) -> Bars:
        return _largest([(_label(model, *key), one) for key, one in values.items() if one], most)

    sizes, sections = weights.abs().max(axis=1), SECTIONS[model._model.task]
    overall, count = bars(sizes, _MOST_FEATURES), f"{np.count_nonzero(sizes):,} of {len(sizes):,}"
    if weights.shape[1] > _MOST_OUTPUTS:
        panels = {"largest size of a coefficient": overall}
    else:
        most = _MOST_FEATURES if weights.shape[1] == 1 else _MOST_IN_A_ROW
        words = f"coefficient for {sections.output}"
        labels = {name: name if name == "coefficient" else words.format(name) for name in weights}
        panels = {label: found for name, label in labels.items() if (found := bars(weights[name], most))}
    caption = (
        "The largest coefficients of the linear model, for the features as it scales them. Where they are "
        "standardised, each is the effect of one standard deviation, and otherwise of one unit."
    )
    if not overall:
        return Block(_TITLE, f"{caption} {_NO_BIOMARKERS}", lead=f"The model uses {count} features.")
    largest = weights.iloc[np.argsort(-sizes.to_numpy(), kind="stable")[: len(overall)]]
    remark, table = sections.read_coefficients(largest.set_axis([name for name, _ in overall]))
    lead = f"The model uses {count} features, and weighs {_first(overall)} most."
    return Block(_TITLE, f"{caption}{remark} {_NO_BIOMARKERS}", bar_panels(panels), [table], lead)


def _importance(model: SpecEstimator, rows: Rows, by: str) -> pd.DataFrame | None:
    if rows.y is None:
        return None
    at, learned = np.random.default_rng(0).permutation(len(rows.y)), model._model.learned_classes
    at = np.sort((at if learned is None else at[pd.Index(learned).get_indexer(rows.y[at]) >= 0])[:_MOST_ROWS])
    if len(at) < _FEWEST_ROWS or model._model.task.assessor(rows.y[at], model._model.study).lack:
        return None
    return model.importance(rows.views[at], rows.y[at], by, repeats=_REPEATS)


def _shuffling(model: SpecEstimator, rows: Rows, noun: str) -> str:
    some = f"{_MOST_ROWS} of " * (len(rows.views) > _MOST_ROWS)
    memory = "" if rows.are_new else " On training rows, that counts what the model memorised too."
    loss = SECTIONS[model._model.task].loss
    return f"A bar is the {loss} when that {noun} is shuffled among {some}{rows.title}.{memory}"


def _label(model: SpecEstimator, view: str, column: object) -> str:
    name = column if isinstance(column, str) else f"column {column}"
    return f"{name} ({view})" if len(model._model.schema.views) > 1 else name


def _largest(bars: Bars, most: int) -> Bars:
    return sorted(bars, key=lambda one: -abs(one[1]))[:most]


def _first(bars: Bars) -> str:
    *names, last = (name for name, _ in bars[:3])
    return f"{', '.join(names)} and {last}" if names else last
