"""One prediction, taken apart."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.arrays import Ints
from spanfuse.errors import DataError
from spanfuse.plots.canvas import BLUE, GREY, ORANGE, Plot, entitle, literal, panels, whole_ticks
from spanfuse.robustness.trial import checked_model

_ORBIT_TERM = re.compile(r"(.*subset (\d+)), depth (\d+)")


@dataclass(frozen=True)
class Breakdown:
    title: str
    parts: dict[str, float]
    """From the largest. WBSNN has a thousand small terms, so each subset's are one part."""
    bias: float
    orbit: dict[tuple[int, int], float]
    """WBSNN's terms by subset and depth."""
    anchors: dict[str, Ints]
    """By part."""


def breakdown(model: Any, X: Any, row: int) -> Breakdown:
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if not isinstance(row, int | np.integer) or not 0 <= row < n_rows:
        raise DataError(f"row must be a position from 0 to {n_rows - 1}; got {row!r}.")
    one = X.iloc[row : row + 1] if hasattr(X, "iloc") else X[row : row + 1]
    explained, (direction, title) = checked_model(model).explain(one), _direction(model, one)
    parts: dict[str, float] = defaultdict(float)
    orbit: dict[tuple[int, int], float] = defaultdict(float)
    anchors = {}
    for name, term in explained.terms.items():
        value, found = float(term[0] @ direction), name in explained.anchors and _ORBIT_TERM.fullmatch(name)
        parts[found[1] if found else name] += value
        if found:
            orbit[int(found[2]), int(found[3])] += value
            anchors[found[1]] = explained.anchors[name]
    ordered = dict(sorted(parts.items(), key=lambda part: -abs(part[1])))
    return Breakdown(title, ordered, float(explained.bias[0] @ direction), orbit, anchors)


def terms(model: Any, X: Any, row: int = 0, most: int = 12) -> Plot:
    """One row's prediction as a sum: its largest terms and, for WBSNN, all of them by subset and depth.

    In classification the sum is the lead of the predicted class's raw score over the runner-up's.
    """
    found = breakdown(model, X, row)
    bars, orbit = list(found.parts.items()), found.orbit
    if len(bars) > most:
        bars[most:] = [(f"{len(bars) - most} smaller ones", sum(value for _, value in bars[most:]))]
    bars.append(("bias", found.bias))
    figure, all_axes = panels(2 if orbit else 1, 1.2 + 0.26 * len(bars), 2)
    axes, values = all_axes[0], [value for _, value in bars]
    axes.barh(range(len(bars)), values, color=[BLUE if value > 0 else ORANGE for value in values])
    axes.set_yticks(range(len(bars)), [literal(name) for name, _ in bars])
    axes.axvline(0, color=GREY, lw=1)
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel=f"term (the sum is {sum(values):.4g})")
    figure.suptitle(found.title, fontsize=11)
    if orbit:
        grid = np.zeros(np.max(list(orbit), axis=0) + 1)
        grid[tuple(np.array(list(orbit)).T)] = list(orbit.values())
        reach = np.abs(grid).max() or 1
        figure.colorbar(
            all_axes[1].imshow(
                grid, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
            )
        )
        whole_ticks(all_axes[1].xaxis)
        all_axes[1].set(xlabel="depth", ylabel="subset")
        entitle(all_axes[1], "every orbit term")
    return figure


def _direction(model: Any, one: Any) -> tuple[Any, str]:
    """What takes the head's raw scores to the one number shown, and that number's meaning."""
    state = model._model
    if state.classes is None:
        predicted = np.ravel(model.predict(one))
        return np.eye(len(predicted))[0], f"Predicted: {predicted[0]:.6g}"
    best, second = np.argsort(-model._decoded(one)[0, state.learned], kind="stable")[:2]
    code, (first, other) = (
        state.fitted.code or state.fitted.outer,
        state.classes[state.learned[[best, second]]],
    )
    return code.matrix[best] - code.matrix[
        second
    ], f"For {literal(first)} (predicted) against {literal(other)}"
