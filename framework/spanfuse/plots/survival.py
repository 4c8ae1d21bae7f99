"""The survival or the incidence in groups of rows, and its predictions against what was observed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.tasks.risk_sets import FollowUp

_STYLES = {"low": (Canvas.BLUE, "-"), "middle": (Canvas.GREY, "--"), "high": (Canvas.ORANGE, "-.")}


def group_curves(groups: Mapping[str, tuple[FollowUp, Bools]], ticks: Floats, cause: Any) -> Plot:
    """Draw each group's survival or, for a cause, its incidence. A group comes with its cases."""
    canvas = Canvas()
    (axes,) = canvas.panels(1, 3.4)
    for name, (known, is_case) in groups.items():
        colour, style = _STYLES[name]
        start = 0 if known.entry is None else max(known.entry.min(), 0)
        times, censored = np.unique(known.time), np.unique(known.time[~known.event])
        curve = np.r_[0, known.aalen_johansen(times, is_case)]
        curve = 1 - curve if cause is None else curve
        axes.step(np.r_[start, times], curve, style, where="post", color=colour, label=f"{name} risk")
        censored = censored[:: 1 + len(censored) // 500]
        axes.plot(censored, curve[times.searchsorted(censored, "right")], "|", color=colour, ms=4, mew=0.6)
    if cause is None:
        axes.set(ylabel="share free of the event", ylim=(0, 1.03))
    else:
        axes.set(ylabel=f"incidence of the cause {Canvas.literal(cause)}", ylim=(0, None))
    axes.set(xlabel="time", xticks=ticks)
    axes.legend(frameon=False, fontsize=9, loc="lower left" if cause is None else "upper left")
    return canvas.figure


def calibration_points(predicted: Floats, observed: Floats, label: str) -> Plot:
    """`observed` has a row for each group: the estimate, and the ends of its interval."""
    canvas = Canvas()
    (axes,) = canvas.panels(1, 3.4)
    axes.vlines(predicted, observed[:, 1], observed[:, 2], color=Canvas.BLUE)
    axes.plot(predicted, observed[:, 0], "o", color=Canvas.BLUE)
    axes.axline((1, 1), slope=1, color=Canvas.GREY, linestyle=":")
    ends = min(predicted.min(), observed.min()) - 0.03, max(predicted.max(), observed.max()) + 0.03
    axes.set(xlabel=label, ylabel="observed", xlim=ends, ylim=ends, aspect=1)
    return canvas.figure
