"""Precomputed similarities and dissimilarities, as users give them."""

import copy
import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.forms import View
from spanfuse.data.frames import as_floats, convert_table, is_pandas
from spanfuse.errors import DataError, listed

Labels = Iterable[object] | None

# Wide enough for a matrix computed in float32 or printed to six digits.
_ASYMMETRY_TOLERANCE = 1e-5


def asymmetry(square: Floats) -> float:
    """Return the largest difference from the transpose, relative to the largest entry."""
    largest, band = 0.0, 128
    # In bands, since a whole transposed read misses the cache on every entry.
    for start in range(0, len(square), band):
        rows = slice(start, start + band)
        largest = np.maximum(largest, np.abs(square[rows, start:] - square[start:, rows].T).max())
    return float(largest and largest / max(square.max(), -square.min()))


def is_symmetric(matrix: Floats) -> bool:
    return matrix.shape[0] == matrix.shape[1] and asymmetry(matrix) <= _ASYMMETRY_TOLERANCE


def fingerprint(matrix: Floats) -> str:
    """Return a digest of the exact values."""
    return f"{matrix.shape[1]}:{hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest()}"


@dataclass(frozen=True, eq=False)
class Matrix:
    """The whole matrix, which all slices of a pairwise view share."""

    values: Floats
    rows: tuple[str, ...] | None
    columns: tuple[str, ...] | None
    diagonal: Floats | None

    @cached_property
    def leads_symmetric(self) -> bool:
        """Whether the first rows, as many as there are columns, make a symmetric square."""
        square = self.values[: self.values.shape[1]]
        return is_symmetric(np.nan_to_num(square) if np.isnan(square[:1]).any() else square)

    @property
    def symmetric(self) -> bool:
        return self.values.shape[0] == self.values.shape[1] and self.leads_symmetric

    @cached_property
    def column_of(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.columns or ())}

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Return these rows and columns, without a copy if they are the whole matrix."""
        is_whole = all(map(np.array_equal, (rows, columns), map(np.arange, self.values.shape)))
        return self.values if is_whole else self.values[np.ix_(rows, columns)]


class Pairwise(View):
    """Some rows of a matrix. It keeps all the columns, and a model picks those of its training rows."""

    squared = False

    def __init__(
        self, matrix: Any, *, rows: Labels = None, columns: Labels = None, diagonal: Any = None
    ) -> None:
        what = f"The {self.form} matrix"
        matrix = convert_table(matrix)
        if len(getattr(matrix, "shape", ())) == 1:
            raise DataError(f"{what} has one dimension. Expand a condensed one with scipy's squareform.")
        if len(getattr(matrix, "shape", ())) > 2 or (isinstance(matrix, list) and np.ndim(matrix[:1]) > 2):
            raise DataError(f"{what} is a stack of matrices. Wrap each one, and name them all in Views.")
        # A copy, so that later edits to the array cannot outdate what is cached of it.
        values = np.array(as_floats(matrix, what), order="C")
        values.flags.writeable = False
        if is_pandas(matrix):
            rows = _named(matrix.index) if rows is None else rows
            columns = _named(matrix.columns) if columns is None else columns
        row_labels = _labels(rows, values.shape[0], what, "row")
        column_labels = _labels(columns, values.shape[1], what, "column")
        repeated = [label for label, count in Counter(column_labels).items() if count > 1]
        if repeated:
            raise DataError(f"{what} has more than one column labelled {listed(repeated)}.")
        if diagonal is not None:
            diagonal = np.array(diagonal, dtype=np.float64)
            if diagonal.shape != (len(values),) or not np.isfinite(diagonal).all():
                raise DataError(f"diagonal= must be {len(values)} finite numbers, one for each row.")
        self.matrix = Matrix(values, row_labels, column_labels, diagonal)
        self.positions: Ints = np.arange(len(values))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.positions), self.matrix.values.shape[1]

    def take(self, rows: Ints) -> Self:
        taken = copy.copy(self)
        taken.positions = self.positions[rows]
        return taken

    def row_labels(self) -> list[str] | None:
        ids = self.matrix.rows
        return None if ids is None else [ids[at] for at in self.positions]

    def reindexed(self, labels: list[str]) -> Self:
        """Return the rows with these labels. One that it lacks is NaN, as is its column if rows have one."""
        matrix, own = self.matrix, self.row_labels() or []
        frame = pd.DataFrame(matrix.values[self.positions], own, matrix.columns)
        if set(own) <= set(matrix.columns or ()):
            frame = frame.reindex(columns=list(dict.fromkeys([*(matrix.columns or ()), *labels])))
        diagonal = matrix.diagonal
        if diagonal is not None:
            diagonal = pd.Series(diagonal[self.positions], own).reindex(labels, fill_value=1.0).to_numpy()
        columns = matrix.columns and tuple(frame.columns)
        moved = copy.copy(self)
        moved.matrix = Matrix(frame.reindex(labels).to_numpy(copy=True), tuple(labels), columns, diagonal)
        moved.positions = np.arange(len(labels))
        return moved

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape[0]} rows x {self.shape[1]} columns)"


class Similarity(Pairwise):
    """A view given as similarities between rows: larger is more alike. It need not be definite.

    Parameters
    ----------
    matrix : array or DataFrame
        All rows against all rows, or against the training rows.
    rows, columns : sequence, optional
        Labels to match columns by. A DataFrame's own are used unless they are a default RangeIndex.
    diagonal : sequence of float, optional
        Each row's similarity to itself. Only cosine normalisation needs it, where `matrix` lacks it.
    """

    form = "similarity"


class Dissimilarity(Pairwise):
    """A view given as distances between rows: zero is identical. It need not be a metric.

    Parameters
    ----------
    matrix : array or DataFrame
        All rows against all rows, or against the training rows.
    squared : bool
        Whether the entries are squared already.
    rows, columns : sequence, optional
        Labels to match columns by. A DataFrame's own are used unless they are a default RangeIndex.
    """

    form = "dissimilarity"

    def __init__(
        self, matrix: Any, *, squared: bool = False, rows: Labels = None, columns: Labels = None
    ) -> None:
        super().__init__(matrix, rows=rows, columns=columns)
        self.squared = squared


def _named(index: Any) -> Any:
    return None if isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1) else index


def _labels(ids: Labels, count: int, what: str, axis: str) -> tuple[str, ...] | None:
    if ids is None:
        return None
    # As text, since a CSV file gives its index as numbers and its header as strings.
    texts = tuple(map(str, ids))
    if len(texts) != count:
        raise DataError(f"{what} has {count} {axis}s, but {len(texts)} {axis} labels.")
    return texts
