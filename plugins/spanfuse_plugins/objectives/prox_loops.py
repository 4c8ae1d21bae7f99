"""The proximal steps that have no closed form. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled


@compiled
def shrunk_groups(weights: Floats, columns: Ints, starts: Ints, radii: Floats) -> Floats:
    """Each group in turn takes what fits into its ball. Groups that do not overlap need one pass."""
    rest, taken = weights.copy(), np.zeros((len(columns), weights.shape[1]))
    is_dropped, least = np.zeros(len(radii), np.bool_), 1e-12 * np.abs(weights).max()
    for _ in range(1 if len(columns) == len(weights) else 500):
        change = 0.0
        for group in range(len(radii)):
            squares = 0.0
            for at in range(starts[group], starts[group + 1]):
                for k in range(weights.shape[1]):
                    squares += (rest[columns[at], k] + taken[at, k]) ** 2
            is_dropped[group] = squares <= radii[group] ** 2
            share = 1.0 if is_dropped[group] else radii[group] / np.sqrt(squares)
            for at in range(starts[group], starts[group + 1]):
                for k in range(weights.shape[1]):
                    whole = rest[columns[at], k] + taken[at, k]
                    change = max(change, abs(share * whole - taken[at, k]))
                    taken[at, k], rest[columns[at], k] = share * whole, (1 - share) * whole
        if change <= least:
            break
    for dropped in np.flatnonzero(is_dropped):
        for at in range(starts[dropped], starts[dropped + 1]):
            rest[columns[at]] = 0
    return rest


@compiled
def flattened(values: Floats, step: float) -> Floats:
    """The total variation's proximal step: the slopes of a taut string in a tube around the running sums."""
    n, sums, result = len(values), np.zeros(len(values) + 1), np.empty(len(values))
    sums[1:] = np.cumsum(values)
    start, height = 0, 0.0
    while start < n:
        # The slopes from the last bend that stay in the tube, and where each limit is touched.
        low, high, low_at, high_at = -np.inf, np.inf, start, start
        for at in range(start + 1, n + 1):
            radius = step if at < n else 0.0
            below = (sums[at] - radius - height) / (at - start)
            above = (sums[at] + radius - height) / (at - start)
            if below > high:
                low, low_at = high, high_at
                break
            if above < low:
                break
            if below >= low:
                low, low_at = below, at
            if above <= high:
                high, high_at = above, at
        result[start:low_at] = low
        start, height = low_at, height + low * (low_at - start)
    return result


@compiled
def shrunk_norms(norms: Floats, factors: Floats, power: float, step: float) -> Floats:
    """The u that minimises |u - norms|^2 / 2 + step / 2 (sum factors u^power)^(2 / power).

    Each u solves u + c factor u^(power - 1) = norm, and Newton's method finds the one c that they share.
    """
    shrunk, exponent = np.zeros(len(norms)), 2 / power - 1
    low, high = 0.0, step * float(np.sum(factors * norms**power)) ** exponent
    c = high
    for _ in range(100 if high > 0 else 0):
        total, slope = 0.0, 0.0
        for at in np.flatnonzero(norms):
            shrunk[at] = u = _root(norms[at], c * factors[at], power - 1, shrunk[at])
            if u > 0:
                pull = norms[at] - u
                total += pull * u / c
                slope -= power * pull**2 * u / (c * c * (u + (power - 1) * pull))
        wanted = step * total**exponent
        if abs(c - wanted) <= 1e-11 * c or high - low <= 1e-13 * high:
            break
        low, high = (low, c) if c > wanted else (c, high)
        newton = c - (c - wanted) / (1 - exponent * wanted * slope / total) if total > 0 else low
        c = newton if low < newton < high else (low + high) / 2
    return shrunk if high > 0 else norms.copy()


@compiled
def _root(target: float, factor: float, power: float, start: float) -> float:
    """Of u + factor u^power = target. The left side is convex in log u, which suits Newton's method."""
    if power == 0:
        return max(target - factor, 0.0)
    if abs(3 * power - 1) < 1e-12:
        # ASKF's usual p = 2 gives a cubic. Cardano's formula is written so that nothing cancels.
        first = np.cbrt(target / 2 + np.sqrt(target**2 / 4 + factor**3 / 27))
        return float((target / (first**2 + factor / 3 + (factor / 3 / first) ** 2)) ** 3)
    top = min(np.log(target), np.log(target / factor) / power)
    x = min(np.log(start), top) if start > 0 else top
    for _ in range(50):
        u, pull = np.exp(x), factor * np.exp(power * x)
        change = (u + pull - target) / (u + power * pull + 1e-300)
        x = min(x - change, top)
        if abs(change) < 1e-7:
            break
    return float(np.exp(x))
