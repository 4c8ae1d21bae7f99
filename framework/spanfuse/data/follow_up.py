"""Check a survival target: for each row a time, and whether the event was seen then."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools
from spanfuse.errors import DataError, listed

_TIME = re.compile("time|duration|surv|days|months|years|^t$", re.IGNORECASE)
# For the event and for censoring: values that merely answer the column's name, and words that need no name.
_YES, _NO = re.compile(r"1(\.0*)?|t(rue)?|y(es)?"), re.compile(r"0(\.0*)?|f(alse)?|no?")
_HAPPENED = re.compile(
    r"dead|deceased|died|death|event|failure|(relaps(e|ed)|recur(red|rence)|progress(ed|ion))(/progressed)?"
)
_CENSORED = re.compile(
    r"alive|living|censor(ed)?|no[ _-]?(event|relapse|recurrence|progression)|"
    r"(disease|event|relapse|progression)[ _-]?free"
)
_MAY_MEAN_NO_EVENT = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|free$|^no[ _.-]", re.IGNORECASE)
# In scikit-survival's own data sets, these fields are true for an event.
_EVENT_FIELDS = ("cens", "censor", "censor_d")
_FORM = "Give y as a DataFrame with the columns `time` and `event`, or as scikit-survival's records."
INTERVALS = (
    "Rows of start and stop times are not handled. Give one row for each person: the whole follow-up as "
    "the time, its last event, and the features as they were at its start."
)
# Rows with one value of the event may keep their time this much less often than the others do.
_LEAST_KEPT = 0.75


def looks_like_survival(y: Any) -> bool:
    """Two named columns, of which one has two values and the other is called a time; or pairs of those."""
    first = y[0] if isinstance(y, list) and y else None
    if isinstance(first, tuple):
        return sorted(np.asarray(one).dtype.kind for one in first) == ["b", "f"]
    fields = getattr(getattr(y, "dtype", None), "names", None)
    names = list(fields or getattr(y, "columns", y if isinstance(y, Mapping) else ()))
    if {"time", "event"} <= {str(name).lower() for name in names}:
        return True
    if len(names) != 2:
        return False
    others = [name for name in names if len(set(np.asarray(y[name]).ravel())) > 2]
    return len(others) == 1 and bool(_TIME.search(str(others[0])) or (fields and y.dtype[0].kind == "b"))


def refuse_survival(y: Any) -> None:
    """Records of an event and a time would be learned as a class for each row, or as two quantities."""
    if looks_like_survival(y):
        raise DataError("y looks like a survival target, an event and a time. Learn it with Survival.")
    if names := getattr(getattr(y, "dtype", None), "names", None):
        raise DataError(
            f"y holds records of {listed(names)}. Pass one field, or for a Regressor a plain array. For "
            "survival, use Survival."
        )


def as_records(y: Any) -> NDArray[Any]:
    """With the fields `event` and `time`, and perhaps `stratum`."""
    columns = _by_role(y)
    if columns["time"].dtype.kind in "mM":
        raise DataError("The times are dates or durations. Pass numbers, such as (end - start).dt.days.")
    time = pd.to_numeric(columns["time"], errors="coerce").to_numpy(np.float64, na_value=np.nan)
    refuse_selective_gaps(~np.isfinite(time), columns["event"])
    for is_wrong, rule in (
        (~np.isfinite(time), "Every row needs a time as a number. Drop those that have none"),
        (time < 0, "Times cannot be negative. Drop such rows, or set them to 0"),
    ):
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise DataError(
                f"y has the time {columns['time'].iloc[row]} at row {row} (counting from 0). {rule}."
            )
    for role, column in columns.items():
        if column.isna().any():
            raise DataError(
                f"y lacks the {role} at row {column.isna().argmax()} (counting from 0). Drop such rows."
            )
    event = as_events(columns["event"], "Pass True for an event, and False for a censored row.")
    return records(time, event, columns.get("stratum"))


def refuse_selective_gaps(lacks_time: Bools, event: pd.Series) -> None:
    """Refuse gaps in the time or the event that follow the event, since dropping them biases every curve."""
    lacks_event, values = event.isna().to_numpy(), event.astype(str).to_numpy(object)
    lacks, known = lacks_time[~lacks_event], values[~lacks_event]
    for value, n_rows in pd.Series(known).value_counts()[: 10 * lacks.any()].items():
        own, others = lacks[known == value], lacks[known != value]
        # A rare word such as "unknown" is no outcome, and its rows may well have no time.
        is_outcome = _reading(str(value).lower()) is not None or n_rows > len(known) / 5
        if is_outcome and len(others) and 1 - own.mean() < _LEAST_KEPT * (1 - others.mean()):
            from scipy.stats import hypergeom

            if hypergeom.sf(own.sum() - 1, len(known), lacks.sum(), n_rows) < 0.01:
                raise DataError(
                    f"{own.sum()} of the {n_rows} rows whose event is {value!r} have no time, against "
                    f"{others.sum()} of the other {len(others)}. Without them, every estimate of survival "
                    "would be wrong. Make one column of times that has the time of the event where there "
                    "was one, and that of the last follow-up elsewhere."
                )
    n_blank, kinds = np.sum(lacks_event & ~lacks_time), {str(one).lower() for one in pd.unique(known)}
    may_be_censored = any(_reading(one) is False or (one[:1].isdigit() and len(kinds) > 1) for one in kinds)
    if kinds and n_blank > len(values) / 10 and not may_be_censored:
        raise DataError(
            f"{n_blank} rows have a time and a blank event, and no row is marked as censored. If a blank "
            "means that no event was seen, write 'censored' there. If it means unknown, remove those rows."
        )


def records(time: Any, event: Any, stratum: Any = None) -> NDArray[Any]:
    fields = {"event": event, "time": time} | ({} if stratum is None else {"stratum": as_strata(stratum)})
    found = np.empty(len(time), [(name, np.asarray(values).dtype) for name, values in fields.items()])
    for name, values in fields.items():
        found[name] = values
    return found


def as_events(values: Any, advice: str) -> Bools:
    """From the usual spellings. Any other is refused: 1 and 2, say, are used both ways round."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    readings = [_reading(str(one).strip().lower()) for one in distinct]
    if None in readings:
        kinds = " Competing risks are not handled: choose one kind of event." * (len(distinct) > 2)
        raise DataError(
            f"It is not clear which of {listed(sorted(map(str, distinct)))} are events. {advice}{kinds}"
        )
    return np.isin(codes, np.flatnonzero(np.array(readings, bool)))


def names_an_event(value: str) -> bool:
    return bool(_HAPPENED.fullmatch(value.strip().lower().rpartition(":")[2]))


def may_mark_censoring(name: object, values: Any) -> bool:
    """Under a name like `censor` or `alive`, 1 may well be a row without the event."""
    words = {str(one).strip().lower() for one in values}
    return bool(_MAY_MEAN_NO_EVENT.search(str(name))) and all(
        _YES.fullmatch(one) or _NO.fullmatch(one) for one in words
    )


def as_strata(values: Any) -> NDArray[np.str_]:
    """As text, in which 1.0 is 1."""
    return np.array([str(one).removesuffix(".0") for one in values], str)


def _reading(value: str) -> bool | None:
    """Whether it is an event. In cBioPortal's `1:DECEASED`, the word must not contradict the number."""
    flag, _, word = value.partition(":")
    is_event = bool(_YES.fullmatch(flag) or _HAPPENED.fullmatch(flag))
    if not (is_event or _NO.fullmatch(flag) or _CENSORED.fullmatch(flag)):
        return None
    return None if (_CENSORED if is_event else _HAPPENED).fullmatch(word.strip()) else is_event


def _by_role(y: Any) -> dict[str, pd.Series]:
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    is_records = bool(getattr(getattr(y, "dtype", None), "names", None))
    try:
        frame = pd.DataFrame(y if isinstance(y, Mapping | list | pd.DataFrame) else np.asarray(y))
    except ValueError:
        raise DataError(f"y is no table of times and events. {_FORM}") from None
    named = {str(name).lower().replace("strata", "stratum"): frame[name] for name in frame}
    if {"time", "event"} <= named.keys():
        if others := named.keys() - {"time", "event", "stratum"}:
            raise DataError(
                f"y has {listed(sorted(others))} beside `time` and `event`, where only `stratum` may be. "
                f"Late entry is not handled. {INTERVALS}"
            )
        return named
    flags = [name for name in frame if frame[name].dtype.kind == "b"] or [
        name
        for name in frame
        if frame[name].dtype.kind not in "iuf" or frame[name].dropna().isin([0, 1]).all()
    ]
    if frame.shape[1] != 2 or len(flags) != 1:
        more = f" {INTERVALS}" * (frame.shape[1] == 3)
        raise DataError(f"y must hold a time and an event for each row. {_FORM}{more}")
    if not (is_records and flags[0] in _EVENT_FIELDS) and may_mark_censoring(flags[0], frame[flags[0]]):
        raise DataError(f"y's column {flags[0]!r} may mark the events or the censored rows. {_FORM}")
    return {"event": frame[flags[0]], "time": frame.drop(columns=flags).iloc[:, 0]}
