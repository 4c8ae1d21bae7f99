"""Pairwise views that have columns for only some of the rows, the landmarks."""

from dataclasses import replace

import numpy as np

from spanfuse.data.block_sketch import BlockSketch
from spanfuse.data.forms import Proximity
from spanfuse.data.matching import TrainingColumns, learn_columns
from spanfuse.data.pairwise import Dissimilarity, Pairwise, Similarity, is_symmetric
from spanfuse.errors import DataError


def learn_landmarks(view: Pairwise, what: str) -> tuple[TrainingColumns, Proximity] | None:
    """Find and check the landmarks among the training rows. Return None if all those rows have a column."""
    matrix = view.matrix
    if len(matrix.values) <= view.shape[1] and matrix.columns is None:
        return None
    if matrix.columns is not None and (matrix.rows is not None or all(map(str.isdigit, matrix.columns))):
        # Beside rows without labels, the columns' labels are row numbers.
        labels = view.row_labels() or [str(at) for at in view.positions]
        columns = np.array([matrix.column_of.get(label, -1) for label in labels])
    elif matrix.leads_symmetric:
        columns = np.where(view.positions < view.shape[1], view.positions, -1)
    elif len(view) == view.shape[1]:
        return None
    else:
        raise DataError(
            f"{what} has {view.shape[1]} columns for {len(matrix.values)} rows, and nothing shows which rows "
            "these landmarks are. Put them first, or give their row numbers or labels as columns=."
        )
    if columns.min() >= 0 and (matrix.rows is not None or matrix.symmetric):
        return None
    used, rows = np.unique(columns, return_index=True)
    used, rows = used[used >= 0], rows[used >= 0]
    if len(used) < 2:
        raise DataError(
            f"{what} has a column for {len(used)} of the training rows, and needs at least two. "
            "If the landmarks are the first rows, shuffle the folds."
        )
    # The landmarks against themselves must pass the checks of a whole matrix.
    among = matrix.block(view.positions[rows], used)
    if np.isfinite(among).all() and not is_symmetric(among):
        raise DataError(
            f"{what} is not symmetric among its landmarks. Check that columns= names the row of each column, "
            "in the columns' order. Row numbers start at 0."
        )
    square = Similarity(among) if view.form == "similarity" else Dissimilarity(among, squared=view.squared)
    known = replace(
        learn_columns(square, what)[0],
        labels=None if matrix.columns is None else tuple(matrix.columns[at] for at in used),
        positions=used,
        are_landmarks=True,
        width=view.shape[1],
        sketch=BlockSketch.learn(matrix.values, view.positions[rows], used),
    )
    own = np.where(columns >= 0, np.searchsorted(used, columns), -1)
    return known, replace(known.read(view, what), own_columns=own)
