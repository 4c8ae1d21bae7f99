"""Batches and sites, and how closely a quantity or a grouping follows one."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_BATCH = re.compile(
    r"(^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))(batch|plate|lane|chip|slide|flow_?cell|run|site|"
    r"cent(er|re)|hospital|study|cohort)"
    r"([\W_]*(id|no|number|name))?$",
    re.IGNORECASE,
)


def find_batches(table: Any) -> dict[Any, pd.Series]:
    """Return a frame's columns that are named like batches or sites, and whose values repeat.

    One that is mostly zeros counts a word such as "study".
    """
    names = table.columns if isinstance(table, pd.DataFrame) else ()
    named = (table.iloc[:, at] for at, name in enumerate(names) if _BATCH.search(str(name)))
    return {
        one.name: one
        for one in named
        if 1 < one.nunique() <= one.count() / 3 and one.isin([0]).sum() < 0.75 * one.count()
    }


class Association(NamedTuple):
    """How closely one variable follows another."""

    share: float
    """The share of its variance that the other explains, beyond what chance would."""
    p_value: float


def associate(response: pd.Series, predictor: pd.Series) -> Association:
    """Regress one variable on another, on the rows that have both. A numeric predictor counts by rank.

    The test is Pillai's, which for two groupings is Pearson's chi-squared test.
    """
    from scipy.stats import chi2

    known = response.notna().to_numpy() & predictor.notna().to_numpy()
    values, design = _as_columns(response[known]), _as_columns(predictor[known], by_rank=True)
    own, basis = _find_basis(values), _find_basis(design)
    n_free, n_terms = known.sum() - 1, basis.shape[1]
    if not own.size or not 0 < n_terms < n_free:
        return Association(np.nan, np.nan)
    share, chance = np.sum((basis.T @ values) ** 2) / np.sum(values**2), n_terms / n_free
    p_value = chi2.sf(n_free * np.sum((basis.T @ own) ** 2), own.shape[1] * n_terms)
    return Association(float(np.clip((share - chance) / (1 - chance), 0, 1)), float(p_value))


def _as_columns(variable: pd.Series, by_rank: bool = False) -> Any:
    if variable.dtype.kind in "iufM":
        columns = (variable.rank() if by_rank else variable / (variable.std() or 1)).to_frame()
    else:
        columns = pd.get_dummies(variable.astype(str))
    return (columns.astype(float) - columns.mean()).to_numpy(float)


def _find_basis(columns: Any) -> Any:
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, sizes > 1e-6]
