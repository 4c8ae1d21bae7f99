"""Pair the rows of several files: by id where they have ids, and otherwise by position.

Files that are paired by position are checked for signs that they list their samples in different orders.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, listed, option
from spanfuse.io.sources.ids import SAMPLE_NAME, likely_ids
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, are_distinct, match, share_letters

Piece = Sheet | MatrixFile
"""Anything whose rows are paired with another file's."""
_IF_LONG = "A table with a row for each value is read by FILE:long=SAMPLE,FEATURE,VALUE."
_ROW_NUMBERS, _IDS = "its row numbers", "its ids"
_FEWEST_SHARED = 3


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
    _check_length(lead, first)
    known, keeps_all = np.asarray(lead.ids), allows_absent and lead is first
    rows, mismatches, by_position = [], list[str](), list[int]()
    for at, piece in enumerate(pieces):
        if not _are_comparable(piece, lead) or np.array_equal(np.asarray(piece.ids), np.asarray(lead.ids)):
            _check_length(piece, first)
            rows.append(np.arange(len(first)))
            by_position += [at] * (only_counts(piece) or not _are_comparable(piece, lead))
            continue
        # Two counts of the rows do not show which ones the shorter file lacks.
        if keeps_all and only_counts(piece) and only_counts(lead):
            _check_length(piece, lead)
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
    _check_orders(pieces, compared, by_position, None if lead.ids is None or only_counts(lead) else lead)
    return compared if mismatches else rows


def repeated_ids(title: str, ids: Sequence[str]) -> str:
    return f"{title} has the ids {listed(ids)} more than once, so rows cannot be joined. {_IF_LONG}"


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
    _refuse_affixes(piece, ids, lead, known, found)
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


def only_counts(piece: Piece) -> bool:
    """Return whether the ids merely count the rows. In a named column, they may be what Excel left of 001."""
    return is_numbering(piece.ids) and not piece.id_name


def _check_length(piece: Piece, first: Piece) -> None:
    """Refuse two pieces that differ in length. If they have ids that differ in an affix, say that."""
    if len(piece) == len(first):
        return
    for ours, theirs in product(*(_naming_columns(one, slice(None)).values() for one in (piece, first))):
        if (found := match(ours, theirs)) and share_letters(*found.example(ours, theirs)):
            _refuse_affixes(piece, ours, first, theirs, found)
    raise DataError(
        f"{piece.title} has {len(piece)} rows, but {first.title} has {len(first)}, and there are no ids in "
        f"both to join them by ({option('id')}). An array that lies on its side is turned by FILE:KEY.T, and "
        f"a table by FILE:T. {_IF_LONG}"
    )


def _refuse_affixes(piece: Piece, ours: Texts, lead: Piece, theirs: Texts, found: Match) -> None:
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


def _check_orders(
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
