"""One prediction, taken apart."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.contracts.head import Term
from spanfuse.core.arrays import Ints
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.data.frames import by_position
from spanfuse.errors import DataError
from spanfuse.plots.bars import draw_bars
from spanfuse.plots.learned import name_output
from spanfuse.robustness.trial import checked_model


@dataclass(frozen=True)
class Breakdown:
    """One prediction as a sum of parts and a bias."""

    title: str
    parts: dict[str, float]
    """From the largest. The terms in one row of a grid are one part."""
    bias: float
    grid: dict[tuple[int, int], float]
    """The terms that have a place in one, along the `axes`."""
    axes: list[str]
    anchors: dict[str, Ints]
    """By part."""


def breakdown(model: Any, X: Any, row: int) -> Breakdown:
    """Sum the terms of `explain` for one row into parts, along the direction of its prediction."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if not isinstance(row, int | np.integer) or not 0 <= row < n_rows:
        raise DataError(f"row must be a position from 0 to {n_rows - 1}; got {row!r}.")
    one = by_position(X)[row : row + 1]
    explained, (direction, title) = checked_model(model).explain(one), _direction(model, one)
    parts: dict[str, float] = defaultdict(float)
    grid: dict[tuple[int, int], float] = defaultdict(float)
    anchors = {}
    axes: list[str] = []
    for name, term in explained.terms.items():
        part, value = name, float(term[0] @ direction)
        if isinstance(name, Term) and len(name.cell) == 2:
            (down, at), (across, to) = name.cell.items()
            part, axes = Term(name.member, **{down: at}), [down, across]
            grid[at, to] += value
        parts[part] += value
        if name in explained.anchors:
            anchors[part] = explained.anchors[name]
    ordered = dict(sorted(parts.items(), key=lambda part: -abs(part[1])))
    return Breakdown(title, ordered, float(explained.bias[0] @ direction), grid, axes, anchors)


def terms(model: Any, X: Any, row: int = 0, most: int = 12) -> Plot:
    """One row's prediction as a sum: its largest terms and, where they form a grid, a map of them all.

    In classification the sum is the lead of the predicted class's raw score over the runner-up's. Of several
    targets it is the first one's prediction or log odds, and of several causes the scored one's risk.

    Parameters
    ----------
    model : estimator
        Fitted.
    X
        Rows, as for `predict`.
    row : int
        The position of the row among them.
    most : int
        How many terms to show.

    Returns
    -------
    matplotlib.figure.Figure
    """
    found = breakdown(model, X, row)
    bars, cells = list(found.parts.items()), found.grid
    if len(bars) > most:
        bars[most:] = [(f"{len(bars) - most} smaller ones", sum(value for _, value in bars[most:]))]
    bars.append(("bias", found.bias))
    canvas = Canvas()
    figure, all_axes = canvas.figure, canvas.panels(2 if cells else 1, 1.2 + 0.26 * len(bars), 2)
    draw_bars(all_axes[0], bars, f"term (the sum is {sum(value for _, value in bars):.4g})")
    figure.suptitle(found.title, fontsize=11)
    if cells:
        grid = np.zeros(np.max(list(cells), axis=0) + 1)
        grid[tuple(np.array(list(cells)).T)] = list(cells.values())
        reach = np.abs(grid).max() or 1
        style = {"cmap": "RdBu", "aspect": "auto", "interpolation": "none"}
        figure.colorbar(all_axes[1].imshow(grid, vmin=-reach, vmax=reach, **style))
        canvas.whole_ticks(all_axes[1].xaxis)
        all_axes[1].set(xlabel=found.axes[1], ylabel=found.axes[0])
        canvas.entitle(all_axes[1], "every term")
    return figure


def leading_classes(model: Any, row: Any) -> Ints:
    """Return the places of one row's predicted class and of the runner-up, among the classes learned."""
    return np.argsort(-model._decoded(row)[0, model._model.learned], kind="stable")[:2]


def _direction(model: Any, one: Any) -> tuple[Any, str]:
    """Return what takes the head's raw scores to the one number shown, and that number's meaning."""
    state = model._model
    if not (code := state.fitted.decoder):
        scores, study = model._decoded(one)[0], state.study
        at = study.causes.index(study.positive) if study.causes else 0
        title = f"Score for {Canvas.literal(name_output(study, at))}" if len(scores) > 1 else "Predicted"
        return np.eye(len(scores))[at], f"{title}: {scores[at]:.6g}"
    leading = leading_classes(model, one)
    best, second = map(Canvas.literal, state.learned_classes[leading])
    return np.subtract(*code.matrix[leading]), f"For {best} (predicted) against {second}"
