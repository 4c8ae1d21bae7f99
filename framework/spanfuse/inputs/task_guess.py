"""Whether a numeric target holds classes or quantities, where the user has not said."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_WHOLE_CLASSES, _MOST_FRACTIONAL_CLASSES = 30, 10


def are_class_codes(numbers: NDArray[Any]) -> bool:
    """Return whether the numbers take few distinct values, and these repeat."""
    most = _MOST_FRACTIONAL_CLASSES if np.any(numbers % 1) else MOST_WHOLE_CLASSES
    return len(np.unique(numbers)) <= min(most, max(2, len(numbers) / 2))
