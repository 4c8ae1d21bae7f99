"""A sheet's columns as the numbers and categories that a model takes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from spanfuse.core.notes import note
from spanfuse.data.forms import Objects
from spanfuse.data.gaps import ZERO
from spanfuse.data.words import are_strays
from spanfuse.errors import DataError, counted, listed
from spanfuse.io.sources.sheet import Sheet


def text_columns(sheet: Sheet) -> list[str]:
    """Those of categories: the ones that the file declares so, and those whose words are no strays."""
    found, words = set(sheet.nominal), sheet.cells.words
    for at in np.flatnonzero(words.any(axis=0)).tolist():
        numbers = sheet.cells.numbers[:, at]
        numbers = numbers[~np.isnan(numbers)]
        if not are_strays(sheet.cells.column(at)[words[:, at]], len(numbers), len(np.unique(numbers))):
            found.add(sheet.names[at])
    return [name for name in sheet.names if name in found]


def stray_word(sheet: Sheet, categorical: Collection[str], may_be_text: bool = True) -> str | None:
    """A message about the first word in a column of numbers, if there is one."""
    strays = sheet.cells.words & np.array([name not in categorical for name in sheet.names])
    if not strays.any():
        return None
    row, column = np.unravel_index(strays.argmax(), strays.shape)
    word, name, more = sheet.cells.row(int(row))[column], sheet.names[column], int(strays.sum()) - 1
    columns = sheet.names_where(strays.any(axis=0))
    return (
        f"{sheet.where(int(row))}, column {name!r}, holds {word[:80]!r}, which is not a finite number"
        f"{f' (nor are {more} more cells)' if more else ''}. Mend it, read it as a gap with --missing, "
        "or leave the line out with --skip-lines."
        + (" For the whole column, there are --categorical and --drop." if may_be_text else "")
        + (f" The columns with such cells are {listed(columns, most=20)}." if len(columns) > 1 else "")
    )


def note_gaps(sheet: Sheet, meaning: str | None) -> None:
    sheet = sheet.present()
    if (n_gaps := sheet.cells.gaps.sum(axis=0)).any():
        where = listed(sheet.names_where(n_gaps > 0))
        how = "with zeros" if meaning == ZERO else "from the training rows"
        note(f"{sheet.title}: filling {counted(n_gaps.sum(), 'gap')} {how}, in {where}")


def as_texts(column: Sheet) -> Objects:
    """Each cell as it was typed. A word that elsewhere stands for a gap, such as NA, is a text here."""
    texts = column.cells.column(0).astype(object)
    if len(empty := np.flatnonzero(texts == "")):
        first = column.where(int(empty[0]))
        note(f"{column.names[0]!r} is empty in {counted(len(empty), 'row')}, the first being {first}")
    return Objects(texts)


def as_frame(sheet: Sheet, categorical: Collection[str], may_be_text: bool = True) -> pd.DataFrame:
    """Its columns are numbered, as pandas leaves those without names."""
    if message := stray_word(sheet, categorical, may_be_text):
        raise DataError(message)
    frame = pd.DataFrame(sheet.cells.numbers, copy=False)
    texts = {
        at: pd.Categorical(pd.Series(sheet.cells.column(at)).mask(sheet.cells.gaps[:, at]))
        for at, name in enumerate(sheet.names)
        if name in categorical
    }
    return (
        pd.concat([frame.drop(columns=list(texts)), pd.DataFrame(texts)], axis=1)[frame.columns]
        if texts
        else frame
    )
