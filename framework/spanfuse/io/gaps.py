"""What a gap means in each table that is read: as the user says, or else as its format does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from spanfuse.data.gaps import ZERO, assign_meanings
from spanfuse.data.views import Views
from spanfuse.io.sources.sheet import Sheet


def parse_meanings(flags: Sequence[str] | None, tables: Collection[str]) -> dict[str, str]:
    """Return each table's meaning from flags of the form [VIEW=]MEANING. One with a name goes first."""
    meanings: dict[str, str] = {}
    for name, _, meaning in sorted(flag.rpartition("=") for flag in flags or ()):
        meanings |= assign_meanings({name: meaning} if name else meaning, tables)
    return meanings


def with_meanings(views: Views, sheets: Mapping[str, Sheet], flags: Sequence[str] | None = None) -> Views:
    """Return the views, each table with what its gaps mean and with the rows that its file lacks."""
    told, tables = parse_meanings(flags, sheets), {}
    for name, sheet in sheets.items():
        # A sparse file that spells out a missing value means something other than zero by it.
        by_format = ZERO if sheet.is_sparse and not sheet.present().cells.gaps.any() else None
        absent = np.zeros(len(sheet), bool) if sheet.absent is None else sheet.absent
        if views[name].form == "table":
            tables[name] = replace(views[name], gap_meaning=told.get(name, by_format), absent=absent)
    return views.with_views(tables)
