"""The compiled growth of one extremely randomised tree. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled

# Rounding must not decide between splits that are equally good, or rescaled data would give other trees.
_TIE = 1e-9


@compiled
def grow(
    columns: Floats,
    pool: Ints,
    targets: Floats,
    weight: Floats,
    n_tried: int,
    leaf: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Ints, Floats, int]:
    """Each node's column, threshold, two children and mean target; and the depth. A leaf is its own child.

    `columns` has a row for each column. A split is the best, by squared error, of one random threshold in
    each of `n_tried` random columns of the `pool` that vary in the node.
    """
    width, n_rows = len(pool), columns.shape[1]
    n_outputs, most = targets.shape[1], 2 * (n_rows // leaf) + 1
    chosen, thresholds = np.zeros(most, np.int64), np.zeros(most)
    children, means = np.zeros((most, 2), np.int64), np.zeros((most, n_outputs))
    starts, ends, depths = np.zeros(most, np.int64), np.full(most, n_rows), np.zeros(most, np.int64)
    rows, order, left = np.arange(n_rows), pool.copy(), np.zeros(n_outputs)
    node, n_nodes = 0, 1
    while node < n_nodes:
        own, mean = rows[starts[node] : ends[node]], means[node]
        total, is_pure = 0.0, True
        for row in own:
            total += weight[row]
            for k in range(n_outputs):
                mean[k] += weight[row] * targets[row, k]
                is_pure = is_pure and targets[row, k] == targets[own[0], k]
        for k in range(n_outputs):
            mean[k] /= total
        best, drawn, tried = -1.0, 0, 0
        while not is_pure and len(own) >= 2 * leaf and drawn < width and tried < n_tried:
            other = drawn + int(rng.random() * (width - drawn))
            order[drawn], order[other] = order[other], order[drawn]
            values, low, high = columns[order[drawn]], np.inf, -np.inf
            for row in own:
                low, high = min(low, values[row]), max(high, values[row])
            drawn += 1
            if low == high:
                continue
            tried += 1
            share, count, mass = rng.random(), 0, 0.0
            threshold = low * (1 - share) + high * share
            left[:] = 0
            for row in own:
                if values[row] <= threshold:
                    count, mass = count + 1, mass + weight[row]
                    for k in range(n_outputs):
                        left[k] += weight[row] * (targets[row, k] - mean[k])
            if min(count, len(own) - count) < leaf or mass >= total:
                continue
            gain = 0.0
            for k in range(n_outputs):
                gain += left[k] ** 2 / (mass * (total - mass))
            if gain > best + _TIE * abs(best) + 1e-24:
                best, chosen[node], thresholds[node] = gain, order[drawn - 1], threshold
        children[node, 0] = children[node, 1] = node
        if best >= 0:
            middle = 0
            for at in range(len(own)):
                if columns[chosen[node], own[at]] <= thresholds[node]:
                    own[middle], own[at] = own[at], own[middle]
                    middle += 1
            starts[n_nodes], ends[n_nodes + 1] = starts[node], ends[node]
            ends[n_nodes] = starts[n_nodes + 1] = starts[node] + middle
            for side in range(2):
                children[node, side], depths[n_nodes + side] = n_nodes + side, depths[node] + 1
            n_nodes += 2
        node += 1
    return chosen[:n_nodes], thresholds[:n_nodes], children[:n_nodes], means[:n_nodes], depths[n_nodes - 1]
