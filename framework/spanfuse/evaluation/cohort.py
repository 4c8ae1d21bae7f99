"""`describe_cohort`: the first table of a clinical paper."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import collected
from spanfuse.data.absence import absent_rows
from spanfuse.data.frames import is_sparse
from spanfuse.data.views import given_data
from spanfuse.evaluation.by_view import clinical_view
from spanfuse.evaluation.metrics import assessor_for
from spanfuse.inputs.dataset import Dataset

_MOST_COLUMNS, _MOST_LEVELS, _MOST_SITES = 15, 6, 30
_FEWEST_IN_A_QUANTITY = 4


def describe_cohort(
    X: Any,
    y: Any = None,
    *,
    sites: Any = None,
    test: Any = None,
    clinical: str | None = None,
    task: str | None = None,
) -> pd.DataFrame:
    """Tabulate the rows by outcome and, with a test cohort, by cohort.

    Parameters
    ----------
    X, y, sites, test, task
        As in `evaluate`.
    clinical : str, optional
        The view whose columns are listed. By default it is one named "clinical", or else every table of up to
        15 columns.

    Returns
    -------
    DataFrame
        Of texts: a median with its quartiles, or a count with its share of the rows where it is known.

    Examples
    --------
    >>> from spanfuse import describe_cohort, read
    >>> describe_cohort(read("iris")).loc["rows"].tolist()
    ['150', '50', '50', '50']
    """
    with collected():
        data = Dataset.of(X, y, test=test, task=task, sites=sites)
        return tabulate_cohort(
            replace(data, study=replace(data.study, clinical=clinical or data.study.clinical))
        )


def tabulate_cohort(data: Dataset) -> pd.DataFrame:
    """Return the table of rows that are settled already."""
    every, outcomes, columns = np.arange(len(data.y)), assessor_for(data).name_outcomes(), {}
    sides = (
        {"": every}
        if data.is_test is None
        else {"training, ": every[~data.is_test], "test, ": every[data.is_test]}
    )
    for side, rows in sides.items():
        known = pd.DataFrame(dict(_list_characteristics(data, rows)))
        parts = {"all": np.ones(len(rows), bool)}
        if outcomes is not None and len(names := sorted(set(outcomes[rows]))) <= _MOST_LEVELS:
            parts |= {f"{name} " * (name == "all") or name: outcomes[rows] == name for name in names}
        for name, own in parts.items():
            columns[side + name] = {"rows": f"{own.sum():,}"} | dict(_summarise(known, own))
    return pd.DataFrame(columns).fillna("-")


def _list_characteristics(data: Dataset, rows: Ints) -> Iterator[tuple[str, Any]]:
    amounts = [one.cells for one in data.task.outcomes(data.y[rows]) if not one.is_categorical]
    if len(amounts) == 1:
        yield "time observed" if data.y.dtype.names else (*data.study.targets, "target")[0], amounts[0]
    if data.sites is not None and len(set(data.sites[rows])) <= _MOST_SITES:
        yield "site", pd.Categorical(data.sites[rows])
    x, clinical = data.rows(rows), clinical_view(data)
    for name, view in x.items():
        table = given_data(view)
        is_listed = name == clinical if clinical else view.shape[1] <= _MOST_COLUMNS
        if is_listed and table is not None and not is_sparse(table):
            for column, values in pd.DataFrame(table).reset_index(drop=True).infer_objects().items():
                title = column if isinstance(column, str) else f"column {column}"
                yield title + f" ({name})" * (not clinical and len(x.forms) > 1), values
        if len(x.forms) > 1 and (is_absent := absent_rows(view)).any():
            yield f"view {name}", np.where(is_absent, "absent", "present")


def _summarise(known: pd.DataFrame, own: Any) -> Iterator[tuple[str, str]]:
    for name, whole in known.items():
        values, levels = whole[own].dropna(), whole.dropna().unique()
        if whole.dtype.kind in "iuf" and len(levels) >= _FEWEST_IN_A_QUANTITY:
            # Three digits of the spread, so that a narrow column's quartiles differ.
            spread = np.ptp(np.quantile(np.nan_to_num(np.array(levels, float)), [0.25, 0.75])) or 1
            quartiles = (
                values.astype(float).quantile([0.5, 0.25, 0.75]).round(2 - int(np.floor(np.log10(spread))))
            )
            middle, low, high = (f"{one:z.15g}" for one in quartiles)
            yield str(name), f"{middle} [{low}, {high}]" if len(values) else "-"
        elif len(levels) <= (_MOST_SITES if name == "site" else _MOST_LEVELS):
            for level in sorted(levels, key=str):
                count = (values == level).sum()
                yield (
                    f"{name} = {str(level).removesuffix('.0')}",
                    f"{count:,} ({count / max(len(values), 1):.0%})",
                )
        if whole.isna().any():
            yield f"{name}, missing", f"{own.sum() - len(values):,}"
