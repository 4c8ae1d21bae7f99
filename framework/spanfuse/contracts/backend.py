"""The hardware interface: arrays, and the few primitives where the time goes."""

import math
import os
from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray

from spanfuse.contracts.component import Component
from spanfuse.core.arrays import Array, Floats
from spanfuse.core.memory import free_bytes

# The most differences held at once.
_DIFFERENCES = 2**23
_BAND = 1024


class Backend(Component):
    """Arrays on a device, and the heavy linear algebra."""

    kind: ClassVar[str] = "backend"

    @property
    @abstractmethod
    def xp(self) -> Any:
        """The array-API namespace."""

    @property
    def accelerator(self) -> str:
        """The device, as Lightning names it."""
        return "cpu"

    @property
    def on_host(self) -> bool:
        """Whether `asarray` and `to_numpy` cost nothing."""
        return self.accelerator == "cpu"

    def absence(self) -> str | None:
        """Why this machine cannot run the backend, if it cannot."""
        return None

    def hardware(self) -> str:
        """What it runs on, for people to read."""
        return f"{os.cpu_count()} CPU cores, {self.free_bytes() / 1e9:.1f} GB free"

    def suited(self, work: float) -> "Backend":
        """The backend that does a job of about this many operations."""
        return self

    def is_out_of_memory(self, error: Exception) -> bool:
        """Whether the error says that the device is full."""
        return False

    @abstractmethod
    def asarray(self, values: Array) -> Array:
        """A NumPy array, or one of this backend, on the device. It may share memory with `values`."""

    @abstractmethod
    def to_numpy(self, values: Array) -> NDArray[Any]:
        """The reverse of `asarray`."""

    @abstractmethod
    def gram(self, rows: Array) -> Array:
        """`rows @ rows.T`."""

    def add_gram(self, total: Array, rows: Array, factor: float = 1.0) -> None:
        """Add `factor * rows @ rows.T` to the lower triangle of `total`, in place. The rest may change."""
        # In bands, which skips most of the upper triangle and needs no second matrix.
        for start in range(0, len(rows), _BAND):
            band = slice(start, start + _BAND)
            for columns, product in (
                (band, self.gram(rows[band])),
                (slice(start), rows[band] @ rows[:start].T),
            ):
                if factor != 1:
                    product *= factor
                total[band, columns] += product

    def manhattan(self, left: Array, right: Array, weights: Floats | None = None) -> Array:
        """The Manhattan distance of each left row from each right one, with a weight on each column."""
        factors = 1 if weights is None else self.asarray(weights)
        step = max(1, _DIFFERENCES // max(1, math.prod(right.shape)))
        left, right = left * factors, right * factors
        blocks = (left[start : start + step, None, :] - right for start in range(0, len(left), step))
        return self.xp.concat([self.xp.sum(self.xp.abs(block), axis=2) for block in blocks])

    @abstractmethod
    def cholesky(self, matrix: Array) -> Array:
        """The lower factor, from the lower triangle.

        Raises `numpy.linalg.LinAlgError` unless the matrix is positive definite.
        """

    @abstractmethod
    def solve_triangular(self, lower: Array, right: Array, transposed: bool = False) -> Array:
        """The matrix X with `lower @ X == right` or, if `transposed`, `lower.T @ X == right`."""

    @abstractmethod
    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        """Eigenvalues, ascending, and their vectors as columns.

        Pairs smaller in size than `floor` times the largest may be left out, and the vectors need be no more
        precise than that.
        """

    def free_bytes(self) -> int:
        """The memory that is free on the device."""
        return free_bytes()
