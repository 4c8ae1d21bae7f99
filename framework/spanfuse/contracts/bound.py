"""Sound bounds on how far a fitted part's output can move, from which certificates are made."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Floats, spectral_norm
from spanfuse.core.fitted import Fitted
from spanfuse.data.views import Views
from spanfuse.errors import SpecError

Bound: TypeAlias = Callable[[Floats, Floats], Floats]
"""`bound(shift, noise)`: for each row, the furthest its output moves if its input moves by `shift` and each
array in `weight_fields` by `noise`. Rows are measured by Euclidean norm, all views as one, and arrays by
spectral norm."""


class Bounded(Fitted):
    """A fitted part that rows pass through, and that may bound how far its output can move."""

    def bound(self, x: Views, backend: Backend) -> Bound:
        """The bound at the rows `x`. It must not fall as either argument grows."""
        raise SpecError(
            f"This model has no certificate: its fitted part {type(self).__name__} states no bound on how "
            "far its output can move. The parts of the broad-learning specs, such as bls and ahse, do."
        )


def affine_bound(rows: Floats, matrix: Floats) -> Bound:
    """The bound of `rows @ matrix + bias`, where both the matrix and the bias are weights.

    Parameters
    ----------
    rows, matrix : array

    Returns
    -------
    Bound
    """
    gain, reach = spectral_norm(matrix), np.linalg.norm(rows, axis=1) + 1
    return lambda shift, noise: (gain + noise) * shift + noise * reach


def scaled_bound(gain: float) -> Bound:
    """The bound of a part without weights.

    Parameters
    ----------
    gain : float
        The part's Lipschitz constant.

    Returns
    -------
    Bound
    """
    return lambda shift, noise: gain * shift


def chained(*bounds: Bound) -> Bound:
    """The bound of several parts that are applied one after another.

    Parameters
    ----------
    *bounds : Bound
        In the order of the parts.

    Returns
    -------
    Bound
    """

    def bound(shift: Floats, noise: Floats) -> Floats:
        for step in bounds:
            shift = step(shift, noise)
        return shift

    return bound
