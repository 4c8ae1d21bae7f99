"""Warnings that the data may not be what the user takes it for."""

import re

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Texts
from spanfuse.core.notes import warn
from spanfuse.data.pairwise import is_symmetric
from spanfuse.data.text_columns import MOST_CATEGORIES
from spanfuse.data.words import alike, are_dates
from spanfuse.errors import listed, option
from spanfuse.io.rows import Rows
from spanfuse.io.sources.ids import ID_NAME
from spanfuse.io.sources.sheet import Sheet

_FEWEST_ROWS, _SAMPLE_ROWS = 10, 200
_LABEL = re.compile("labels?|target|class|diagnosis|subtype|outcome", re.IGNORECASE)
_ENDPOINT = "os|dfs|pfs|rfs|dss|efs|dfi|pfi|dmfs|tte|fu|surv(ival)?|follow ?up|death|event"
_UNIT = "time|days?|weeks?|months?|years?"
_FOLLOW_UP = re.compile(
    rf"\b({_ENDPOINT}) ?({_UNIT})\b|\b({_UNIT}) (to|until|of) (last )?({_ENDPOINT}|relapse|recurrence)\b|"
    r"^(survival|overall survival|follow ?up|tte)$"
)
_OUTCOME = re.compile(r"\b(status|event|dead|death|died|censor(ed)?)\b")


def warn_of_rows(rows: Rows) -> None:
    """Warn of doubtful features, and of a follow-up that lacks its event."""
    for sheet in rows.tables.values():
        _warn_of_columns(sheet.present())
    if "target" not in rows.columns:
        for name in (name for own in rows.tables.values() for name in own.names if _LABEL.fullmatch(name)):
            warn(
                f"the column {name!r} is a feature. If it holds known labels, give it as {option('target')}."
            )
    elif not rows.status:
        _warn_of_follow_up(rows)


def _warn_of_columns(sheet: Sheet) -> None:
    """Warn of features that look like ids or dates, and of categories that are too many or alike."""
    like_an_id = f"looks like an id, and is used as a feature. Give it to {option('id')} or {option('drop')}."
    are_whole = np.all(sheet.cells.numbers[:_SAMPLE_ROWS] % 1 == 0, axis=0) & (len(sheet) > _FEWEST_ROWS)
    for at, name in enumerate(sheet.names):
        title = f"{sheet.title}: the column {name!r}"
        if name in sheet.nominal:
            distinct = set(texts := sheet.cells.column(at)[~sheet.cells.gaps[:, at]])
            if are_dates(texts):
                advice = f"Give it to {option('time')} or {option('drop')}."
                warn(f"{title} holds dates, which as a feature are mere categories. {advice}")
            elif len(distinct) > max(0.9 * len(texts), _FEWEST_ROWS):
                warn(f"{title} {like_an_id} For an encoder of texts or paths, give it to {option('text')}.")
            elif len(distinct) > MOST_CATEGORIES:
                warn(f"{title} has {len(distinct)} categories; the {MOST_CATEGORIES} commonest are used.")
            else:
                for same in alike(distinct):
                    warn(f"{title} has separate categories {listed(same)}.")
        elif are_whole[at] and _are_serial_numbers(name, sheet.cells.numbers[:, at]):
            warn(f"{title} {like_an_id}")


def _are_serial_numbers(name: str, values: Floats) -> bool:
    """Return whether whole numbers are distinct, and also count, rise or have an id's name."""
    return all(len(pd.unique(own)) == len(own) for own in (values[:_SAMPLE_ROWS], values)) and bool(
        np.ptp(values) < 1.5 * len(values) or np.all(np.diff(values) > 0) or ID_NAME.fullmatch(name)
    )


def warn_of_square(sheet: Sheet) -> None:
    """Warn of a table that looks like a matrix of its rows against themselves."""
    has_labels = len(sheet.names) == len(sheet) + 1 and sheet.cells.words[:, 0].all()
    has_own_names = (
        sheet.ids is not None and len(sheet) == len(sheet.names) and {*sheet.ids} == {*sheet.names}
    )
    if len(sheet) > 2 and (has_own_names or is_symmetric(sheet.cells.numbers[:, int(has_labels) :])):
        warn(
            f"{sheet.title} is a square matrix of its rows against themselves, and is read as a table. "
            f"Give it to {option('similarity')} or {option('dissimilarity')}."
        )


def warn_of_labels(title: str, labels: Texts) -> None:
    """Warn of classes whose labels differ only in spelling."""
    for same in alike(set(labels)):
        merge = option("relabel", dict.fromkeys(same[1:], same[0]))
        warn(f"{title}: the labels {listed(same)} are separate classes. To merge them: {merge}")


def _warn_of_follow_up(rows: Rows) -> None:
    """Warn of a follow-up that was given without its event, as far as the columns' names tell."""
    target, advice = rows.column("target"), f"For survival, give {option('target')} and {option('event')}."
    name = _words(target.names[0])
    features = (_words(one) for sheet in rows.tables.values() for one in sheet.names)
    is_status = _OUTCOME.search(name) and len(set(target.cells.column(0))) == 2
    if "time" in rows.columns and (
        _FOLLOW_UP.search(_words(time := rows.column("time").names[0])) or is_status
    ):
        warn(
            f"{option('time')} {time!r} looks like a follow-up. {option('time')} only orders the folds, so "
            f"censored rows count as free of the event, and the scores mean little. {advice}"
        )
    elif _FOLLOW_UP.search(name) or (re.fullmatch(_UNIT, name) and any(map(_OUTCOME.search, features))):
        warn(f"the target {target.names[0]!r} looks like a follow-up, which may be censored. {advice}")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower()).strip()
