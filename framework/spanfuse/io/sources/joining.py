"""Pair the rows of several files: by id where they have ids, and otherwise by position."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product
from typing import Protocol

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.core.notes import warn
from spanfuse.errors import DataError, listed, option
from spanfuse.io.sources.positions import check_order, naming_columns, only_counts
from spanfuse.io.sources.spellings import Match, match, share_letters

_IF_LONG = "A table with a row for each value is read by FILE:long=SAMPLE,FEATURE,VALUE."


class Piece(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def ids(self) -> Texts | None: ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class _Roster:
    """The ids of one piece, and then those that only others have."""

    title: str
    ids: Texts
    id_name: str | None

    def __len__(self) -> int:
        return len(self.ids)


def joined(
    pieces: Sequence[Piece],
    keeps_common: bool,
    allows_absent: bool,
    assume: Callable[[str, str], None],
    first_picks: bool = False,
) -> list[Ints]:
    """For each piece, its rows in the order of the first piece's, with -1 for one that it lacks.

    With `first_picks`, the others may have further rows, as a matrix of old and new samples has.
    """
    if keeps_common and allows_absent:
        raise DataError(f"{option('common_rows')} cannot go with {option('allow_absent')}.")
    first = pieces[0]
    named = [piece for piece in pieces if piece.ids is not None]
    lead = next((piece for piece in named if not only_counts(piece)), named[0] if named else first)
    lead = first if first.ids is not None and not _are_unrelated(first, lead) else lead
    _check_length(lead, first)
    rows, mismatches, by_position = [], [], set()
    roster = _Roster(lead.title, np.asarray(lead.ids), getattr(lead, "id_name", None))
    for at, piece in enumerate(pieces):
        if piece.ids is None or lead.ids is None or _are_unrelated(piece, lead):
            _check_length(piece, first)
            rows.append(np.arange(len(first)))
            by_position.add(at)
        elif np.array_equal(piece.ids, lead.ids):
            rows.append(np.arange(len(first)))
            by_position |= {at} if only_counts(piece) else set()
        elif allows_absent and lead is first:
            # Two counts of the rows do not show which ones the shorter file lacks.
            if only_counts(piece) and only_counts(lead):
                _check_length(piece, lead)
            keys = _keys(piece, roster, assume, few_will_do=True)
            others = np.asarray(piece.ids)[~pd.Index(keys.ours).isin(keys.theirs)]
            own = pd.Index(keys.ours).get_indexer(keys.theirs)
            if not first_picks:
                roster = replace(roster, ids=np.r_[roster.ids, others])
                own = np.r_[own, np.setdiff1d(np.arange(len(piece)), own)]
            elif len(others):
                assume("left out", f"{len(others)} of {piece.title} not in {lead.title}: {listed(others)}")
            rows.append(own)
        else:
            keys = _keys(piece, lead, assume)
            rows.append(pd.Index(keys.ours).get_indexer(keys.theirs))
            mismatches += _mismatches(piece, lead, keys, first_picks and lead is first)
            if lead is not first and not mismatches:
                raise DataError(
                    f"{lead.title} and {piece.title} have their rows in different orders, and "
                    f"{first.title} has no ids to show which order its own are in. Give it a column of them."
                )
    n_rows = max(map(len, rows))
    rows = [np.pad(own, (0, n_rows - len(own)), constant_values=-1) for own in rows]
    is_common = np.min(rows, axis=0) >= 0
    if allows_absent and not mismatches and not is_common.all():
        _check_overlap(pieces, rows, assume if first_picks else None)
    if mismatches and not (keeps_common and is_common.any()):
        advice = (
            f"{option('common_rows')} keeps the {is_common.sum()} that all have."
            if is_common.any()
            else "None is in all."
        )
        if lead is first:
            advice += f" If the others really lack a view, {option('allow_absent')} keeps them too."
        if not is_common.any():
            advice += f" {_if_unrelated()}"
        raise DataError("\n  ".join(["The files do not describe the same rows.", *mismatches, advice]))
    for mismatch in mismatches:
        assume("left out", mismatch)
    common = [own[is_common] for own in rows]
    has_ids = lead.ids is not None and not only_counts(lead)
    compared = common if is_common.any() else [own[own >= 0] for own in rows]
    for piece, other in _unconfirmed(pieces, compared, by_position, lead if has_ids else None):
        warn(
            f"{piece.title} has none of the ids of {other.title}, so their rows are taken to be in the same "
            f"order. If it has a column of ids, name that with {option('id')}.",
        )
    return common if mismatches else rows


def _check_overlap(
    pieces: Sequence[Piece], rows: list[Ints], assume: Callable[[str, str], None] | None
) -> None:
    """A file that shares no id with another is a mistake, though a few new rows may all lack a view."""
    is_shared = np.sum(np.array(rows) >= 0, axis=0) > 1
    for piece, own in list(zip(pieces, rows, strict=True))[::-1]:
        if not np.any(is_shared & (own >= 0)):
            examples = listed(np.asarray(piece.ids), most=3)
            message = f"{piece.title} shares no id with the other files: it has {examples}."
            if assume is None:
                raise DataError(f"{message} {_if_unrelated()}")
            warn(message)
            return


def _unconfirmed(
    pieces: Sequence[Piece], rows: list[Ints], by_position: Collection[int], lead: Piece | None
) -> list[tuple[Piece, Piece]]:
    """The pieces that are paired by position though there are ids, each with a piece that has those."""
    columns = cache(lambda at: naming_columns(pieces[at], rows[at]))
    files = [(getattr(piece, "whole", None) or piece).title for piece in pieces]
    unrelated = {
        to: pieces[at]
        for at, to in combinations(range(len(pieces)), 2)
        if (at in by_position or to in by_position)
        and files[at] != files[to]
        and len(rows[at]) == len(rows[to])
        and check_order(files[at], columns(at), files[to], columns(to))
    }
    others = unrelated if lead is None else dict.fromkeys(sorted(by_position), lead)
    return [(pieces[at], other) for at, other in others.items()]


def _are_unrelated(one: Piece, other: Piece) -> bool:
    """Mere numbering says nothing against names, nor against numbering that starts elsewhere."""
    if one.ids is None or other.ids is None or len(one) != len(other):
        return False
    counts = [only_counts(piece) for piece in (one, other)]
    if all(counts):
        return bool(one.ids[0] != other.ids[0])
    return any(counts) and set(one.ids).isdisjoint(other.ids)


def _check_length(piece: Piece, first: Piece) -> None:
    if len(piece) != len(first):
        columns = (naming_columns(one, np.arange(len(one))).values() for one in (piece, first))
        for ours, theirs in product(*columns):
            if (found := match(ours, theirs)) and share_letters(*found.example(ours, theirs)):
                _refuse_affixes(piece, ours, first, theirs, found)
        raise DataError(
            f"{piece.title} has {len(piece)} rows, but {first.title} has {len(first)}, and there are no ids "
            f"in both to join them by ({option('id')}). An array that lies on its side is turned by "
            f"FILE:KEY.T, and a table by FILE:T. {_IF_LONG}"
        )


def repeated_ids(title: str, ids: Sequence[str]) -> str:
    return f"{title} has the ids {listed(ids)} more than once, so rows cannot be joined. {_IF_LONG}"


def _keys(piece: Piece, lead: Piece, assume: Callable[[str, str], None], few_will_do: bool = False) -> Match:
    """What to join on: the ids as typed or, if that is all they differ in, in one spelling."""
    # The lead's ids may repeat, as a patient's does for each sample, but blank ones name no patient.
    if "" in np.asarray(piece.ids) and Counter(lead.ids)[""] > 1:
        raise DataError(repeated_ids(lead.title, [""]))
    if repeated := [name for name, count in Counter(piece.ids).items() if count > 1]:
        raise DataError(repeated_ids(piece.title, repeated))
    if only_counts(piece) != only_counts(lead) and not any(
        getattr(one, "id_name", None) for one in (piece, lead)
    ):
        warn(
            f"{piece.title} and {lead.title} are joined by their row numbers. If one's were counted anew, "
            "as by reset_index, that is wrong: save both without them.",
        )
    ours, theirs = np.asarray(piece.ids), np.asarray(lead.ids)
    found = match(ours, theirs, few_will_do=few_will_do) or Match(ours, theirs)
    _refuse_affixes(piece, ours, lead, theirs, found)
    if found.cause:
        example = "its {!r} and {!r} of ".format(*found.example(ours, theirs)) + lead.title
        assume(piece.title, f"ids that differ only in {found.cause} are joined, such as {example}")
    return found


def _refuse_affixes(piece: Piece, ours: Texts, lead: Piece, theirs: Texts, found: Match) -> None:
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


def _mismatches(piece: Piece, lead: Piece, keys: Match, lead_picks: bool) -> list[str]:
    sides = [(lead, keys.theirs, piece, keys.ours), (piece, keys.ours, lead, keys.theirs)]
    found = []
    for has, own, lacks, other in sides[: 1 if lead_picks else 2]:
        if len(only := np.asarray(has.ids)[~pd.Index(own).isin(other)]):
            found.append(f"{len(only)} of {has.title} not in {lacks.title}: {listed(only, most=20)}")
    return found


def _if_unrelated() -> str:
    return (
        f"A table with its features in rows is turned by FILE:T, and {option('match_ids')} joins by a "
        "part of each id."
    )
