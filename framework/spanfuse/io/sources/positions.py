"""Check files that are paired by position for signs that they list their samples in different orders."""

from collections.abc import Mapping
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, option
from spanfuse.io.sources.ids import SAMPLE_NAME, likely_ids
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, match, share_letters

_ROW_NUMBERS, _IDS = "its row numbers", "its ids"
_FEWEST_SHARED = 3


def only_counts(piece: Any) -> bool:
    """A column with a name holds ids even if they run 1, 2, 3: they may be what Excel left of 001, 002."""
    return is_numbering(piece.ids) and not getattr(piece, "id_name", None)


def naming_columns(piece: Any, rows: Ints) -> dict[str, Texts]:
    """Whatever could name these rows of a table or matrix."""
    found = {} if piece.ids is None else {_ROW_NUMBERS if only_counts(piece) else _IDS: piece.ids}
    if isinstance(piece, Sheet):
        for name, column in likely_ids(piece.whole or piece):
            counts = is_numbering(column) and not SAMPLE_NAME.fullmatch(name)
            found[_ROW_NUMBERS if counts else name] = column
    return {name: column[rows] for name, column in found.items()}


def check_order(title: str, ours: Mapping[str, Texts], other: str, theirs: Mapping[str, Texts]) -> bool:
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
    return len(set(column)) > 0.9 * len(column) and not is_numbering(column)
