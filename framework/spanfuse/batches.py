"""Work on a few rows at a time, so that lazy views are never whole in memory."""

from collections.abc import Callable, Iterator

import numpy as np

from spanfuse.arrays import Array, Floats
from spanfuse.contracts.backend import Backend
from spanfuse.data.views import Views

# Keeps a batch's kernel block or nodes small beside what the fit held.
_BATCH_ROWS = 2048


def batches(x: Views) -> Iterator[Views]:
    for start in range(0, len(x), _BATCH_ROWS):
        yield x if len(x) <= _BATCH_ROWS else x[start : start + _BATCH_ROWS]


def in_batches(compute: Callable[[Views, Backend], Array], x: Views, backend: Backend) -> Floats:
    """`compute(x, backend)` as a NumPy array, for a function that treats each row on its own."""
    return np.concatenate([backend.to_numpy(compute(rows, backend)) for rows in batches(x)], dtype=np.float64)
