"""Check a survival target: for each row a time, and whether the event was seen then."""

import re
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats
from spanfuse.errors import DataError, listed, option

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
_MAY_MEAN_CENSORED = re.compile(
    r"cens|alive|living|free$|^no(ne|t)?\b|lost|ltfu|withdr|ongoing|follow.?up|drop.?out", re.IGNORECASE
)
# In scikit-survival's own data sets, these fields are true for an event.
_EVENT_FIELDS = ("cens", "censor", "censor_d")
_FORM = "Give y as a DataFrame with the columns `time` and `event`, or as scikit-survival's records."
INTERVALS = (
    "Covariates that change over time, as rows of start and stop times, are not handled. Give one row "
    "for each person: the whole follow-up as the time, its last event, and the features as at its start."
)
_ROLES = ("time", "start", "end", "event", "cause", "entry", "stratum")
# Rows with one value of the event may keep their time this much less often than the others do.
_LEAST_KEPT = 0.75


def looks_like_survival(y: Any) -> bool:
    """Two named columns, of which one has two values and the other is called a time; or pairs of those."""
    first = y[0] if isinstance(y, list) and y else None
    if isinstance(first, tuple):
        return sorted(np.asarray(one).dtype.kind for one in first) == ["b", "f"]
    fields, names = getattr(getattr(y, "dtype", None), "names", None), _column_names(y)
    if _names_a_follow_up({str(name).lower() for name in names}):
        return True
    if len(names) != 2:
        return False
    others = [name for name in names if len(set(np.asarray(y[name]).ravel())) > 2]
    return len(others) == 1 and bool(_TIME.search(str(others[0])) or (fields and y.dtype[0].kind == "b"))


def has_causes(y: Any) -> bool:
    """Tell whether a survival target names the cause of each event."""
    return "cause" in (str(name).lower() for name in _column_names(y))


def list_causes(y: NDArray[Any]) -> tuple[Any, ...]:
    """Return the causes among some records, in the order in which a fit numbers them."""
    return tuple(np.unique(y["cause"][y["event"]]).tolist()) if has_causes(y) else ()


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
    """Return records with the fields `event` and `time`, and perhaps `stratum`, `entry` and `cause`."""
    columns = _count_days(_by_role(y))
    cause = None
    if "cause" in columns:
        cause, columns["event"] = _read_causes(columns.pop("cause"), columns.get("event"))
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
    entry = _read_entries(columns["entry"], time) if "entry" in columns else None
    return records(time, event, columns.get("stratum"), entry, cause)


def _count_days(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Replace the dates `start` and `end`, and an `entry` beside them, by the days since the start."""
    if "time" not in columns:
        start = _as_dates(columns.pop("start"), "start")
        columns["time"] = columns.pop("end")
        for role, name in (("time", "end"), ("entry", "entry")):
            if role in columns:
                columns[role] = (_as_dates(columns[role], name) - start) / pd.Timedelta(days=1)
    if any(columns[role].dtype.kind in "mM" for role in ("time", "entry") if role in columns):
        raise DataError("The times are dates or durations. Pass numbers, or the dates as `start` and `end`.")
    return columns


def _as_dates(column: pd.Series, name: str) -> pd.Series:
    if column.dtype.kind in "biuf":
        raise DataError(f"y's `{name}` must hold dates. Give numbers as `time` and `entry`. {INTERVALS}")
    dates = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
    if (is_wrong := dates.isna() & column.notna()).any():
        raise DataError(
            f"y's `{name}` has {column[is_wrong].iloc[0]!r}, which is no date of the form 2020-12-31."
        )
    return dates


def _read_causes(column: pd.Series, event: pd.Series | None) -> tuple[NDArray[Any], pd.Series]:
    """Return the causes, with 0 or "" for a censored row, and whether each row had an event."""
    numbers, is_blank = pd.to_numeric(column, errors="coerce"), column.isna().to_numpy()
    if numbers.notna().sum() == column.notna().sum():
        values = numbers.to_numpy(np.float64, na_value=0)
        if (is_wrong := ~(np.isfinite(values) & (values >= 0) & (values == values.round()))).any():
            raise DataError(
                f"y has the cause {values[is_wrong][0]:g}. Number the causes from 1, with 0 for censored."
            )
        causes = values.astype(np.int64)
    else:
        words = [str(one).strip() for one in column.astype(object).where(~is_blank, "")]
        causes = np.array(["" if means_censored(word) else word for word in words], str)
    has_cause = causes != causes.dtype.type()
    if event is None:
        _refuse_censoring_as_cause(causes[has_cause], is_any_censored=not has_cause.all())
        return causes, pd.Series(has_cause, column.index, object).mask(is_blank)
    if (
        event.notna().all()
        and (is_wrong := has_cause != as_events(event, "Leave out `event` beside `cause`.")).any()
    ):
        raise DataError(f"y's `event` and `cause` disagree at row {is_wrong.argmax()} (counting from 0).")
    return causes, event


def _refuse_censoring_as_cause(causes: NDArray[Any], is_any_censored: bool) -> None:
    """A word for censoring that is taken for a cause would bias every incidence."""
    words = np.unique(causes).tolist() if causes.dtype.kind == "U" else []
    if doubtful := [word for word in words if _MAY_MEAN_CENSORED.search(word)] or words * (
        not is_any_censored
    ):
        raise DataError(
            f"It is not clear whether {listed(doubtful)} means a cause or censoring. Write 0 in each "
            f"censored row, or name the causes: by {option('cause', 'COL=A,B')}, or by an `event` column."
        )


def _read_entries(column: pd.Series, time: Floats) -> Floats:
    entry: Floats = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (is_wrong := ~((entry == 0) | ((entry > 0) & (entry < time)))).any():
        row = int(is_wrong.argmax())
        raise DataError(
            f"y has the entry {column.iloc[row]} and the time {time[row]:g} at row {row} (counting from 0). "
            "Both count from the same origin, so an entry is 0 or lies before the time. Drop such rows."
        )
    return entry


def refuse_selective_gaps(lacks_time: Bools, event: pd.Series, advice: str = "") -> None:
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
                    f"was one, and that of the last follow-up elsewhere.{advice}"
                )
    n_blank, kinds = np.sum(lacks_event & ~lacks_time), {str(one).lower() for one in pd.unique(known)}
    may_be_censored = any(_reading(one) is False or (one[:1].isdigit() and len(kinds) > 1) for one in kinds)
    if kinds and n_blank > len(values) / 10 and not may_be_censored:
        raise DataError(
            f"{n_blank} rows have a time and a blank event, and no row is marked as censored. If a blank "
            "means that no event was seen, write 'censored' there. If it means unknown, remove those rows."
        )


def records(time: Any, event: Any, stratum: Any = None, entry: Any = None, cause: Any = None) -> NDArray[Any]:
    others = {"stratum": None if stratum is None else as_strata(stratum), "entry": entry, "cause": cause}
    fields = {"event": event, "time": time} | {name: own for name, own in others.items() if own is not None}
    found = np.empty(len(time), [(name, np.asarray(values).dtype) for name, values in fields.items()])
    for name, values in fields.items():
        found[name] = values
    return found


def as_events(values: Any, advice: str) -> Bools:
    """From the usual spellings. Any other is refused: 1 and 2, say, are used both ways round."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    readings = [_reading(str(one).strip().lower()) for one in distinct]
    if None in readings:
        kinds = f" For competing risks, give them as {option('cause')}." * (len(distinct) > 2)
        raise DataError(
            f"It is not clear which of {listed(sorted(map(str, distinct)))} are events. {advice}{kinds}"
        )
    return np.isin(codes, np.flatnonzero(np.array(readings, bool)))


def means_censored(value: str) -> bool:
    return _reading(value.strip().lower()) is False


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


def _column_names(y: Any) -> list[Any]:
    fields = getattr(getattr(y, "dtype", None), "names", None)
    return list(fields or getattr(y, "columns", y if isinstance(y, Mapping) else ()))


def _names_a_follow_up(names: Set[str]) -> bool:
    return ("time" in names or {"start", "end"} <= names) and not names.isdisjoint(("event", "cause"))


def _by_role(y: Any) -> dict[str, pd.Series]:
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    is_records = bool(getattr(getattr(y, "dtype", None), "names", None))
    try:
        frame = pd.DataFrame(y if isinstance(y, Mapping | list | pd.DataFrame) else np.asarray(y))
    except ValueError:
        raise DataError(f"y is no table of times and events. {_FORM}") from None
    named = {str(name).lower().replace("strata", "stratum"): frame[name] for name in frame}
    if _names_a_follow_up(named.keys()):
        unused = {"start", "end"} if "time" in named else set()
        if others := named.keys() - (set(_ROLES) - unused):
            raise DataError(
                f"y has {listed(sorted(others))} beside its time and event, where only `cause`, `entry` and "
                f"`stratum` may be. {INTERVALS}"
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
