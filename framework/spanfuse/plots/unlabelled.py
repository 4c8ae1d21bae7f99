"""Plots of factors and of clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.data.intake import as_views
from spanfuse.data.targets import check_length, warn_if_reordered
from spanfuse.data.views import Views
from spanfuse.errors import DataError, NothingToPlotError, SpecError, choices
from spanfuse.inputs.dataset import Dataset
from spanfuse.plots.bars import bar_panels
from spanfuse.plots.classes import style_of

_MOST_POINTS, _MOST_NAMED, _MOST_PANELS = 3000, 10, 10


def variance_explained(model: Any) -> Plot:
    """Return a map of the share of each view's variance that each factor of a `model` explains."""
    return share_map(_asked(model, "variance_explained")(), "share of the view's variance")


def loadings(model: Any, factors: int = 4, top: int = 10) -> Plot:
    """Return bars of the `top` loadings in size, for so many of the first `factors` of a `model`."""
    found = _asked(model, "loadings")()
    largest = {name: own[own.abs().nlargest(top).index] for name, own in found.iloc[:, :factors].items()}
    has_views = found.index.get_level_values("view").nunique() > 1
    return bar_panels(
        {
            name: [(_name(view, column, has_views), value) for (view, column), value in own.items()]
            for name, own in largest.items()
        }
    )


def markers(model: Any, top: int = 8) -> Plot:
    """Return bars of the `top` markers of each cluster of a `model`, for up to ten clusters."""
    if (found := _asked(model, "markers")(top)).empty:
        raise NothingToPlotError("This model has one cluster, which nothing marks.")
    has_views = len(model._model.schema.views) > 1
    return bar_panels(
        {
            f"cluster {at}: Cohen's d": [
                (_name(one.view, one.column, has_views), one.effect) for one in own.itertuples()
            ]
            for at, own in found[found["cluster"] < _MOST_PANELS].groupby("cluster")
        }
    )


def factor_scores(model: Any, X: Any, by: Any = None, factors: tuple[int, int] = (1, 2)) -> Plot:
    """Draw rows in two factors.

    Parameters
    ----------
    model : Factors, or an estimator such as that of `block-pls`
        Fitted.
    X
        Rows, as for `transform`.
    by : array, Series or DataFrame, optional
        What colours the rows, with a panel for each column. By default, the target of what `read` returned.
    factors : pair of int
        Which to draw, from 1.

    Returns
    -------
    matplotlib.figure.Figure
    """
    _asked(model, "loadings")
    if isinstance(by, str):
        raise DataError(f"by takes a value for each row, such as sheet[{by!r}], and not a column's name.")
    scores = np.asarray(model.transform(X))
    if by is None:
        by = X.y[: len(scores)] if isinstance(X, Dataset) and X.y is not None else [""] * len(scores)
    warn_if_reordered(None, X, by=by)
    check_length(np.zeros(len(colours := pd.DataFrame(by))), len(scores), "by")
    if len(factors) != 2 or not set(factors) <= set(range(1, max(scores.shape[1], 2) + 1)):
        raise DataError(f"factors takes two numbers from 1 to {scores.shape[1]}; got {factors!r}.")
    return coloured_scores(scores, {name or "": (own, factors) for name, own in colours.items()})


def imputation(model: Any, X: Views, view: str) -> Plot:
    """Strike out a view, impute it from the others, and draw that against what was measured.

    Parameters
    ----------
    model : Factors
        Fitted.
    X : Views or Dataset
        Rows that have the view and another. The model's own training rows look better than new ones.
    view : str
        The name of a table.

    Returns
    -------
    matplotlib.figure.Figure
        In standard scores, with the share of the squared error of the training means that is saved.
    """
    impute, schema, X = (
        _asked(model, "impute"),
        model._model.schema,
        as_views(X.X if isinstance(X, Dataset) else X),
    )
    if view not in schema.tables or view not in X or len(X.keys()) < 2:
        raise DataError(
            f"This takes one of the model's tables, and another view. {choices(view, schema.tables)}"
        )
    x, others = schema.read(X), [name for name in X.forms if name != view]
    if not len(rows := np.flatnonzero(~x.lacks(view) & ~np.all([x.lacks(name) for name in others], axis=0))):
        raise NothingToPlotError(f"No row has both the view {view!r} and another.")
    table = model._model.factors.tables[view]
    means, units = (
        schema.tables[view].average_row(x[view].dense()),
        np.where(table.deviations > 0, table.deviations, np.nan),
    )
    filled = schema.tables[view].read(impute(X.take(rows).only(others))[view], view)
    measured, imputed = ((own.dense() - means) / units for own in (x[view].take(rows), filled))
    known = ~x.unknown(view)[rows] & ~np.isnan(measured)
    measured, imputed, canvas = measured[known], imputed[known], Canvas()
    (axes,), drawn = canvas.panels(1, 4.2), np.random.default_rng(0).permutation(len(measured))[:_MOST_POINTS]
    axes.plot(imputed[drawn], measured[drawn], ".", color=Canvas.BLUE, alpha=0.3, mew=0)
    axes.axline((0, 0), slope=1, color=Canvas.GREY, lw=1)
    axes.set(xlabel="imputed", ylabel="measured")
    canvas.entitle(axes, view, f"R² {1 - np.sum((measured - imputed) ** 2) / (np.sum(measured**2) or 1):.2f}")
    return canvas.figure


def share_map(shares: pd.DataFrame, label: str) -> Plot:
    """Draw a table of shares, with the factors as its columns."""
    canvas = Canvas()
    (axes,) = canvas.panels(1, 1.1 + 0.3 * len(shares))
    values = shares.fillna(0).to_numpy(float)
    axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=(most := max(values.max(), 0.1)), edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        if value >= 0.005:
            colour = "white" if value > 0.6 * most else "#222"
            axes.text(
                column + 0.5, row + 0.5, f"{100 * value:.0f}", ha="center", va="center", size=8, color=colour
            )
    axes.set_xticks(np.arange(values.shape[1]) + 0.5, [str(one).removeprefix("factor_") for one in shares])
    axes.set_yticks(np.arange(len(values)) + 0.5, map(Canvas.literal, shares.index))
    axes.set(xlabel="factor", ylim=(len(values), 0))
    axes.set_title(f"{label}, in %", fontsize=10)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return canvas.figure


def coloured_scores(scores: Floats, panels: Mapping[Any, tuple[pd.Series, tuple[int, int]]]) -> Plot:
    """Draw a panel for each title, with what colours the rows and the numbers of its two factors."""
    canvas, drawn = Canvas(), np.sort(np.random.default_rng(0).permutation(len(scores))[:_MOST_POINTS])
    # A lone factor is drawn against the rows' order.
    names = [f"factor {at + 1}" for at in range(scores.shape[1])] + ["row"]
    scores = np.column_stack([scores, np.arange(len(scores))])[drawn]
    for axes, (title, (values, pair)) in zip(canvas.panels(len(panels), 3.8, 2), panels.items(), strict=True):
        points, values = scores[:, np.subtract(pair, 1)].T, values.iloc[drawn]
        if values.dtype.kind in "iuf" and values.nunique() > _MOST_NAMED:
            axes.plot(*points[:, values.isna()], ".", color=Canvas.GREY, fillstyle="none")
            canvas.figure.colorbar(axes.scatter(*points, c=values.astype(float), s=14, lw=0), ax=axes)
        else:
            labels = values.astype(object).map(lambda one: "unknown" if pd.isna(one) else str(one))
            for at, label in enumerate(kinds := sorted(set(labels))):
                axes.plot(*points[:, labels == label], alpha=0.8, mew=0, **style_of(at, label))
            if 1 < len(kinds) <= _MOST_NAMED:
                axes.legend(
                    frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2
                )
        axes.set(xlabel=names[pair[0] - 1], ylabel=names[pair[1] - 1])
        canvas.entitle(axes, title)
    return canvas.figure


def _asked(model: Any, method: str) -> Any:
    if not hasattr(model, method):
        raise SpecError(
            f"This plot is for a model that has `{method}`, and a {type(model).__name__} has not."
        )
    check_is_fitted(model)
    return getattr(model, method)


def _name(view: str, column: Any, has_views: bool) -> str:
    return f"{view}: {column}" if has_views else str(column)
