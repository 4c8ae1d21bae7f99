"""Names for the array types in signatures."""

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
