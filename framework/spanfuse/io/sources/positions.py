"""Check files that are paired by position for signs that they list their samples in different orders."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.core.notes import warn
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, option
from spanfuse.io.sources.ids import SAMPLE_NAME, likely_ids
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, are_distinct, match, share_letters

Piece = Sheet | MatrixFile
"""Anything whose rows are paired with another file's."""
IF_LONG = "A table with a row for each value is read by FILE:long=SAMPLE,FEATURE,VALUE."
_ROW_NUMBERS, _IDS = "its row numbers", "its ids"
_FEWEST_SHARED = 3


def only_counts(piece: Piece) -> bool:
    """Return whether the ids merely count the rows. In a named column, they may be what Excel left of 001."""
    return is_numbering(piece.ids) and not piece.id_name


def check_length(piece: Piece, first: Piece) -> None:
    """Refuse two pieces that differ in length. If they have ids that differ in an affix, say that."""
    if len(piece) == len(first):
        return
    for ours, theirs in product(*(_naming_columns(one, slice(None)).values() for one in (piece, first))):
        if (found := match(ours, theirs)) and share_letters(*found.example(ours, theirs)):
            refuse_affixes(piece, ours, first, theirs, found)
    raise DataError(
        f"{piece.title} has {len(piece)} rows, but {first.title} has {len(first)}, and there are no ids in "
        f"both to join them by ({option('id')}). An array that lies on its side is turned by FILE:KEY.T, and "
        f"a table by FILE:T. {IF_LONG}"
    )


def refuse_affixes(piece: Piece, ours: Texts, lead: Piece, theirs: Texts, found: Match) -> None:
    """Refuse ids that correspond only without a prefix or suffix, which may tell two samples apart."""
    if found.is_sure:
        return
    own, their = found.example(ours, theirs)
    short, long = sorted((own, their), key=len)
    prefix = f"{len(short)} for the first {len(short)} characters, or " if long.startswith(short) else ""
    raise DataError(
        f"The ids of {piece.title} and the others differ in {found.cause}, such as its {own!r} and {their!r} "
        f"of {lead.title}, so the rows cannot be joined. If they name the same samples, spell them alike, or "
        f"give {option('match_ids')} the part that counts: {prefix}a regular expression."
    )


def check_orders(
    pieces: Sequence[Piece], rows: list[Ints], by_position: list[int], lead: Piece | None
) -> None:
    """Refuse pieces paired `by_position` whose `rows` contradict another's, and warn if ids cannot tell."""
    columns, unrelated = cache(lambda at: _naming_columns(pieces[at], rows[at])), {}
    for (at, one), (to, other) in combinations(enumerate(pieces), 2):
        is_paired = {at, to} & set(by_position) and one.file != other.file and len(rows[at]) == len(rows[to])
        if is_paired and _check_order(one.file, columns(at), other.file, columns(to)):
            unrelated[to] = one
    for at, other in (unrelated if lead is None else dict.fromkeys(by_position, lead)).items():
        warn(
            f"{pieces[at].title} has none of the ids of {other.title}, so their rows are taken to be in the "
            f"same order. If it has a column of ids, name that with {option('id')}."
        )


def _naming_columns(piece: Piece, rows: Ints | slice) -> dict[str, Texts]:
    """Return whatever could name these rows of a table or matrix."""
    found = {} if piece.ids is None else {_ROW_NUMBERS if only_counts(piece) else _IDS: piece.ids}
    for name, column in likely_ids(piece.whole or piece) if isinstance(piece, Sheet) else ():
        found[_ROW_NUMBERS if is_numbering(column) and not SAMPLE_NAME.fullmatch(name) else name] = column
    return {name: column[rows] for name, column in found.items()}


def _check_order(title: str, ours: Mapping[str, Texts], other: str, theirs: Mapping[str, Texts]) -> bool:
    """Refuse two files that contradict each other. Returns whether both have ids, and these are unrelated."""
    found = [
        (own, their, keys)
        for own, their in product(ours, theirs)
        if (keys := match(ours[own], theirs[their], only_sure=_ROW_NUMBERS in (own, their)))
    ]
    # Ids that agree row for row outweigh any other column.
    if any(
        np.array_equal(keys.ours, keys.theirs) and _are_ids(ours[own]) and _are_ids(theirs[their])
        for own, their, keys in found
    ):
        return False
    for own, their, keys in found:
        one, two = keys.example(ours[own], theirs[their])
        # run17 and S17 share only a number, which says little unless both columns are known to name samples.
        is_plain = keys.is_sure or share_letters(one, two) or all(map(_names_samples, (own, their)))
        if is_plain and _is_reordered(keys):
            cause = f"The ids differ in {keys.cause}" if keys.cause else "These may not be ids of single rows"
            raise DataError(
                f"{title} ({own}) and {other} ({their}) seem to list the same samples in different orders, "
                f"such as {one!r} and {two!r}. {cause}, so the rows cannot be joined. Give both files the "
                f"same ids, one for each row, and name them with {option('id')}. If only a part of each "
                f"counts, give {option('match_ids')} too."
            )
    for own, their in product(ours, theirs):
        if _names_samples(own) or _names_samples(their):
            shared = [one for one in np.intersect1d(ours[own], theirs[their]) if not one.isdigit()]
            is_moved = np.isin(ours[own], shared) & (ours[own] != theirs[their])
            if is_moved.sum() >= max(_FEWEST_SHARED, len(is_moved) / 10) and _are_ids(ours[own]):
                raise DataError(
                    f"{title} ({own}) and {other} ({their}) share only {len(shared)} ids, such as "
                    f"{shared[0]!r}, and in other rows. Give both columns one name, and join them with "
                    f"{option('id')} and {option('common_rows')}."
                )
    return all(any(map(_are_ids, columns.values())) for columns in (ours, theirs))


def _names_samples(name: str) -> bool:
    return name == _IDS or bool(SAMPLE_NAME.fullmatch(name))


def _is_reordered(keys: Match) -> bool:
    sides = permutations((keys.ours, keys.theirs))
    ours, theirs = (list(one[pd.Index(one).isin(other)]) for one, other in sides)
    return len(ours) > len(keys.ours) / 2 and ours != theirs and sorted(ours) == sorted(theirs)


def _are_ids(column: Texts) -> bool:
    return are_distinct(column) and not is_numbering(column)
