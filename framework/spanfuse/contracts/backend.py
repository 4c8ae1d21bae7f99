"""The hardware interface: arrays, and the few primitives where the time goes."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray

from spanfuse.arrays import Array
from spanfuse.contracts.component import Component
from spanfuse.memory import free_bytes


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

    @abstractmethod
    def asarray(self, values: Array) -> Array:
        """A NumPy array, or one of this backend, on the device. It may share memory with `values`."""

    @abstractmethod
    def to_numpy(self, values: Array) -> NDArray[Any]:
        """The reverse of `asarray`."""

    @abstractmethod
    def gram(self, rows: Array) -> Array:
        """`rows @ rows.T`."""

    @abstractmethod
    def cholesky(self, matrix: Array) -> Array:
        """The lower factor. Raises `numpy.linalg.LinAlgError` unless the matrix is positive definite."""

    @abstractmethod
    def eigh(self, matrix: Array, floor: float = 0.0) -> tuple[Array, Array]:
        """Eigenvalues, ascending, and their vectors as columns.

        Pairs smaller in size than `floor` times the largest may be left out.
        """

    def free_bytes(self) -> int:
        return free_bytes()
