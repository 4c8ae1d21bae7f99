"""Unpenalised linear, logistic and Cox regressions on a few columns, with their standard errors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, stdtr, stdtrit

from spanfuse.core.arrays import Floats
from spanfuse.tasks.risk_sets import FollowUp, RiskSets

_MOST_STEPS, _NUDGE = 30, 1e-5


class Effects(NamedTuple):
    """Coefficients and their standard errors. Those that the rows do not determine are NaN."""

    values: Floats
    errors: Floats
    freedom: float = np.inf
    """The degrees of freedom of Student's t, in a linear regression."""

    def to_frame(self, ratio: str = "") -> pd.DataFrame:
        """Tabulate them with Wald's 95% intervals: as they are, or as the `ratio` of this name."""
        is_normal, sizes = np.isinf(self.freedom), np.abs(self.values) / np.maximum(self.errors, 1e-300)
        half = self.errors * (ndtri(0.975) if is_normal else stdtrit(self.freedom, 0.975))
        ends = np.column_stack([self.values, self.values - half, self.values + half])
        with np.errstate(over="ignore"):
            frame = pd.DataFrame(
                np.exp(ends) if ratio else ends, columns=[ratio or "coefficient", "low", "high"]
            )
        return frame.assign(p_value=2 * (ndtr(-sizes) if is_normal else stdtr(self.freedom, -sizes)))


def regress_quantity(values: Floats, columns: Floats) -> Effects:
    """Fit least squares with an intercept."""
    centre, unit = values.mean(), values.std() or 1.0
    found, residuals = _maximise(lambda scores: (values - centre) / unit - scores, columns)
    freedom = len(values) - 1 - np.linalg.matrix_rank(columns - columns.mean(axis=0))
    noise = np.sqrt(residuals @ residuals / freedom) if freedom > 0 else np.nan
    return Effects(found.values * unit, found.errors * unit * noise, max(freedom, 1))


def regress_cases(is_case: Any, columns: Floats) -> Effects:
    """Fit a logistic regression with an intercept."""
    return _maximise(lambda scores: is_case - expit(scores), columns)[0]


def regress_hazard(known: FollowUp, columns: Floats) -> Effects:
    """Fit Cox's model, with Efron's rule for ties."""
    sets = RiskSets(known, np.ones(len(columns)))
    return _maximise(lambda scores: known.event - sets.expected(scores), columns, has_intercept=False)[0]


def _maximise(
    residuals: Callable[[Floats], Floats], columns: Floats, has_intercept: bool = True
) -> tuple[Effects, Floats]:
    """Run Newton's method, where `residuals` gives the log-likelihood's slope in each row's score."""
    spreads, width = columns.std(axis=0), columns.shape[1]
    spreads = np.where(spreads > 1e-12 * np.abs(columns).max(axis=0), spreads, np.inf)
    scaled = (columns - columns.mean(axis=0)) / spreads
    design = np.column_stack([scaled, np.ones(len(scaled))]) if has_intercept else scaled
    point = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        scores = design @ point
        changes = [residuals(scores - _NUDGE * own) - residuals(scores + _NUDGE * own) for own in design.T]
        if not np.isfinite(information := np.array(changes) @ design / (2 * _NUDGE)).all():
            break
        covariance = np.linalg.pinv(information, 1e-8, hermitian=True)
        step = covariance @ (residuals(scores) @ design)
        if np.abs(design @ step).max() < 1e-7:
            # A column that others add up to, as a category's do, has no coefficient of its own.
            is_known = np.isclose(np.diag(covariance @ information), 1, atol=1e-4)
            both = np.where(is_known, [point, np.sqrt(np.abs(np.diag(covariance)))], np.nan)
            return Effects(both[0, :width] / spreads, both[1, :width] / spreads), residuals(scores)
        point += step / max(1.0, (design @ step).std())
    # The likelihood has no maximum if the columns separate the outcomes.
    return Effects(np.full(width, np.nan), np.full(width, np.nan)), np.zeros(len(design))
