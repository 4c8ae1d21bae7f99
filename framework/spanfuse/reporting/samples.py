"""What the report says of the rows: where the model puts them, and which views they lack."""

from collections.abc import Iterator

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas
from spanfuse.estimators.base import SpecEstimator
from spanfuse.plots.absence import pattern_panels
from spanfuse.plots.classes import sample_map, value_map
from spanfuse.reporting.block import Block
from spanfuse.reporting.provenance import Provenance
from spanfuse.reporting.rows import Rows

_MOST_POINTS = 1000


def on_samples(model: SpecEstimator, rows: Rows) -> Block:
    state, points, labels, is_faint = model._model, [], [], []
    for part in filter(None, (rows.training, rows)):
        at = np.sort(np.random.default_rng(0).permutation(len(part.views))[:_MOST_POINTS])
        points.append(model.embed(part.views[at]))
        labels.append(model.predict(part.views[at]) if rows.y is None else part.y[at])
        is_faint += [part is not rows] * len(at)
    placed, values, faint = np.concatenate(points), np.concatenate(labels), np.array(is_faint)
    some = f"{_MOST_POINTS:,} of " * (len(rows.views) > _MOST_POINTS)
    caption = f"Where the model places {some}{rows.title}."
    if state.classes is None:
        truth = None if rows.y is None else values.astype(float).reshape(placed.shape)
        figure = value_map(placed, truth, faint)
    else:
        placed, names = _in_a_plane(placed, [Canvas.literal(one) for one in state.classes[state.learned]])
        figure = sample_map(placed, values, faint, names)
        caption += f" The colour is the {'predicted' if rows.y is None else 'true'} class."
    caption += " Hollow points are training rows." * (rows.training is not None)
    if rows.training is not None or not rows.are_new:
        caption += (
            " The model was fitted to put its training rows in order, so those look better than new ones."
        )
    return Block("The samples", caption, figure)


def on_absence(model: SpecEstimator, rows: Rows | None) -> Iterator[Block]:
    views, panels = list(model._model.schema.views), {"training rows": model.report_.get("absent")}
    if rows is not None and len(views) > 1:
        title = {Provenance.TRAINING: "training rows", Provenance.NEW: "new rows"}.get(rows.provenance)
        panels[title or "given rows"] = rows.patterns()
    drawn = {title: patterns for title, patterns in panels.items() if patterns}
    counts = [
        f"{lacking:,} of the {sum(one['rows'] for one in patterns):,} {title}"
        for title, patterns in drawn.items()
        if (lacking := sum(one["rows"] for one in patterns if one["views"]))
    ]
    if counts:
        caption = "Each line is a combination of views. Blue views are present, and white ones absent."
        lead = f"At least one view is absent in {' and in '.join(counts)}."
        yield Block("Absent views", caption, pattern_panels(views, drawn), lead=lead)


def _in_a_plane(points: Floats, classes: list[str]) -> tuple[Floats, list[str]]:
    """With the names of the axes."""
    if points.shape[1] <= 2:
        names = [f"{classes[1]} against {classes[0]}", f"{classes[-1]} against both"]
        return points, names[: points.shape[1]]
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return centred @ axes, [f"principal axis {at} of {points.shape[1]}" for at in (1, 2)]
