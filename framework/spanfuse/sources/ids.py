"""Find the column that names each table's rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from spanfuse.arrays import Texts
from spanfuse.errors import DataError, choices
from spanfuse.sources.joining import is_numbering
from spanfuse.sources.sheet import Sheet

_SAMPLE_ROWS = 50


def identified(
    sheets: Sequence[Sheet],
    id_name: str | None,
    labels: Sequence[Texts],
    taken: Collection[str],
    assume: Callable[[str, str], None],
) -> list[Sheet]:
    """By the column of that name or else by one that another file shows to hold ids.

    `labels` are the row labels of any matrices, and `taken` the columns that have another role.
    """
    wholes = [sheet.whole or sheet for sheet in sheets]
    if id_name and sheets and not any(id_name == one.id_name or one.find(id_name) for one in wholes):
        raise DataError(f"{sheets[0].title} has no column {id_name!r}. {choices(id_name, wholes[0].names)}")
    id_name = id_name or _shared_column(wholes, taken, assume)
    sheets = [by_name(sheet, id_name) for sheet in sheets]
    known = sorted([*(one.ids for one in sheets if one.ids is not None), *labels], key=is_numbering)
    return [_by_content(sheet, known[0], taken, assume) if known else sheet for sheet in sheets]


def by_name(sheet: Sheet, id_name: str | None) -> Sheet:
    whole = sheet.whole or sheet
    name = whole.find(id_name) if id_name and id_name != sheet.id_name else None
    return sheet if name is None else replace(sheet.without([name]), ids=whole.column(name), id_name=name)


def _candidates(sheet: Sheet, taken: Collection[str]) -> list[str]:
    """The columns of words or whole numbers, nearly all of them different."""
    top = sheet.cells.take(slice(_SAMPLE_ROWS))
    ordered = np.sort(top.numbers, axis=0)
    could = (
        ~np.any(ordered % 1 > 0, axis=0) & (np.mean(ordered[1:] == ordered[:-1], axis=0) < 0.1)
        if len(sheet) > 1
        else []
    )
    names = [sheet.names[at] for at in np.flatnonzero(could).tolist()[:_SAMPLE_ROWS]]
    return [name for name in names if name not in taken and len(set(sheet.column(name))) > 0.9 * len(sheet)]


def _shared_column(
    sheets: list[Sheet], taken: Collection[str], assume: Callable[[str, str], None]
) -> str | None:
    named = list({sheet.title: sheet for sheet in sheets if sheet.has_header}.values())
    for at, sheet in enumerate(named[:-1]):
        for name in _candidates(sheet, taken):
            for other in named[at + 1 :]:
                if name in other.names and _overlap(sheet.column(name), other.column(name)):
                    assume(
                        sheet.title, f"{name!r} holds the rows' ids, since {other.title} has it too (--id)"
                    )
                    return name
    return None


def _by_content(
    sheet: Sheet, known: Texts, taken: Collection[str], assume: Callable[[str, str], None]
) -> Sheet:
    whole = sheet.whole or sheet
    if sheet.ids is not None and (is_numbering(known) or not is_numbering(sheet.ids)):
        return sheet
    for name in _candidates(whole, taken):
        # Any column of ranks would match mere numbering.
        if (
            _overlap(whole.column(name), known)
            and (name == whole.names[0] or not is_numbering(known))
            and list(sheet.names) != [name]
        ):
            assume(whole.title, f"{name!r} holds the rows' ids, since another file has them too (--id)")
            return by_name(sheet, name)
    return sheet


def _overlap(one: Texts, other: Texts) -> bool:
    return len(set(one) & set(other)) > min(len(one), len(other)) / 2
