"""The CPU backend."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Backend
from spanfuse_plugins.hardware.low_rank import low_rank_eigh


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
        from scipy.linalg.blas import get_blas_funcs

        # BLAS reads by column, so the transposes spare it copies, and its upper triangle is our lower one.
        by_row = rows.flags.c_contiguous
        syrk = get_blas_funcs("syrk", (total,))
        result = syrk(factor, rows.T if by_row else rows, 1.0, total.T, trans=by_row, overwrite_c=True)
        if not np.may_share_memory(result, total):
            total[...] = result.T

    def cholesky(self, matrix: Array) -> Array:
        # NumPy's own would factor single precision in double, at a third of the speed.
        from scipy.linalg import cholesky

        return cholesky(matrix.T, check_finite=False).T

    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        from scipy.linalg import solve_triangular

        return solve_triangular(lower, right, trans=int(transposed), lower=True, check_finite=False)

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        values, vectors = (low_rank_eigh(matrix, floor) if floor else None) or np.linalg.eigh(matrix)
        return values, vectors
