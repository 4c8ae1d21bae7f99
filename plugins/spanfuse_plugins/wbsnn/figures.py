"""The report's section on WBSNN's anchors."""

import numpy as np

from spanfuse.api import Canvas, Section
from spanfuse_plugins.figures import Reports, pair_panels


def draw_anchors(canvas: Canvas, reports: Reports) -> None:
    """Draw each subset's anchors, by their position among the training rows and their depth."""
    for axes, member, report in pair_panels(canvas, reports, 3.6, 1):
        subsets = np.repeat(np.arange(len(report["subset_sizes"])), report["subset_sizes"])
        rows, depths = (np.concatenate(report[key]) for key in ("anchor_rows", "anchor_depths"))
        dots = axes.scatter(rows, subsets, c=depths, s=14, cmap="viridis")
        canvas.whole_ticks(canvas.figure.colorbar(dots, label="depth in the orbit").ax.yaxis)
        canvas.whole_ticks(axes.yaxis)
        axes.set(xlabel="training row (from 0)", ylabel="subset")
        canvas.entitle(axes, member, f"{len(rows)} anchors in {len(report['subset_sizes'])} subsets")


ANCHORS = Section(
    "Anchors",
    "Each subset's linear map was fitted to these training rows. An anchor is where a term came from, and no "
    "evidence for a prediction.",
    draw_anchors,
    name="anchors",
)
