"""What the encoders of table views share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.api import Array, Backend, Bound, DataError, Floats, Ints, Map, Table, Views, scaled_bound
from spanfuse_plugins.encoders.entries import take_columns


def pooled_name(names: Iterable[str]) -> str:
    """The name of the view that several become. A single view keeps its own."""
    return "+".join(names)


def spaced_rows(n_rows: int, most: int) -> Ints:
    """All the rows, or `most` of them at even steps."""
    return np.arange(n_rows) if n_rows <= most else np.arange(most) * n_rows // most


def spaced_sample(table: Table, most: int) -> Table:
    """The table itself, or `most` of its rows at even steps."""
    return table if len(table) <= most else table.take(spaced_rows(len(table), most))


def drawn_rows(n_rows: int, most: int, rng: np.random.Generator) -> Ints:
    """All the rows, or `most` of them at random."""
    return np.arange(n_rows) if n_rows <= most else np.sort(rng.choice(n_rows, most, replace=False))


def varying_columns(values: Floats) -> Ints:
    """The positions of those that are not constant, or of the first if all are."""
    varies = (values != values[0]).any(axis=0)
    return np.flatnonzero(varies) if varies.any() else np.zeros(1, np.int64)


def centred(values: Array, backend: Backend) -> tuple[Array, Floats, float]:
    """The values less their column means and divided by one deviation; the means; and that deviation."""
    xp = backend.xp
    with np.errstate(over="ignore", invalid="ignore"):
        # Offsets from one row, so that a constant column comes out as exactly zero.
        offsets = xp.astype(values, xp.float64, copy=False) - values[0]
        mean = xp.mean(offsets, axis=0)
        offsets -= mean
        flat = xp.reshape(offsets, (-1,))
        deviation = (float(flat @ flat) / len(flat)) ** 0.5 or 1.0
    if not np.isfinite(deviation):
        raise DataError("The squares of the features overflow. Standardise them first.")
    offsets /= deviation
    return offsets, backend.to_numpy(mean + values[0]), deviation


@dataclass(frozen=True)
class Columns(Map):
    """Some columns of the views side by side, as one view."""

    name: str
    columns: Ints

    def transform(self, x: Views, backend: Backend) -> Views:
        return Views({self.name: take_columns(x.table(backend), self.columns, backend)})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(1)


def present(x: Views, name: str) -> Any:
    """The view, on the rows that have it."""
    return x[name].take(x.having(name)) if name in x.absent else x[name]
