"""The report's sections that several heads share: a learned spectrum, and a training curve."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from spanfuse.api import Canvas, Section

Reports = Mapping[str, Mapping[str, Any]]

_MOST_VIEWS = 24


def sections_for(report: Mapping[str, Any]) -> list[Section]:
    """Return the sections that a part's report can fill."""
    return [section for key, section in (("spectrum", SPECTRUM), ("curve", TRAINING)) if report.get(key)]


def pair_panels(canvas: Canvas, reports: Reports, *layout: Any) -> Iterator[tuple[Any, str, Any]]:
    """Yield a panel for each member, with its name and its report. `layout` goes to `Canvas.panels`."""
    return zip(canvas.panels(len(reports), *layout), reports, reports.values(), strict=True)


def draw_spectrum(canvas: Canvas, reports: Reports) -> None:
    """Draw each view's eigenvalues before and after ASKF has learned, as shares of the whole spectrum."""
    views = [
        (member, view, report["view_weights"][view], values)
        for member, report in reports.items()
        for view, values in report["spectrum"].items()
    ]
    if len(views) > _MOST_VIEWS:
        views = sorted(views, key=lambda view: -view[2])[:_MOST_VIEWS]
    all_axes = canvas.panels(len(views), 2.5 if len(views) > 1 else 3.2)
    largest = max(max(map(abs, [*values["before"], *values["after"], 1e-9])) for *_, values in views)
    least = largest * 1e-7
    for axes, (member, view, weight, values) in zip(all_axes, views, strict=True):
        before, after = np.array(values["before"]), np.clip(values["after"], least, None)
        ranks = np.arange(1, len(before) + 1)
        # One line of markers is one element in a page, where a scatter is thousands.
        shown = np.unique(np.geomspace(1, max(1, len(ranks)), 300).round().astype(int) - 1)[: len(ranks)]
        positive, negative = shown[before[shown] >= 0], shown[before[shown] < 0]
        axes.plot(ranks, np.abs(before).clip(least), color=Canvas.GREY, label="before")
        axes.plot(positive + 1, after[positive], ".", ms=4, color=Canvas.BLUE, label="after")
        axes.plot(negative + 1, after[negative], ".", ms=4, color=Canvas.ORANGE, label="after, was negative")
        axes.set(xscale="log", xlim=(0.8, max(10, 1.3 * len(ranks))))
        axes.set(yscale="log", ylim=(least / 2, largest * 2))
        canvas.entitle(axes, member, view, f"weight {weight:.2f}")
    canvas.figure.legend(handles=all_axes[0].lines, loc="outside upper center", ncols=3, frameon=False)
    canvas.figure.supxlabel("eigenpair, from the largest", fontsize=10)
    canvas.figure.supylabel("share of the spectrum", fontsize=10)


def draw_training_curve(canvas: Canvas, reports: Reports) -> None:
    """Draw a neural head's loss by epoch."""
    for axes, member, report in pair_panels(canvas, reports):
        axes.set_prop_cycle(color=[Canvas.BLUE, Canvas.ORANGE])
        for name, losses in report["curve"].items():
            axes.plot(np.arange(1, len(losses) + 1), losses, label=name.replace("_", " "))
        axes.set(xlabel="epoch", ylabel="loss")
        axes.legend(frameon=False)
        canvas.entitle(axes, member)


SPECTRUM = Section(
    "The spectrum, before and after",
    "ASKF rescales each view's eigenvalues. Dots above the grey line gained weight, and those at the bottom "
    "were dropped. A view's weight does not say how much it helps, since pure noise can get a large one: "
    "evaluating by view measures that.",
    draw_spectrum,
    name="spectrum",
)
TRAINING = Section("Training", "The network's loss by epoch.", draw_training_curve, name="training_curve")
