"""What the report says of the rows: where the model puts them, and which views they lack."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas
from spanfuse.estimators.base import SpecEstimator
from spanfuse.plots.absence import pattern_panels
from spanfuse.plots.classes import sample_map
from spanfuse.reporting.block import Block
from spanfuse.reporting.rows import Rows

_MOST_POINTS = 1000
_THIRDS = np.array(["lowest third", "middle third", "top third"])


Layer = tuple[Floats, Any]
"""Rows as `embed` places them, with their targets or else their predictions."""


def on_samples(model: Any, rows: Rows, project: Callable[..., Any], held_out: Layer | None = None) -> Block:
    """Draw the rows where the model places them. `project` is `by_class` or `by_thirds`."""
    caption, parts = f"Where the model places {rows.title}", filter(None, (rows.training, rows))
    layers = [(model.embed(one.views), model.predict(one.views) if one.y is None else one.y) for one in parts]
    if rows.training is not None:
        caption += ", and as hollow points its training rows"
    elif held_out is not None:
        layers.append(held_out)
        caption = f"Hollow points are where the model places {rows.title}. Filled ones are rows as placed by "
        caption += "the refitted models that had not seen them"
    kept = [np.sort(np.random.default_rng(0).permutation(len(one))[:_MOST_POINTS]) for one, _ in layers]
    points, labels = (
        np.concatenate([one[side][at] for one, at in zip(layers, kept, strict=True)]) for side in (0, 1)
    )
    is_faint = np.arange(len(points)) < len(points) - len(kept[-1])
    points, labels, names, legend = project(points, labels, "predicted" if rows.y is None else "true")
    caption += f". {legend}."
    if any(len(one) > _MOST_POINTS for one, _ in layers):
        caption += f" At most {_MOST_POINTS:,} of each kind are drawn."
    if rows.training is not None or not rows.are_new:
        caption += " The model was fitted to separate its training rows, so those look better than new ones."
    return Block("The samples", caption, sample_map(points, labels, is_faint, names))


def on_absence(model: SpecEstimator, rows: Rows | None) -> Iterator[Block]:
    """Show which rows lack which views, if any do."""
    views, panels = list(model._model.schema.views), {"training rows": model.report_.get("absent")}
    for part in filter(None, (rows.training, rows)) if rows is not None and len(views) > 1 else ():
        title = "training rows" if part.are_training else "new rows" if part.are_new else "given rows"
        panels[title] = part.patterns()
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


def by_thirds(points: Floats, targets: Any, kind: str) -> tuple[Floats, Any, list[str], str]:
    """Return the points to draw, their labels, the axes' names and a legend, for a quantity."""
    values = targets.reshape(len(points), -1)[:, 0].astype(float)
    thirds = _THIRDS[np.searchsorted(pd.Series(values).quantile([1 / 3, 2 / 3]), values)]
    labels = np.where(np.isnan(values), "unknown", thirds)
    legend = f"Each line is a third of the {kind} values{' of the first target' * (points.shape[1] > 1)}"
    return points[:, :1], labels, ["prediction"], legend


def by_class(classes: Any, points: Floats, labels: Any, kind: str) -> tuple[Floats, Any, list[str], str]:
    """Return the same for classes. Of more than two directions, the two principal axes are drawn."""
    width, words = points.shape[1], [Canvas.literal(one) for one in classes]
    names = [f"{words[1]} against {words[0]}", f"{words[-1]} against both"][:width]
    if width > 2:
        centred, names = points - points.mean(axis=0), [f"principal axis {at} of {width}" for at in (1, 2)]
        points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return points, labels, names, f"The colour is the {kind} class"
