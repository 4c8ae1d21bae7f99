"""Find the column that names each table's rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, filterfalse, product, starmap

import numpy as np

from spanfuse.core.arrays import Texts
from spanfuse.core.notes import note
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, choices, option
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, Shorten, are_distinct, match

Names = Collection[str]
ID_NAME = re.compile(r"(.*[\W_])?(id|no|nr|num|number|index|key)\.?", re.IGNORECASE)
SAMPLE_NAME = re.compile(
    r"(?i:#?(sample|subject|patient|participant|donor|case)?[\W_]*(id|name|no|number|barcode)?|.*[\W_]id)|.*I[dD]"
)
# Two assays have the same wells and places in a queue, and other samples in them.
_LAYOUT_NAME = re.compile(r"order|inject|well|pos(ition|$)|rank|lane|slot", re.IGNORECASE)
_SAMPLE_ROWS, _LONGEST_ID = 50, 100
# Fewer values than this are alike in two files by chance.
_FEWEST_IDS = 5


def assign_ids(
    sheets: Sequence[Sheet], id_name: str | None, labels: Sequence[Texts], taken: Names, shorten: Shorten
) -> list[Sheet]:
    """Give each table its ids: the column of that name, its row names, or a column that another file has.

    `labels` are the row labels of any matrices, and `taken` the columns that have another role.
    """
    files = list({sheet.file: sheet.whole or sheet for sheet in sheets}.values())
    if id_name and files and not any(id_name == one.id_name or one.find(id_name) for one in files):
        raise DataError(f"{sheets[0].title} has no column {id_name!r}. {choices(id_name, files[0].names)}")
    id_name = id_name or _shared_name(files, taken, shorten)
    sheets = [with_row_names(with_named_ids(sheet, id_name), taken) for sheet in sheets]
    known = min(
        [*(one.ids for one in sheets if one.ids is not None), *labels], key=is_numbering, default=None
    )
    if known is None or is_numbering(known):
        known = next(_shared_ids(files, taken, shorten), known)
    return sheets if known is None else [_by_content(one, shorten(known), taken, shorten) for one in sheets]


def with_named_ids(sheet: Sheet, id_name: str | None) -> Sheet:
    """Take the ids from the column of that name, if the table has it and its layout has not settled them."""
    whole = sheet.whole or sheet
    if not id_name or id_name == sheet.id_name or (whole.layout and whole.ids is not None):
        return sheet
    name = None if id_name == "first" and _first_is_row_names(whole) else whole.find(id_name)
    return sheet if name is None else sheet.with_ids(name, whole)


def with_row_names(sheet: Sheet, taken: Names = ()) -> Sheet:
    """Take the ids from a first column without a name, even if they repeat, unless it has another role."""
    whole = sheet.whole or sheet
    name = whole.unnamed_first
    if sheet.ids is not None or name not in whole.names or name in taken or list(sheet.names) == [name]:
        return sheet
    return replace(sheet.without([name]), ids=whole.column(name), has_row_names=True)


def likely_ids(sheet: Sheet) -> Iterator[tuple[str, Texts]]:
    """Yield the columns of short and varied texts, and of whole numbers that stand or are named as ids."""
    worded = sheet.names_where(sheet.cells.take(slice(_SAMPLE_ROWS)).words.mean(axis=0) > 0.5)[:_SAMPLE_ROWS]
    counted = [name for name in _distinct_columns(sheet) if name == sheet.names[0] or _is_id_name(name)]
    for name in filterfalse(_LAYOUT_NAME.search, dict.fromkeys([*worded, *counted])):
        column, fewest = sheet.column(name), 2 if SAMPLE_NAME.fullmatch(name) else _FEWEST_IDS
        if len(set(column)) >= fewest and max(map(len, column[:_SAMPLE_ROWS])) <= _LONGEST_ID:
            yield name, column


def _is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name))


def _first_is_row_names(sheet: Sheet) -> bool:
    """Return whether `first` means the row names. Numbers there are pandas' or R's, if ids follow them."""
    if not sheet.has_row_names or sheet.ids is None or "first" in sheet.names:
        return False
    after = sheet.only(sheet.names[:1])
    return not (all(map(str.isdigit, sheet.ids)) and (after.cells.words.any() or _distinct_columns(after)))


def _distinct_columns(sheet: Sheet, taken: Names = ()) -> list[str]:
    """Return the columns of words, whole numbers or an id's name that hardly repeat, the likeliest first."""
    if len(sheet) < 2:
        return []
    top = np.sort(sheet.cells.numbers[:_SAMPLE_ROWS], axis=0)
    whole = sheet.names_where(~np.any(top % 1 > 0, axis=0) & (np.mean(top[1:] == top[:-1], axis=0) < 0.1))
    names = dict.fromkeys([*filter(SAMPLE_NAME.fullmatch, sheet.names[:_SAMPLE_ROWS]), *whole[:_SAMPLE_ROWS]])
    found = [name for name in names if name not in taken and are_distinct(sheet.column(name))]
    return sorted(found, key=lambda name: bool(_LAYOUT_NAME.search(name)))


def _distinct_ids(sheet: Sheet, taken: Names) -> dict[str, Texts]:
    distinct = _distinct_columns(sheet, taken)
    return {name: column for name, column in likely_ids(sheet) if name in distinct}


def _shared_name(files: list[Sheet], taken: Names, shorten: Shorten) -> str | None:
    """Return the first column that two files have under one name, with mostly the same values."""
    for one, other in combinations([sheet for sheet in files if sheet.has_header], 2):
        for name in (name for name in _distinct_columns(one, taken) if name in other.names):
            if Match(shorten(one.column(name)), shorten(other.column(name))).holds_for_most:
                _note_ids(one, name, f"{other.title} has it")
                return name
    return None


def _shared_ids(files: list[Sheet], taken: Names, shorten: Shorten) -> Iterator[Texts]:
    """Yield the ids that two files have, under any names. Two counts of the rows say nothing."""
    columns = [_distinct_ids(sheet, taken).values() for sheet in files if len(files) > 1]
    for pair in chain.from_iterable(starmap(product, combinations(columns, 2))):
        if not all(map(is_numbering, pair)) and _correspond(*map(shorten, pair)):
            yield min(pair, key=is_numbering)


def _correspond(ours: Texts, theirs: Texts) -> bool:
    """Return whether two columns match. A count must do so in full, as 0, 1, 2 mostly match 001, 002, 003."""
    found = match(ours, theirs, only_sure=True)
    may_count = len(ours) == len(theirs) and (is_numbering(ours) or is_numbering(theirs))
    return found is not None and (not may_count or found.n_shared == len(ours))


def _by_content(sheet: Sheet, known: Texts, taken: Names, shorten: Shorten) -> Sheet:
    """Take the ids from the first column that holds the `known` ones, unless the table has its own."""
    if sheet.ids is not None and (is_numbering(known) or not is_numbering(sheet.ids)):
        return sheet
    likely = _distinct_ids(whole := sheet.whole or sheet, taken)
    for name in _distinct_columns(whole, taken):
        # Any column of ranks would match a mere count of the rows.
        if list(sheet.names) == [name] or (name != whole.names[0] and is_numbering(known)):
            continue
        if _LAYOUT_NAME.search(name) and not whole.only([name]).cells.words.any():
            continue
        is_respelt = name in likely and not is_numbering(known) and _correspond(shorten(likely[name]), known)
        if is_respelt or Match(shorten(whole.column(name)), known).holds_for_most:
            _note_ids(whole, name, "another file has them")
            return with_named_ids(sheet, name)
    return sheet


def _note_ids(sheet: Sheet, name: str, reason: str) -> None:
    note(f"{name!r} holds the rows' ids, since {reason} too ({option('id')})", sheet.title)
