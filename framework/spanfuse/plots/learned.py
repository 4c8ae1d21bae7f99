"""What a model learned, from its report alone."""

from typing import Any

import numpy as np

from spanfuse.errors import NothingToPlotError
from spanfuse.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    Plot,
    entitle,
    literal,
    panels,
    reports_with,
    whole_ticks,
)

_MOST_VIEWS = 24


def spectrum(model: Any) -> Plot:
    """ASKF: each view's eigenvalues before and after learning, as shares of the whole spectrum."""
    views = [
        (member, view, report["view_weights"][view], values)
        for member, report in reports_with(model, "spectrum", "the ASKF heads")
        for view, values in report["spectrum"].items()
    ]
    if len(views) > _MOST_VIEWS:
        views = sorted(views, key=lambda view: -view[2])[:_MOST_VIEWS]
    figure, all_axes = panels(len(views), 2.5 if len(views) > 1 else 3.2)
    largest = max(max(map(abs, [*values["before"], *values["after"], 1e-9])) for *_, values in views)
    for axes, (member, view, weight, values) in zip(all_axes, views, strict=True):
        ranks, before = np.arange(1, len(values["before"]) + 1), np.array(values["before"])
        least = largest * 1e-7
        # One line of markers is one element in a page, where a scatter is thousands.
        shown = np.unique(np.geomspace(1, max(1, len(ranks)), 300).round().astype(int) - 1)[: len(ranks)]
        axes.plot(ranks, np.abs(before).clip(least), color=GREY, label="before")
        for is_negative, colour, label in ((False, BLUE, "after"), (True, ORANGE, "after, was negative")):
            own = shown[(before[shown] < 0) == is_negative]
            axes.plot(
                ranks[own], np.array(values["after"])[own].clip(least), ".", ms=4, color=colour, label=label
            )
        axes.set(
            xscale="log", yscale="log", xlim=(0.8, max(10, 1.3 * len(ranks))), ylim=(least / 2, largest * 2)
        )
        entitle(axes, member, view, f"weight {weight:.2f}")
    figure.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.supxlabel("eigenpair, from the largest", fontsize=10)
    figure.supylabel("share of the spectrum", fontsize=10)
    return figure


def priorities(model: Any, most: int = 20) -> Plot:
    """AHSE: the leading columns in the order that it takes them, with the ranker's measure of each."""
    found = reports_with(model, "priority", "specs with `feature-priority`")
    count = max(min(most, len(report["priority"]["columns"])) for _, report in found)
    figure, all_axes = panels(len(found), 0.9 + 0.22 * count, 1)
    for axes, (member, report) in zip(all_axes, found, strict=True):
        priority = report["priority"]
        names = priority.get("names") or [f"column {at} (from 0)" for at in priority["columns"]]
        places = np.arange(min(most, len(names)))
        axes.barh(places, priority["importance"][:most], color=BLUE)
        axes.set_yticks(places, map(literal, names[:most]))
        axes.set(xlabel="the ranker's measure", ylim=(len(places) - 0.4, -0.6))
        entitle(axes, member, f"the first {len(places)} of {len(names)} columns")
    return figure


def rounds(model: Any) -> Plot:
    """AHSE: the columns that each round saw (the schedule), and the loss after each."""
    lines = []
    for key in ("widths", "losses"):
        try:
            lines += [(member, key, report[key]) for member, report in reports_with(model, key, "")]
        except NothingToPlotError:
            continue
    if not lines:
        raise NothingToPlotError(
            "This plot is for `series`, `parallel` and `boost`, and this model reports no rounds."
        )
    figure, all_axes = panels(len(lines))
    for axes, (member, key, values) in zip(all_axes, lines, strict=True):
        numbers = np.arange(1, len(values) + 1)
        if key == "widths":
            axes.bar_label(axes.bar(numbers, values, color=BLUE), fontsize=9)
            axes.margins(y=0.1)
        else:
            axes.plot(numbers, values, "o-", color=ORANGE)
        axes.set(xlabel="round", xticks=numbers, xlim=(0.4, len(values) + 0.6))
        entitle(axes, member, "columns seen" if key == "widths" else "loss")
    return figure


def burnt_columns(model: Any) -> Plot:
    """AHSE: the columns of each PATH member's code, and those of them that Flame burnt."""
    woods = [
        (f"{member}, member {number}" if member else f"member {number}", wood)
        for member, report in reports_with(model, "woods", "the head `parallel`")
        for number, wood in enumerate(report["woods"], 1)
        if "length" in wood
    ]
    if not woods:
        raise NothingToPlotError("This plot is for the codes of a classifier, and regression has none.")
    figure, (axes,) = panels(1, 1.2 + 0.4 * len(woods))
    labels = []
    for at, (name, wood) in enumerate(woods):
        burnt = set(wood.get("burnt_columns", ()))
        colours = [ORANGE if column in burnt else BLUE for column in range(wood["length"])]
        axes.broken_barh(
            [(column + 0.55, 0.9) for column in range(wood["length"])], (at - 0.35, 0.7), color=colours
        )
        outcome = (
            f"{len(burnt)} of {wood['length']} burnt" if "burnt" in wood else "no held-out rows to judge by"
        )
        labels.append(f"{literal(name)}\n{outcome}")
    axes.set_yticks(range(len(woods)), labels)
    whole_ticks(axes.xaxis)
    axes.set(xlabel="column of the code (blue: kept, red: burnt)", ylim=(len(woods) - 0.5, -0.5))
    return figure


def anchors(model: Any) -> Plot:
    """WBSNN: each subset's anchors, by their position among the training rows and their depth."""
    found = reports_with(model, "anchor_rows", "the head `orbit`")
    figure, all_axes = panels(len(found), 3.6, 1)
    for axes, (member, report) in zip(all_axes, found, strict=True):
        subsets = np.repeat(np.arange(len(report["subset_sizes"])), report["subset_sizes"])
        rows, depths = (np.concatenate(report[key]) for key in ("anchor_rows", "anchor_depths"))
        bar = figure.colorbar(
            axes.scatter(rows, subsets, c=depths, s=14, cmap="viridis"), label="depth in the orbit"
        )
        whole_ticks(bar.ax.yaxis)
        whole_ticks(axes.yaxis)
        axes.set(xlabel="training row (from 0)", ylabel="subset")
        entitle(axes, member, f"{len(rows)} anchors in {len(report['subset_sizes'])} subsets")
    return figure


def training_curve(model: Any) -> Plot:
    """The neural heads: the loss by epoch."""
    found = reports_with(model, "curve", "the neural heads")
    figure, all_axes = panels(len(found))
    for axes, (member, report) in zip(all_axes, found, strict=True):
        for (name, losses), colour in zip(report["curve"].items(), (BLUE, ORANGE), strict=False):
            axes.plot(np.arange(1, len(losses) + 1), losses, color=colour, label=name.replace("_", " "))
        axes.set(xlabel="epoch", ylabel="loss")
        axes.legend(frameon=False)
        entitle(axes, member)
    return figure
