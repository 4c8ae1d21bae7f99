"""Manhattan distances between dense rows on the host. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats
from spanfuse_plugins.compiling import vectorised
from spanfuse_plugins.threads import in_bands

# So that these columns of a band of rows stay in the cache.
_COLUMNS, _BAND_ROWS = 1024, 32


def manhattan(left: Floats, right: Floats) -> Floats:
    """Return the distance of each left row from each right one. Among the same rows, that costs half."""
    is_square = left is right
    # One array type, so that the loop is compiled once.
    left, right = (np.require(one, np.float64, ["C", "W"]) for one in (left, right))
    found = np.empty((len(left), len(right)))

    def fill(own: slice) -> None:
        first = own.start if is_square else 0
        found[own, first:] = block = _distances(left[own], right[first:])
        if is_square:
            found[first:, own] = block.T

    in_bands(fill, len(left), right.size, _BAND_ROWS)
    return found


@vectorised
def _distances(left: Floats, right: Floats) -> Floats:
    """Four rows meet two at a time, since loading the values takes longer than subtracting them."""
    # A model file may give the right rows, and numba checks no bounds.
    if left.shape[1] != right.shape[1]:
        raise ValueError("The rows differ in width.")
    found, last = np.zeros((len(left) + 3, len(right) + 1)), len(left) - 1
    for first in range(0, left.shape[1], _COLUMNS):
        own = slice(first, first + _COLUMNS)
        for j in range(0, len(right), 2):
            p, q = right[j, own], right[min(j + 1, len(right) - 1), own]
            for i in range(0, len(left), 4):
                a, b = left[i, own], left[min(i + 1, last), own]
                c, d = left[min(i + 2, last), own], left[min(i + 3, last), own]
                ap = bp = cp = dp = aq = bq = cq = dq = 0.0
                for k in range(len(p)):
                    ap, aq = ap + abs(a[k] - p[k]), aq + abs(a[k] - q[k])
                    bp, bq = bp + abs(b[k] - p[k]), bq + abs(b[k] - q[k])
                    cp, cq = cp + abs(c[k] - p[k]), cq + abs(c[k] - q[k])
                    dp, dq = dp + abs(d[k] - p[k]), dq + abs(d[k] - q[k])
                for at, total in enumerate((ap, aq, bp, bq, cp, cq, dp, dq)):
                    found[i + at // 2, j + at % 2] += total
    return found[: len(left), : len(right)]
