"""Work on a few rows at a time, so that lazy views are never whole in memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from spanfuse.core.arrays import Array, Device, Floats
from spanfuse.data.views import Views

# Keeps a batch's kernel block or nodes small beside what the fit held.
_BATCH_ROWS = 2048


def batches(x: Views) -> Iterator[Views]:
    for start in range(0, len(x), _BATCH_ROWS):
        yield x if len(x) <= _BATCH_ROWS else x[start : start + _BATCH_ROWS]


def in_batches(compute: Callable[[Views, Any], Array], x: Views, backend: Device) -> Floats:
    """Apply a function to a few rows at a time, so that lazy views are never whole in memory.

    Parameters
    ----------
    compute : callable
        `compute(rows, backend)`, such as a scorer's `scores`. It treats each row on its own.
    x : Views
    backend : Backend

    Returns
    -------
    array
        The results for all rows, in NumPy.
    """
    return np.concatenate([backend.to_numpy(compute(rows, backend)) for rows in batches(x)], dtype=np.float64)
