"""Rows that lack a view: how they are recognised, counted and refused."""

from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools
from spanfuse.data.forms import View
from spanfuse.data.frames import by_position, is_sparse
from spanfuse.data.gaps import MEASURED
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import GivenTable, SomeViews, Views
from spanfuse.errors import DataError, listed


def absent_rows(view: View) -> Bools:
    """Return which rows are NaN throughout, but for a matrix's diagonal."""
    if isinstance(view, GivenTable) and view.absent is not None and view.gap_meaning in MEASURED:
        # A row that its source lists was measured, though nothing may have been found in it.
        return view.absent
    if isinstance(view, Sequences):
        return np.asarray(pd.isna(view.items))
    if isinstance(view, Pairwise):
        values, rows = view.matrix.values, view.positions
    elif isinstance(view, GivenTable) and view.shape[1] and not is_sparse(view.data):
        values, rows = by_position(view.data), np.arange(len(view))
    else:
        return np.zeros(len(view), bool)
    # Two columns rule out most rows at once.
    absent: Bools = (pd.isna(np.asarray(values[:, 0])) | pd.isna(np.asarray(values[:, -1])))[rows]
    if absent.any():
        gaps = np.array(pd.isna(values[rows[absent]]))
        if isinstance(view, Pairwise) and len(values) == values.shape[1] > 2:
            gaps[np.arange(len(gaps)), rows[absent]] = True
        absent[absent] = gaps.all(axis=1)
    return absent


def absences(x: Views, given: Any, left_out: list[str], counted: Bools | bool = True) -> dict[str, Bools]:
    """Return the rows that lack each view, and refuse one that lacks all. A lone table only has gaps."""
    if [*x.forms.values(), *left_out] == ["table"] and not isinstance(given, SomeViews):
        return {}
    absent = {name: x.absent.get(name, absent_rows(view)) for name, view in x.items()}
    is_empty = np.logical_and.reduce(list(absent.values())) & counted
    if is_empty.any() and not isinstance(given, SomeViews):
        labels = x.index
        how = " (counting from 0)" * labels.equals(pd.RangeIndex(len(x)))
        raise DataError(
            f"Every view is absent from the row{'s' * bool(is_empty.sum() > 1)} "
            f"{listed(labels[is_empty].tolist())}{how}. A row needs at least one view."
        )
    return absent | {name: np.ones(len(x), bool) for name in left_out}


def patterns(x: Views, names: list[str]) -> list[tuple[tuple[str, ...], Bools]]:
    """Return each set of these views that some rows lack, even the empty one, with those rows."""
    lacked = [name for name in names if name in x.absent]
    if not lacked:
        return [((), np.ones(len(x), bool))]
    kinds, own = np.unique(np.column_stack([x.absent[name] for name in lacked]), axis=0, return_inverse=True)
    return [(tuple(np.compress(kind, lacked).tolist()), own.ravel() == at) for at, kind in enumerate(kinds)]
