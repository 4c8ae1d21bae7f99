"""Which rows of a survival study had the event, and of which cause."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.survival_records import (
    as_events,
    as_records,
    list_causes,
    may_mark_censoring,
    means_censored,
    names_an_event,
)
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.io.features import refuse_cells
from spanfuse.io.sources.sheet import Sheet


def read_events(column: Sheet, chosen: str) -> Bools:
    """Return whether each row had the event. `chosen` may name the values that mean so."""
    typed, name, flag = column.cells.column(0), column.names[0], option("event")
    advice = (
        f"Name the values that are events, as in {option('event', f'{name}=VALUE')}. "
        f"{option('missing')} drops an unknown one."
    )
    if chosen:
        events = _find_chosen(column, chosen, flag)
    elif may_mark_censoring(name, typed):
        raise DataError(f"{flag}: {name!r} may mark the events or the censored rows. {advice}")
    else:
        events = as_events(typed, advice)
    _note_meanings(flag, name, [(typed[events], "an event"), (typed[~events], "censored")])
    return events


def read_causes(column: Sheet, chosen: str) -> NDArray[Any]:
    """Return each row's cause, or 0 or "" if it is censored. `chosen` may name the values that are causes."""
    typed, name, flag = column.cells.column(0), column.names[0], option("cause")
    advice = f"Name the values that are causes, as in {option('cause', f'{name}=A,B')}."
    is_named = _find_chosen(column, chosen, flag) if chosen else np.ones(len(typed), bool)
    numbers = column.cells.numbers[:, 0]
    refuse_cells(column, is_named & ((numbers < 0) | (numbers % 1 > 0)), f"Number them from 1. {advice}")
    cells = typed if np.isnan(numbers[is_named]).any() else numbers
    for value in filter(means_censored, set(typed[is_named]) if chosen else ()):
        raise DataError(f"{flag}: {value!r} means censored, and cannot be a cause. Rename it.")
    y = {"time": np.ones(len(typed)), "cause": np.where(is_named, cells, 0)}
    causes = as_records(y | {"event": is_named} if chosen else y)
    if causes["event"].all():
        warn(f"{flag}: no value of {name!r} is 0 or a word for censoring, so each is a cause. {advice}")
    kinds = [typed[causes["cause"] == cause] for cause in list_causes(causes)]
    _note_meanings(flag, name, [*((own, "a cause") for own in kinds), (typed[~causes["event"]], "censored")])
    return np.asarray(causes["cause"])


def _find_chosen(column: Sheet, chosen: str, flag: str) -> Bools:
    """Return whether each row has one of the values that the user named."""
    typed, name = column.cells.column(0), column.names[0]
    wanted = [chosen] if chosen in typed else chosen.split(",")
    for value in set(wanted) - set(typed):
        raise DataError(f"{flag}: {name!r} has no value {value!r}. {choices(value, sorted(set(typed)))}")
    events = np.isin(typed, wanted)
    if doubtful := sorted(filter(names_an_event, set(typed[~events]))):
        warn(f"{flag}: {listed(doubtful)} in {name!r} is taken as censored, though it names an event.")
    return events


def _note_meanings(flag: str, name: str, meanings: list[tuple[Texts, str]]) -> None:
    ways = [
        f"{listed(sorted(set(own)))} is {way} ({counted(len(own), 'row')})"
        for own, way in meanings
        if len(own)
    ]
    note(f"{flag}: in {name!r}, {', and '.join(filter(None, [', '.join(ways[:-1]), ways[-1]]))}")
