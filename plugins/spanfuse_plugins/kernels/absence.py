"""Kernels among rows that lack some views.

Each kernel is centred on the rows that have its view, and the others sit at that centre. A row with m of V
views then has its features multiplied by sqrt(V / m), so that all rows are about as long.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Fitted, Floats, Ints, KernelMap, Views
from spanfuse_plugins.encoders.tables import present


@dataclass(frozen=True)
class Absence(Fitted):
    """What it takes to extend kernels from the rows that have a view to all the training rows."""

    columns: Mapping[str, Ints]
    """By view, each training row's place among those that have it."""
    factors: Mapping[str, Floats]
    """By view, the factor on each training row."""
    means: tuple[tuple[Floats, ...], ...]
    """For each map and each of its kernels, the column means among the rows that have the view."""

    @classmethod
    def learn(cls, maps: Sequence[tuple[str, KernelMap]], x: Views, backend: Backend) -> Self:
        names = list(dict.fromkeys(name for name, _ in maps))
        columns = {name: np.searchsorted(x.having(name)[:-1], np.arange(len(x))) for name in names}
        matrices = (fitted.matrices(present(x, name), backend) for name, fitted in maps)
        means = (tuple(backend.to_numpy(backend.xp.mean(one, axis=0)) for one in own) for own in matrices)
        return cls(columns, {name: _factors(name, names, x) for name in names}, tuple(means))

    def matrices(
        self, at: int, name: str, matrices: Iterable[Array], x: Views, backend: Backend
    ) -> Iterator[Array]:
        xp, own = backend.xp, backend.asarray(_factors(name, list(self.columns), x))
        for matrix, means in zip(matrices, self.means[at], strict=True):
            level = float(means.mean())
            centred = matrix - xp.mean(matrix, axis=1, keepdims=True) - backend.asarray(means - level)
            whole = xp.take(centred, backend.asarray(self.columns[name]), axis=1)
            # The kernel's mean is added back, so that C and the ridge keep their scale.
            yield own[:, None] * whole * backend.asarray(self.factors[name]) + abs(level)

    def diagonals(
        self, at: int, name: str, pairs: Iterable[tuple[Array, Array]], x: Views, backend: Backend
    ) -> Iterator[Array]:
        own = backend.asarray(_factors(name, list(self.columns), x))
        for (diagonal, matrix), means in zip(pairs, self.means[at], strict=True):
            level = float(means.mean())
            yield own**2 * (diagonal - 2 * backend.xp.mean(matrix, axis=1) + level) + abs(level)


def _factors(name: str, names: Sequence[str], x: Views) -> Floats:
    has = {one: ~x.absent[one] if one in x.absent else np.ones(len(x), bool) for one in names}
    return np.asarray(has[name] * np.sqrt(len(names) / np.maximum(np.sum(list(has.values()), axis=0), 1)))
