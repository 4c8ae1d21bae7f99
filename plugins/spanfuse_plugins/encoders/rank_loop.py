"""The compiled form of `Ranks`, for a dense table on the host. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats
from spanfuse_plugins.compiling import compiled

# So that these columns' knots stay in the cache.
_COLUMNS = 128


@compiled
def broken_lines(values: Floats, knots: Floats, slopes: Floats, lowest: Floats) -> Floats:
    # A model file gives the lines, and numba checks no bounds.
    if knots.shape != (len(slopes) + 1, values.shape[1]) or slopes.shape[1] != values.shape[1]:
        raise ValueError("The knots do not fit the columns.")
    ranks = np.empty(values.shape)
    for first in range(0, values.shape[1], _COLUMNS):
        last = min(first + _COLUMNS, values.shape[1])
        for row in range(len(values)):
            given, found = values[row, first:last], ranks[row, first:last]
            found[:] = lowest[first:last]
            for at in range(len(slopes)):
                start, end, slope = knots[at, first:last], knots[at + 1, first:last], slopes[at, first:last]
                for k in range(len(given)):
                    found[k] += (min(max(given[k], start[k]), end[k]) - start[k]) * slope[k]
    return ranks
