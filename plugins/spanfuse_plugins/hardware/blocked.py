"""Cholesky factors and triangular solves from NumPy's matrix product.

SciPy has both, but brings a BLAS of its own whose threads fight NumPy's when the two take turns. NumPy's own
Cholesky works in double precision whatever it is given.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]

# Products run at full speed from about this size.
_PANEL = 384
# Up to these sizes, one call to LAPACK is the quicker way to factor and to solve.
_WHOLE, _LEAF = 1200, 64


def cholesky(matrix: Matrix) -> Matrix:
    """Left-looking, a panel of columns at a time. Only the lower triangle is read."""
    if len(matrix) <= _WHOLE:
        return np.linalg.cholesky(matrix)
    lower = np.zeros(matrix.shape, matrix.dtype)
    for start in range(0, len(matrix), _PANEL):
        stop = start + _PANEL
        panel = matrix[start:, start:stop] - lower[start:, :start] @ lower[start:stop, :start].T
        corner = lower[start:stop, start:stop] = np.linalg.cholesky(panel[:_PANEL])
        if stop < len(matrix):
            lower[stop:, start:stop] = solve_lower(corner, panel[_PANEL:].T).T
    return lower


def solve_lower(lower: Matrix, right: Matrix, transposed: bool = False) -> Matrix:
    solved = np.array(right, order="C")
    _solve_in_place(lower.T if transposed else lower, solved, transposed)
    return solved


def _solve_in_place(triangle: Matrix, right: Matrix, is_upper: bool) -> None:
    if len(triangle) <= _LEAF:
        is_wide = right.shape[1] > len(triangle)
        right[...] = np.linalg.inv(triangle) @ right if is_wide else np.linalg.solve(triangle, right)
        return
    halves = slice(len(triangle) // 2), slice(len(triangle) // 2, None)
    first, second = reversed(halves) if is_upper else halves
    _solve_in_place(triangle[first, first], right[first], is_upper)
    right[second] -= triangle[second, first] @ right[first]
    _solve_in_place(triangle[second, second], right[second], is_upper)
