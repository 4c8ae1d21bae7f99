"""Convert the cells of the chosen columns to the views that a model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools
from spanfuse.core.notes import note
from spanfuse.data.absence import absent_rows
from spanfuse.data.forms import Objects
from spanfuse.data.gaps import UNLISTED, ZERO, assign_meanings
from spanfuse.data.views import Views
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet


def build_views(rows: Rows, gaps: Mapping[str, str]) -> Views:
    """Return the views. Each table knows which rows its file lacks, and what its gaps mean."""
    # The rows are joined already, so the tables take whatever labels the matrices have.
    labels = next((found for view in rows.matrices.values() if (found := view.row_labels())), None)
    frames = {name: _as_frame(sheet, labels) for name, sheet in rows.tables.items()}
    for name, columns in rows.filled.items():
        frames[name].attrs = {UNLISTED: columns}
    views = Views({**frames, **{name: _as_texts(one) for name, one in rows.texts.items()}, **rows.matrices})
    meanings, tables = dict[str, str](), {}
    for name, meaning in sorted(gaps.items()):
        meanings |= assign_meanings({name: meaning} if name else meaning, frames)
    for name, sheet in rows.tables.items():
        # A sparse file that spells out a missing value means something other than zero by it.
        by_format = ZERO if sheet.is_sparse and not sheet.present().cells.gaps.any() else None
        absent = np.zeros(len(sheet), bool) if sheet.absent is None else sheet.absent
        tables[name] = replace(views[name], gap_meaning=meanings.get(name, by_format), absent=absent)
    return views.with_views(tables)


def refuse_stray_words(sheet: Sheet, may_be_text: bool = True) -> None:
    """Refuse the first word in a column of numbers."""
    strays = sheet.cells.words & np.array([name not in sheet.nominal for name in sheet.names])
    if not strays.any():
        return
    row, column = np.unravel_index(strays.argmax(), strays.shape)
    word, name, more = sheet.cells.row(int(row))[column], sheet.names[column], int(strays.sum()) - 1
    columns = sheet.names_where(strays.any(axis=0))
    raise DataError(
        f"{sheet.where(int(row))}, column {name!r}, holds {word[:80]!r}, which is not a finite number"
        f"{f' (nor are {more} more cells)' if more else ''}. Mend it, read it as a gap with "
        f"{option('missing')}, or leave the line out with {option('skip_lines')}."
        + (f" For the whole column, there are {option('categorical')} and {option('drop')}." * may_be_text)
        + (f" The columns with such cells are {listed(columns, most=20)}." if len(columns) > 1 else "")
    )


def refuse_cells(column: Sheet, is_wrong: Bools, advice: str) -> None:
    """Refuse the first of the wrong cells in a column, by its place in the file."""
    if is_wrong.any():
        row = int(is_wrong.argmax())
        cell = column.cells.row(row)[0][:80]
        raise DataError(f"{column.where(row)}, column {column.names[0]!r}, holds {cell!r}. {advice}")


def note_gaps(rows: Rows, meanings: Mapping[str, str | None], notes_absences: bool) -> None:
    """Say how each table's gaps will be filled and, if wanted, how many rows lack each view."""
    for name, sheet in rows.tables.items():
        if (n_gaps := sheet.present().cells.gaps.sum(axis=0)).any():
            where = listed(sheet.names_where(n_gaps > 0))
            how = "with zeros" if meanings[name] == ZERO else "from the training rows"
            note(f"{sheet.title}: filling {counted(n_gaps.sum(), 'gap')} {how}, in {where}")
    for name, n_rows in count_absences(rows).items():
        if n_rows and notes_absences:
            note(f"{n_rows} of {len(rows)} rows lack the view {name!r}")


def count_absences(rows: Rows) -> dict[str, int]:
    """Return how many rows lack each table and each matrix."""
    masks = {name: sheet.absent for name, sheet in rows.tables.items()}
    masks |= {name: absent_rows(view) for name, view in rows.matrices.items()}
    return {name: 0 if absent is None else int(absent.sum()) for name, absent in masks.items()}


def _as_texts(column: Sheet) -> Objects:
    """Return each cell as typed. A word that elsewhere stands for a gap, such as NA, is a text here."""
    texts = column.cells.column(0).astype(object)
    if len(empty := np.flatnonzero(texts == "")):
        first = column.where(int(empty[0]))
        note(f"{column.names[0]!r} is empty in {counted(len(empty), 'row')}, the first being {first}")
    return Objects(texts)


def _as_frame(sheet: Sheet, labels: Sequence[str] | None) -> pd.DataFrame:
    """Return the table. Without a header its columns are numbered, as pandas leaves those without names."""
    frame = pd.DataFrame(sheet.cells.numbers, copy=False)
    texts = {
        at: pd.Categorical(pd.Series(sheet.cells.column(at)).mask(sheet.cells.gaps[:, at]))
        for at, name in enumerate(sheet.names)
        if name in sheet.nominal
    }
    if texts:
        frame = pd.concat([frame.drop(columns=list(texts)), pd.DataFrame(texts)], axis=1)[frame.columns]
    frame = frame.set_axis(sheet.names, axis=1) if sheet.has_header else frame
    return frame.set_axis(labels) if labels else frame
