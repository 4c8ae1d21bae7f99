"""Named figures, one to a line."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.evaluation.intervals import Estimate

Bars = Sequence[tuple[str, float]]


def draw_bars(axes: Any, bars: Bars, label: str) -> None:
    colours = [Canvas.BLUE if value > 0 else Canvas.ORANGE for _, value in bars]
    axes.barh(range(len(bars)), [value for _, value in bars], color=colours)
    axes.axvline(0, color=Canvas.GREY, lw=1)
    _name_lines(axes, [name for name, _ in bars], label)


def bar_panels(panels: Mapping[str, Bars], most_abreast: int = 2) -> Plot:
    """A panel for each label of an axis."""
    canvas, n_lines = Canvas(), max(map(len, panels.values()))
    all_axes = canvas.panels(len(panels), 0.8 + 0.22 * n_lines, most_abreast)
    for axes, (label, bars) in zip(all_axes, panels.items(), strict=True):
        draw_bars(axes, bars, label)
        axes.set_ylim(n_lines - 0.4, -0.6)
    return canvas.figure


def interval_panels(
    panels: Mapping[str, Mapping[str, Estimate]], marks: Sequence[float], chief: str | None = None
) -> Plot:
    """All have the same names, and each a dashed line at its mark. Beside a `chief`, the others are grey."""
    canvas = Canvas()
    all_axes = canvas.panels(len(panels), 0.8 + 0.3 * max(map(len, panels.values())))
    for axes, (label, estimates), mark in zip(all_axes, panels.items(), marks, strict=True):
        for at, (name, one) in enumerate(estimates.items()):
            colour = Canvas.BLUE if chief in (None, name) else Canvas.GREY
            axes.hlines(
                at, *np.where(np.isfinite([one.low, one.high]), [one.low, one.high], one.mean), colour
            )
            axes.plot(one.mean, at, "o", color=colour)
        axes.axvline(mark, color=Canvas.GREY, linestyle="--", lw=1)
        _name_lines(axes, list(estimates), label)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
    return canvas.figure


def _name_lines(axes: Any, names: Sequence[str], label: str) -> None:
    axes.set_yticks(range(len(names)), map(Canvas.literal, names))
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=Canvas.literal(label))
    axes.locator_params(axis="x", nbins=5)
