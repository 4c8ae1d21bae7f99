"""The CPU backend.

Its Cholesky factors and triangular solves are built on NumPy's matrix product. SciPy has both, but brings a
BLAS of its own whose threads fight NumPy's when the two take turns. NumPy's own Cholesky works in double
precision whatever it is given.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Backend, Floats
from spanfuse_plugins.hardware.low_rank import low_rank_eigh

# Where SciPy's syrk and potrf are used. On smaller matrices its threads lose too much in taking turns with
# NumPy's. On larger ones OpenBLAS's threaded syrk, which potrf calls too, can overrun its buffer and crash.
_SCIPY_SIZES = range(4096, 12_000)
Matrix = NDArray[Any]

# Products run at full speed from about this size.
_PANEL = 384
# Up to these sizes, one call to LAPACK is the quicker way to factor and to solve.
_WHOLE, _LEAF = 1200, 64
# Fewer differences are not worth the start of numba.
_COMPILED_FROM = 5_000_000
# Single precision finds the eigenvalues above this share of the largest, in half the time.
_SINGLE_FLOOR, SINGLE_FROM = 1e-6, 1000


class NumpyBackend(Backend):
    """NumPy on the CPU."""

    name: ClassVar[str] = "numpy"

    @property
    def xp(self) -> Any:
        return np

    def asarray(self, values: Array) -> Array:
        return np.asarray(values)

    def to_numpy(self, values: Array) -> NDArray[Any]:
        return np.asarray(values)

    def gram(self, rows: Array) -> Array:
        # NumPy sees that both sides are one buffer, and calls syrk.
        return rows @ rows.T

    def add_gram(self, total: Array, rows: Array, factor: float = 1.0) -> None:
        needs_no_copy = total.flags.carray and rows.flags.forc and rows.dtype == total.dtype
        if len(total) not in _SCIPY_SIZES or not needs_no_copy:
            super().add_gram(total, rows, factor)
            return
        from scipy.linalg import get_blas_funcs

        # BLAS reads Fortran's order, in which the lower triangle of `total` is the upper one.
        syrk, turned = get_blas_funcs("syrk", [total]), not rows.flags.f_contiguous
        syrk(factor, rows.T if turned else rows, 1.0, total.T, trans=turned, overwrite_c=True)

    def manhattan(self, left: Array, right: Array, weights: Floats | None = None) -> Array:
        if len(left) * right.size < _COMPILED_FROM:
            from scipy.spatial.distance import cdist

            return cdist(left, right, "cityblock", w=weights)
        from spanfuse_plugins.hardware.manhattan_loop import manhattan

        return manhattan(left, right, np.ones(right.shape[1]) if weights is None else weights)

    def cholesky(self, matrix: Array) -> Array:
        if len(matrix) not in _SCIPY_SIZES:
            return cholesky(matrix)
        import scipy.linalg

        return scipy.linalg.cholesky(matrix.T, check_finite=False).T

    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        return solve_lower(lower, right, transposed)

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        if found := floor and low_rank_eigh(matrix, floor):
            return found
        if floor < _SINGLE_FLOOR or len(matrix) < SINGLE_FROM:
            values, vectors = np.linalg.eigh(matrix)
            return values, vectors
        import scipy.linalg

        size = max(matrix.max(), -matrix.min()) or 1.0
        singles = np.divide(matrix, size, out=np.empty(matrix.shape, np.float32)).T
        values, vectors = scipy.linalg.eigh(singles, overwrite_a=True, check_finite=False, driver="evd")
        kept = np.abs(values) >= floor * np.abs(values).max()
        return values[kept].astype(np.float64) * size, vectors[:, kept]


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
