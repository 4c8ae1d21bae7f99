"""Both triangular solves for a few right-hand sides, compiled. Importing this module loads numba."""

from spanfuse.api import Floats
from spanfuse_plugins.compiling import compiled


@compiled
def substitute(lower: Floats, sides: Floats) -> None:
    """Replace each row b of `sides` by the x with `lower @ lower.T @ x == b`."""
    for side in sides:
        for row in range(len(lower)):
            known = 0.0
            for at in range(row):
                known += lower[row, at] * side[at]
            side[row] = (side[row] - known) / lower[row, row]
        for row in range(len(lower) - 1, -1, -1):
            solved = side[row] = side[row] / lower[row, row]
            for at in range(row):
                side[at] -= lower[row, at] * solved
