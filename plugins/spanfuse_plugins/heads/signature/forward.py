"""Forward selection under a ridge, and the few knots that stand in for a column's ranks."""

from collections.abc import Sequence

import numpy as np

from spanfuse.api import Floats, Ints, round_knots

# Ranks need no further knot once they are met this closely.
_CLOSE_ENOUGH, _TAIL = 0.02, 0.01


def select_forward(columns: Floats, targets: Floats, ridge: float, count: int, first: Sequence[int]) -> Ints:
    """Return up to `count` columns: the `first`, and then always the one that most lowers the ridge's loss.

    Each step adds a row to the Cholesky factor of all the columns' products, and so costs one pass over them.
    """
    pulls = (columns.T @ targets.astype(columns.dtype)).astype(np.float64)
    squares = np.einsum("ij,ij->j", columns, columns).astype(np.float64)
    is_open, pivots = squares > 1e-9 * len(columns), squares + ridge
    factor, chosen = np.zeros((count, columns.shape[1])), list[int]()
    for step in range(count):
        if step >= len(first) and step and not is_open.any():
            break
        gains = np.where(is_open, np.einsum("ij,ij->i", pulls, pulls) / pivots, -1)
        chosen.append(at := first[step] if step < len(first) else int(gains.argmax()))
        root, is_open[at] = np.sqrt(pivots[at]), False
        factor[step] = (columns.T @ columns[:, at] - factor[:step, at] @ factor[:step]) / root
        pulls -= np.outer(factor[step], pulls[at] / root)
        pivots = np.maximum(pivots - factor[step] ** 2, ridge)
    return np.array(chosen)


def place_knots(values: Floats, most: int) -> tuple[Floats, Floats]:
    """Return round values and their ranks, from 0 to 1, between which lines come near all the ranks.

    Each knot is put where the lines so far are worst, so skew and ties get theirs.
    """
    distinct, counts = np.unique(values, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(values)
    ends = np.searchsorted(np.cumsum(counts), np.array([_TAIL, 1 - _TAIL]) * len(values))
    chosen = {*ends.tolist()} if ends[0] < ends[1] else {0, len(distinct) - 1}
    while len(at := sorted(chosen)) < most:
        errors = np.abs(np.interp(distinct, distinct[at], ranks[at]) - ranks)
        if errors.max() < _CLOSE_ENOUGH:
            break
        chosen.add(int(errors.argmax()))
    return round_knots(distinct[at], 3), ranks[at]
