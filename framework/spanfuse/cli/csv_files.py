"""Read clean CSV: UTF-8, commas, and a point in decimals. Anything else is refused, never guessed at."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.errors import DataError, listed

_FORMAT = "The file must be UTF-8 text with commas between the columns and one header row."


def read_header(path: str) -> list[str]:
    """The column names. A first column without one holds row names, as R and pandas write them."""
    names = [name.strip() for name in _read(path, nrows=1, dtype=str).iloc[0]]
    if len(names) == 1 and any(separator in names[0] for separator in ";\t|"):
        raise DataError(f"{path} has only one column, named {names[0][:60]!r}. {_FORMAT}")
    if "" in names[1:]:
        raise DataError(f"{path}: column {names.index('', 1) + 1} has no name in the first row. {_FORMAT}")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise DataError(f"{path} has more than one column named {listed(repeated)}. {_FORMAT}")
    return names


def read_table(path: str, as_text: Collection[str] = ()) -> pd.DataFrame:
    """Every named column. Those in `as_text` stay as typed, so that a label 007 is not 7."""
    names = read_header(path)
    frame = _read(path, header=0, dtype={at: str for at, name in enumerate(names) if name in as_text})
    if not isinstance(frame.index, pd.RangeIndex) or _read(path, nrows=2, dtype=str).shape[1] != len(names):
        raise DataError(f"{path}: the header has {len(names)} names, but the rows have more cells. {_FORMAT}")
    if frame.empty:
        raise DataError(f"{path} has a header but no rows.")
    return frame.set_axis(names, axis=1).drop(columns="", errors="ignore")


def as_numbers(frame: pd.DataFrame, path: str) -> pd.DataFrame:
    for name, column in frame.items():
        if column.dtype.kind not in "biu" and not (finite := is_number(column)).all():
            row = int(finite.argmin())
            cell = str(column.iloc[row])
            found = f"holds {cell!r}, which is not a finite number" if cell.strip() else "is empty"
            raise DataError(f"{path}: row {row + 1} of the data, column {name!r}, {found}.")
    return frame.astype(np.float64)


def is_number(cells: Any) -> np.typing.NDArray[np.bool_]:
    return np.asarray(np.isfinite(pd.to_numeric(pd.Series(cells), errors="coerce").astype(np.float64)))


def read_matrix(path: str, n_rows: int | None) -> pd.DataFrame:
    """A pairwise matrix: bare numbers, under a header, or with labels on both sides."""
    top = [cell.strip() for cell in _read(path, nrows=1, dtype=str).iloc[0]]
    side = [cell.strip() for cell in _read(path, usecols=[0], dtype=str).iloc[1:, 0]]
    has_header = not is_number(top).all() or (_is_counting(top) and n_rows in (None, len(side)))
    if not has_header:
        frame = _read(path)
        return as_numbers(frame.set_axis(frame.columns + 1, axis=1), path).set_axis(frame.columns, axis=1)
    has_row_labels = not is_number(top[:1]).all() and (
        top[0] == "" or not is_number(side).any() or set(top[1:]) <= set(side) or set(side) <= set(top[1:])
    )
    names = top[1:] if has_row_labels else top
    frame = as_numbers(read_table(path)[names], path)
    # 0, 1, 2, ... is what pandas writes for no labels at all.
    if has_row_labels and not _is_counting(side):
        frame.index = side
    return frame.set_axis(pd.RangeIndex(len(names)), axis=1) if _is_counting(names) else frame


def _is_counting(labels: list[str]) -> bool:
    return labels == [str(at) for at in range(len(labels))]


def _read(path: str, header: int | None = None, **options: Any) -> pd.DataFrame:
    # Opened here, so that pandas never takes the name for a web address.
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        try:
            return pd.read_csv(
                file,
                header=header,
                na_filter=False,
                skipinitialspace=True,
                low_memory=False,
                **options,
            )
        except pd.errors.EmptyDataError:
            raise DataError(f"{path} is empty.") from None
        except (pd.errors.ParserError, UnicodeDecodeError) as error:
            raise DataError(f"Cannot read {path}: {str(error).strip()}. {_FORMAT}") from None
