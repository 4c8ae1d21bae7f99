"""Turn a user's table into finite float64 values, or say what is in the way."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats
from spanfuse.core.memory import require_memory
from spanfuse.data.forms import SparseTable
from spanfuse.errors import DataError, listed


def column_names(data: Any) -> tuple[str, ...] | None:
    """As in scikit-learn, columns have names only if those are strings."""
    names = tuple(getattr(data, "columns", ()))
    texts = [name for name in names if isinstance(name, str)]
    if 0 < len(texts) < len(names):
        raise DataError(
            "Some column names are strings and some are not. Use X.columns = X.columns.astype(str)."
        )
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise DataError(
            f"More than one column is named {listed(repeated)}, so they cannot be told apart later."
        )
    return tuple(texts) or None


def column_labels(data: Any) -> tuple[str, ...] | None:
    """A frame's numbers or tuples in place of names, as text. Empty if they merely count from 0."""
    if not hasattr(data, "iloc") or column_names(data):
        return None
    if data.columns.equals(pd.RangeIndex(data.shape[1])):
        return ()
    return tuple(str(label).removesuffix(".0") for label in data.columns.tolist())


def as_floats(data: Any, what: str) -> Floats:
    """A two-dimensional float64 array, which may share memory with `data` and may hold NaN."""
    from sklearn.utils import check_array

    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) == 2:
        require_memory(shape[0] * shape[1], f"{what}, at {shape[0]:,} x {shape[1]:,},", "Use fewer rows.")
    if hasattr(data, "toarray"):
        data = data.toarray()
    elif _is_sparse_frame(data):
        data = data.sparse.to_dense()
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    if hasattr(data, "iloc") and data.ndim == 2:
        _check_numeric(data, what)
    if shape and np.dtype(object) in (
        list(data.dtypes) if hasattr(data, "columns") else [getattr(data, "dtype", None)]
    ):
        # pandas' own missing value does not convert to a float.
        data = np.where(pd.isna(data), np.nan, data)
    try:
        values: Floats = check_array(data, dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        raise DataError(f"{what}: {error}") from None
    return values


def as_sparse(data: Any) -> SparseTable | None:
    """A copy of a sparse matrix of finite real numbers. Anything else, gaps included, takes the dense way."""
    if _is_sparse_frame(data) and all(one.fill_value == 0 and one.kind in "biuf" for one in data.dtypes):
        data = data.sparse.to_coo()
    if not hasattr(data, "tocsr") or data.dtype.kind not in "biuf":
        return None
    from scipy.sparse import csr_array

    values = csr_array(data, dtype=np.float64, copy=True)
    values.sum_duplicates()
    values.eliminate_zeros()
    return SparseTable(values, np.zeros(values.shape[1])) if np.isfinite(values.data).all() else None


def check_finite(values: Floats, what: str, names: tuple[str, ...] | None = None) -> None:
    finite = np.isfinite(values)
    if finite.all():
        return
    row, column = np.argwhere(~finite)[0]
    found = "NaN (a missing value)" if np.isnan(values[row, column]) else "infinity"
    raise DataError(
        f"{what} contains {found} at row {row}, column {repr(names[column]) if names else column} "
        f"(counting from 0; {np.count_nonzero(~finite)} not finite in all). Fill in or drop those values."
    )


def _is_sparse_frame(data: Any) -> bool:
    is_frame = isinstance(data, pd.DataFrame) and data.shape[1] > 0
    return is_frame and all(isinstance(dtype, pd.SparseDtype) for dtype in data.dtypes)


def _check_numeric(frame: Any, what: str) -> None:
    for at, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biufc":
            continue
        column = frame.iloc[:, at].astype(object)
        numbers = pd.to_numeric(column.mask(column.map(pd.api.types.is_list_like)), errors="coerce")
        wrong = column.notna() & (dtype.kind in "mM" or numbers.isna())
        if wrong.any():
            row = int(wrong.argmax())
            raise DataError(
                f"{what} holds {column.iloc[row]!r}, which is not a number, at row {row} (counting from 0), "
                f"column {frame.columns[at]!r}. Turn that column into numbers or text, or drop it."
            )
