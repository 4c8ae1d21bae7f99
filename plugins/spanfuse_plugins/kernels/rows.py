"""A table's rows as a kernel's fitted state."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.api import Backend, DenseTable, Fitted, Floats, Ints, SparseTable, Table, View
from spanfuse_plugins.encoders.entries import ScaledColumns


@dataclass(frozen=True)
class SparseRows(Fitted):
    """A `SparseTable`, as arrays."""

    data: Floats
    indices: Ints
    indptr: Ints
    offset: Floats
    levels: Floats | None

    def check_saved(self) -> None:
        table: Any = table_of(self)
        table.values.check_format(full_check=True)


@dataclass(frozen=True)
class ScaledRows(Fitted):
    """`ScaledColumns`, as arrays."""

    unscaled: Floats
    factors: Floats


Rows = Floats | SparseRows | ScaledRows


def rows_of(view: View, backend: Backend) -> Floats | SparseRows:
    """Return a table as NumPy arrays that a model can keep, apart from the user's own."""
    assert isinstance(view, Table)
    if isinstance(view, SparseTable):
        return SparseRows(view.values.data, view.values.indices, view.values.indptr, view.offset, view.levels)
    return np.array(backend.to_numpy(view.dense()), dtype=np.float64, order="C")


def table_of(rows: Rows, backend: Backend | None = None) -> Table:
    """Return kept rows as a table. Without a backend, it stays on the host."""
    to_device = np.asarray if backend is None else backend.asarray
    if isinstance(rows, ScaledRows):
        if backend is None or backend.xp is np:
            return ScaledColumns(rows.unscaled, rows.factors)
        return DenseTable(to_device(rows.unscaled) * to_device(rows.factors))
    if not isinstance(rows, SparseRows):
        return DenseTable(to_device(rows))
    from scipy.sparse import csr_array

    values = csr_array((rows.data, rows.indices, rows.indptr), (len(rows.indptr) - 1, len(rows.offset)))
    return SparseTable(values, rows.offset, rows.levels, to_device=to_device)


def in_double(view: View, backend: Backend) -> Table:
    """Return the table in double precision, since torch does not multiply singles by doubles."""
    assert isinstance(view, Table)
    if isinstance(view, SparseTable):
        return view
    return DenseTable(backend.xp.astype(view.dense(), backend.xp.float64, copy=False))
