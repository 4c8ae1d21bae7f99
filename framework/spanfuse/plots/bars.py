"""Named figures, one to a line."""

from collections.abc import Mapping, Sequence
from typing import Any

from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.evaluation.chart import name_lines

Bars = Sequence[tuple[str, float]]


def draw_bars(axes: Any, bars: Bars, label: str) -> None:
    """Draw named values as bars, blue if positive."""
    colours = [Canvas.BLUE if value > 0 else Canvas.ORANGE for _, value in bars]
    axes.barh(range(len(bars)), [value for _, value in bars], color=colours)
    axes.axvline(0, color=Canvas.GREY, lw=1)
    name_lines(axes, [name for name, _ in bars], label)


def bar_panels(panels: Mapping[str, Bars]) -> Plot:
    """Draw a panel of bars for each label of an axis."""
    canvas, n_lines = Canvas(), max(map(len, panels.values()))
    all_axes = canvas.panels(len(panels), 0.8 + 0.22 * n_lines, most_abreast=2)
    for axes, (label, bars) in zip(all_axes, panels.items(), strict=True):
        draw_bars(axes, bars, label)
        axes.set_ylim(n_lines - 0.4, -0.6)
    return canvas.figure
