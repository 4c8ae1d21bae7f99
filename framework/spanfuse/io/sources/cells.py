"""A block of cells, each known both as a number and as it was typed, from an array, a frame or a grid.

The regular part of a large text file is parsed by Arrow.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from spanfuse.contracts.reader import Grid
from spanfuse.core.arrays import Bools, Floats, Ints, Texts
from spanfuse.core.memory import require_memory
from spanfuse.errors import DataError
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.numbers import are_sentinels, read_texts, tidy_texts

Row = tuple[int, Sequence[str]]
Block = tuple[Any, Ints, Ints]
"""Some rows' texts as one Arrow array, column after column; their line numbers; and their lengths."""

# Rows go to Arrow in batches, since a cell takes several times the memory as a Python string.
_BATCH_ROWS = 256
# Arrow pays for each column of each block, so a wide file has larger blocks.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**20, 2000


@dataclass(frozen=True)
class Cells:
    numbers: Floats
    """NaN where a cell is a gap or a word."""
    gaps: Bools
    typed: Callable[[Ints, Ints], Texts]
    """The text at each pair of row and column. It is made on demand, since few columns need theirs."""
    _latest: dict[int, Texts] = field(default_factory=dict)
    """The last column asked for, since it is often wanted several times in a row."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], self.numbers.shape[1]

    @cached_property
    def words(self) -> Bools:
        words: Bools = np.isnan(self.numbers) & ~self.gaps
        return words

    def column(self, at: int) -> Texts:
        if at not in self._latest:
            self._latest.clear()
            self._latest[at] = self.typed(np.arange(self.shape[0]), np.full(self.shape[0], at))
        return self._latest[at].copy()

    def row(self, at: int) -> Texts:
        return self.typed(np.full(self.shape[1], at), np.arange(self.shape[1]))

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Cells":
        down, across, typed = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[columns], self.typed
        # A run of columns is a view, where a list would be a copy.
        if len(across) and np.array_equal(across, np.arange(across[0], across[-1] + 1)):
            columns = slice(across[0], across[-1] + 1)
        numbers, gaps = self.numbers[rows][:, columns], self.gaps[rows][:, columns]
        return Cells(numbers, gaps, lambda row, column: typed(down[row], across[column]))

    def transposed(self) -> "Cells":
        typed = self.typed
        return Cells(self.numbers.T.copy(), self.gaps.T.copy(), lambda rows, columns: typed(columns, rows))

    def with_blank_row(self) -> "Cells":
        return concatenate([self, of_array(np.full((1, self.shape[1]), np.nan), Dialect())], axis=0)

    def with_blank_columns(self, count: int, value: float = np.nan) -> "Cells":
        return concatenate([self, of_array(np.full((self.shape[0], count), value), Dialect())], axis=1)


@dataclass(frozen=True)
class Lines:
    """A grid's rows that are not blank, padded to one width."""

    cells: Cells
    filled: Bools
    lengths: Ints
    """Before the padding."""
    numbers: Ints
    """Of the lines in the file."""
    notation: str
    """How the file writes a thousand and a half, such as "1 000,5"."""
    grid: Grid
    """What the reader said of them, less the rows."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Lines":
        cells, filled = self.cells.take(rows, columns), self.filled[rows][:, columns]
        return Lines(cells, filled, self.lengths[rows], self.numbers[rows], self.notation, self.grid)


def concatenate(blocks: Sequence[Cells], axis: int) -> Cells:
    """Put the blocks one below the other, or with `axis` 1 side by side."""
    starts, typers = np.cumsum([0, *(one.shape[axis] for one in blocks)]), [one.typed for one in blocks]

    def typed(rows: Ints, columns: Ints) -> Texts:
        texts = np.empty(len(rows), object)
        owners = np.searchsorted(starts, (rows, columns)[axis], "right") - 1
        for owner in np.flatnonzero(np.bincount(owners)):
            places = [rows[owners == owner], columns[owners == owner]]
            places[axis] -= starts[owner]
            texts[owners == owner] = typers[owner](*places)
        return texts

    numbers = np.concatenate([one.numbers for one in blocks], axis)
    return Cells(numbers, np.concatenate([one.gaps for one in blocks], axis), typed)


def of_texts(
    texts: Any, shape: tuple[int, int], decimal: str | None, dialect: Dialect
) -> tuple[Cells, Bools, str]:
    """Read an Arrow array that has one column after another. The rest is as for `read_texts`."""
    *flat, notation = read_texts(texts, decimal, dialect)
    numbers, gaps, filled = (np.reshape(one, shape, order="F") for one in flat)

    def typed(rows: Ints, columns: Ints) -> Texts:
        # Equal texts share one string, which is then tidied and hashed once.
        coded = texts.take(columns * shape[0] + rows).dictionary_encode()
        return np.asarray(tidy_texts(coded.dictionary).to_numpy(False)[coded.indices.to_numpy()])

    return Cells(numbers, gaps, typed), filled, notation


def of_array(values: Any, dialect: Dialect) -> Cells:
    """Read an array of two dimensions."""
    require_table_memory(len(values), values.shape[1], copies=2)
    if values.dtype.kind == "c":
        raise DataError("it holds complex numbers")
    if values.dtype.kind not in "biuf":
        return of_texts(_as_arrow(values.T.ravel()), values.shape, ".", dialect)[0]
    numbers = values.astype(np.float64)
    gaps = np.isnan(numbers) | are_sentinels(numbers, dialect)
    numbers[gaps | np.isinf(numbers)] = np.nan
    return Cells(numbers, gaps, lambda rows, columns: _as_texts(values[rows, columns]))


def of_frame(frame: pd.DataFrame, dialect: Dialect) -> Cells:
    """Read a frame. The columns of each type are read as one block, which keeps wide tables quick."""
    kinds, blocks = pd.factorize(frame.dtypes.astype(str))[0], []
    for kind in range(kinds.max() + 1):
        part = frame.iloc[:, kinds == kind]
        is_plain = isinstance(part.dtypes.iloc[0], np.dtype) and part.dtypes.iloc[0].kind in "biufc"
        blocks.append(of_array(part.to_numpy() if is_plain else part.astype(object).to_numpy(), dialect))
    return concatenate(blocks, axis=1).take(columns=np.argsort(np.argsort(kinds, kind="stable")))


def as_typed(values: pd.Index) -> Texts:
    """Return the texts that a column of these values would have."""
    return np.asarray(tidy_texts(_as_arrow(values.to_numpy(object))).to_numpy(False))


def require_table_memory(n_rows: int, n_columns: int, copies: int) -> None:
    require_memory(copies * n_rows * n_columns, f"A table of {n_rows:,} x {n_columns:,}", "Use fewer rows.")


def _as_arrow(values: Any) -> Any:
    return pa.array(_as_texts(values), pa.large_string())


def _as_texts(values: Any) -> Texts:
    def typed(value: object) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)

    return np.where(pd.isna(values), "", np.fromiter(map(typed, values), object, len(values)))


def read_grid(grid: Grid, dialect: Dialect) -> Lines:
    """Read all the grid's cells as numbers, gaps and words, and leave out its blank rows."""
    rows, top = iter(grid.rows), list[Row]()
    texts, numbers, lengths = _in_bulk(grid, rows, top) or _row_by_row(chain(top, rows))
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what the parser has left
    dialect = replace(dialect, missing=[*dialect.missing, *grid.gaps])
    cells, filled, notation = of_texts(texts, (len(numbers), lengths.max(initial=0)), grid.decimal, dialect)
    lines = Lines(cells, filled, lengths, numbers, notation, replace(grid, rows=(), regular=None))
    return lines if filled.any(axis=1).all() else lines.take(filled.any(axis=1))


def _row_by_row(rows: Iterable[Row]) -> Block:
    # The empty text in front stands for every cell beyond the end of its row.
    rows, batches, shapes = iter(rows), [pa.array([""])], [np.empty((0, 2), np.intp)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pa.array([cells for _, cells in batch], pa.list_(pa.string())).values)
        shapes.append(np.array([(line, len(cells)) for line, cells in batch]))
    numbers, lengths = np.concatenate(shapes).T
    columns = np.arange(lengths.max(initial=0))[:, None]
    require_table_memory(len(numbers), len(columns), copies=4)
    places = (np.cumsum(lengths) - lengths + 1 + columns) * (columns < lengths)
    return pa.concat_arrays(batches).take(places.ravel()), numbers, lengths


def _in_bulk(grid: Grid, rows: Iterator[Row], top: list[Row]) -> Block | None:
    """Move the `rows` to `top` as far as the first regular one, and have Arrow parse the rest.

    Return None if there is no regular part, or its rows are not all as long as the longest above.
    """
    if not (grid.regular and grid.separator):
        return None
    content, start = grid.regular
    first = content.count(b"\n", 0, start) + 1
    while (not top or top[-1][0] < first) and (row := next(rows, None)):
        top.append(row)
    above, numbers, lengths = _row_by_row(top)
    if not top or numbers[-1] != first:
        return None
    names = [str(at) for at in range(lengths.max())]
    require_table_memory(first + content.count(b"\n", start), len(names), copies=4)
    try:
        table = csv.read_csv(
            pa.py_buffer(content)[start:],
            csv.ReadOptions(
                column_names=names, block_size=_BLOCK_BYTES + _BLOCK_BYTES_PER_COLUMN * len(names)
            ),
            csv.ParseOptions(delimiter=grid.separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = ([above.slice(at * len(top), len(top) - 1), *own.chunks] for at, own in enumerate(table))
    return (
        pa.concat_arrays(list(chain.from_iterable(columns))),
        np.r_[numbers[:-1], first + np.arange(len(table))],
        np.r_[lengths[:-1], np.full(len(table), len(names))],
    )
