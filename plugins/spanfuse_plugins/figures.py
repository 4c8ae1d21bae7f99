"""The report's sections on what ASKF, AHSE and WBSNN learned, drawn from the fitted parts' reports."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spanfuse.api import Canvas, Section

Reports = Mapping[str, Mapping[str, Any]]

_MOST_VIEWS = 24


def sections_for(report: Mapping[str, Any]) -> list[Section]:
    findings = {
        "spectrum": report.get("spectrum"),
        "priorities": report.get("priority"),
        "rounds": report.get("widths") or report.get("losses"),
        "burnt_columns": any("length" in wood for wood in report.get("woods", ())),
        "anchors": report.get("anchor_rows"),
        "training_curve": report.get("curve"),
    }
    return [section for section in _SECTIONS if findings[section.name]]


def spectrum(canvas: Canvas, reports: Reports) -> None:
    """ASKF: each view's eigenvalues before and after learning, as shares of the whole spectrum."""
    views = [
        (member, view, report["view_weights"][view], values)
        for member, report in reports.items()
        for view, values in report["spectrum"].items()
    ]
    if len(views) > _MOST_VIEWS:
        views = sorted(views, key=lambda view: -view[2])[:_MOST_VIEWS]
    all_axes = canvas.panels(len(views), 2.5 if len(views) > 1 else 3.2)
    largest = max(max(map(abs, [*values["before"], *values["after"], 1e-9])) for *_, values in views)
    for axes, (member, view, weight, values) in zip(all_axes, views, strict=True):
        ranks, before = np.arange(1, len(values["before"]) + 1), np.array(values["before"])
        least = largest * 1e-7
        # One line of markers is one element in a page, where a scatter is thousands.
        shown = np.unique(np.geomspace(1, max(1, len(ranks)), 300).round().astype(int) - 1)[: len(ranks)]
        axes.plot(ranks, np.abs(before).clip(least), color=Canvas.GREY, label="before")
        for is_negative, colour, label in (
            (False, Canvas.BLUE, "after"),
            (True, Canvas.ORANGE, "after, was negative"),
        ):
            own = shown[(before[shown] < 0) == is_negative]
            axes.plot(
                ranks[own], np.array(values["after"])[own].clip(least), ".", ms=4, color=colour, label=label
            )
        axes.set(
            xscale="log", yscale="log", xlim=(0.8, max(10, 1.3 * len(ranks))), ylim=(least / 2, largest * 2)
        )
        canvas.entitle(axes, member, view, f"weight {weight:.2f}")
    canvas.figure.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    canvas.figure.supxlabel("eigenpair, from the largest", fontsize=10)
    canvas.figure.supylabel("share of the spectrum", fontsize=10)


def priorities(canvas: Canvas, reports: Reports, most: int = 20) -> None:
    """AHSE: the leading columns in the order that it takes them, with the ranker's measure of each."""
    found = reports.items()
    count = max(min(most, len(report["priority"]["columns"])) for _, report in found)
    all_axes = canvas.panels(len(found), 0.9 + 0.22 * count, 1)
    for axes, (member, report) in zip(all_axes, found, strict=True):
        priority = report["priority"]
        names = priority.get("names") or [f"column {at} (from 0)" for at in priority["columns"]]
        places = np.arange(min(most, len(names)))
        axes.barh(places, priority["importance"][:most], color=Canvas.BLUE)
        axes.set_yticks(places, map(Canvas.literal, names[:most]))
        axes.set(xlabel="the ranker's measure", ylim=(len(places) - 0.4, -0.6))
        canvas.entitle(axes, member, f"the first {len(places)} of {len(names)} columns")


def rounds(canvas: Canvas, reports: Reports) -> None:
    """AHSE: the columns that each round saw (the schedule), and the loss after each."""
    lines = [
        (member, key, own[key])
        for key in ("widths", "losses")
        for member, own in reports.items()
        if own.get(key)
    ]
    all_axes = canvas.panels(len(lines))
    for axes, (member, key, values) in zip(all_axes, lines, strict=True):
        numbers = np.arange(1, len(values) + 1)
        if key == "widths":
            axes.bar_label(axes.bar(numbers, values, color=Canvas.BLUE), fontsize=9)
            axes.margins(y=0.1)
        else:
            axes.plot(numbers, values, "o-", color=Canvas.ORANGE)
        axes.set(xlabel="round", xticks=numbers, xlim=(0.4, len(values) + 0.6))
        canvas.entitle(axes, member, "columns seen" if key == "widths" else "loss")


def burnt_columns(canvas: Canvas, reports: Reports) -> None:
    """AHSE: the columns of each PATH member's code, and those of them that Flame burnt."""
    woods = [
        (f"{member}, member {number}" if member else f"member {number}", wood)
        for member, report in reports.items()
        for number, wood in enumerate(report["woods"], 1)
        if "length" in wood
    ]
    (axes,) = canvas.panels(1, 1.2 + 0.4 * len(woods))
    labels = []
    for at, (name, wood) in enumerate(woods):
        burnt = set(wood.get("burnt_columns", ()))
        colours = [Canvas.ORANGE if column in burnt else Canvas.BLUE for column in range(wood["length"])]
        axes.broken_barh(
            [(column + 0.55, 0.9) for column in range(wood["length"])], (at - 0.35, 0.7), color=colours
        )
        outcome = (
            f"{len(burnt)} of {wood['length']} burnt" if "burnt" in wood else "no held-out rows to judge by"
        )
        labels.append(f"{Canvas.literal(name)}\n{outcome}")
    axes.set_yticks(range(len(woods)), labels)
    canvas.whole_ticks(axes.xaxis)
    axes.set(xlabel="column of the code (blue: kept, red: burnt)", ylim=(len(woods) - 0.5, -0.5))


def anchors(canvas: Canvas, reports: Reports) -> None:
    """WBSNN: each subset's anchors, by their position among the training rows and their depth."""
    found = reports.items()
    all_axes = canvas.panels(len(found), 3.6, 1)
    for axes, (member, report) in zip(all_axes, found, strict=True):
        subsets = np.repeat(np.arange(len(report["subset_sizes"])), report["subset_sizes"])
        rows, depths = (np.concatenate(report[key]) for key in ("anchor_rows", "anchor_depths"))
        bar = canvas.figure.colorbar(
            axes.scatter(rows, subsets, c=depths, s=14, cmap="viridis"), label="depth in the orbit"
        )
        canvas.whole_ticks(bar.ax.yaxis)
        canvas.whole_ticks(axes.yaxis)
        axes.set(xlabel="training row (from 0)", ylabel="subset")
        canvas.entitle(axes, member, f"{len(rows)} anchors in {len(report['subset_sizes'])} subsets")


def training_curve(canvas: Canvas, reports: Reports) -> None:
    """The neural heads: the loss by epoch."""
    found = reports.items()
    all_axes = canvas.panels(len(found))
    for axes, (member, report) in zip(all_axes, found, strict=True):
        for (name, losses), colour in zip(
            report["curve"].items(), (Canvas.BLUE, Canvas.ORANGE), strict=False
        ):
            axes.plot(np.arange(1, len(losses) + 1), losses, color=colour, label=name.replace("_", " "))
        axes.set(xlabel="epoch", ylabel="loss")
        axes.legend(frameon=False)
        canvas.entitle(axes, member)


_SECTIONS = [
    Section(
        "The spectrum, before and after",
        "ASKF rescales each view's eigenvalues. Dots above the grey line gained weight, and those at "
        "the bottom were dropped. A view's weight does not say how much it helps, since pure noise can get "
        "a large one: evaluating by view measures that.",
        spectrum,
        name="spectrum",
    ),
    Section(
        "Feature priorities",
        "AHSE takes the columns in this order: by the ranker's measure, held back where a column "
        "repeats those before it. It is an order of work, and says nothing of causes.",
        priorities,
        name="priorities",
    ),
    Section(
        "The schedule and the loss by round",
        "Each round sees fewer of the leading columns. Where rows were held out, the loss on them decides "
        "how many rounds are kept.",
        rounds,
        name="rounds",
    ),
    Section(
        "Burnt code columns",
        "Each parallel member has an output code of its own. The pruner `flame` drops (burns) the columns "
        "that harm on "
        "held-out rows.",
        burnt_columns,
        name="burnt_columns",
    ),
    Section(
        "Anchors",
        "Each subset's linear map was fitted to these training rows. An anchor is where a term came "
        "from, and no evidence for a prediction.",
        anchors,
        name="anchors",
    ),
    Section("Training", "The network's loss by epoch.", training_curve, name="training_curve"),
]
