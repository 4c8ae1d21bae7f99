"""Make the times of a survival study: from one column, from two columns of numbers, or from dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.survival_records import INTERVALS
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.io.features import refuse_cells
from spanfuse.io.sources.sheet import Sheet

_CLEAR_FORMS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y")
# ISO 8601 also allows a bare year or month, which is too coarse to count days from.
_SHORTEST_DATE = len("2020-1-1")


def describe_forms() -> str:
    """Return a sentence on the forms of a follow-up that has several columns."""
    return (
        f"{option('target')} takes a time, two as in {option('target', 'days_to_death,days_to_last_visit')}, "
        f"or dates as in {option('target', 'start,end')} and {option('target', 'start,death,last_seen')}. "
        "A number is never taken for a date."
    )


def merge_times(columns: Sequence[Sheet], numbers: Floats, events: Bools) -> Floats:
    """Return the first of two times for the rows with the event, and the second for the censored ones."""
    (first, second), is_known = (one.names[0] for one in columns), ~np.isnan(numbers)
    _refuse_swapped(columns, is_known[:, 1], events)
    if is_known[~events | events.all()].all(axis=1).mean() > 0.5:
        start, stop = (first, second) if np.mean(numbers[:, 0] > numbers[:, 1]) < 0.5 else (second, first)
        raise DataError(
            f"{first!r} and {second!r} look like a start and a stop, since the time of the event would be "
            f"blank in the censored rows. If each person has one row, and is at risk from {start!r} on, give "
            f"{option('target', stop)} and {option('entry', start)}. If they are dates, write them as in "
            f"2020-12-31. {INTERVALS}"
        )
    note(f"the time is {first!r} in the rows with an event, and {second!r} in the censored rows")
    if (is_odd := is_known[:, 0] & ~events).any():
        where = columns[0].where(int(is_odd.argmax()))
        warn(f"{first!r} is ignored in {counted(is_odd.sum(), 'censored row')}, the first being {where}")
    return np.where(events, numbers[:, 0], numbers[:, 1])


def count_days(columns: Sequence[Sheet], days: Floats, events: Bools) -> Floats:
    """Return the days from the first column of dates to the second or, where that is blank, to a third."""
    (start, end, *spare), spans = (one.names[0] for one in columns), days[:, 1:] - days[:, :1]
    is_filled = np.isnan(days[:, 1]) & ~np.isnan(days[:, -1])
    for column, is_early in zip(columns[1:], ((spans < 0).T & [~is_filled, is_filled]), strict=False):
        advice = f"That is before {start!r}, as in {counted(is_early.sum(), 'row')}. Name the start first, "
        refuse_cells(column, is_early, f"{advice}or mend the file.")
    if spare:
        _refuse_swapped(columns[1:], ~np.isnan(days[:, 2]), events)
    filling = "".join(f", or to {name!r} in {counted(is_filled.sum(), 'row')} without it" for name in spare)
    note(f"the time is the days from {start!r} to {end!r}{filling}")
    if (is_odd := is_filled & events).any():
        warn(
            f"{end!r} is blank in {counted(is_odd.sum(), 'row')} with an event, which is then dated by "
            f"{spare[0]!r}. The first is {columns[1].where(int(is_odd.argmax()))}."
        )
    return np.where(is_filled, spans[:, -1], spans[:, 0])


def read_dates(columns: Sequence[Sheet], texts: Texts) -> Floats:
    """Return the days since 1970, or NaN for "". All the columns together must show which is the month."""
    day_first, month_first = (
        np.column_stack([_read_in_one_form(own, forms) for own in texts.T])
        for forms in (_DAY_FIRST, _MONTH_FIRST)
    )
    days, other = sorted((day_first, month_first), key=lambda one: int(np.isnan(one).sum()))
    for column, is_wrong in zip(columns, (np.isnan(days) & (texts != "")).T, strict=True):
        advice = f"Dates must be of one form, such as 2020-12-31; {option('missing')} reads a word as a gap."
        refuse_cells(column, is_wrong, advice)
    if np.array_equal(np.isnan(days), np.isnan(other)):
        for column, differs in zip(columns, (np.abs(days - other) > 0).T, strict=True):
            refuse_cells(column, differs, "No date shows which is the month. Write them as in 2020-12-31.")
    return days


def _read_in_one_form(texts: Texts, numeric_forms: Sequence[str]) -> Floats:
    """Read a column in the form that fits the most cells. A spreadsheet may have swapped the others."""
    codes, distinct = pd.factorize(texts)
    cells = pd.Series(distinct).where(lambda own: own.str.len() >= _SHORTEST_DATE)
    clocks = ("", " %H:%M", " %H:%M:%S") if cells.str.contains(":", na=False).any() else ("",)
    forms = ["ISO8601", *(day + clock for day in (*numeric_forms, *_CLEAR_FORMS) for clock in clocks)]
    dates = max(
        (pd.to_datetime(cells, format=one, errors="coerce", utc=True) for one in forms), key=pd.Series.count
    )
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.asarray(days.iloc[codes], np.float64)


def _refuse_swapped(ends: Sequence[Sheet], has_second: Bools, events: Bools) -> None:
    """Refuse two ends of a follow-up if it is the second that only the rows with the event have."""
    if events.any() and not events.all() and has_second[events].mean() > 0.5 > has_second[~events].mean():
        names = [one.names[0] for one in ends]
        raise DataError(
            f"{names[1]!r} is known mostly for the rows with an event, so {listed(names)} seem swapped. "
            f"In {option('target')}, name the event's column before that of the last follow-up."
        )
