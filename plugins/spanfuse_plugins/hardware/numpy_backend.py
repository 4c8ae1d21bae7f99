"""The CPU backend."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Backend
from spanfuse_plugins.hardware.blocked import cholesky, solve_lower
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

    def cholesky(self, matrix: Array) -> Array:
        return cholesky(matrix)

    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        return solve_lower(lower, right, transposed)

    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        values, vectors = (low_rank_eigh(matrix, floor) if floor else None) or np.linalg.eigh(matrix)
        return values, vectors
