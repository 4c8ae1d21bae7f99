"""Pair the rows of several files: by id where they have ids, and otherwise by position."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note, warn
from spanfuse.errors import DataError, listed, option
from spanfuse.io.sources.positions import (
    IF_LONG,
    Piece,
    check_length,
    check_orders,
    only_counts,
    refuse_affixes,
)
from spanfuse.io.sources.spellings import Match, match


def join_rows(
    pieces: Sequence[Piece], keeps_common: bool, allows_absent: bool, first_picks: bool = False
) -> list[Ints]:
    """Return each piece's rows in the order of the first piece's, with -1 for one that it lacks.

    With `first_picks`, the others may have further rows, as a matrix of old and new samples has.
    """
    if keeps_common and allows_absent:
        raise DataError(f"{option('common_rows')} cannot go with {option('allow_absent')}.")
    # The lead is the piece whose ids the others are joined to: the first, or else one that has real ids.
    first, lead = pieces[0], min(pieces, key=lambda piece: (piece.ids is None, only_counts(piece)))
    lead = first if _are_comparable(first, lead) else lead
    check_length(lead, first)
    known, keeps_all = np.asarray(lead.ids), allows_absent and lead is first
    rows, mismatches, by_position = [], list[str](), list[int]()
    for at, piece in enumerate(pieces):
        if not _are_comparable(piece, lead) or np.array_equal(np.asarray(piece.ids), np.asarray(lead.ids)):
            check_length(piece, first)
            rows.append(np.arange(len(first)))
            by_position += [at] * (only_counts(piece) or not _are_comparable(piece, lead))
            continue
        # Two counts of the rows do not show which ones the shorter file lacks.
        if keeps_all and only_counts(piece) and only_counts(lead):
            check_length(piece, lead)
        own = _rows_by_id(piece, lead, known, few_will_do=keeps_all)
        spare = np.setdiff1d(np.arange(len(piece)), own)
        if not keeps_all:
            mismatches += _lacked(lead, own < 0, piece)
            mismatches += [] if first_picks and lead is first else _lacked(piece, spare, lead)
        elif first_picks:
            for left_out in _lacked(piece, spare, lead):
                note(left_out, "left out")
        else:
            known, own = np.r_[known, np.asarray(piece.ids)[spare]], np.r_[own, spare]
        if lead is not first and not mismatches:
            raise DataError(
                f"{lead.title} and {piece.title} have their rows in different orders, and {first.title} has "
                "no ids to show which order its own are in. Give it a column of them."
            )
        rows.append(own)
    rows = [np.pad(own, (0, max(map(len, rows)) - len(own)), constant_values=-1) for own in rows]
    is_common = np.min(rows, axis=0) >= 0
    if mismatches and not (keeps_common and is_common.any()):
        raise _mismatch_error(mismatches, int(is_common.sum()), may_be_absent=lead is first)
    for mismatch in mismatches:
        note(mismatch, "left out")
    if keeps_all and not is_common.all():
        _check_overlap(pieces, rows, is_training=not first_picks)
    compared = [own[is_common if is_common.any() else own >= 0] for own in rows]
    check_orders(pieces, compared, by_position, None if lead.ids is None or only_counts(lead) else lead)
    return compared if mismatches else rows


def repeated_ids(title: str, ids: Sequence[str]) -> str:
    return f"{title} has the ids {listed(ids)} more than once, so rows cannot be joined. {IF_LONG}"


def _are_comparable(one: Piece, other: Piece) -> bool:
    """Return whether both have ids to join by. A count of the rows is no match for unrelated ids."""
    if one.ids is None or other.ids is None:
        return False
    n_counts = only_counts(one) + only_counts(other)
    if len(one) != len(other) or not n_counts:
        return True
    return bool(one.ids[0] == other.ids[0]) if n_counts == 2 else not set(one.ids).isdisjoint(other.ids)


def _rows_by_id(piece: Piece, lead: Piece, known: Texts, few_will_do: bool) -> Ints:
    """Return the piece's row for each `known` id, or -1. Ids may differ in their spelling."""
    ids = np.asarray(piece.ids)
    # The lead's ids may repeat, as a patient's does for each sample, but blank ones name no patient.
    if "" in ids and np.sum(known == "") > 1:
        raise DataError(repeated_ids(lead.title, [""]))
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise DataError(repeated_ids(piece.title, repeated))
    if only_counts(piece) != only_counts(lead) and not (piece.id_name or lead.id_name):
        warn(
            f"{piece.title} and {lead.title} are joined by their row numbers. If one's were counted anew, "
            "as by reset_index, that is wrong: save both without them."
        )
    found = match(ids, known, few_will_do=few_will_do) or Match(ids, known)
    refuse_affixes(piece, ids, lead, known, found)
    if found.cause:
        example = "its {!r} and {!r} of ".format(*found.example(ids, known)) + lead.title
        note(f"ids that differ only in {found.cause} are joined, such as {example}", piece.title)
    return np.asarray(pd.Index(found.ours).get_indexer(found.theirs))


def _lacked(piece: Piece, rows: Ints | Bools, other: Piece) -> list[str]:
    """Say that the `other` lacks these rows of the piece, if there are any."""
    ids = np.asarray(piece.ids)[rows]
    return [f"{len(ids)} of {piece.title} not in {other.title}: {listed(ids, most=20)}"] if len(ids) else []


def _mismatch_error(mismatches: list[str], n_common: int, may_be_absent: bool) -> DataError:
    advice = f"{option('common_rows')} keeps the {n_common} that all have." if n_common else "None is in all."
    advice += f" If the others really lack a view, {option('allow_absent')} keeps them too." * may_be_absent
    advice += "" if n_common else f" {_if_unrelated()}"
    return DataError("\n  ".join(["The files do not describe the same rows.", *mismatches, advice]))


def _check_overlap(pieces: Sequence[Piece], rows: list[Ints], is_training: bool) -> None:
    """Refuse a file that shares no id with another. A few new rows may all lack a view, which only warns."""
    is_listed = np.array(rows) >= 0
    for at in np.flatnonzero(~is_listed[:, is_listed.sum(axis=0) > 1].any(axis=1))[-1:].tolist():
        examples = listed(np.asarray(pieces[at].ids), most=3)
        message = f"{pieces[at].title} shares no id with the other files: it has {examples}."
        if is_training:
            raise DataError(f"{message} {_if_unrelated()}")
        warn(message)


def _if_unrelated() -> str:
    return (
        f"FILE:T turns a table with its features in rows. {option('match_ids')} joins by a part of each id."
    )
