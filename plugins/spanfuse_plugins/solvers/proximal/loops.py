"""The compiled loops of coordinate descent. Importing this module loads numba.

Columns are rows here, and so are outputs.
"""

from typing import NamedTuple

import numpy as np

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled, vectorised
from spanfuse_plugins.solvers.proximal.separable import Separable


class Quadratic(NamedTuple):
    """A quadratic model of the loss at a point. The Hessian for one sample is diag(d) - q q'."""

    d: Floats
    q: Floats
    """It has no rows if the Hessian is diagonal."""
    slopes: Floats
    """The gradient's part from d. The loops keep it up to date as they move the point."""
    shared: Floats
    """The product of q with the change in the outputs, likewise."""


@vectorised
def column_moments(columns: Floats, weight: Floats, centring: bool) -> tuple[Floats, Floats]:
    means, sizes = np.zeros(len(columns)), np.zeros(len(columns))
    for j in range(len(columns)):
        mean, squares = _dot(columns[j], weight) if centring else 0.0, 0.0
        for i in range(len(weight)):
            squares += weight[i] * (columns[j, i] - mean) ** 2
        means[j], sizes[j] = mean, np.sqrt(squares) if squares > (1e-13 * mean) ** 2 else 0.0
    return means, sizes


@compiled
def _pull(slope: float, l1: float, is_positive: bool) -> float:
    """Return the way that a weight at zero wants to go, and how strongly."""
    return -slope - l1 if -slope > l1 else l1 - slope if slope > l1 and not is_positive else 0.0


@compiled
def _group_norms(weights: Floats, group: Ints) -> Floats:
    squares = np.zeros(group.max() + 1)
    for j in range(len(weights)):
        for k in range(weights.shape[1]):
            squares[group[j]] += weights[j, k] ** 2
    return np.sqrt(squares)


@compiled
def penalty_value(weights: Floats, penalties: Separable) -> float:
    l1, l2, is_positive, group, radius, _ = penalties
    norms, total = _group_norms(weights, group), 0.0
    for j in range(len(weights)):
        total, norms[group[j]] = total + radius[j] * norms[group[j]], 0.0
        for w in weights[j]:
            total += np.inf if is_positive[j] and w < 0 else l1[j] * abs(w) + l2[j] * w * w / 2
    return total


@compiled
def violations(gradient: Floats, weights: Floats, penalties: Separable) -> Floats:
    """Return, for each column, the length of the objective's shortest subgradient."""
    l1, l2, is_positive, group, radius, _ = penalties
    norms, found = _group_norms(weights, group), np.zeros(len(weights))
    pulls = np.zeros(len(norms))
    for j in range(len(weights)):
        for k in range(weights.shape[1]):
            w = weights[j, k]
            if w == 0:
                found[j] += _pull(gradient[j, k], l1[j], is_positive[j]) ** 2
            else:
                ridge = l2[j] + radius[j] / norms[group[j]]
                found[j] += (gradient[j, k] + l1[j] * np.sign(w) + ridge * w) ** 2
        pulls[group[j]] += found[j]
    for j in range(len(weights)):
        found[j] = np.sqrt(found[j])
        if found[j] > 0 and radius[j] > 0 and norms[group[j]] == 0:
            found[j] *= max(0.0, 1 - radius[j] / np.sqrt(pulls[group[j]]))
    return found


@vectorised
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@vectorised
def _slope(column: Floats, k: int, q: Floats, slopes: Floats, shared: Floats) -> float:
    if len(q) == 0:
        return _dot(column, slopes[k])
    total = 0.0
    for i in range(len(column)):
        total += column[i] * (slopes[k, i] - q[k, i] * shared[i])
    return total


@vectorised
def _move(by: float, column: Floats, k: int, d: Floats, q: Floats, slopes: Floats, shared: Floats) -> None:
    for i in range(len(column)):
        slopes[k, i] += by * column[i] * d[k, i]
    if len(q):
        for i in range(len(column)):
            shared[i] += by * column[i] * q[k, i]


@vectorised
def _scale_group(
    own: slice, weights: Floats, columns: Floats, model: Quadratic, penalties: Separable
) -> None:
    """Move a group's weights to their best multiple, or from zero along the steepest descent."""
    d, q, slopes, shared = model
    l1, l2, is_positive, _, radius, _ = penalties
    direction, now = weights[own].copy(), 1.0 if weights[own].any() else 0.0
    if not now:
        for j in range(own.start, own.stop):
            for k in range(len(slopes)):
                slope = _slope(columns[j], k, q, slopes, shared)
                direction[j - own.start, k] = _pull(slope, l1[j], is_positive[j])
        if np.sum(direction**2) <= radius[own.start] ** 2:
            return
    outputs, rise, bend = np.zeros(slopes.shape), radius[own.start] * np.sqrt(np.sum(direction**2)), 0.0
    for j in range(own.start, own.stop):
        for k in range(len(slopes)):
            w = direction[j - own.start, k]
            if w != 0:
                rise, bend = rise + l1[j] * abs(w) + l2[j] * now * w * w, bend + l2[j] * w * w
                for i in range(columns.shape[1]):
                    outputs[k, i] += w * columns[j, i]
    for k in range(len(slopes)):
        rise += _slope(outputs[k], k, q, slopes, shared)
        bend += _dot(outputs[k] * d[k], outputs[k])
    if len(q):
        bend -= np.sum(np.sum(q * outputs, axis=0) ** 2)
    best = max(0.0, now - rise / bend) if bend > 0 else 0.0
    for k in range(len(slopes)):
        _move(best - now, outputs[k], k, d, q, slopes, shared)
    weights[own] = best * direction


@compiled
def sweeps(
    history: Floats, columns: Floats, model: Quadratic, penalties: Separable, bends: Floats, allowed: Floats
) -> int:
    """Pass over the weights in `history[0]`, and write each pass's result into the next entry.

    Returns the pass after which no gradient had changed by more than its column is `allowed`, or else 0. The
    columns of a group are neighbours. The group is scaled as a whole, which can take it to zero, and its norm
    is then replaced by the parabola that touches it from above.
    """
    d, q, slopes, shared = model
    l1, l2, is_positive, group, radius, _ = penalties
    weights = history[0].copy()
    for turn in range(1, len(history)):
        end = 0
        while end < len(weights):
            start, end, ridge = end, end + 1, 0.0
            if group[start]:
                while end < len(weights) and group[end] == group[start]:
                    end += 1
                _scale_group(slice(start, end), weights, columns, model, penalties)
                norm = np.sqrt(np.sum(weights[start:end] ** 2))
                if norm == 0:
                    continue
                ridge = radius[start] / norm
            for j in range(start, end):
                for k in range(len(slopes)):
                    w, bend = weights[j, k], bends[j, k] + l2[j] + ridge
                    slope = _slope(columns[j], k, q, slopes, shared) - bends[j, k] * w
                    weights[j, k] = _pull(slope, l1[j], is_positive[j]) / bend if bend > 0 else w
                    if weights[j, k] != w:
                        _move(weights[j, k] - w, columns[j], k, d, q, slopes, shared)
        history[turn], is_moving = weights, False
        for j in range(len(weights)):
            for k in range(len(slopes)):
                is_moving |= abs(weights[j, k] - history[turn - 1, j, k]) * (bends[j, k] + l2[j]) > allowed[j]
        if not is_moving:
            return turn
    return 0
