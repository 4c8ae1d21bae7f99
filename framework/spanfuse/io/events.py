"""Which rows of a survival study had the event, and whether a column looks like a follow-up."""

import re

import numpy as np

from spanfuse.core.arrays import Bools
from spanfuse.core.notes import note, warn
from spanfuse.data.follow_up import as_events, may_mark_censoring, names_an_event
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet

_ENDPOINT = "os|dfs|pfs|rfs|dss|efs|dfi|pfi|dmfs|tte|fu|surv(ival)?|follow ?up|death|event"
_UNIT = "time|days?|weeks?|months?|years?"
_FOLLOW_UP = re.compile(
    rf"\b({_ENDPOINT}) ?({_UNIT})\b|\b({_UNIT}) (to|until|of) (last )?({_ENDPOINT}|relapse|recurrence)\b|"
    r"^(survival|overall survival|follow ?up|tte)$"
)
_OUTCOME = re.compile(r"\b(status|event|dead|death|died|censor(ed)?)\b")


def read_events(column: Sheet, chosen: str) -> Bools:
    """Return whether each row had the event. `chosen` may name the values that mean so."""
    typed, name, flag = column.cells.column(0), column.names[0], option("event")
    advice = (
        f"Name the values that are events, as in {option('event', f'{name}=VALUE')}. "
        f"{option('missing')} drops an unknown one."
    )
    if chosen:
        wanted = [chosen] if chosen in typed else chosen.split(",")
        for value in set(wanted) - set(typed):
            raise DataError(f"{flag}: {name!r} has no value {value!r}. {choices(value, sorted(set(typed)))}")
        events = np.isin(typed, wanted)
        if doubtful := sorted(filter(names_an_event, set(typed[~events]))):
            warn(f"{flag}: {listed(doubtful)} in {name!r} is taken as censored, though it names an event.")
    elif may_mark_censoring(name, typed):
        raise DataError(f"{flag}: {name!r} may mark the events or the censored rows. {advice}")
    else:
        events = as_events(typed, advice)
    sides = [(typed[events], "an event"), (typed[~events], "censored")]
    ways = [
        f"{listed(sorted(set(own)))} is {way} ({counted(len(own), 'row')})" for own, way in sides if len(own)
    ]
    note(f"{flag}: in {name!r}, {', and '.join(ways)}")
    return events


def warn_of_follow_up(rows: Rows) -> None:
    """Warn of a follow-up that was given without its event, as far as the columns' names tell."""
    if "event" in rows.columns:
        return
    target, advice = (
        rows.column("target"),
        f"For survival, give {option('target', 'TIME')} {option('event', 'COLUMN')}.",
    )
    name, features = (
        _words(target.names[0]),
        (_words(one) for sheet in rows.tables.values() for one in sheet.names),
    )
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
