"""Decide which columns of a pairwise view stand for the training rows, or for the landmarks among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.data.absence import absent_rows
from spanfuse.data.block_sketch import BlockSketch
from spanfuse.data.forms import Proximity
from spanfuse.data.frames import check_finite
from spanfuse.data.pairwise import Dissimilarity, Pairwise, Similarity, asymmetry, is_symmetric
from spanfuse.data.views import counting
from spanfuse.errors import DataError, listed

_HOW_TO_MATCH = (
    "Wrap the whole matrix once and slice it by row, label its rows and columns, "
    "or pass one column for each training row, in the order of the fit."
)
# Distances computed from inner products can come out this far below zero, relative to the largest.
_NEGATIVE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class TrainingColumns(Fitted):
    """What a model remembers of a pairwise view, to find the same columns again."""

    form: str
    squared: bool
    labels: tuple[str, ...] | None
    positions: Ints
    """The training rows' columns in the matrix of the fit."""
    width: int
    """The number of columns of that matrix."""
    sketch: BlockSketch
    means: Floats
    """Each column's mean, which stands in for a row that lacks the view."""
    absent: Ints | None
    """The training rows that lacked the view. Their columns are not read."""
    are_landmarks: bool = False

    def blank(self, n_rows: int, what: str) -> Proximity:
        """Return the view for rows that all lack it."""
        is_similarity, block = self.form == "similarity", np.tile(self.means, (n_rows, 1))
        check_finite(block, what)
        diagonal = np.full(n_rows, self.means.mean() * is_similarity)
        return Proximity(block if is_similarity or self.squared else block**2, is_similarity, None, diagonal)

    def read(self, view: Pairwise, what: str) -> Proximity:
        """Return new rows against the training rows."""
        if view.squared != self.squared and self._recognise(view) is not None:
            raise DataError(
                f"{what} is the matrix of the fit, where it was given with squared={self.squared}."
            )
        block = view.matrix.block(view.positions, self._columns(view, what))
        diagonal, absent = self._diagonal(view), absent_rows(view)
        if absent.any() or self.absent is not None:
            block = np.where(absent[:, None], self.means, block)
            if self.absent is not None:
                block[:, self.absent] = np.delete(block, self.absent, axis=1).mean(axis=1, keepdims=True)
            diagonal = None if diagonal is None else np.where(absent, self.means.mean(), diagonal)
        check_finite(block, what)
        _check_sign(block, self.form, what)
        return _proximity(view, block, None, diagonal)

    def _recognise(self, view: Pairwise) -> Ints | None:
        """Return the training rows' columns if the matrix holds the training block, up to rounding."""
        return self.sketch.find_columns(view.matrix.values, self.positions)

    def _columns(self, view: Pairwise, what: str) -> Ints:
        matrix, n_training = view.matrix, len(self.positions)
        if self.labels and matrix.columns:
            # The column of a training row that lacked the view is not read, so any other stands in.
            labels = np.array(self.labels, dtype=object)
            if self.absent is not None:
                labels[self.absent] = np.delete(labels, self.absent)[0]
            return _by_label(view, labels.tolist(), what)
        if (found := self._recognise(view)) is not None:
            return found
        if view.shape[1] != n_training and self.are_landmarks:
            raise DataError(
                f"{what} has {view.shape[1]} columns, and the fit used {n_training} landmarks: those among "
                "its training rows. Pass the same columns= to both, so that they can be matched."
            )
        if view.shape[1] != n_training:
            raise DataError(
                f"{what} has {view.shape[1]} columns for {n_training} training rows. It is not the matrix of "
                f"the fit, and there are no labels on both to match by. {_HOW_TO_MATCH}"
            )
        if matrix.symmetric:
            raise DataError(
                f"{what} is square and symmetric but is not the training matrix. Either it compares new rows "
                "with each other instead of with the training rows, or its values or their order have "
                f"changed since the fit. {_HOW_TO_MATCH}"
            )
        if _is_shuffled_count(matrix.columns):
            raise DataError(
                f"{what} has its columns numbered out of order, and the fit had no labels to match them by. "
                f"{_HOW_TO_MATCH}"
            )
        used_all = self.width == n_training
        if _is_shuffled_count(self.labels) or (used_all and _is_shuffled_count(self.positions.tolist())):
            raise DataError(
                f"{what} could have its columns in either of two orders: that of the matrix of the fit, or "
                "that of the rows given to fit, which were shuffled. Label the columns on both, or slice the "
                "new rows from a matrix that also has the training rows where the fit had them."
            )
        return np.arange(n_training)

    def _diagonal(self, view: Pairwise) -> Floats | None:
        matrix, ids = view.matrix, view.row_labels()
        if matrix.diagonal is not None:
            return matrix.diagonal[view.positions]
        if ids is not None and all(label in matrix.column_of for label in ids):
            return matrix.values[view.positions, [matrix.column_of[label] for label in ids]]
        width = view.shape[1]
        if view.positions.max() < width <= len(matrix.values) and matrix.leads_symmetric:
            return matrix.values[view.positions, view.positions]
        return None


def learn_columns(view: Pairwise, what: str) -> tuple[TrainingColumns, Proximity]:
    """Find and check the training block of a pairwise view."""
    matrix, ids = view.matrix, view.row_labels()
    by_label = ids is not None and matrix.columns is not None
    columns = _by_label(view, ids or (), what) if by_label else _by_position(view, what)
    block = matrix.block(view.positions, columns)
    absent = absent_rows(view)
    if absent.all():
        raise DataError(f"{what} is NaN in every training row. Leave it out.")
    # So that a message gives the right row and column.
    given = np.where(absent[:, None] | absent, 0.0, block) if absent.any() else block
    check_finite(given, what)
    symmetric = _symmetrised(given, what, by_label or len(matrix.values) == view.shape[1])
    among = symmetric[np.ix_(~absent, ~absent)] if absent.any() else symmetric
    _check_form(among, view.form, what)
    means = np.full(len(block), among.mean())
    means[~absent] = among.mean(axis=0)
    if absent.any():
        symmetric[absent], symmetric[:, absent] = means, means[:, None]
        symmetric[absent, absent] *= view.form == "similarity"
    names = None if matrix.columns is None else tuple(matrix.columns[at] for at in columns)
    known = TrainingColumns(
        view.form,
        view.squared,
        names or (None if ids is None else tuple(ids)),
        columns,
        view.shape[1],
        BlockSketch.learn(matrix.values, view.positions, columns),
        means,
        np.flatnonzero(absent) if absent.any() else None,
    )
    return known, _proximity(view, symmetric, np.arange(len(block)), symmetric.diagonal())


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


def _is_shuffled_count(labels: Sequence[object] | None) -> bool:
    """Whether these are 0, 1, 2, ... in another order, which could as well be meant as positions."""
    texts = [str(label) for label in labels or ()]
    numbers = counting(len(texts))
    return texts != numbers and set(texts) == set(numbers)


def _proximity(view: Pairwise, block: Floats, own: Ints | None, diagonal: Floats | None) -> Proximity:
    if view.form == "similarity":
        return Proximity(block, True, own, diagonal)
    return Proximity(block if view.squared else block**2, False, own, np.zeros(len(block)))


def _by_label(view: Pairwise, labels: Sequence[str], what: str) -> Ints:
    column_of = view.matrix.column_of
    missing = [label for label in labels if label not in column_of]
    if missing:
        raise DataError(f"{what} has no column for the training rows labelled {listed(missing)}.")
    return np.array([column_of[label] for label in labels], dtype=np.intp)


def _by_position(view: Pairwise, what: str) -> Ints:
    (n_rows, width), matrix = view.shape, view.matrix
    if len(matrix.values) == width:
        return view.positions
    # In a row-by-training block, only symmetry can show that row i is column i.
    if view.positions.max() < width < len(matrix.values) and matrix.leads_symmetric:
        return view.positions
    if n_rows == width:
        return np.arange(width)
    raise DataError(
        f"{what} has {width} unlabelled columns, and nothing shows which of them stand for the {n_rows} "
        f"training rows. Every training row needs a column, but under `askf-large`. {_HOW_TO_MATCH}"
    )


def _symmetrised(block: Floats, what: str, columns_are_certain: bool) -> Floats:
    if asymmetry(block) < 1e-14:
        return block
    if is_symmetric(block):
        return (block + block.T) / 2
    i, j = np.unravel_index(np.abs(block - block.T).argmax(), block.shape)
    doubt = (
        "" if columns_are_certain else f" If the columns are in another order than the rows: {_HOW_TO_MATCH}"
    )
    raise DataError(
        f"{what} is not symmetric on the training rows: [{i}, {j}] is {block[i, j]:.6g} and [{j}, {i}] is "
        f"{block[j, i]:.6g}. If the measure itself is asymmetric, pass (M + M.T) / 2.{doubt}"
    )


def _check_form(block: Floats, form: str, what: str) -> None:
    """Refuse a matrix of the other form: on average, a row is at least as like itself as like the others."""
    excess = block.diagonal().mean() - block.mean()
    rounding = 1e-12 * abs(block.diagonal().mean())
    if form == "similarity" and excess < -rounding:
        raise DataError(
            f"{what} is given as a similarity but looks like a dissimilarity: its diagonal is smaller than "
            "its other entries. Pass it as a Dissimilarity or, if the self-similarities were left out, "
            "fill in the diagonal."
        )
    if form == "dissimilarity" and excess > rounding:
        raise DataError(
            f"{what} is given as a dissimilarity but looks like a similarity: its diagonal is larger than "
            "its other entries. Pass it as a Similarity."
        )
    _check_sign(block, form, what)


def _check_sign(block: Floats, form: str, what: str) -> None:
    if form == "dissimilarity" and block.min() < -_NEGATIVE_TOLERANCE * abs(block.max()):
        raise DataError(
            f"{what} is given as a dissimilarity but has negative entries, down to {block.min():.6g}. "
            "If it is a similarity, pass it as a Similarity."
        )
