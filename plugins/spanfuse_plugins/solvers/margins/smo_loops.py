"""The compiled inner loops of SMO. Importing this module loads numba.

Both loops change their variables and gradient in place, take a limited number of steps, and return how many
they took and the violation of the optimality conditions that is left.
"""

from typing import NamedTuple

import numpy as np

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled

# Stands in for the curvature along a flat or concave direction, so that the step runs to a bound.
_FLAT = 1e-12
# Every step leaves two gradients equal. If rounding broke such ties, rescaling the data would change the
# path and so, within the tolerance, the result. Values this close, as a share, go to the first row instead.
_TIE = 1e-6


class SortedRows(NamedTuple):
    """The training rows, sorted by class."""

    order: Ints
    """Each entry's row of the kernel."""
    labels: Ints
    starts: Ints
    """Where each class begins, and where the last one ends."""
    angles: Floats
    """The inner products of the classes' code words."""


@compiled
def _offsets(value: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a gradient for the slope upwards and downwards; infinite where that way is blocked."""
    rising = np.inf if value >= upper else epsilon if value >= 0 else -epsilon
    falling = -np.inf if value <= lower else epsilon if value > 0 else -epsilon
    return rising, falling


@compiled
def _towards(value: float, step: float, bound: float) -> float:
    """`value + step`, or exactly `bound` if only rounding keeps it from there."""
    return bound if abs(step) >= abs(bound - value) * (1 - 1e-12) else value + step


@compiled
def separate(kernel: Floats, column: Floats, epsilon: float, tol: float, max_steps: int) -> tuple[int, float]:
    """Solve for one column: move pairs of coefficients in opposite directions, chosen by second-order gain.

    The rows of `column` are the coefficients, their gradient, and their lower and upper bounds.
    """
    values, gradient, lower, upper = column[0], column[1], column[2], column[3]
    n_rows, steps, tie = len(values), 0, _TIE * tol
    rising, falling = np.empty(n_rows), np.empty(n_rows)
    while True:
        for k in range(n_rows):
            rising[k], falling[k] = _offsets(values[k], lower[k], upper[k], epsilon)
        lowest, highest = (gradient + rising).min(), (gradient + falling).max()
        if highest - lowest <= tol or steps >= max_steps:
            return steps, highest - lowest
        # Shrinking: work on the rows that can be in a violating pair, then bring the rest up to date.
        rows = np.flatnonzero((gradient + rising < highest + tie) | (gradient + falling > lowest - tie))
        own, slope, up, down = values[rows], gradient[rows], rising[rows], falling[rows]
        diagonal = np.array([kernel[row, row] for row in rows])
        enough = max(tol, 0.1 * (highest - lowest)) - 2 * tie
        i = int((slope + up <= lowest + tie).argmax())
        for _ in range(min(max_steps - steps, 10 * len(rows))):
            lowest, row_i = slope[i] + up[i], kernel[rows[i]]
            j, best, violation, curvature = -1, 0.0, 0.0, 1.0
            for k in range(len(rows)):
                difference = slope[k] + down[k] - lowest
                if difference > 0:
                    violation = max(violation, difference)
                    bend = max(diagonal[i] + diagonal[k] - 2 * row_i[rows[k]], _FLAT)
                    if difference * difference > best * bend:
                        j, best, curvature = k, (1 + _TIE) * difference * difference / bend, bend
            if violation <= enough:
                break
            # A step stops at zero, where the epsilon term has its kink.
            ceiling = upper[rows[i]] if own[i] >= 0 else 0.0
            floor = lower[rows[j]] if own[j] <= 0 else 0.0
            step = min((slope[j] + down[j] - lowest) / curvature, ceiling - own[i], own[j] - floor)
            own[i], own[j] = _towards(own[i], step, ceiling), _towards(own[j], -step, floor)
            for k in (i, j):
                up[k], down[k] = _offsets(own[k], lower[rows[k]], upper[rows[k]], epsilon)
            row_j, lowest = kernel[rows[j]], np.inf
            for k in range(len(rows)):
                slope[k] += step * (row_i[rows[k]] - row_j[rows[k]])
                if slope[k] + up[k] < lowest - tie:
                    i, lowest = k, slope[k] + up[k]
            steps += 1
        steps += 1
        for k, row in enumerate(rows):
            if own[k] != values[row]:
                _add(gradient, own[k] - values[row], kernel[row])
                values[row] = own[k]


@compiled
def _add(gradient: Floats, step: float, row: Floats) -> None:
    for k in range(len(gradient)):
        gradient[k] += step * row[k]


@compiled
def _extremes(
    duals: Floats, gradient: Floats, cost: Floats, start: int, stop: int, tie: float
) -> tuple[int, float, int, float]:
    """In one class, the lowest gradient that can rise and the highest that can fall, each with its row."""
    low, lowest, high, highest = -1, np.inf, -1, -np.inf
    for k in range(start, stop):
        if gradient[k] < lowest - tie and duals[k] < cost[k]:
            low, lowest = k, gradient[k]
        if gradient[k] > highest + tie and duals[k] > 0:
            high, highest = k, gradient[k]
    return low, lowest, high, highest


@compiled
def _move(hessian: Floats, duals: Floats, gradient: Floats, cost: Floats, row: int, step: float) -> None:
    duals[row] = _towards(duals[row], step, cost[row] if step > 0 else 0.0)
    _add(gradient, step, hessian[row])


@compiled
def _survey(
    duals: Floats, gradient: Floats, cost: Floats, starts: Ints, ends: Ints, tie: float
) -> tuple[float, float, float]:
    """The violation, and what all classes gain by rising or by falling together.

    `ends` receives each class's row that would rise, and its row that would fall.
    """
    n_classes, within, rise, fall = len(starts) - 1, 0.0, 0.0, 0.0
    for c in range(n_classes):
        low, lowest, high, highest = _extremes(duals, gradient, cost, starts[c], starts[c + 1], tie)
        ends[0, c], ends[1, c] = low, high
        within, rise, fall = max(within, highest - lowest), rise - lowest, fall + highest
    return max(within, 2 * max(rise, fall) / n_classes), rise, fall


@compiled
def _sweep(
    hessian: Floats, duals: Floats, gradient: Floats, cost: Floats, starts: Ints, tol: float, max_steps: int
) -> int:
    """Two moves keep the classes' totals equal: one variable of every class together, and a pair in one."""
    n_classes, steps = len(starts) - 1, 0
    ends = np.empty((2, n_classes), np.intp)
    while steps < max_steps:
        violation, rise, fall = _survey(duals, gradient, cost, starts, ends, _TIE * tol)
        if violation <= tol:
            break
        if 2 * max(rise, fall) / n_classes >= 0.1 * violation:
            rows, sign = (ends[0], 1.0) if rise > fall else (ends[1], -1.0)
            curvature, room = 0.0, np.inf
            for row in rows:
                room = min(room, cost[row] - duals[row] if sign > 0 else duals[row])
                for other in rows:
                    curvature += hessian[row, other]
            step = min(max(rise, fall) / max(curvature, _FLAT), room)
            for row in rows:
                _move(hessian, duals, gradient, cost, row, sign * step)
        steps += 1
        for c in range(n_classes):
            i, lowest, j, highest = _extremes(duals, gradient, cost, starts[c], starts[c + 1], _TIE * tol)
            if highest - lowest <= max(tol, 0.1 * violation):
                continue
            best, curvature = 0.0, 1.0
            for k in range(starts[c], starts[c + 1]):
                difference = gradient[k] - lowest
                if difference > 0 and duals[k] > 0:
                    bend = max(hessian[i, i] + hessian[k, k] - 2 * hessian[i, k], _FLAT)
                    if difference * difference > best * bend:
                        j, best, curvature = k, (1 + _TIE) * difference * difference / bend, bend
            step = min((gradient[j] - lowest) / curvature, cost[i] - duals[i], duals[j])
            _move(hessian, duals, gradient, cost, i, step)
            _move(hessian, duals, gradient, cost, j, -step)
            steps += 1
    return steps


@compiled
def coupled(
    kernel: Floats, by_class: SortedRows, duals: Floats, gradient: Floats, cost: Floats, tol: float, most: int
) -> tuple[int, float]:
    """Solve for simplex labels, in at `most` so many steps. The vectors are sorted by class."""
    order, labels, starts, angles = by_class
    n_classes, steps = len(starts) - 1, 0
    ends = np.empty((2, n_classes), np.intp)
    while True:
        violation = _survey(duals, gradient, cost, starts, ends, _TIE * tol)[0]
        if violation <= tol or steps >= most:
            return steps, violation
        # Shrinking: a variable at a bound sits out unless its gradient is near its class's free ones.
        rows, own_starts, size = np.empty(len(duals), np.intp), np.zeros(n_classes + 1, np.intp), 0
        for c in range(n_classes):
            low, high = ends[0, c], ends[1, c]
            first, second = gradient[low if low >= 0 else high], gradient[high if high >= 0 else low]
            below, above = max(first, second) + violation / 2, min(first, second) - violation / 2
            for k in range(starts[c], starts[c + 1]):
                if (duals[k] < cost[k] and gradient[k] <= below) or (duals[k] > 0 and gradient[k] >= above):
                    rows[size] = k
                    size += 1
            own_starts[c + 1] = size
        rows = rows[:size]
        hessian = np.empty((size, size))
        # Unsigned, so that the loop is spared the test for an index from the end.
        columns = order[rows].astype(np.uintp)
        for i in range(size):
            row, angle, filled = kernel[columns[i]], angles[labels[rows[i]]], hessian[i]
            for c in range(n_classes):
                for j in range(np.uintp(own_starts[c]), np.uintp(own_starts[c + 1])):
                    filled[j] = row[columns[j]] * angle[c]
        own, enough = duals[rows], max(0.99 * tol, 0.2 * violation)
        allowed = min(most - steps, 20 * size)
        steps += 1 + _sweep(hessian, own, gradient[rows], cost[rows], own_starts, enough, allowed)
        for i in range(size):
            change = own[i] - duals[rows[i]]
            if change != 0:
                duals[rows[i]] = own[i]
                row, angle = kernel[order[rows[i]]], angles[labels[rows[i]]]
                for k in range(len(duals)):
                    gradient[k] += change * row[order[k]] * angle[labels[k]]
