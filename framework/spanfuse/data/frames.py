"""The differences among users' tables: NumPy arrays, sparse matrices, and the frames of any library.

`convert_table` leaves three kinds: an array, a CSR matrix and a pandas frame. The other functions take those.
"""

from collections import Counter
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.data.forms import Rows, SparseTable
from spanfuse.errors import DataError, listed

# Words are numbered from here, so that they differ from the numbers in their column.
_FIRST_WORD = 2**50


def convert_table(data: Any) -> Any:
    """Return a frame or series of any library in pandas, a sparse matrix as CSR, and the rest as it is."""
    if is_sparse(data):
        return data.tocsr()
    # Dask's collections are streamed as they are.
    if (
        is_pandas(data)
        or isinstance(data, np.ndarray | list | tuple | Rows)
        or hasattr(data, "__dask_graph__")
    ):
        return data
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise DataError("A lazy frame has no rows yet. Pass frame.collect().")
    return frame.to_pandas() if isinstance(frame, nw.DataFrame | nw.Series) else data


def is_pandas(data: object) -> TypeGuard[Any]:
    return isinstance(data, pd.DataFrame | pd.Series)


def is_sparse(data: object) -> TypeGuard[Any]:
    """Return whether this is a sparse matrix of SciPy, without importing SciPy."""
    return hasattr(data, "tocsr")


def by_position(data: Any) -> Any:
    """Return what indexes the table by positions, as in `by_position(data)[rows, columns]`."""
    return data.iloc if is_pandas(data) else data


def dense_columns(data: Any, columns: Ints) -> Any:
    """Return these columns, which are in rising order, with any zeros written out."""
    some = data if len(columns) == data.shape[1] else by_position(data)[:, columns]
    return some.toarray() if is_sparse(some) else some


def fullest_columns(matrix: Any, most: int) -> Ints:
    """Return the columns of a CSR matrix that have the most entries, in rising order."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def column_kinds(data: Any) -> list[str]:
    """Return NumPy's letter for the type of each column of a frame or an array."""
    if isinstance(data, pd.DataFrame):
        return [dtype.kind for dtype in data.dtypes.tolist()]
    return [data.dtype.kind] * data.shape[1] if isinstance(data, np.ndarray) and data.ndim == 2 else []


def column_names(data: Any) -> tuple[str, ...] | None:
    """Return a frame's column names. As in scikit-learn, only strings are names."""
    names = data.columns.tolist() if is_pandas(data) else []
    texts = names if set(map(type, names)) == {str} else [name for name in names if isinstance(name, str)]
    if 0 < len(texts) < len(names):
        raise DataError(
            "Some column names are strings and some are not. Use X.columns = X.columns.astype(str)."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(
            f"More than one column is named {listed(repeated)}, so they cannot be told apart later."
        )
    return tuple(texts) or None


def column_labels(data: Any) -> tuple[str, ...] | None:
    """Return the numbers or tuples that a frame has in place of names, as text, or () if they only count."""
    if not is_pandas(data) or column_names(data):
        return None
    if data.columns.equals(pd.RangeIndex(data.shape[1])):
        return ()
    return tuple(str(label).removesuffix(".0") for label in data.columns.tolist())


def as_floats(data: Any, what: str) -> Floats:
    """Return a two-dimensional float64 array, which may share memory with `data` and may hold NaN."""
    from sklearn.utils import check_array

    shape: tuple[int, ...] = getattr(data := convert_table(data), "shape", ())
    if len(shape) == 2:
        require_memory(shape[0] * shape[1], f"{what}, at {shape[0]:,} x {shape[1]:,},", "Use fewer rows.")
    if is_sparse(data):
        data = data.toarray()
    elif _is_sparse_frame(data):
        data = data.sparse.to_dense()
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    kinds = column_kinds(data)
    for at in (at for at, kind in enumerate(kinds) if kind not in "biufc") if is_pandas(data) else ():
        _check_numeric(data.iloc[:, at], what)
    if is_pandas(data) and set(kinds) <= set("biuf"):
        # scikit-learn would look at each column's type several times over.
        data = data.to_numpy(np.float64, na_value=np.nan)
    if "O" in kinds:
        # pandas' own missing value does not convert to a float.
        data = np.where(pd.isna(data), np.nan, data)
    try:
        values: Floats = check_array(data, dtype=np.float64, ensure_all_finite=False)
    except ValueError as error:
        raise DataError(f"{what}: {error}") from None
    # An array that owns its memory is then known not to be the user's.
    return values.view()


def as_sparse(data: Any) -> SparseTable | None:
    """Return a copy of a sparse matrix or frame of finite real numbers, and None for any other table."""
    if _is_sparse_frame(data) and all(one.fill_value == 0 and one.kind in "biuf" for one in data.dtypes):
        data = data.sparse.to_coo()
    if not is_sparse(data) or data.dtype.kind not in "biuf":
        return None
    from scipy.sparse import csr_array

    values = csr_array(data, dtype=np.float64, copy=True)
    values.sum_duplicates()
    values.eliminate_zeros()
    return SparseTable(values, np.zeros(values.shape[1])) if np.isfinite(values.data).all() else None


def number_cells(data: Any) -> tuple[Floats, Bools]:
    """Return any dense table as numbers with NaN for a gap, and which of its columns hold words.

    A word gets a number of its own, the same in every table. This serves to compare cells, and not to learn.
    """
    frame = pd.DataFrame(data, copy=False)
    is_text = np.array([kind not in "biuf" for kind in column_kinds(frame)], bool)
    if not is_text.any():
        return frame.to_numpy(np.float64, na_value=np.nan), is_text
    values, cells = np.empty(frame.shape), pd.Series(frame.iloc[:, is_text].to_numpy(object).ravel())
    values[:, ~is_text] = frame.iloc[:, ~is_text].to_numpy(np.float64, na_value=np.nan)
    codes, texts = pd.factorize(cells.astype(str).where(cells.notna()).to_numpy(object))
    numbers = pd.to_numeric(texts, errors="coerce").astype(np.float64)
    numbers = np.where(np.isnan(numbers), _FIRST_WORD + pd.util.hash_array(texts) % _FIRST_WORD, numbers)
    values[:, is_text] = np.append(numbers, np.nan)[codes].reshape(len(frame), is_text.sum())
    return values, is_text & (values >= _FIRST_WORD).any(axis=0)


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


def _check_numeric(column: pd.Series, what: str) -> None:
    cells = column.astype(object)
    numbers = pd.to_numeric(cells.mask(cells.map(pd.api.types.is_list_like)), errors="coerce")
    if (wrong := cells.notna() & (column.dtype.kind in "mM" or numbers.isna())).any():
        row = int(wrong.argmax())
        raise DataError(
            f"{what} holds {cells.iloc[row]!r}, which is not a number, at row {row} (counting from 0), "
            f"column {column.name!r}. Turn that column into numbers or text, or drop it."
        )
