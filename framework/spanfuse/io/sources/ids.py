"""Find the column that names each table's rows."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from spanfuse.core.arrays import Texts
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, choices, option
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, Shorten, match

ID_NAME = re.compile(r"(.*[\W_])?(id|no|nr|num|number|index|key)\.?", re.IGNORECASE)
SAMPLE_NAME = re.compile(
    r"(?i:#?(sample|subject|patient|participant|donor|case)?[\W_]*(id|name|no|number|barcode)?|.*[\W_]id)|.*I[dD]"
)
# Two assays have the same wells and places in a queue, and other samples in them.
_LAYOUT_NAME = re.compile(r"order|inject|well|pos(ition|$)|rank|lane|slot", re.IGNORECASE)
_SAMPLE_ROWS, _LONGEST_ID = 50, 100
# Fewer values than this are alike in two files by chance.
_FEWEST_IDS = 5


def identified(
    sheets: Sequence[Sheet],
    id_name: str | None,
    labels: Sequence[Texts],
    taken: Collection[str],
    assume: Callable[[str, str], None],
    shorten: Shorten,
) -> list[Sheet]:
    """By the column of that name or else by one that another file shows to hold ids.

    `labels` are the row labels of any matrices, and `taken` the columns that have another role.
    """
    wholes = [sheet.whole or sheet for sheet in sheets]
    if id_name and sheets and not any(id_name == one.id_name or one.find(id_name) for one in wholes):
        raise DataError(f"{sheets[0].title} has no column {id_name!r}. {choices(id_name, wholes[0].names)}")
    files = list({sheet.title: sheet for sheet in wholes}.values())
    id_name = id_name or _shared_name(files, taken, assume, shorten)
    sheets = [with_row_names(by_name(sheet, id_name), taken) for sheet in sheets]
    known = sorted([*(one.ids for one in sheets if one.ids is not None), *labels], key=is_numbering)
    if not known or is_numbering(known[0]):
        known = [*_shared_ids(files, taken, shorten), *known]
    return [
        _by_content(sheet, shorten(known[0]), taken, assume, shorten) if known else sheet for sheet in sheets
    ]


def by_name(sheet: Sheet, id_name: str | None) -> Sheet:
    whole = sheet.whole or sheet
    if whole.layout and whole.ids is not None:
        return sheet
    if not id_name or id_name == sheet.id_name or (id_name == "first" and _first_is_row_names(whole)):
        return sheet
    name = whole.find(id_name)
    return sheet if name is None else sheet.with_ids(whole, name)


def with_row_names(sheet: Sheet, taken: Collection[str] = ()) -> Sheet:
    """A first column without a name holds ids even if they repeat, unless it has another role."""
    whole = sheet.whole or sheet
    name = whole.unnamed_first
    if sheet.ids is not None or name not in whole.names or name in taken or list(sheet.names) == [name]:
        return sheet
    return replace(sheet.without([name]), ids=whole.column(name), has_row_names=True)


def likely_ids(sheet: Sheet) -> Iterator[tuple[str, Texts]]:
    """The columns of short and varied texts, and those of whole numbers that stand or are named as ids."""
    top = sheet.cells.take(slice(_SAMPLE_ROWS))
    counted = [name for name in _candidates(sheet, ()) if name == sheet.names[0] or _is_id_name(name)]
    for name in dict.fromkeys([*sheet.names_where(top.words.mean(axis=0) > 0.5)[:_SAMPLE_ROWS], *counted]):
        column = sheet.column(name)
        is_varied = len(set(column)) >= (2 if SAMPLE_NAME.fullmatch(name) else _FEWEST_IDS)
        if (
            is_varied
            and max(map(len, column[:_SAMPLE_ROWS])) <= _LONGEST_ID
            and not _LAYOUT_NAME.search(name)
        ):
            yield name, column


def _is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name))


def _first_is_row_names(sheet: Sheet) -> bool:
    """Row names that are numbers are pandas' or R's own, if ids follow them."""
    if not sheet.has_row_names or sheet.ids is None or "first" in sheet.names:
        return False
    after = sheet.only(sheet.names[:1])
    return not (all(map(str.isdigit, sheet.ids)) and (after.cells.words.any() or _candidates(after, ())))


def _candidates(sheet: Sheet, taken: Collection[str]) -> list[str]:
    """The columns of words, whole numbers or an id's name that hardly repeat, the likeliest first."""
    top = sheet.cells.take(slice(_SAMPLE_ROWS))
    ordered = np.sort(top.numbers, axis=0)
    could = (
        ~np.any(ordered % 1 > 0, axis=0) & (np.mean(ordered[1:] == ordered[:-1], axis=0) < 0.1)
        if len(sheet) > 1
        else []
    )
    names = [sheet.names[at] for at in np.flatnonzero(could).tolist()[:_SAMPLE_ROWS]]
    named = [name for name in sheet.names[:_SAMPLE_ROWS] if SAMPLE_NAME.fullmatch(name) and len(sheet) > 1]
    names = sorted(dict.fromkeys([*named, *names]), key=lambda name: bool(_LAYOUT_NAME.search(name)))
    return [name for name in names if name not in taken and len(set(sheet.column(name))) > 0.9 * len(sheet)]


def _distinct_ids(sheet: Sheet, taken: Collection[str]) -> dict[str, Texts]:
    candidates = _candidates(sheet, taken)
    return {name: column for name, column in likely_ids(sheet) if name in candidates}


def _shared_name(
    files: list[Sheet], taken: Collection[str], assume: Callable[[str, str], None], shorten: Shorten
) -> str | None:
    for sheet, other in combinations([one for one in files if one.has_header], 2):
        for name in _candidates(sheet, taken):
            if (
                name in other.names
                and Match(shorten(sheet.column(name)), shorten(other.column(name))).holds_for_most
            ):
                assume(
                    sheet.title,
                    f"{name!r} holds the rows' ids, since {other.title} has it too ({option('id')})",
                )
                return name
    return None


def _shared_ids(files: list[Sheet], taken: Collection[str], shorten: Shorten) -> list[Texts]:
    """The first ids that two files have, under any names. Two counts of the rows say nothing."""
    columns = [list(_distinct_ids(sheet, taken).values()) for sheet in files] if len(files) > 1 else []
    for ours, theirs in combinations(columns, 2):
        for pair in product(ours, theirs):
            if not all(map(is_numbering, pair)) and _correspond(*map(shorten, pair)):
                return [min(pair, key=is_numbering)]
    return []


def _correspond(ours: Texts, theirs: Texts) -> bool:
    """A count of the rows must do so in full, since 0, 1, 2 mostly match 001, 002, 003."""
    found = match(ours, theirs, only_sure=True)
    may_count = len(ours) == len(theirs) and (is_numbering(ours) or is_numbering(theirs))
    return found is not None and (not may_count or found.n_shared == len(ours))


def _by_content(
    sheet: Sheet, known: Texts, taken: Collection[str], assume: Callable[[str, str], None], shorten: Shorten
) -> Sheet:
    whole = sheet.whole or sheet
    if sheet.ids is not None and (is_numbering(known) or not is_numbering(sheet.ids)):
        return sheet
    likely = _distinct_ids(whole, taken)
    for name in _candidates(whole, taken):
        # Any column of ranks would match mere numbering.
        if list(sheet.names) == [name] or (name != whole.names[0] and is_numbering(known)):
            continue
        if _LAYOUT_NAME.search(name) and not whole.only([name]).cells.words.any():
            continue
        is_respelt = name in likely and not is_numbering(known) and _correspond(shorten(likely[name]), known)
        if is_respelt or Match(shorten(whole.column(name)), known).holds_for_most:
            assume(
                whole.title, f"{name!r} holds the rows' ids, since another file has them too ({option('id')})"
            )
            return by_name(sheet, name)
    return sheet
