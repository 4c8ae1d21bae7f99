"""Check `y`, and the weights, groups and times that come with it."""

from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.data.forms import View
from spanfuse.data.frames import as_floats, check_finite, is_pandas
from spanfuse.data.times import ADVICE, moments
from spanfuse.data.views import Views, counting
from spanfuse.data.words import loose
from spanfuse.errors import DataError, listed, option

_MOST_FRACTIONAL_CLASSES = 20


def as_labels(y: Any) -> NDArray[Any]:
    """One label a row, each of the type it was given in."""
    # NumPy would turn [1, "a"] into two strings, and a list of tuples into a matrix.
    if isinstance(y, list) and (len(set(map(type, y))) > 1 or (y and isinstance(y[0], tuple))):
        numbers = all(isinstance(label, int | float | np.number) for label in y)
        y = np.array(y) if numbers else np.fromiter(y, dtype=object)
    values = np.asarray(y)
    if values.ndim != 1:
        try:
            from sklearn.utils import column_or_1d

            values = column_or_1d(values, warn=True)
        except ValueError as error:
            raise DataError(f"{error} A Classifier takes one label for each row.") from None
    missing = pd.isna(values) | (np.isinf(values) if values.dtype.kind == "f" else False)
    if missing.any():
        raise DataError(
            f"y contains NaN, None or infinity at row {missing.argmax()} (counting from 0). Drop such rows."
        )
    return values


def warn_if_reordered(y: Any, X: Any, **others: Any) -> None:
    """Warn if `y`, or another argument with a value for each row, has the labels of `X` in another order.

    They are paired with the rows by position, which is then wrong.
    """
    for name, values in {"y": y, **others}.items():
        if is_pandas(values) and _is_reordered(values.index, X):
            warn(
                f"X and {name} have the same row labels in different orders, and are paired by position. "
                f"Put {name} in the order of X, as with {name}.loc[X.index]."
            )


def _is_reordered(index: pd.Index, X: Any) -> bool:
    if index.equals(pd.RangeIndex(len(index))) or not (isinstance(X, Views | View) or is_pandas(X)):
        return False
    ids, views = list(map(str, index)), X if isinstance(X, Views) else Views(X=X)
    known = filter(None, (view.row_labels() for _, view in views.items()))
    return any(own not in (ids, counting(len(own))) and set(own) == set(ids) for own in known)


def encode_labels(values: NDArray[Any], is_whole: bool = True) -> tuple[NDArray[Any], Ints]:
    """The classes in order, and each row's index among them. A few rows do not show a continuous `y`."""
    classes, labels = _distinct(values)
    composed = pd.Series([normalize("NFC", label) for label in classes if isinstance(label, str)])
    if composed.duplicated().any():
        raise DataError(
            f"y spells the label {composed[composed.duplicated()].iloc[0]!r} in two ways, with an accent as "
            'part of its letter and apart from it. Make them one, as with y.str.normalize("NFC").'
        )
    fractional = any(isinstance(label, float) and not label.is_integer() for label in classes.tolist())
    if is_whole and fractional and len(classes) > min(len(values) / 2, _MOST_FRACTIONAL_CLASSES):
        raise DataError(
            f"y looks continuous, with {len(classes)} distinct values in {len(values)} rows. "
            "A Classifier needs classes; for a quantity use a Regressor."
        )
    return classes, labels


def declared_order(y: Any) -> tuple[Any, ...] | None:
    """The labels from the lowest, if `y` is an ordered categorical."""
    kind = getattr(y, "dtype", None)
    return tuple(kind.categories) if kind is not None and getattr(kind, "ordered", False) else None


def class_ranks(classes: NDArray[Any], order: tuple[Any, ...] | None, purpose: str) -> Ints:
    """Each class's place from the lowest: in the declared order, or else by its number."""
    if order is not None:
        places = pd.Index(order).get_indexer(classes)
        if (places < 0).any():
            raise DataError(f"The order of the classes lacks {listed(classes[places < 0].tolist())}.")
        return np.asarray(places)
    numbers = pd.to_numeric(classes, errors="coerce")
    if pd.isna(numbers).any() and len(classes) > 2:
        raise DataError(
            f"{purpose} needs the order of the classes {listed(classes.tolist())}. Give y as an ordered "
            f"pandas Categorical or as numbers, or read the files with {option('order')}."
        )
    return np.argsort(np.argsort(numbers, kind="stable"))


def class_weights(wanted: Any, classes: NDArray[Any], labels: Ints, sample_weight: Floats) -> Floats:
    """A weight for each class, from a Classifier's `class_weight`."""
    if wanted is None:
        return np.ones(len(classes))
    if isinstance(wanted, str) and wanted == "balanced":
        totals = np.bincount(labels, sample_weight, len(classes))
        present = totals > 0
        return np.where(present, totals[present].mean() / np.where(present, totals, 1), 0.0)
    if not isinstance(wanted, Mapping):
        raise DataError(f"class_weight must be None, 'balanced' or a dict by label, not {wanted!r}.")
    known = classes.tolist()
    unknown = [label for label in wanted if label not in known]
    # A fold may lack a class. That is told from a misspelling by all the other classes being named.
    if unknown and not all(label in wanted for label in known):
        raise DataError(f"class_weight names {listed(unknown)}, but the classes are {listed(known)}.")
    return as_weights([wanted.get(label, 1.0) for label in known], len(known), "class_weight")


def as_quantities(y: Any) -> Floats:
    """Return regression targets as one or several columns. Several may have NaN where a value is unknown."""
    values = np.asarray(y)
    if values.ndim not in (1, 2):
        raise DataError(f"y must have one or two dimensions, not {values.ndim}.")
    if values.dtype.kind in "mM":
        raise DataError(
            "y holds dates or durations. Pass numbers in a unit of your choice, such as y.dt.days."
        )
    if values.dtype.kind in "OSU":
        values = pd.DataFrame(values)
    columns = as_floats(values[:, None] if values.ndim == 1 else values, "y")
    check_finite(np.where(np.isnan(columns), 0, columns) if columns.shape[1] > 1 else columns, "y")
    return columns


def as_weights(weights: Any, n_rows: int, what: str = "sample_weight") -> Floats:
    if weights is None:
        return np.ones(n_rows)
    try:
        values = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must hold numbers: {error}") from None
    values = np.full(n_rows, values) if values.ndim == 0 else values
    check_length(values, n_rows, what)
    if not np.isfinite(values).all() or values.min() < 0:
        raise DataError(f"{what} must be finite and not negative.")
    if not values.any():
        raise DataError(f"Every weight in {what} is zero.")
    return values


def as_groups(values: Any, n_rows: int, name: str = "groups") -> Ints | None:
    """As 0, 1, ... Names that differ only in case or spaces are one group."""
    if values is None:
        return None
    names, groups = _distinct(_complete(values, n_rows, name))
    merged: Ints = pd.factorize(np.array(list(map(loose, names)), dtype=object))[0][groups]
    return merged if names.dtype.kind in "OSUT" else groups


def as_times(values: Any, n_rows: int) -> Ints | None:
    """As 0, 1, ... in the order of time."""
    if values is None:
        return None
    given = _complete(values, n_rows, "times")
    if getattr(getattr(values, "dtype", None), "ordered", False):
        given = pd.Categorical(values).codes
    elif any(isinstance(time, str | bytes) for time in given):
        texts = pd.Series(given.astype(str)).str.strip()
        numbers = pd.to_numeric(texts, errors="coerce")
        read = moments(texts, numbers if numbers.notna().all() else None)
        if read.isna().any():
            row = int(read.isna().argmax())
            raise DataError(
                f"times has {texts[row]!r} at row {row} (counting from 0). {ADVICE} Convert them with "
                "pandas.to_datetime(times, format=...), or pass an ordered Categorical."
            )
        given = read.rank().to_numpy()
    return _distinct(given)[1]


def _complete(values: Any, n_rows: int, what: str) -> NDArray[Any]:
    array = np.asarray(values)
    check_length(array, n_rows, what)
    if pd.isna(array).any():
        raise DataError(f"{what} has a missing value at row {pd.isna(array).argmax()} (counting from 0).")
    return array


def check_length(values: NDArray[Any], n_rows: int, what: str) -> None:
    if values.shape != (n_rows,):
        raise DataError(
            f"X has {n_rows} rows, but {what} has the shape {values.shape}; it needs one value a row."
        )


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:
        # Values of mixed types have no order, so one is made up that does not depend on the rows'.
        distinct = sorted(set(values), key=lambda value: (type(value).__name__, str(value)))
        rank = {value: at for at, value in enumerate(distinct)}
        return np.fromiter(distinct, dtype=object), np.array([rank[value] for value in values], dtype=np.intp)
