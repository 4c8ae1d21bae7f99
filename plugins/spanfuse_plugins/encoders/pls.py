"""Partial least squares."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Context, DataError, Floats, Table, Target, Views
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.entries import columns_centred, on_host, side_by_side, summed_rows, times
from spanfuse_plugins.encoders.projection import Projection

# A component with less of the first one's covariance with the targets is rounding.
_LEAST_COVARIANCE = 1e-10


class Pls(PoolingEncoder):
    """The directions whose scores have most covariance with the targets or, for classes, their indicators.

    The columns are centred and not scaled. Before a ridge regression, this is PLS regression or PLS-DA.
    """

    name: ClassVar[str] = "pls"
    search_space: ClassVar = {"n_components": {"low": 1, "high": 20}}

    n_components: PositiveInt = 5
    """The most components."""
    pool: bool = True
    """Whether the views become one. Otherwise each gets components of its own."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Projection:
        backend, weight = ctx.backend, y.weight / y.weight.sum()
        table = on_host(side_by_side(x, backend), backend)
        # Offsets from one row, so that a constant column comes out as exactly zero.
        first, ones = table[:1].dense()[0], np.ones(table.shape[1])
        centre = first + summed_rows(columns_centred(table, first, ones, backend), weight)
        table, targets = columns_centred(table, centre, ones, backend), y.task.unit_targets(y).values
        with np.errstate(over="ignore", invalid="ignore"):
            rotations = _rotations(table, targets - weight @ targets, weight, self.n_components)
        return Projection(name, centre, rotations, np.zeros(rotations.shape[1]))


def _rotations(table: Table, targets: Floats, weight: Floats, most: int) -> Floats:
    """Return the matrix from centred rows to scores. The targets are deflated, so the table is unchanged."""
    rotations, loadings, least = np.zeros((0, table.shape[1])), np.zeros((0, table.shape[1])), 0.0
    for _ in range(min(most, len(table) - 1, table.shape[1])):
        covariances = summed_rows(table, targets.T * weight)
        if not np.isfinite(np.vdot(covariances, covariances)):
            raise DataError("The squares of the features overflow. Standardise them first.")
        direction = np.linalg.eigh(covariances @ covariances.T)[1][:, -1] @ covariances
        if (size := float(np.linalg.norm(direction))) <= least:
            break
        least = least or _LEAST_COVARIANCE * size
        direction /= size * np.sign(direction[np.abs(direction).argmax()])
        rotation = direction - (loadings @ direction) @ rotations
        scores = times(table, rotation)
        regression = weight * scores / (weight @ scores**2)
        targets = targets - np.outer(scores, regression @ targets)
        rotations = np.vstack([rotations, rotation])
        loadings = np.vstack([loadings, summed_rows(table, regression)])
    # Data that tells nothing still gives one column, of zeros.
    return np.ascontiguousarray(rotations.T) if len(rotations) else np.zeros((table.shape[1], 1))
