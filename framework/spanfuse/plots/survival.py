"""Survival curves of groups of rows, and predicted against observed survival."""

from collections.abc import Mapping

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.tasks.risk_sets import FollowUp

_STYLES = {"low": (Canvas.BLUE, "-"), "middle": (Canvas.GREY, "--"), "high": (Canvas.ORANGE, "-.")}


def kaplan_meier_curves(groups: Mapping[str, FollowUp], ticks: Floats) -> Plot:
    canvas = Canvas()
    (axes,) = canvas.panels(1, 3.4)
    for name, known in groups.items():
        colour, style = _STYLES[name]
        times, censored = np.r_[0, np.unique(known.time)], np.unique(known.time[~known.event])
        curve = np.r_[1, known.kaplan_meier(times[1:])]
        axes.step(times, curve, style, where="post", color=colour, label=f"{name} risk")
        censored = censored[:: 1 + len(censored) // 500]
        axes.plot(censored, known.kaplan_meier(censored), "|", color=colour, ms=4, mew=0.6)
    axes.set(xlabel="time", ylabel="share free of the event", ylim=(0, 1.03), xticks=ticks)
    axes.legend(frameon=False, fontsize=9, loc="lower left")
    return canvas.figure


def calibration_points(predicted: Floats, observed: Floats, horizon: float) -> Plot:
    """`observed` has a row for each group: the estimate, and the ends of its interval."""
    canvas = Canvas()
    (axes,) = canvas.panels(1, 3.4)
    axes.vlines(predicted, observed[:, 1], observed[:, 2], color=Canvas.BLUE)
    axes.plot(predicted, observed[:, 0], "o", color=Canvas.BLUE)
    axes.axline((1, 1), slope=1, color=Canvas.GREY, linestyle=":")
    ends = min(predicted.min(), observed.min()) - 0.03, 1.02
    axes.set(xlabel=f"predicted survival at {horizon:g}", ylabel="observed", xlim=ends, ylim=ends, aspect=1)
    return canvas.figure
