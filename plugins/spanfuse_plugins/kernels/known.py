"""Kernels that are computed among all the rows, from which a fold only cuts its blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from spanfuse.api import Array, Backend, Ints, KernelMap, View


class Known(NamedTuple):
    """One kernel's matrices, from all the rows to those that have its view."""

    labels: list[str]
    is_supervised: bool
    matrices: list[Array]


@dataclass(frozen=True, eq=False)
class KnownKernels(View):
    """Stands in for a view of the form `given_form`. Its rows are positions in the matrices."""

    given_form: str
    kernels: Sequence[Known]
    rows: Ints
    columns: Ints
    """For each of the `rows` that has the view, its column in the matrices."""

    @property
    def form(self) -> str:
        return self.given_form

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), 1

    def take(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows[rows], columns=self.columns[rows])

    def tied(self) -> list[KernelMap]:
        """Return the kernels against these rows."""
        return [CutKernel(one, self.columns) for one in self.kernels]


@dataclass(frozen=True)
class CutKernel(KernelMap):
    """Some columns of known matrices. It serves a fold, and is never saved."""

    known: Known
    columns: Ints

    def labels(self) -> list[str]:
        return self.known.labels

    def is_supervised(self) -> bool:
        return self.known.is_supervised

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        assert isinstance(view, KnownKernels)
        rows, columns = map(backend.asarray, (view.rows, self.columns))
        return (backend.xp.take(matrix[rows], columns, axis=1) for matrix in self.known.matrices)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        assert isinstance(view, KnownKernels)
        rows, columns = map(backend.asarray, (view.rows, view.columns))
        return (matrix[rows, columns] for matrix in self.known.matrices)
