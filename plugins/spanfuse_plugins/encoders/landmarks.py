"""The rows, or the centres of rows, that stand for all in a Nystrom approximation."""

import numpy as np

from spanfuse.api import Array, Backend, Context, DataError, DenseTable, Ints, Proximity, Table, Views
from spanfuse_plugins.encoders.tables import drawn_rows

# More of either hardly improves the centres as landmarks.
_ROWS_PER_CENTRE, _LLOYD_STEPS = 10, 4
_CHUNK_ROWS = 2048


def candidates(x: Views) -> Ints:
    """Return the rows that have a column in every pairwise view."""
    has_column = np.ones(len(x), bool)
    for _, view in x.items():
        if isinstance(view, Proximity) and view.own_columns is not None:
            has_column &= view.own_columns >= 0
    if not has_column.any():
        raise DataError("No training row is a landmark of every pairwise view.")
    return np.flatnonzero(has_column)


def uniform(x: Views, count: int, ctx: Context) -> Views:
    rows = candidates(x)
    return x.take(rows[drawn_rows(len(rows), count, ctx.rng())])


def k_means(x: Views, count: int, ctx: Context) -> Views:
    """Return the centres of clusters if all views are tables, and otherwise the row nearest to each."""
    backend, xp, sample = ctx.backend, ctx.backend.xp, uniform(x, _ROWS_PER_CENTRE * count, ctx)
    numeric = [view for _, view in sample.items() if isinstance(view, Table | Proximity)]
    parts = [view.dense() if isinstance(view, Table) else view.values for view in numeric]
    if len(sample) <= count or not parts:
        return uniform(x, count, ctx)
    # Every view has the same say, as its kernel will.
    means = [xp.mean(part, axis=0) for part in parts]
    units = [float(xp.sum(xp.var(part, axis=0))) ** 0.5 or 1.0 for part in parts]
    scaled = ((part - mean) / unit for part, mean, unit in zip(parts, means, units, strict=True))
    points = xp.concat([xp.astype(part, xp.float32) for part in scaled], axis=1)
    centres = _lloyd(points, drawn_rows(len(sample), count, ctx.child("start").rng()), backend)
    if set(x.forms.values()) != {"table"}:
        return sample.take(np.unique(_nearest(centres, points, backend)))
    tables, start = {}, 0
    for name, mean, unit in zip(x.forms, means, units, strict=True):
        tables[name] = DenseTable(xp.astype(centres[:, start : start + len(mean)], xp.float64) * unit + mean)
        start += len(mean)
    return Views(tables)


def _lloyd(points: Array, first: Ints, backend: Backend) -> Array:
    from scipy.sparse import csr_array

    centres, on_host = points[first], backend.to_numpy(points)
    for _ in range(_LLOYD_STEPS):
        # A centre without rows is dropped.
        nearest = _nearest(points, centres, backend)
        _, owners, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        averages = csr_array((1 / sizes[owners], (owners, np.arange(len(owners)))), dtype=np.float32)
        centres = backend.asarray(averages @ on_host)
    return centres


def _nearest(rows: Array, others: Array, backend: Backend) -> Ints:
    halves = backend.xp.sum(others * others, axis=1) / 2
    chunks = (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
    nearest = (backend.xp.argmin(halves - chunk @ others.T, axis=1) for chunk in chunks)
    return np.concatenate([backend.to_numpy(part) for part in nearest])
