"""Manhattan distances between dense rows on the host. Importing this module loads numba."""

from spanfuse.api import Floats
from spanfuse_plugins.compiling import vectorised

# So that these columns of the left rows stay in the cache.
_COLUMNS = 1024


@vectorised
def add_distances(left: Floats, right: Floats, found: Floats) -> None:
    # A model file may give the right rows, and numba checks no bounds.
    if left.shape[1] != right.shape[1]:
        raise ValueError("The rows differ in width.")
    for first in range(0, left.shape[1], _COLUMNS):
        for j in range(len(right)):
            other = right[j, first : first + _COLUMNS]
            for i in range(len(left)):
                row, total = left[i, first : first + _COLUMNS], 0.0
                for k in range(len(row)):
                    total += abs(row[k] - other[k])
                found[i, j] += total
