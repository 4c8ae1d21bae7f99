"""Names for the array types in signatures, and the numbering of labels."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of the backend in use."""

Floats: TypeAlias = NDArray[np.float64]
"""A NumPy array of doubles."""
Ints: TypeAlias = NDArray[np.intp]
"""A NumPy array of integers."""
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]


class Device(Protocol):
    """The part of a backend that views need."""

    @property
    def xp(self) -> Any: ...

    def asarray(self, values: Array) -> Array: ...

    def to_numpy(self, values: Array) -> NDArray[Any]: ...


def number_by_appearance(values: NDArray[Any]) -> Ints:
    """Number the distinct values in the order of their first rows, which renaming them does not change.

    Parameters
    ----------
    values : array
        The class or group of each row.

    Returns
    -------
    array
        A number from 0 for each row.
    """
    _, first_rows, numbers = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[numbers]


def spectral_norm(matrix: Floats) -> float:
    """The largest singular value, which bounds how much a matrix can stretch a row.

    Parameters
    ----------
    matrix : array

    Returns
    -------
    float
    """
    short = np.asarray(matrix.T if len(matrix) > matrix.shape[1] else matrix, dtype=np.float64)
    return float(np.sqrt(np.linalg.eigvalsh(short @ short.T)[-1]))


def find_axes(values: Floats, most: int | None = None) -> tuple[Floats, Floats]:
    """Return the squared singular values of `values` from the largest, and the left singular vectors.

    There are at `most` so many, and none that is only rounding.
    """
    from scipy.linalg import eigh

    is_wide = values.shape[1] > len(values)
    gram = values @ values.T if is_wide else values.T @ values
    leading = [len(gram) - most, len(gram) - 1] if most and most < len(gram) else None
    squares, vectors = eigh(gram, subset_by_index=leading, driver="evr" if leading else "evd")
    kept = np.flatnonzero(squares > 1e-10 * squares.max(initial=0))[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    return squares, vectors if is_wide else values @ (vectors / np.sqrt(squares))
