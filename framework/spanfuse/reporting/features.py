"""What the report says of views and columns: over all rows, and in one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.cleaning import TableColumns
from spanfuse.errors import SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.plots.bars import Bars, bar_panels
from spanfuse.reporting.block import Block
from spanfuse.reporting.influence import influence
from spanfuse.reporting.rows import Rows

_MOST_FEATURES, _MOST_IN_A_ROW, _MOST_ROWS, _MOST_OUTPUTS, _REPEATS, _FEWEST_ROWS = 15, 10, 200, 6, 3, 5
_TITLE = "The features that matter"
_NO_BIOMARKERS = (
    "Correlated features stand in for each other, so this describes the model, and is no list of biomarkers."
)


def on_shuffled_views(model: SpecEstimator, rows: Rows) -> Iterator[Block]:
    if len(model._model.schema.views) > 1 and (found := _importance(model, rows, "view")) is not None:
        caption = (
            f"{_shuffling(model, rows, 'view')} It is what this model relies on: refitted without a view, "
            "it may do as well. An evaluation by view measures that."
        )
        if absent := [name for name, is_absent in rows.absences().items() if is_absent.all()]:
            caption += f" These rows all lack {', '.join(absent)}."
        bars = list(zip(found["view"], found["importance"], strict=True))
        yield Block("What each view adds", caption, bar_panels({_loss(model): bars}))


def on_features(model: SpecEstimator, rows: Rows | None) -> Iterator[Block]:
    with suppress(SpecError):
        yield _on_coefficients(model, model.coefficients())
        return
    has_columns = any(isinstance(one, TableColumns) for one in model._model.schema.views.values())
    if rows is None or not has_columns or (found := _importance(model, rows, "column")) is None:
        return
    found = found[found["column"].notna() & (found["importance"] > 0) & (found["block"] == 1)]
    bars = [
        (_label(model, one.view, one.column), one.importance) for one in found[:_MOST_FEATURES].itertuples()
    ]
    yield Block(
        _TITLE,
        f"{_shuffling(model, rows, 'feature')} {_NO_BIOMARKERS}",
        bar_panels({_loss(model): bars}) if bars else None,
        lead=f"On these rows, the model relies most on {_first(bars)}."
        if bars
        else "No single feature matters by itself.",
    )


def on_row(model: SpecEstimator, rows: Rows, at: int) -> Block:
    state, one = model._model, rows.views[at : at + 1]
    found = influence(model, rows.views, at)
    if state.task.has_events:
        lead = (
            f"{rows.names[at]} has the risk {model.predict(one)[0]:+.3g}, where an average row has about 0."
        )
        quantity = "the risk"
    elif found.rivals is None or state.classes is None:
        lead = f"{rows.names[at]} is predicted at {np.ravel(model.predict(one))[0]:.6g}."
        quantity = "the prediction" if state.flat_target else "the first target's prediction"
    else:
        is_calibrated = bool(state.fitted.calibration.temperature)
        best, second = state.classes[state.learned][found.rivals]
        high, low = map(_probability, model.predict_proba(one)[0, state.learned][found.rivals])
        odds = f", with a probability of {high} against {low} for {second}"
        lead = f"{rows.names[at]} is predicted to be of class {best}{odds * is_calibrated}."
        quantity = f"the log odds of {best} against {second}"
    if rows.y is not None and state.task.has_events:
        lead += f" It {'had the event' if rows.y['event'][at] else 'was censored'} at {rows.y['time'][at]:g}."
    elif rows.y is not None:
        truth = rows.y[at] if state.task.has_classes else f"{np.ravel(rows.y[at])[0]:.6g}"
        lead += f" Its true {'class' if state.task.has_classes else 'value'} is {truth}."
    absent = [name for name, is_absent in rows.absences().items() if is_absent[at]]
    columns = [(_label(model, *key), fall) for key, fall in found.columns.items() if key[0] not in absent]
    views = [(name, fall) for name, fall in found.views.items() if name not in absent]
    panels = {
        "by view": _largest(views, len(views)) if len(state.schema.views) > 1 else [],
        "by feature": _largest([one for one in columns if one[1]], _MOST_IN_A_ROW),
    }
    panels = {label: bars for label, bars in panels.items() if bars}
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

    sizes = weights.abs().max(axis=1)
    overall, count = bars(sizes, _MOST_FEATURES), f"{np.count_nonzero(sizes):,} of {len(sizes):,}"
    if weights.shape[1] > _MOST_OUTPUTS:
        panels = {"largest size of a coefficient": overall}
    else:
        most = _MOST_FEATURES if weights.shape[1] == 1 else _MOST_IN_A_ROW
        panels = {
            name if name == "coefficient" else f"coefficient for {name}": found
            for name in weights
            if (found := bars(weights[name], most))
        }
    caption = (
        "The largest coefficients of the linear model, for the features as it scales them. Where they are "
        "standardised, each is the effect of one standard deviation, and otherwise of one unit."
    )
    ratios: list[list[str]] = []
    if model._model.task.has_events and overall:
        caption += " A hazard ratio is the exponential of a coefficient. Any penalty pulls it towards 1."
        ratios = [
            ["Feature", "Hazard ratio"],
            *([name, f"{np.exp(one):.3g}"] for name, one in panels["coefficient"]),
        ]
    return Block(
        _TITLE,
        f"{caption} {_NO_BIOMARKERS}",
        bar_panels(panels) if overall else None,
        [ratios],
        lead=f"The model uses {count} features{f', and weighs {_first(overall)} most' * bool(overall)}.",
    )


def _importance(model: SpecEstimator, rows: Rows, by: str) -> pd.DataFrame | None:
    if rows.y is None:
        return None
    state, at = model._model, np.random.default_rng(0).permutation(len(rows.y))
    if state.classes is not None:
        at = at[pd.Index(state.classes[state.learned]).get_indexer(rows.y[at]) >= 0]
    at = np.sort(at[:_MOST_ROWS])
    if len(at) < _FEWEST_ROWS or (state.task.has_events and not rows.y["event"][at].any()):
        return None
    return model.importance(rows.views[at], rows.y[at], by, repeats=_REPEATS)


def _shuffling(model: SpecEstimator, rows: Rows, noun: str) -> str:
    some = f"{_MOST_ROWS} of " * (len(rows.views) > _MOST_ROWS)
    memory = "" if rows.are_new else " On training rows, that counts what the model memorised too."
    return f"A bar is the {_loss(model)} when that {noun} is shuffled among {some}{rows.title}.{memory}"


def _probability(share: float) -> str:
    return "over 0.999" if share > 0.999 else "under 0.001" if share < 0.001 else f"{share:.3f}"


def _loss(model: SpecEstimator) -> str:
    task = model._model.task
    return (
        "rise in log loss" if task.has_classes else "rise in Cox's loss" if task.has_events else "fall in R²"
    )


def _label(model: SpecEstimator, view: str, column: object) -> str:
    name = column if isinstance(column, str) else f"column {column}"
    return f"{name} ({view})" if len(model._model.schema.views) > 1 else name


def _largest(bars: Bars, most: int) -> Bars:
    return sorted(bars, key=lambda one: -abs(one[1]))[:most]


def _first(bars: Bars) -> str:
    *names, last = (name for name, _ in bars[:3])
    return f"{', '.join(names)} and {last}" if names else last
