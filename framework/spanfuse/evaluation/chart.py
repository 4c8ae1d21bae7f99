"""Scores with their intervals, drawn one to a line."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from spanfuse.core.canvas import Canvas
from spanfuse.evaluation.intervals import Estimate

Panel = tuple[Mapping[str, Estimate], float]
"""Estimates by name, and the place of a dashed line."""


def interval_panels(panels: Mapping[str, Panel]) -> Any:
    """Return a figure with a panel for each label of an axis. All panels have the same names."""
    canvas = Canvas()
    all_axes = canvas.panels(len(panels), 0.8 + 0.3 * max(len(one) for one, _ in panels.values()))
    for axes, (label, panel) in zip(all_axes, panels.items(), strict=True):
        draw_intervals(axes, *panel, label)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
    return canvas.figure


def draw_intervals(axes: Any, estimates: Mapping[str, Estimate], mark: float, label: str) -> None:
    """Draw named estimates, with a dashed line at the mark. An unbounded end is left out."""
    (means, *ends), places = np.transpose(list(estimates.values())), np.arange(len(estimates))
    axes.hlines(places, *np.where(np.isfinite(ends), ends, means), color=Canvas.BLUE)
    axes.plot(means, places, "o", color=Canvas.BLUE)
    axes.axvline(mark, color=Canvas.GREY, linestyle="--", lw=1)
    name_lines(axes, estimates, label)


def name_lines(axes: Any, names: Collection[str], label: str) -> None:
    """Name the lines of a chart from the top, and label its axis."""
    axes.set_yticks(range(len(names)), map(Canvas.literal, names))
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=Canvas.literal(label))
    axes.locator_params(axis="x", nbins=5)
