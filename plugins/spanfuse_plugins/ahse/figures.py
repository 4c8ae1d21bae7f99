"""The report's sections on what AHSE learned, drawn from the fitted parts' reports."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spanfuse.api import Canvas, Section
from spanfuse_plugins.figures import Reports, pair_panels


def list_round_sections(findings: Mapping[str, Any]) -> list[Section]:
    """Return the sections that the findings of a head with rounds can fill."""
    has_rounds = findings.get("widths") or findings.get("losses")
    has_codes = any("length" in wood for wood in findings.get("woods", ()))
    return [section for section, applies in ((ROUNDS, has_rounds), (BURNT_COLUMNS, has_codes)) if applies]


def draw_priorities(canvas: Canvas, reports: Reports, most: int = 20) -> None:
    """Draw the leading columns in the order that it takes them, with the ranker's measure of each."""
    count = max(min(most, len(report["priority"]["columns"])) for report in reports.values())
    for axes, member, report in pair_panels(canvas, reports, 0.9 + 0.22 * count, 1):
        priority = report["priority"]
        names = priority.get("names") or [f"column {at} (from 0)" for at in priority["columns"]]
        places = np.arange(min(most, len(names)))
        axes.barh(places, priority["importance"][:most], color=Canvas.BLUE)
        axes.set_yticks(places, map(Canvas.literal, names[:most]))
        axes.set(xlabel="the ranker's measure", ylim=(len(places) - 0.4, -0.6))
        canvas.entitle(axes, member, f"the first {len(places)} of {len(names)} columns")


def draw_rounds(canvas: Canvas, reports: Reports) -> None:
    """Draw the columns that each round saw (the schedule), and the loss after each."""
    lines = [(member, key) for key in ("widths", "losses") for member in reports if reports[member].get(key)]
    for axes, (member, key) in zip(canvas.panels(len(lines)), lines, strict=True):
        values = reports[member][key]
        numbers = np.arange(1, len(values) + 1)
        if key == "widths":
            axes.bar_label(axes.bar(numbers, values, color=Canvas.BLUE), fontsize=9)
            axes.margins(y=0.1)
        else:
            axes.plot(numbers, values, "o-", color=Canvas.ORANGE)
        axes.set(xlabel="round", xticks=numbers, xlim=(0.4, len(values) + 0.6))
        canvas.entitle(axes, member, "columns seen" if key == "widths" else "loss")


def draw_burnt_columns(canvas: Canvas, reports: Reports) -> None:
    """Draw the columns of each PATH member's code, and those of them that Flame burnt."""
    woods = [
        (f"{member}, member {number}" if member else f"member {number}", wood)
        for member, report in reports.items()
        for number, wood in enumerate(report["woods"], 1)
        if "length" in wood
    ]
    (axes,) = canvas.panels(1, 1.2 + 0.4 * len(woods))
    labels = []
    for at, (name, wood) in enumerate(woods):
        burnt, length = set(wood.get("burnt_columns", ())), wood["length"]
        colours = [Canvas.ORANGE if column in burnt else Canvas.BLUE for column in range(length)]
        axes.broken_barh([(column + 0.55, 0.9) for column in range(length)], (at - 0.35, 0.7), color=colours)
        outcome = f"{len(burnt)} of {length} burnt" if "burnt" in wood else "no held-out rows to judge by"
        labels.append(f"{Canvas.literal(name)}\n{outcome}")
    axes.set_yticks(range(len(woods)), labels)
    canvas.whole_ticks(axes.xaxis)
    axes.set(xlabel="column of the code (blue: kept, red: burnt)", ylim=(len(woods) - 0.5, -0.5))


PRIORITIES = Section(
    "Feature priorities",
    "AHSE takes the columns in this order: by the ranker's measure, held back where a column repeats those "
    "before it. It is an order of work, and says nothing of causes.",
    draw_priorities,
    name="priorities",
)
ROUNDS = Section(
    "The schedule and the loss by round",
    "Each round sees fewer of the leading columns. Where rows were held out, the loss on them decides how "
    "many rounds are kept.",
    draw_rounds,
    name="rounds",
)
BURNT_COLUMNS = Section(
    "Burnt code columns",
    "Each parallel member has an output code of its own. The pruner `flame` drops (burns) the columns that "
    "harm on held-out rows.",
    draw_burnt_columns,
    name="burnt_columns",
)
