"""Pair the rows of several files: by id where they have ids, and otherwise by position."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from spanfuse.arrays import Ints, Texts
from spanfuse.errors import DataError, listed


class Piece(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def ids(self) -> Texts | None: ...

    def __len__(self) -> int: ...


def joined(
    pieces: Sequence[Piece], keeps_common: bool, assume: Callable[[str, str], None], first_picks: bool = False
) -> list[Ints]:
    """For each piece, its rows in the order of the first piece's.

    With `first_picks`, the others may have further rows, as a matrix of old and new samples has.
    """
    first = pieces[0]
    named = [piece for piece in pieces if piece.ids is not None]
    lead = next((piece for piece in named if not only_counts(piece)), named[0] if named else first)
    lead = first if first.ids is not None and not _are_unrelated(first, lead) else lead
    _check_length(lead, first)
    rows, mismatches = [], []
    for piece in pieces:
        if piece.ids is None or lead.ids is None or _are_unrelated(piece, lead):
            _check_length(piece, first)
            rows.append(np.arange(len(first)))
            if named and piece is not lead and not only_counts(lead):
                assume(
                    "warning",
                    f"{piece.title} has none of the ids of {lead.title}, so their rows are taken to be in "
                    "the same order. If it has a column of ids, name that with --id.",
                )
        elif np.array_equal(piece.ids, lead.ids):
            rows.append(np.arange(len(first)))
        else:
            rows.append(_by_id(piece, lead))
            mismatches += _mismatches(piece, lead, first_picks and lead is first)
            if lead is not first and not mismatches:
                raise DataError(
                    f"{lead.title} and {piece.title} have their rows in different orders, and "
                    f"{first.title} has no ids to show which order its own are in. Give it a column of them."
                )
    is_common = np.min(rows, axis=0) >= 0
    if mismatches and not (keeps_common and is_common.any()):
        advice = (
            f"--common-rows keeps the {is_common.sum()} that all have."
            if is_common.any()
            else "None is in all."
        )
        raise DataError("\n  ".join(["The files do not describe the same rows.", *mismatches, advice]))
    for mismatch in mismatches:
        assume("left out", mismatch)
    return [own[is_common] for own in rows]


def is_numbering(ids: Texts | None) -> bool:
    """Whether these merely count the rows, as pandas does from 0 and R from 1."""
    if ids is None or ids[0] not in ("0", "1"):
        return False
    return all(one == str(at) for at, one in enumerate(ids, int(ids[0])))


def _are_unrelated(one: Piece, other: Piece) -> bool:
    """Mere numbering says nothing against names, nor against numbering that starts elsewhere."""
    if one.ids is None or other.ids is None or len(one) != len(other):
        return False
    counts = [only_counts(piece) for piece in (one, other)]
    if all(counts):
        return bool(one.ids[0] != other.ids[0])
    return any(counts) and set(one.ids).isdisjoint(other.ids)


def only_counts(piece: Piece) -> bool:
    """A column with a name holds ids even if they run 1, 2, 3: they may be what Excel left of 001, 002."""
    return is_numbering(piece.ids) and not getattr(piece, "id_name", None)


def _check_length(piece: Piece, first: Piece) -> None:
    if len(piece) != len(first):
        raise DataError(
            f"{piece.title} has {len(piece)} rows, but {first.title} has {len(first)}, and there are "
            "no ids in both to join them by (--id). An array that lies on its side is turned by FILE:KEY.T."
        )


def _by_id(piece: Piece, lead: Piece) -> Ints:
    for one in (lead, piece):
        if repeated := [name for name, count in Counter(one.ids).items() if count > 1]:
            raise DataError(
                f"{one.title} has the ids {listed(repeated)} more than once, so rows cannot be joined."
            )
    rows: Ints = pd.Index(piece.ids).get_indexer(lead.ids)
    return rows


def _mismatches(piece: Piece, lead: Piece, lead_picks: bool) -> list[str]:
    found = []
    for has, lacks in [(lead, piece)] if lead_picks else [(lead, piece), (piece, lead)]:
        only = pd.Index(has.ids).difference(pd.Index(lacks.ids), sort=False)
        if len(only):
            found.append(f"{len(only)} of {has.title} not in {lacks.title}: {listed(only, most=20)}")
    return found
