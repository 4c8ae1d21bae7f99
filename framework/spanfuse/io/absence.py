"""Rows that lack a view, and columns that new rows lack. Both become gaps, if the user allows it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spanfuse.core.arrays import Ints, Texts
from spanfuse.core.notes import note
from spanfuse.data.absence import absent_rows
from spanfuse.data.pairwise import Pairwise
from spanfuse.errors import DataError, counted, listed
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.sheet import Sheet


def matrix_view(matrix: MatrixFile, form: str, rows: Ints, ids: Texts | None, is_training: bool) -> Pairwise:
    """These rows of it. Each -1 gets a row of gaps under its id and, before a fit, such a column."""
    if ids is None or not (is_absent := rows < 0).any():
        return matrix.as_view(form).take(rows)
    absent, (height, width), columns = ids[is_absent], matrix.values.shape, matrix.columns
    added = []
    if is_training and (columns is not None or height == width):
        known = set(columns or ())
        added = [one for one in absent if one not in known]
    values = np.pad(matrix.values, ((0, len(absent)), (0, len(added))), constant_values=np.nan)
    if is_training and columns is not None:
        values[:, np.flatnonzero(np.isin(np.array(columns, dtype=object), absent))] = np.nan
    whole = replace(
        matrix,
        values=values,
        ids=None if matrix.ids is None else np.r_[matrix.ids, absent],
        columns=None if columns is None else [*columns, *added],
    )
    return whole.as_view(form).take(np.where(is_absent, height - 1 + np.cumsum(is_absent), rows))


def note_absences(tables: Mapping[str, Sheet], matrices: Mapping[str, Pairwise]) -> None:
    masks = {name: sheet.absent for name, sheet in tables.items()}
    for name, absent in (masks | {name: absent_rows(view) for name, view in matrices.items()}).items():
        if absent is not None and absent.any():
            note(f"{absent.sum()} of {len(absent)} rows lack the view {name!r}")


def with_columns(sheet: Sheet, missing: Sequence[str], n_needed: int, may_fill: bool, whose: str) -> Sheet:
    """With a column of gaps for each of the `missing`. `whose` follows their names in a message."""
    if not missing:
        return sheet
    if not may_fill or len(missing) == n_needed:
        advice = "It has none of them." if len(missing) == n_needed else "--fill-columns reads them as gaps."
        raise DataError(f"{sheet.title} lacks the columns {listed(missing)}{whose}. {advice}")
    note(
        f"{sheet.title} lacks {len(missing)} of the {counted(n_needed, 'column')} needed, which are read as "
        f"gaps: {listed(missing, most=40)}"
    )
    return replace(sheet, cells=sheet.cells.with_blank_columns(len(missing)), names=[*sheet.names, *missing])
