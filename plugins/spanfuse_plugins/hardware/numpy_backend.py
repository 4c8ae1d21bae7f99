"""The CPU backend."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Backend
from spanfuse_plugins.hardware.blocked import cholesky, solve_lower
from spanfuse_plugins.hardware.low_rank import low_rank_eigh

# Where SciPy's syrk and potrf are used. On smaller matrices its threads lose too much in taking turns with
# NumPy's. On larger ones OpenBLAS's threaded syrk, which potrf calls too, can overrun its buffer and crash.
_SCIPY_SIZES = range(4096, 12_000)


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

    def cholesky(self, matrix: Array) -> Array:
        if len(matrix) not in _SCIPY_SIZES:
            return cholesky(matrix)
        import scipy.linalg

        return scipy.linalg.cholesky(matrix.T, check_finite=False).T

    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        return solve_lower(lower, right, transposed)

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        values, vectors = (low_rank_eigh(matrix, floor) if floor else None) or np.linalg.eigh(matrix)
        return values, vectors
