"""The compiled loops of coordinate descent. Importing this module loads numba.

Columns are rows here, and so are outputs. The quadratic model's Hessian for one sample is diag(d) - q q'.
`slopes` holds its gradient's part from d, and `shared` the product of q with the change in the outputs.
"""

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled, vectorised

Bools = NDArray[np.bool_]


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
    """The way that a weight at zero wants to go, and how strongly."""
    return -slope - l1 if -slope > l1 else l1 - slope if slope > l1 and not is_positive else 0.0


@compiled
def _group_norms(weights: Floats, group: Ints) -> Floats:
    """The last is for the columns in no group."""
    squares = np.zeros(group.max() + 2)
    for j in range(len(weights)):
        for k in range(weights.shape[1]):
            squares[group[j]] += weights[j, k] ** 2
    return np.sqrt(squares)


@compiled
def penalty_value(
    weights: Floats, l1: Floats, l2: Floats, is_positive: Bools, group: Ints, radius: Floats
) -> float:
    norms, total = _group_norms(weights, group), 0.0
    for j in range(len(weights)):
        total, norms[group[j]] = total + radius[j] * norms[group[j]], 0.0
        for w in weights[j]:
            total += np.inf if is_positive[j] and w < 0 else l1[j] * abs(w) + l2[j] * w * w / 2
    return total


@compiled
def violations(
    gradient: Floats, weights: Floats, l1: Floats, l2: Floats, is_positive: Bools, group: Ints, radius: Floats
) -> Floats:
    """For each column, the length of the objective's shortest subgradient."""
    norms, found = _group_norms(weights, group), np.zeros(len(weights))
    pulls = np.zeros(len(norms))
    for j in range(len(weights)):
        for k in range(weights.shape[1]):
            w = weights[j, k]
            if w == 0:
                found[j] += _pull(gradient[j, k], l1[j], is_positive[j]) ** 2
            else:
                found[j] += (
                    gradient[j, k] + l1[j] * np.sign(w) + (l2[j] + radius[j] / norms[group[j]]) * w
                ) ** 2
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
    direction: Floats,
    now: float,
    columns: Floats,
    d: Floats,
    q: Floats,
    slopes: Floats,
    shared: Floats,
    l1: Floats,
    l2: Floats,
    radius: float,
) -> float:
    """The best multiple of `direction` for a group that is at `now` times it. The model moves there."""
    outputs, rise, bend = np.zeros(slopes.shape), radius * np.sqrt(np.sum(direction**2)), 0.0
    for j in range(len(direction)):
        for k in range(len(slopes)):
            w = direction[j, k]
            if w != 0:
                rise, bend = rise + l1[j] * abs(w) + l2[j] * now * w * w, bend + l2[j] * w * w
                for i in range(columns.shape[1]):
                    outputs[k, i] += w * columns[j, i]
    for k in range(len(slopes)):
        rise, bend = (
            rise + _slope(outputs[k], k, q, slopes, shared),
            bend + _dot(outputs[k] * d[k], outputs[k]),
        )
    if len(q):
        bend -= np.sum(np.sum(q * outputs, axis=0) ** 2)
    best = max(0.0, now - rise / bend) if bend > 0 else 0.0
    for k in range(len(slopes)):
        _move(best - now, outputs[k], k, d, q, slopes, shared)
    return best


@compiled
def sweeps(
    history: Floats,
    columns: Floats,
    d: Floats,
    q: Floats,
    slopes: Floats,
    shared: Floats,
    bends: Floats,
    sizes: Floats,
    tol: float,
    l1: Floats,
    l2: Floats,
    is_positive: Bools,
    group: Ints,
    radius: Floats,
) -> int:
    """Pass over the weights in `history[0]`, and write each pass's result into the next entry.

    Returns the pass after which no gradient had changed by `tol` times its column's size, or else 0. The
    columns of a group are neighbours. Its norm is replaced by the parabola that touches it from above, and
    the group is then scaled as a whole, which can take it to zero.
    """
    weights, n_outputs = history[0].copy(), history.shape[2]
    for turn in range(1, len(history)):
        start = 0
        while start < len(weights):
            end, ridge = start + 1, 0.0
            while group[start] >= 0 and end < len(weights) and group[end] == group[start]:
                end += 1
            own = slice(start, end)
            if group[start] >= 0:
                direction, now = weights[own].copy(), 1.0
                if not direction.any():
                    now = 0.0
                    for j in range(start, end):
                        for k in range(n_outputs):
                            direction[j - start, k] = _pull(
                                _slope(columns[j], k, q, slopes, shared), l1[j], is_positive[j]
                            )
                if now or np.sum(direction**2) > radius[start] ** 2:
                    weights[own] = direction * _scale_group(
                        direction, now, columns[own], d, q, slopes, shared, l1[own], l2[own], radius[start]
                    )
                norm = np.sqrt(np.sum(weights[own] ** 2))
                if norm == 0:
                    start = end
                    continue
                ridge = radius[start] / norm
            for j in range(start, end):
                for k in range(n_outputs):
                    w, bend = weights[j, k], bends[j, k] + l2[j] + ridge
                    slope = _slope(columns[j], k, q, slopes, shared) - bends[j, k] * w
                    weights[j, k] = _pull(slope, l1[j], is_positive[j]) / bend if bend > 0 else w
                    if weights[j, k] != w:
                        _move(weights[j, k] - w, columns[j], k, d, q, slopes, shared)
            start = end
        history[turn], change = weights, 0.0
        for j in range(len(weights)):
            for k in range(n_outputs):
                change = max(
                    change, abs(weights[j, k] - history[turn - 1, j, k]) * (bends[j, k] + l2[j]) / sizes[j]
                )
        if change <= tol:
            return turn
    return 0
