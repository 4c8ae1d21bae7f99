"""What the report says of the rows: where the model puts them, and which views they lack."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.inspection import contrasts
from spanfuse.plots.absence import pattern_panels
from spanfuse.plots.classes import sample_map
from spanfuse.reporting.block import Block
from spanfuse.reporting.evidence import Evidence
from spanfuse.reporting.rows import Rows

_MOST_POINTS = 1000
_THIRDS = np.array(["lowest third", "middle third", "top third"])


def on_samples(model: SpecEstimator, rows: Rows, refitted: Evidence | None) -> Block:
    state, caption = model._model, f"Where the model places {rows.title}"
    layers = [_placed(model, part) for part in (rows.training, rows) if part is not None]
    if rows.training is not None:
        caption += ", and as hollow points its training rows"
    elif rows.are_training and (held_out := _held_out(model, refitted)):
        layers.append(held_out)
        caption = f"Hollow points are where the model places {rows.title}. Filled ones are rows as placed by "
        caption += "the refitted models that had not seen them"
    kept = [np.sort(np.random.default_rng(0).permutation(len(one))[:_MOST_POINTS]) for one, _ in layers]
    points, labels = (
        np.concatenate([one[side][at] for one, at in zip(layers, kept, strict=True)]) for side in (0, 1)
    )
    is_faint = np.arange(len(points)) < len(points) - len(kept[-1])
    kind = "predicted" if rows.y is None else "true"
    if state.classes is None:
        values = labels.reshape(len(points), -1)[:, 0].astype(float)
        labels = _THIRDS[np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)]
        caption += f". Each line is a third of the {kind} values"
        caption += "." if points.shape[1] == 1 else " of the first target."
        points, names = points[:, :1], ["prediction"]
    else:
        points, names = _in_a_plane(points, [Canvas.literal(one) for one in state.classes[state.learned]])
        caption += f". The colour is the {kind} class."
    if any(len(one) > _MOST_POINTS for one, _ in layers):
        caption += f" At most {_MOST_POINTS:,} of each kind are drawn."
    if rows.training is not None or not rows.are_new:
        caption += " The model was fitted to separate its training rows, so those look better than new ones."
    return Block("The samples", caption, sample_map(points, labels, is_faint, names))


def on_absence(model: SpecEstimator, rows: Rows | None) -> Iterator[Block]:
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


def _placed(model: SpecEstimator, rows: Rows) -> tuple[Floats, Any]:
    return model.embed(rows.views), model.predict(rows.views) if rows.y is None else rows.y


def _held_out(model: SpecEstimator, refitted: Evidence | None) -> tuple[Floats, Any] | None:
    """The logarithms of held-out probabilities are what `embed` would give for the folds' models."""
    state = model._model
    if refitted is None or not refitted.is_own or state.classes is None:
        return None
    (truth, _, shares), classes = refitted.predictions(), state.classes[state.learned]
    if shares is None or not np.array_equal(np.asarray(refitted.comparer.classes), classes):
        return None
    return contrasts(np.log(shares.clip(min=1e-12))), classes[truth]


def _in_a_plane(points: Floats, classes: list[str]) -> tuple[Floats, list[str]]:
    """With the names of the axes."""
    if points.shape[1] <= 2:
        names = [f"{classes[1]} against {classes[0]}", f"{classes[-1]} against both"]
        return points, names[: points.shape[1]]
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return centred @ axes, [f"principal axis {at} of {points.shape[1]}" for at in (1, 2)]
