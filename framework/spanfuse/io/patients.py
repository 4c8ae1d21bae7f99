"""Join a table that has a row for each patient to the main one, which has a row for each sample."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Texts
from spanfuse.core.notes import note
from spanfuse.data.words import is_numbering
from spanfuse.io.repeats import collapse_ids
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import likely_ids
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, are_distinct, match

_FIRST_COLUMNS = 50


def match_patients(sheets: list[Sheet], taken: Collection[str], files: SourceFiles) -> list[Sheet]:
    """Give such tables the ids of the first of the `sheets`. The `taken` columns name no patients."""
    main, *others = sheets
    described = main.whole if main.is_assay and main.whole is not None else main
    for at, sheet in enumerate(others):
        for name, table in _by_possible_columns(described, main.ids, sheet).items():
            patients = described.column(name)
            is_known = name == files.patients
            repeats = (
                len(set(patients)) < len(patients) and Match(np.asarray(table.ids), patients).holds_for_most
            )
            if name not in taken and (is_known or repeats):
                files.patients = name
                note(f"{sheet.title}: it is joined by the column {name!r} of {main.title}")
                main = replace(main, ids=patients) if main.ids is None else main
                table = collapse_ids(table)
                rows = pd.Index(table.ids).get_indexer(patients)
                ids = np.asarray(main.ids)[rows >= 0]
                others[at] = replace(table.take(rows[rows >= 0]), ids=ids, id_name=None, whole=None)
                break
    return [main, *others]


def _by_possible_columns(main: Sheet, ids: Texts | None, sheet: Sheet) -> dict[str, Sheet]:
    """Return the table with the ids that each column of `main` could hold, unless it has the main ids."""
    if sheet.ids is None or (is_numbering(sheet.ids) and not sheet.id_name):
        whole = sheet.whole or sheet
        shared = [name for name in whole.names[:_FIRST_COLUMNS] if whole.has_header and name in main.names]
        return {
            name: sheet.with_ids(name, whole)
            for name, column in (likely_ids(whole.only(shared)) if shared else ())
            if are_distinct(column) and not np.array_equal(column, main.column(name))
        }
    if ids is not None and match(sheet.ids, ids, only_sure=True):
        return {}
    # Two columns of numbers match by chance, unless they have one name.
    worded = [name for name, column in likely_ids(main) if not column[0].isdigit()] if main.names else []
    return {name: sheet for name in (sheet.id_name or "", *worded) if name in main.names}
