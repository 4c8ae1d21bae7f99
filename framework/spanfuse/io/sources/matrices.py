"""Pairwise matrices from files: bare numbers, under a header, or with labels on both sides."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats, Texts
from spanfuse.core.notes import warn
from spanfuse.data.pairwise import Dissimilarity, Pairwise, Similarity, is_symmetric
from spanfuse.data.views import counting
from spanfuse.errors import DataError, counted
from spanfuse.io.sources.cells import Lines
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.layout import is_short_header, trim_lines
from spanfuse.io.sources.opening import reading
from spanfuse.io.sources.parts import as_sheet, from_lines
from spanfuse.io.sources.sheet import Sheet


@dataclass(frozen=True)
class MatrixFile:
    title: str
    values: Floats
    ids: Texts | None
    columns: Collection[str] | None

    id_name: None = None
    """A matrix's labels never come from a named column."""

    @property
    def file(self) -> str:
        return self.title

    def __len__(self) -> int:
        return len(self.values)

    def as_view(self, form: str) -> Pairwise:
        # 0, 1, 2, ... is what pandas writes for no labels at all.
        sides = [one for one in (self.ids, self.columns) if one is not None]
        kind = Similarity if form == "similarity" else Dissimilarity
        if all(list(labels) == counting(len(labels)) for labels in sides):
            return kind(self.values)
        return kind(self.values, rows=self.ids, columns=self.columns)


def as_matrix(
    title: str, part: Any, dialect: Dialect, n_rows: int | None, known: Collection[str]
) -> MatrixFile:
    """Read a part as a matrix. `n_rows` and the `known` labels of its columns are what is expected of it."""
    if isinstance(part, Pairwise):
        rows = None if part.matrix.rows is None else np.array(part.matrix.rows, dtype=object)
        return MatrixFile(title, part.matrix.values, rows, part.matrix.columns)
    with reading(title):
        if isinstance(part, Lines):
            lines = trim_lines(part, keeps_top=False)
            sheet = from_lines(title, lines, _has_labels_on_top(lines, n_rows, known))
        else:
            sheet = as_sheet(title, part, dialect)
    return _from_sheet(sheet)


def _has_labels_on_top(lines: Lines, n_rows: int | None, known: Collection[str]) -> bool:
    """The number of rows and the column labels that are expected tell a header of numbers from data."""
    (height, width), top, numbers = lines.cells.shape, list(lines.cells.row(0)), lines.cells.numbers[0]
    could_be_ids = len(set(top[1:])) == width - 1 and not np.any(numbers[1:] % 1)
    if lines.cells.words[0, 1:].any() or is_short_header(lines) or (known and set(known) <= set(top)):
        return True
    if np.isnan(numbers[0]):
        return (could_be_ids and width != height + 1) or set(lines.cells.column(0)[1:]) <= set(top[1:])
    if top == counting(width):
        return n_rows in (None, height - 1)
    return could_be_ids and height == width + 1 and is_symmetric(lines.cells.numbers[1:])


def _from_sheet(sheet: Sheet) -> MatrixFile:
    if sheet.ids is None and len(sheet.names) > 1:
        side, names = set(sheet.cells.column(0)), set(sheet.names_in_file()[1:])
        is_corner = sheet.has_header and sheet.names[0] not in side and (names <= side or names >= side)
        is_beside_square = len(side) == len(names) and is_symmetric(sheet.cells.numbers[:, 1:])
        if is_corner or is_beside_square or sheet.cells.words[:, 0].all():
            sheet = replace(sheet.with_ids(sheet.names[0]), id_name=None)
    if (words := sheet.cells.words).any():
        row, column = np.argwhere(words)[0]
        raise DataError(
            f"{sheet.where(row)}, column {sheet.names[column]!r}, holds {sheet.cells.row(row)[column]!r}. "
            "A matrix must be numbers, with labels only above it and to its left."
        )
    if (gaps := sheet.cells.gaps).any():
        row, column = np.argwhere(gaps)[0]
        warn(
            f"{sheet.where(row)}, column {sheet.names[column]!r}, is the first of "
            f"{counted(gaps.sum(), 'gap')}. Gaps in a matrix are not filled in."
        )
    values, ids = sheet.cells.numbers, sheet.ids
    columns = sheet.names_in_file() if sheet.has_header else None
    # Labels on one side of a symmetric square stand for the other too.
    if (ids is None) != (columns is None) and is_symmetric(values):
        ids = np.array(ids if columns is None else columns, dtype=object)
        columns = list(ids)
    return MatrixFile(sheet.title, values, ids, columns)
