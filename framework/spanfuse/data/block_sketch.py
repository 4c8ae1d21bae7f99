"""A sketch of a pairwise view's training block, by which its columns are found again after rounding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted

_MOST_ROWS = 256
# RandomState's numbers are the same in every release of NumPy.
_WEIGHTS = np.random.RandomState(0).standard_normal((2, _MOST_ROWS))
# Relative to the differences among the columns: far above rounding, and far below a column out of place.
_TOLERANCE = 0.02


@dataclass(frozen=True)
class BlockSketch(Fitted):
    """Two random sums of each column of the training block."""

    rows: Ints
    """The positions of the block's rows in the matrix of the fit."""
    sums: Floats

    @classmethod
    def learn(cls, values: Floats, rows: Ints, columns: Ints) -> Self:
        """Sketch the block at these positions, in which the i-th row and the i-th column are one sample."""
        return cls(rows, _sum_columns(values, rows, columns))

    def find_columns(self, values: Floats, positions: Ints) -> Ints | None:
        """Return the columns of a matrix that hold the block: those at `positions`, or else the first."""
        return next((one for one in (positions, np.arange(len(positions))) if self.is_in(values, one)), None)

    def is_in(self, values: Floats, columns: Ints) -> bool:
        """Whether these columns hold the block, in the rows where the fit had it or in the first rows."""
        slack = _TOLERANCE * np.median(np.abs(self.sums))
        return any(
            np.allclose(_sum_columns(values, rows, columns), self.sums, rtol=_TOLERANCE, atol=slack)
            for rows in (self.rows, np.arange(len(columns)))
            if rows.max() < len(values) and columns.max() < values.shape[1]
        )


def _sum_columns(values: Floats, rows: Ints, columns: Ints) -> Floats:
    some = np.arange(0, len(rows), -(-len(rows) // _MOST_ROWS))
    block = np.nan_to_num(values[np.ix_(rows[some], columns)], copy=False, posinf=0, neginf=0)
    # An offset or a large diagonal is the same in any order, and would drown what tells the columns apart.
    block -= np.median(block, axis=1, keepdims=True)
    block[np.arange(len(some)), some] = 0
    return _WEIGHTS[:, : len(some)] @ block
