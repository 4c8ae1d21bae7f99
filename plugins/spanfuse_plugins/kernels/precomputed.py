"""The kernel of a view that is already pairwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spanfuse.api import Array, Backend, Context, DataError, Floats, Ints, Kernel, KernelMap, Proximity, View


@dataclass(frozen=True)
class PrecomputedKernel(KernelMap):
    columns: Ints
    column_means: Floats | None
    """Of the squared dissimilarities among the training rows; None for a similarity."""

    def labels(self) -> list[str]:
        return ["precomputed"]

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        block = training_block(view, self.columns, backend)
        if self.column_means is None:
            yield block
        else:
            offsets = backend.asarray(self.column_means - self.column_means.mean())
            yield (backend.xp.mean(block, axis=1, keepdims=True) + offsets - block) / 2

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        assert isinstance(view, Proximity)
        if self.column_means is not None:
            yield (
                backend.xp.mean(training_block(view, self.columns, backend), axis=1)
                - self.column_means.mean() / 2
            )
        elif view.diagonal is None:
            raise DataError(
                "Cosine normalisation needs each new row's similarity to itself, and this block lacks it. "
                "Pass Similarity(block, diagonal=...), or normalise by the trace."
            )
        else:
            yield backend.asarray(view.diagonal)


class Precomputed(Kernel):
    """A similarity as it is, or a dissimilarity D as -D^2 / 2, double-centred with the training means.

    It is used, without being listed, for every pairwise view that no listed kernel takes.
    """

    name: ClassVar[str] = "precomputed"
    accepts: ClassVar[frozenset[str]] = frozenset({"similarity", "dissimilarity"})

    def fit(self, view: View, ctx: Context) -> KernelMap:
        columns = training_columns(view)
        if view.form == "similarity":
            return PrecomputedKernel(columns, None)
        means = ctx.backend.xp.mean(training_block(view, columns, ctx.backend), axis=0)
        return PrecomputedKernel(columns, ctx.backend.to_numpy(means))


def training_columns(view: View) -> Ints:
    """Return the column of a pairwise view that stands for each of its rows."""
    assert isinstance(view, Proximity)
    assert view.own_columns is not None
    if view.own_columns.min() < 0:
        raise DataError("A matrix against landmarks can go only to the encoder 'nystrom'.")
    return view.own_columns


def training_block(view: View, columns: Ints, backend: Backend) -> Array:
    """Return these columns of a similarity, or of a squared dissimilarity."""
    assert isinstance(view, Proximity)
    if np.array_equal(columns, np.arange(view.shape[1])):
        return view.values
    return backend.xp.take(view.values, backend.asarray(columns), axis=1)
