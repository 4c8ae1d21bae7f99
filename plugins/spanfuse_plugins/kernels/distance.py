"""Kernels that fall off with a distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import Array, Backend, Context, Floats, Kernel, KernelMap, OneOrMore, Table, View

# The most differences held at once, so that they stay in the cache or keep a GPU busy.
_CHUNK, _DEVICE_CHUNK = 2**18, 2**25


def rows_of(view: View, backend: Backend) -> Floats:
    """A table's values as fitted state: in NumPy, and apart from the user's array."""
    assert isinstance(view, Table)
    return np.array(backend.to_numpy(view.dense()), dtype=np.float64, order="C")


def values_of(view: View) -> Array:
    assert isinstance(view, Table)
    return view.dense()


@dataclass(frozen=True)
class DistanceKernels(KernelMap):
    """exp(-gamma * distance) for each gamma, from one matrix of distances."""

    rows: Floats
    """Less `centre`: squared distances from inner products cancel badly under a large offset."""
    centre: Floats
    gammas: tuple[float, ...]
    names: tuple[str, ...]
    manhattan: bool

    def labels(self) -> list[str]:
        return list(self.names)

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        xp = backend.xp
        new, rows = values_of(view) - backend.asarray(self.centre), backend.asarray(self.rows)
        if self.manhattan and isinstance(new, np.ndarray):
            from scipy.spatial.distance import cdist

            distances = cdist(new, rows, "cityblock")
        elif self.manhattan:
            step = max(1, (_CHUNK if backend.on_host else _DEVICE_CHUNK) // max(1, self.rows.size))
            blocks = (new[start : start + step, None, :] - rows for start in range(0, len(view), step))
            distances = xp.concat([xp.sum(xp.abs(block), axis=2) for block in blocks])
        else:
            distances = (-2 * new) @ rows.T
            distances += xp.sum(new * new, axis=1)[:, None]
            distances += xp.sum(rows * rows, axis=1)
            distances = xp.abs(distances)
        for gamma in self.gammas:
            yield xp.exp(-gamma * distances)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        return (backend.asarray(np.ones(len(view))) for _ in self.gammas)


class DistanceKernel(Kernel):
    manhattan: ClassVar[bool]
    search_space: ClassVar = {"scale": {"low": 0.01, "high": 10, "log": True}}

    scale: OneOrMore[PositiveFloat] = [1.0]  # noqa: RUF012
    """Factors on gamma; each gives one kernel."""
    gamma: PositiveFloat | None = None
    """By default, one over the summed spread of the columns: 1 / columns once they are standardised."""

    def n_matrices(self) -> int:
        return len(self.scale)

    def fit_landmarks(self, view: View, landmarks: View, ctx: Context) -> KernelMap:
        fitted = self.fit(view, ctx)
        return replace(fitted, rows=rows_of(landmarks, ctx.backend) - fitted.centre)

    def fit(self, view: View, ctx: Context) -> DistanceKernels:
        rows = rows_of(view, ctx.backend)
        centre = rows[0] + (rows - rows[0]).mean(axis=0)
        rows -= centre
        spread = (rows.std(axis=0) if self.manhattan else rows.var(axis=0)).sum()
        gamma = self.gamma or 1 / float(spread or 1)
        names = tuple(f"{self.name}({scale:g})" for scale in self.scale)
        return DistanceKernels(
            rows, centre, tuple(gamma * scale for scale in self.scale), names, self.manhattan
        )


class Rbf(DistanceKernel):
    """exp(-gamma * squared Euclidean distance). A column's spread is its variance."""

    name: ClassVar[str] = "rbf"
    manhattan: ClassVar[bool] = False


class Laplacian(DistanceKernel):
    """exp(-gamma * Manhattan distance). A column's spread is its deviation."""

    name: ClassVar[str] = "laplacian"
    manhattan: ClassVar[bool] = True
