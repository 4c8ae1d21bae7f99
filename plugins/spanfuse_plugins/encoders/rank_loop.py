"""The compiled form of `Ranks`, for a dense table on the host. Importing this module loads numba."""

import numpy as np

from spanfuse.api import Floats
from spanfuse_plugins.compiling import compiled


@compiled
def broken_lines(columns: Floats, knots: Floats, slopes: Floats, lowest: Floats) -> Floats:
    """`columns` and the result have a row for each column, whose knots then stay in the registers."""
    # A model file gives the lines, and numba checks no bounds.
    if knots.shape != (len(slopes) + 1, len(columns)) or slopes.shape[1] != len(columns):
        raise ValueError("The knots do not fit the columns.")
    ranks = np.empty(columns.shape)
    for k in range(len(columns)):
        ranks[k] = lowest[k]
        for at in range(len(slopes)):
            start, end, slope = knots[at, k], knots[at + 1, k], slopes[at, k]
            for row in range(columns.shape[1]):
                ranks[k, row] += (min(max(columns[k, row], start), end) - start) * slope
    return ranks
