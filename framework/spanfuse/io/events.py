"""Which rows of a survival study had the event."""

import numpy as np

from spanfuse.core.arrays import Bools
from spanfuse.core.notes import note, warn
from spanfuse.data.follow_up import as_events, may_mark_censoring, names_an_event
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.io.sources.sheet import Sheet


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
