"""A study's rows as its assays and its sample sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.data.batches import find_batches
from spanfuse.data.giveaways import Outcome
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.targets import check_length
from spanfuse.data.views import Views, check_same_rows, given_data
from spanfuse.errors import DataError, choices
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.task_guess import are_class_codes

_MOST_SHEET_COLUMNS, _MOST_OUTCOMES = 100, 6


@dataclass(frozen=True)
class Samples:
    """What was measured of the rows, and what else is known of them."""

    data: Dataset
    assays: Views
    sheet: pd.DataFrame
    """Numbers, dates and categories, by position."""
    outcomes: list[str]
    """The sheet's columns that are the target."""
    batches: list[str]
    """Those that are sites or batches, the sites first."""

    @classmethod
    def of(cls, data: Dataset, sheet: str | Sequence[str] | pd.DataFrame | None) -> Self:
        n_rows, views, columns = len(data.views), dict(data.views.items()), dict[str, Any]()

        def add(name: str, values: Any, is_category: bool = False) -> str:
            own = pd.Series(pd.Series(values).array[:n_rows])
            name += " (sheet)" * (name in columns)
            columns[name] = own.astype("category") if is_category or own.dtype.kind not in "iufM" else own
            return name

        found = _list_outcomes(data)[:_MOST_OUTCOMES]
        names = data.study.targets if len(data.study.targets) == len(found) else ()
        titles = names or [one.title.removeprefix("the ") for one in found]
        titles = (
            titles if len(set(titles)) == len(titles) else [f"target {at + 1}" for at in range(len(found))]
        )
        outcomes = [
            add(title, one.cells, one.is_categorical) for title, one in zip(titles, found, strict=True)
        ]
        known = {
            "site": data.sites,
            "split": None if data.is_test is None else np.where(data.is_test, "test", "training"),
        }
        batches = [add(name, values, True) for name, values in known.items() if values is not None]
        if data.times is not None:
            add("time", data.times)
        frames = (
            [_check_sheet(pd.DataFrame(sheet), data)] if isinstance(sheet, pd.DataFrame | pd.Series) else []
        )
        for name in () if frames else _choose_sheets(data.views, sheet):
            frames.append(pd.DataFrame(given_data(views.pop(name))))
        for name, view in list(views.items()):
            if isinstance(frame := given_data(view), pd.DataFrame):
                named = find_batches(frame)
                describes = np.array(
                    [kind.kind not in "biuf" or label in named for label, kind in frame.dtypes.items()]
                )
                if describes.any() and not describes.all():
                    frames.append(frame.loc[:, describes])
                    views[name] = replace(view, data=frame.loc[:, ~describes])  # type: ignore[type-var]
        for frame in frames:
            named = find_batches(frame)
            for label, values in frame.items():
                if label in named:
                    batches.append(add(str(label), values, True))
                elif 1 < values.nunique() <= (np.inf if values.dtype.kind in "iufM" else values.count() / 3):
                    add(str(label), values)
        table = pd.DataFrame(columns, pd.RangeIndex(n_rows))
        return cls(
            data, Views(views), table, outcomes, [name for name in batches if table[name].nunique() > 1]
        )


def _list_outcomes(data: Dataset) -> list[Outcome]:
    """Rows that were read without a task may still have one outcome, with gaps."""
    if data.y is None or (found := data.task.outcomes(data.y)):
        return [] if data.y is None else found
    known = data.y[pd.notna(data.y)]
    return [Outcome("the target", data.y, known.dtype.kind not in "iuf" or are_class_codes(known))]


def _check_sheet(sheet: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    check_length(np.zeros(len(sheet)), len(data.views), "sheet")
    if data.own_ids is not None:
        check_same_rows(
            "X and the sheet", list(data.own_ids[: len(sheet)]), list(map(str, sheet.index)), False
        )
    return sheet


def _choose_sheets(views: Views, named: str | Sequence[str] | None) -> list[str]:
    """Return the views that describe the samples: by default `clinical`, and a narrow main table."""
    tables = {name: view.shape[1] for name, view in views.items() if given_data(view) is not None}
    if named is None:
        others = [width for name, width in tables.items() if name not in (ONLY_VIEW, "clinical")]
        is_narrow = tables.get(ONLY_VIEW, np.inf) < min([_MOST_SHEET_COLUMNS, *others])
        found = [name for name in tables if name == "clinical" or (name == ONLY_VIEW and is_narrow)]
        return found if len(found) < len(views.keys()) else []
    found = list(dict.fromkeys([named] if isinstance(named, str) else named))
    for name in found:
        if name not in tables:
            raise DataError(f"The sheet {name!r} is none of the tables. {choices(name, tables)}")
    if len(found) == len(views.keys()):
        raise DataError("Every view is named as a sheet, so no assay is left to explore.")
    return found
