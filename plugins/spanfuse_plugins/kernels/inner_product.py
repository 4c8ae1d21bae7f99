"""Kernels that are a function of the inner product."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Kernel, KernelMap, View
from spanfuse_plugins.encoders.entries import products, squared_lengths
from spanfuse_plugins.kernels.rows import SparseRows, in_double, rows_of, table_of


@dataclass(frozen=True)
class InnerProductKernel(KernelMap):
    """slope * <x, z> + offset, raised to `degree` or, without one, passed through tanh."""

    label: str
    rows: Floats | SparseRows
    slope: float
    offset: float
    degree: int | None

    def labels(self) -> list[str]:
        return [self.label]

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        yield self._of(products(in_double(view, backend), table_of(self.rows, backend)), backend)

    def own_matrices(self, backend: Backend) -> Iterator[Array]:
        yield self._of(products(rows := table_of(self.rows, backend), rows), backend)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        yield self._of(squared_lengths(in_double(view, backend)), backend)

    def _of(self, inner: Array, backend: Backend) -> Array:
        affine = self.slope * inner + self.offset
        return backend.xp.tanh(affine) if self.degree is None else affine**self.degree


class OfInnerProducts(Kernel):
    @abstractmethod
    def fit(self, view: View, ctx: Context) -> InnerProductKernel: ...

    def fit_landmarks(self, view: View, landmarks: View, ctx: Context) -> KernelMap:
        return replace(self.fit(view, ctx), rows=rows_of(landmarks, ctx.backend))


class Linear(OfInnerProducts):
    """The inner product."""

    name: ClassVar[str] = "linear"

    def fit(self, view: View, ctx: Context) -> InnerProductKernel:
        return InnerProductKernel(self.name, rows_of(view, ctx.backend), 1.0, 0.0, 1)


class Polynomial(OfInnerProducts):
    """(gamma * <x, z> + offset) ^ degree."""

    name: ClassVar[str] = "polynomial"

    degree: PositiveInt = 3
    """The power."""
    gamma: PositiveFloat | None = None
    """By default, one over the mean squared length of the training rows."""
    offset: float = 1.0
    """The weight of the lower powers."""

    def fit(self, view: View, ctx: Context) -> InnerProductKernel:
        rows = rows_of(view, ctx.backend)
        gamma = self.gamma or len(view) / float(squared_lengths(table_of(rows)).sum() or 1)
        return InnerProductKernel(f"{self.name}({self.degree})", rows, gamma, self.offset, self.degree)


class Tanh(OfInnerProducts):
    """tanh(slope * <x, z> + offset), which is usually indefinite."""

    name: ClassVar[str] = "tanh"

    slope: PositiveFloat | None = None
    """By default, the one that spreads the training rows' inner products over a range of 4."""
    offset: float | None = None
    """By default, the one that takes the largest of them to 2."""

    def fit(self, view: View, ctx: Context) -> InnerProductKernel:
        rows = rows_of(view, ctx.backend)
        highest = float(squared_lengths(table_of(rows)).max())
        slope = self.slope
        if slope is None:
            table, starts = in_double(view, ctx.backend), range(0, len(view), 512)
            lowest = min(float(ctx.backend.xp.min(products(table[at : at + 512], table))) for at in starts)
            slope = 4 / (highest - lowest if highest > lowest else 1)
        offset = 2 - slope * highest if self.offset is None else self.offset
        return InnerProductKernel(self.name, rows, slope, offset, None)
