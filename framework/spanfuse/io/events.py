"""A survival target from files: its times, events and strata."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.follow_up import (
    as_events,
    may_mark_censoring,
    names_an_event,
    records,
    refuse_selective_gaps,
)
from spanfuse.errors import DataError, choices, counted, listed
from spanfuse.io import targets
from spanfuse.io.sources.sheet import Sheet

_ENDPOINT = "os|dfs|pfs|rfs|dss|efs|dfi|pfi|dmfs|tte|fu|surv(ival)?|follow ?up|death|event"
_UNIT = "time|days?|weeks?|months?|years?"
_FOLLOW_UP = re.compile(
    rf"\b({_ENDPOINT}) ?({_UNIT})\b|\b({_UNIT}) (to|until|of) (last )?({_ENDPOINT}|relapse|recurrence)\b|"
    r"^(survival|overall survival|follow ?up|tte)$"
)
_OUTCOME = re.compile(r"\b(status|event|dead|death|died|censor(ed)?)\b")
_HOW = "For survival, give --target TIME --event COLUMN."


def event_column(text: str | None) -> str | None:
    """From --event, which may go on to name the values that are events."""
    return text and text.partition("=")[0]


def with_known_events(labels: Texts, columns: Mapping[str, Sheet]) -> Texts:
    """The times as typed, with "" also where the event is a gap."""
    if "event" not in columns:
        return labels
    cells = columns["event"].cells
    refuse_selective_gaps(labels == "", pd.Series(cells.column(0)).mask(cells.gaps[:, 0]))
    return np.where(cells.gaps[:, 0], "", labels)


def as_survival(time: Floats, columns: Mapping[str, Sheet], flag: str) -> NDArray[Any]:
    column = columns["target"]
    if (time < 0).any():
        typed = column.cells.column(0)[(time < 0).argmax()]
        targets.refuse(
            column,
            time < 0,
            f"Times cannot be negative, as in {counted(int(np.sum(time < 0)), 'row')}. Mend the file, or "
            f"drop such a row with --relabel={typed}= or set it to 0 with --relabel={typed}=0.",
        )
    strata = targets.as_groups(columns["strata"], "stratum") if "strata" in columns else None
    return records(time, _events(columns["event"], flag.partition("=")[2]), strata)


def about_follow_up(columns: Mapping[str, Sheet], features: Iterable[str]) -> Iterator[str]:
    """Warn of a follow-up that was given without its event, as far as the columns' names tell."""
    names = {role: column.names[0] for role, column in columns.items()}
    if "event" in names:
        return
    if "time" in names and (_FOLLOW_UP.search(_words(names["time"])) or _is_status(columns["target"])):
        yield (
            f"--time {names['time']!r} looks like a follow-up. --time only orders the folds, so censored "
            f"rows count as free of the event, and the scores mean little. {_HOW}"
        )
    elif _FOLLOW_UP.search(_words(names["target"])) or (
        re.fullmatch(_UNIT, _words(names["target"])) and any(_OUTCOME.search(_words(one)) for one in features)
    ):
        yield f"the target {names['target']!r} looks like a follow-up, which may be censored. {_HOW}"


def _events(column: Sheet, chosen: str) -> Bools:
    typed, name = column.cells.column(0), column.names[0]
    advice = f"Name the values that are events, as in --event {name}=VALUE. --missing drops an unknown one."
    if chosen:
        wanted = [chosen] if chosen in typed else chosen.split(",")
        for value in set(wanted) - set(typed):
            raise DataError(f"--event: {name!r} has no value {value!r}. {choices(value, sorted(set(typed)))}")
        events = np.isin(typed, wanted)
        if doubtful := sorted(filter(names_an_event, set(typed[~events]))):
            warn(f"--event: {listed(doubtful)} in {name!r} is taken as censored, though it names an event.")
    elif may_mark_censoring(name, typed):
        raise DataError(f"--event: {name!r} may mark the events or the censored rows. {advice}")
    else:
        events = as_events(typed, advice)
    sides = [(typed[events], "an event"), (typed[~events], "censored")]
    ways = (
        f"{listed(sorted(set(own)))} is {way} ({counted(len(own), 'row')})" for own, way in sides if len(own)
    )
    note(f"--event: in {name!r}, {', and '.join(ways)}")
    return events


def _is_status(column: Sheet) -> bool:
    return bool(_OUTCOME.search(_words(column.names[0]))) and len(set(column.cells.column(0))) == 2


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower()).strip()
