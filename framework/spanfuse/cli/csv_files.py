"""Read clean CSV: UTF-8, commas, and a point in decimals. Anything else is refused, never guessed at."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.cli import note
from spanfuse.data.views import counting
from spanfuse.errors import DataError, listed

_FORMAT = "The file must be UTF-8 text with commas between the columns and one header row."


def read_header(path: str) -> list[str]:
    """The column names. A first column without one holds row names, as R and pandas write them."""
    names = _first_row(path)
    if "" in names[1:]:
        raise DataError(f"{path}: column {names.index('', 1) + 1} has no name in the first row. {_FORMAT}")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise DataError(f"{path} has more than one column named {listed(repeated)}. {_FORMAT}")
    return names


def read_table(path: str, as_text: Collection[str] = ()) -> pd.DataFrame:
    """Every named column. Those in `as_text` stay as typed, so that a label 007 is not 7."""
    names = read_header(path)
    frame = _rows(path, len(names), 0, [at for at, name in enumerate(names) if name in ("", *as_text)])
    frame = frame.set_axis(names, axis=1)
    return frame if names[0] else _with_row_names(frame)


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


def read_matrix(path: str, n_rows: int | None, labels: Collection[str] = ()) -> pd.DataFrame:
    """A pairwise matrix: bare numbers, under a header, or with labels on both sides.

    The number of rows and the column `labels` that are expected tell a header of numbers from data.
    """
    top = _first_row(path)
    if is_number(top).all() and not (labels and set(labels) <= set(top)):
        frame = _rows(path, len(top), None, [])
        # 0, 1, 2, ... is what pandas writes for no labels at all.
        if _is_counting(top) and n_rows in (None, len(frame) - 1):
            frame = frame[1:].reset_index(drop=True)
        frame.columns = pd.RangeIndex(1, len(top) + 1)
        return as_numbers(frame, path).set_axis(pd.RangeIndex(len(top)), axis=1)
    frame = _rows(path, len(top), 0, [0]).set_axis(read_header(path), axis=1)
    side, names = frame.iloc[:, 0].str.strip().tolist(), set(top[1:])
    if not is_number(top[:1]).all() and (
        not top[0] or not is_number(side).any() or names <= set(side) or names >= set(side)
    ):
        frame = _with_row_names(frame)
    frame = as_numbers(frame, path)
    return (
        frame.set_axis(pd.RangeIndex(frame.shape[1]), axis=1) if _is_counting(list(frame.columns)) else frame
    )


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    names, rest = frame.iloc[:, 0].str.strip().tolist(), frame.iloc[:, 1:]
    return rest if _is_counting(names) else rest.set_axis(names)


def _first_row(path: str) -> list[str]:
    cells = [cell.strip() for cell in _read(path, nrows=1, dtype=str).iloc[0]]
    if len(cells) == 1 and any(separator in cells[0] for separator in ";\t|"):
        raise DataError(f"{path} has only one column, named {cells[0][:60]!r}. {_FORMAT}")
    # Spreadsheets pad every row to the widest that was ever touched.
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _rows(path: str, width: int, header: int | None, as_text: list[int]) -> pd.DataFrame:
    """The rows that are not blank."""
    # pandas would take a row that is longer than the header for an index; read alone, it is an error.
    _read(path, nrows=2, dtype=str)
    frame = _read(path, header=header, dtype=dict.fromkeys(as_text, str))
    blank = frame.eq("")
    if not blank.iloc[:, width:].all(axis=None):
        raise DataError(f"{path}: the first row has {width} cells, but later ones have more. {_FORMAT}")
    filled = ~blank.all(axis=1)
    if not filled.any():
        raise DataError(f"{path} has a header but no rows.")
    if not filled.is_monotonic_decreasing:
        note(f"warning: {path}: row {filled.argmin() + 1} of the data is empty. Such rows are skipped.")
    return frame.loc[filled].iloc[:, :width].reset_index(drop=True)


def _is_counting(labels: list[str]) -> bool:
    return labels == counting(len(labels))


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
