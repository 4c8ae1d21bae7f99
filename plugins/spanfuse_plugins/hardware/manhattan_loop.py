"""Manhattan distances between dense rows on the host. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats
from spanfuse_plugins.compiling import vectorised
from spanfuse_plugins.threads import in_bands

# So that these columns of a band of rows stay in the cache.
_COLUMNS, _BAND_ROWS = 1024, 32


def manhattan(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Return the weighted distance of each left row from each right one. The same rows cost half."""
    is_square = left is right
    # Few array types, so that the loop is seldom compiled. Two tables of singles are summed as singles.
    dtype = np.result_type(left, right, np.float32)
    left, right, weights = (np.require(one, dtype, ["C", "W"]) for one in (left, right, weights))
    found = np.empty((len(left), len(right)))

    def fill(own: slice) -> None:
        first = own.start if is_square else 0
        found[own, first:] = block = _distances(left[own], right[first:], weights)
        if is_square:
            found[first:, own] = block.T

    in_bands(fill, len(left), right.size, _BAND_ROWS)
    return found


@vectorised
def _distances(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Four rows meet two at a time, since loading the values takes longer than subtracting them."""
    # A model file may give the right rows, and numba checks no bounds.
    if not left.shape[1] == right.shape[1] == len(weights):
        raise ValueError("The rows differ in width.")
    found, last = np.zeros((len(left) + 3, len(right) + 1)), len(left) - 1
    for first in range(0, left.shape[1], _COLUMNS):
        own = slice(first, first + _COLUMNS)
        w = weights[own]
        for j in range(0, len(right), 2):
            p, q = right[j, own], right[min(j + 1, len(right) - 1), own]
            for i in range(0, len(left), 4):
                a, b = left[i, own], left[min(i + 1, last), own]
                c, d = left[min(i + 2, last), own], left[min(i + 3, last), own]
                ap = bp = cp = dp = aq = bq = cq = dq = w[0] - w[0]
                for k in range(len(p)):
                    ap, aq = ap + w[k] * abs(a[k] - p[k]), aq + w[k] * abs(a[k] - q[k])
                    bp, bq = bp + w[k] * abs(b[k] - p[k]), bq + w[k] * abs(b[k] - q[k])
                    cp, cq = cp + w[k] * abs(c[k] - p[k]), cq + w[k] * abs(c[k] - q[k])
                    dp, dq = dp + w[k] * abs(d[k] - p[k]), dq + w[k] * abs(d[k] - q[k])
                for at, total in enumerate((ap, aq, bp, bq, cp, cq, dp, dq)):
                    found[i + at // 2, j + at % 2] += total
    return found[: len(left), : len(right)]
