"""A block of cells, each known both as a number and as it was typed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanfuse.core.arrays import Bools, Floats, Ints, Texts
from spanfuse.core.memory import require_memory
from spanfuse.data.words import GAPS
from spanfuse.errors import DataError
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.numbers import as_numbers

_PADDING = " \t\r\n\0\xa0\ufeff\u200b\x1a"


@dataclass(frozen=True)
class Cells:
    numbers: Floats
    """NaN where a cell is a gap or a word."""
    gaps: Bools
    typed: Callable[[Ints, Ints], Texts]
    """The text at each pair of row and column. It is made on demand, since few columns need theirs."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], self.numbers.shape[1]

    @cached_property
    def words(self) -> Bools:
        words: Bools = np.isnan(self.numbers) & ~self.gaps
        return words

    def column(self, at: int) -> Texts:
        if at not in (latest := self._latest):
            latest.clear()
            latest[at] = self.typed(np.arange(self.shape[0]), np.full(self.shape[0], at))
        return latest[at].copy()

    @cached_property
    def _latest(self) -> dict[int, Texts]:
        """A column's texts are often wanted several times in a row."""
        return {}

    def row(self, at: int) -> Texts:
        return self.typed(np.full(self.shape[1], at), np.arange(self.shape[1]))

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Cells":
        down, across, typed = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[columns], self.typed
        # A run of columns is a view, where a list would be a copy.
        if len(across) and np.array_equal(across, np.arange(across[0], across[-1] + 1)):
            columns = slice(across[0], across[-1] + 1)
        return Cells(
            self.numbers[rows][:, columns],
            self.gaps[rows][:, columns],
            lambda row, column: typed(down[row], across[column]),
        )

    def above(self, other: "Cells") -> "Cells":
        def typed(rows: Ints, columns: Ints) -> Texts:
            texts, own = np.empty(len(rows), object), rows < self.shape[0]
            texts[own] = self.typed(rows[own], columns[own])
            texts[~own] = other.typed(rows[~own] - self.shape[0], columns[~own])
            return texts

        return Cells(np.vstack([self.numbers, other.numbers]), np.vstack([self.gaps, other.gaps]), typed)

    def transposed(self) -> "Cells":
        typed = self.typed
        return Cells(self.numbers.T.copy(), self.gaps.T.copy(), lambda rows, columns: typed(columns, rows))

    def with_blank_row(self) -> "Cells":
        return self.above(of_array(np.full((1, self.shape[1]), np.nan), Dialect()))

    def with_blank_columns(self, count: int, value: float = np.nan) -> "Cells":
        blank = of_array(np.full((count, self.shape[0]), value), Dialect())
        return self.transposed().above(blank).transposed()


@dataclass(frozen=True)
class Lines:
    """A grid's rows that are not blank, padded to one width."""

    cells: Cells
    filled: Bools
    lengths: Ints
    """Before the padding."""
    numbers: Ints
    """Of the lines in the file."""
    comment: Sequence[str]
    notation: str
    """How the file writes a thousand and a half, such as "1 000,5"."""
    features_in_rows: bool = False
    gap_words: Sequence[str] = ()
    is_sparse: bool = False

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Lines":
        cells, filled = self.cells.take(rows, columns), self.filled[rows][:, columns]
        return replace(
            self, cells=cells, filled=filled, lengths=self.lengths[rows], numbers=self.numbers[rows]
        )


def of_array(values: Any, dialect: Dialect) -> Cells:
    """Of two dimensions."""
    require_memory(2 * values.size, f"A table of {len(values):,} x {values.shape[1]:,}", "Use fewer rows.")
    if values.dtype.kind == "c":
        raise DataError("it holds complex numbers")
    if values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
        gaps = np.isnan(numbers) | are_sentinels(numbers, dialect)
        numbers[gaps | np.isinf(numbers)] = np.nan
        return Cells(numbers, gaps, lambda rows, columns: _as_texts(values[rows, columns]))
    texts = tidied(pa.array(_as_texts(values.ravel()), pa.large_string()))
    numbers, gaps, _ = read_texts(texts, ".", dialect, lambda _: None)
    return Cells(
        numbers.reshape(values.shape),
        gaps.reshape(values.shape),
        lambda rows, columns: texts.take(rows * values.shape[1] + columns).to_numpy(False),
    )


def of_frame(frame: pd.DataFrame, dialect: Dialect) -> Cells:
    """The columns of each type are read as one block, which keeps wide tables quick."""
    kinds = pd.factorize(np.array([str(dtype) for dtype in frame.dtypes]))[0]
    numbers, gaps = np.empty(frame.shape), np.empty(frame.shape, bool)
    blocks, place = [], np.empty(len(kinds), np.intp)
    for kind in range(kinds.max() + 1):
        own = np.flatnonzero(kinds == kind)
        part, place[own] = frame.iloc[:, own], np.arange(len(own))
        is_plain = isinstance(part.dtypes.iloc[0], np.dtype) and part.dtypes.iloc[0].kind in "biufc"
        blocks.append(of_array(part.to_numpy() if is_plain else part.astype(object).to_numpy(), dialect))
        numbers[:, own], gaps[:, own] = blocks[-1].numbers, blocks[-1].gaps

    def typed(rows: Ints, columns: Ints) -> Texts:
        texts = np.empty(len(rows), object)
        for kind in np.unique(kinds[columns]):
            own = kinds[columns] == kind
            texts[own] = blocks[kind].typed(rows[own], place[columns[own]])
        return texts

    return Cells(numbers, gaps, typed)


def tidied(texts: Any) -> Any:
    """macOS stores an accent as a character of its own, which would split a category in two."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        texts = pa.array([normalize("NFC", text) for text in texts.to_pylist()], pa.large_string())
    return pc.utf8_trim(texts, _PADDING)


def read_texts(
    texts: Any, decimal: str | None, dialect: Dialect, assume: Callable[[str], None]
) -> tuple[Floats, Bools, str]:
    numbers, notation = as_numbers(texts, decimal, dialect.decimal, assume)
    gaps = np.asarray(pc.is_in(texts, pa.array([*GAPS, *dialect.missing], pa.large_string())))
    gaps = gaps | are_sentinels(numbers, dialect)
    numbers[gaps] = np.nan
    return numbers, gaps, notation


def are_sentinels(numbers: Floats, dialect: Dialect) -> Bools:
    """A number that stands for a gap does so however it is written: -999 or -999.0."""
    sentinels = pd.to_numeric(pd.Series(dialect.missing, dtype=object), errors="coerce").dropna()
    if sentinels.empty:
        return np.zeros(numbers.shape, bool)
    return np.isin(numbers, sentinels.to_numpy(np.float64))


def _as_texts(values: Any) -> Texts:
    def typed(value: object) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)

    return np.where(pd.isna(values), "", np.fromiter(map(typed, values), object, len(values)))
