"""The compiled inner loop of the pivoted Cholesky factorisation."""

import numpy as np

from spanfuse.api import Floats, Ints
from spanfuse_plugins.compiling import compiled

# A pivot far smaller than the largest that is left would amplify the rounding.
_LEAST_SHARE = 0.01


@compiled
def eliminate(rows: Floats, candidates: Ints, left: Floats, factor: Floats) -> int:
    """Pivot on the candidates, the largest first, and return how many rows of `factor` that filled.

    `rows` are the candidates' rows of the remainder. Its diagonal, `left`, is updated.
    """
    least = _LEAST_SHARE * left.max()
    for rank in range(len(candidates)):
        best = 0
        for at in range(len(candidates)):
            if left[candidates[at]] > left[candidates[best]]:
                best = at
        pivot, row = candidates[best], rows[best]
        if left[pivot] < least:
            return rank
        for earlier in factor[:rank]:
            weight = earlier[pivot]
            for k in range(len(row)):
                row[k] -= weight * earlier[k]
        scale = 1 / np.sqrt(left[pivot])
        for k in range(len(row)):
            factor[rank, k] = scale * row[k]
            left[k] -= factor[rank, k] ** 2
    return len(candidates)
