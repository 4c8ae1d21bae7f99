"""The linear maps behind feature nodes."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spanfuse.api import Array, Backend, Bound, DenseTable, Floats, Map, SparseTable, Views, affine_bound
from spanfuse_plugins.encoders.entries import side_by_side, times
from spanfuse_plugins.threads import in_row_bands


@dataclass(frozen=True)
class Projection(Map):
    """`(x - centre) @ matrix + bias` of the views side by side, as one view."""

    weight_fields: ClassVar[tuple[str, ...]] = ("matrix", "bias")

    name: str
    centre: Floats
    matrix: Floats
    bias: Floats

    @classmethod
    def normalised(
        cls, name: str, sample: Array, centre: Floats, unit: float, matrix: Array, backend: Backend
    ) -> Self:
        """`matrix`, scaled so that `sample`, which is `(x - centre) / unit`, gives nodes of deviation 1."""
        deviation = float(backend.xp.mean((sample @ matrix) ** 2)) ** 0.5 or 1.0
        return cls(name, centre, backend.to_numpy(matrix) / (deviation * unit), np.zeros(matrix.shape[1]))

    def as_precise_as(self, x: Views, backend: Backend) -> Self:
        """Single-precision features are many, and their projection is twice as quick if it stays so."""
        dtype = backend.to_numpy(x[:1].table(backend).dense()).dtype
        centre, matrix, bias = (
            np.ascontiguousarray(part, dtype) for part in (self.centre, self.matrix, self.bias)
        )
        return replace(self, centre=centre, matrix=matrix, bias=bias)

    def transform(self, x: Views, backend: Backend) -> Views:
        centre, matrix, bias = map(backend.asarray, (self.centre, self.matrix, self.bias))
        if any(isinstance(view, SparseTable) for _, view in x.items()):
            found = times(side_by_side(x, backend), self.matrix) + (bias - centre @ matrix)
            return Views({self.name: DenseTable(found)})

        def projected(rows: slice) -> Array:
            offsets = x[rows].table(backend).dense() - centre
            # New rows may be more precise than the training rows were, and torch multiplies only like types.
            return offsets @ backend.xp.astype(matrix, offsets.dtype, copy=False) + bias

        return Views({self.name: DenseTable(backend.xp.concat(in_row_bands(projected, *x.shape, backend)))})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return affine_bound(backend.to_numpy(x.table(backend).dense()) - self.centre, self.matrix)
