"""Which rows lack which views."""

from collections.abc import Mapping, Sequence
from typing import Any

from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.errors import NothingToPlotError, counted
from spanfuse.robustness.trial import checked_model

Patterns = Sequence[Mapping[str, Any]]
"""As in `report_["absent"]`: the `views` that some rows lack, and how many `rows` those are."""

_MOST_PATTERNS = 20


def absent_views(model: Any) -> Plot:
    """The combinations of views that the training rows have, with the number of rows of each.

    Parameters
    ----------
    model : estimator
        Fitted. Some of its training rows lack a view.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if "absent" not in checked_model(model).report_:
        raise NothingToPlotError("This model records no training row that lacks a view.")
    return pattern_panels(list(model._model.schema.views), {"training rows": model.report_["absent"]})


def pattern_panels(views: Sequence[str], panels: Mapping[str, Patterns]) -> Plot:
    canvas, n_lines = Canvas(), min(_MOST_PATTERNS, max(map(len, panels.values())))
    is_crowded = sum(map(len, views)) * len(panels) > 50
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    all_axes = canvas.panels(len(panels), 0.8 + 0.7 * is_crowded + 0.3 * n_lines)
    for axes, (title, patterns) in zip(all_axes, panels.items(), strict=True):
        shown, rest = patterns[:_MOST_PATTERNS], sum(one["rows"] for one in patterns[_MOST_PATTERNS:])
        for line, pattern in enumerate(shown):
            fills = ["white" if view in pattern["views"] else Canvas.BLUE for view in views]
            axes.bar(range(len(views)), 0.8, 0.94, line - 0.4, color=fills, edgecolor=Canvas.GREY, lw=0.6)
        axes.set_xticks(range(len(views)), map(Canvas.literal, views), **slant)
        axes.set_yticks(range(len(shown)), [counted(one["rows"], "row") for one in shown])
        axes.set_ylim(n_lines - 0.5, -0.5)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        canvas.entitle(axes, title, f"{counted(rest, 'row')} of rarer patterns left out" if rest else "")
    return canvas.figure
