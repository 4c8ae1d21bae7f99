"""Rows that are copies of each other. A split that parts them tests a model on what it was trained on."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.data.absence import patterns
from spanfuse.data.forms import DenseTable, Objects, Proximity, SparseTable, Table, View
from spanfuse.data.frames import is_pandas, is_sparse, number_cells
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.sequences import graph_fields, is_graph
from spanfuse.data.views import GivenTable, Views, given_data

# A smaller share of copies cannot move a score by more than itself.
_LEAST_SHARE = 0.02
_FEWEST_KINDS, _SAMPLE_ROWS, _FIRST_COLUMNS = 10, 2000, 100


def row_kinds(x: Views) -> Ints:
    """Equal numbers for rows that are equal in every view, in the order of their first appearance."""
    kinds: Ints = np.zeros(len(x), np.intp)
    for _, view in x.items():
        for own in _keys(view):
            codes = pd.factorize(own)[0]
            kinds = pd.factorize(kinds * len(x) + codes)[0] if kinds.any() else codes
            if kinds.max() + 1 == len(x):
                return np.asarray(kinds)
    return kinds


def _keys(view: View) -> Iterable[Any]:
    """Arrays that together tell the rows apart. The first few columns often do."""
    if is_pandas(data := given_data(view)) and len(data) > _SAMPLE_ROWS > data.shape[1]:
        return (number_cells(column)[0][:, 0].view(np.int64) for _, column in data.items())
    is_wide = isinstance(view, DenseTable) and view.shape[1] > _FIRST_COLUMNS
    parts = [DenseTable(view.dense()[:, :_FIRST_COLUMNS]), view] if is_wide else [view]  # type: ignore[attr-defined]
    return (np.fromiter(map(hash, _contents(part)), np.int64) for part in parts)


def shared_rows(x: Views, other: Views) -> int:
    """How many rows of `other` are also in `x`, judged by the views that are no matrices."""
    names = [name for name, view in x.items() if not isinstance(view, Pairwise | Proximity)]
    known, new = (zip(*(_contents(one[name]) for name in names), strict=True) for one in (x, other))
    return sum(map(set(known).__contains__, new))


def copy_groups(x: Views) -> Ints | None:
    """The rows' kinds if many rows are copies, and otherwise None.

    Rows of a few coarse columns are equal by chance. New rows will be too, so those are no copies.
    """
    if x.absent:
        return _copies_by_pattern(x)
    kinds = row_kinds(x)
    if not _FEWEST_KINDS <= kinds.max() + 1 <= (1 - _LEAST_SHARE) * len(x):
        return None
    possible = 1
    for _, view in x[:_SAMPLE_ROWS].items():
        if not isinstance(view, GivenTable | Table) or is_sparse(values := _read_values(view)):
            return kinds
        for column in values.T:
            if (possible := possible * len(pd.unique(column))) > len(x) ** 2:
                return kinds
    return None


def _copies_by_pattern(x: Views) -> Ints | None:
    """Rows are judged by the views that they have."""
    kinds = np.arange(len(x))
    for lacked, are_own in patterns(x, x.keys()):
        rows, names = np.flatnonzero(are_own), [name for name in x.forms if name not in lacked]
        if names and (own := copy_groups(x.only(names).take(rows))) is not None:
            kinds[rows] = rows[own]
    return np.asarray(pd.factorize(kinds)[0]) if len(set(kinds)) < len(x) else None


def _contents(view: View) -> Iterable[object]:
    if isinstance(view, Objects):
        return map(_content, view.items)
    if isinstance(view, Pairwise):
        return (view.matrix.values[at].tobytes() for at in view.positions)
    if not isinstance(view, GivenTable | Table | Proximity):
        return range(len(view))
    if not is_sparse(values := _read_values(view)):
        return (row.tobytes() for row in values)
    spans = (slice(*ends) for ends in pairwise(values.indptr))
    return (values.indices[span].tobytes() + values.data[span].tobytes() for span in spans)


def _content(item: object) -> object:
    if isinstance(item, np.ndarray):
        return item.tobytes()
    item = graph_fields(item) if is_graph(item) else item
    return repr(item) if isinstance(item, list | tuple | dict) or item.__hash__ is None else item


def _read_values(view: GivenTable | Table | Proximity) -> Any:
    """Return the view's cells as a CSR matrix or as an array of numbers."""
    if isinstance(view, GivenTable):
        is_numeric = not is_pandas(view.data) and view.data.dtype.kind in "biuf"
        return view.data if is_numeric or is_sparse(view.data) else number_cells(view.data)[0]
    return view.values if isinstance(view, SparseTable | Proximity) else np.asarray(view.dense())
