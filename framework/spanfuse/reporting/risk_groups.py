"""Groups of rows by predicted risk, and whether their survival differs."""

import numpy as np
from scipy.stats import chi2, norm, rankdata

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.tasks.metrics.survival import is_survival_unknown
from spanfuse.tasks.risk_sets import FollowUp


def ranked_groups(values: Floats, count: int) -> Ints:
    """Number groups of about one size, from the lowest. Equal values stay together."""
    return np.asarray((rankdata(values) - 0.5) * count // len(values), np.intp)


def log_rank(known: FollowUp, groups: Ints) -> tuple[float, float]:
    """Return the statistic and its p-value, with the rows compared within their strata."""
    members = np.equal.outer(groups, np.unique(groups))
    excess, variance = np.zeros(members.shape[1]), np.zeros((members.shape[1],) * 2)
    for stratum in np.unique(known.stratum):
        rows = known.stratum == stratum
        at_risk, events = _counts(known.take(rows), members[rows])
        n_rows, n_events = at_risk.sum(axis=1), events.sum(axis=1)
        shares, sizes = at_risk / n_rows[:, None], n_events * (n_rows - n_events) / np.maximum(n_rows - 1, 1)
        excess += events.sum(axis=0) - n_events @ shares
        variance += np.diag(sizes @ shares) - shares.T * sizes @ shares
    statistic = float(excess @ np.linalg.pinv(variance, 1e-10) @ excess)
    return statistic, float(chi2.sf(statistic, max(np.linalg.matrix_rank(variance, 1e-10), 1)))


def observed_survival(
    known: FollowUp, time: float, is_case: Bools | None = None
) -> tuple[float, float, float]:
    """Return the share that has not had a case's event, with its log-log 95% interval, or NaN if unknown.

    It is 1 less Aalen and Johansen's estimate, with the delta method's variance. If every event is a case, as
    by default, those are Kaplan and Meier's estimate and Greenwood's variance.
    """
    is_case, at = known.event if is_case is None else is_case, np.array([time])
    if is_survival_unknown(known, time):
        return np.nan, np.nan, np.nan
    incidence = known.aalen_johansen(at, is_case)[0]
    if (share := round(float(1 - incidence), 12)) in (0, 1):
        # All rows agree. By the rule of three, 3 / n of new ones may not.
        doubt = min(3 / max(known.at_risk(at)[0] if share else len(known.time), 1), 1)
        return (1.0, 1 - doubt, 1.0) if share else (0.0, 0.0, doubt)
    moments = np.unique(known.time)
    at_risk, events = _counts(known, np.column_stack([np.ones(len(is_case), bool), is_case]))
    n_rows, (n_events, n_cases) = at_risk[:, 0], events.T
    later = incidence - known.aalen_johansen(moments, is_case)
    step = known.kaplan_meier(np.nextafter(moments, -np.inf)) / n_rows
    terms = later**2 * n_events / (n_rows * np.maximum(n_rows - n_events, 1))
    terms += step * n_cases / n_rows * (step * (n_rows - n_cases) - 2 * later)
    error = np.sqrt(terms[moments <= time].sum()) / (share * -np.log(share))
    low, high = share ** np.exp(np.array([1, -1]) * norm.ppf(0.975) * error)
    return share, float(low), float(high)


def _counts(known: FollowUp, members: Bools) -> tuple[Floats, Floats]:
    """Count the rows at risk and the events, by distinct time and group."""
    moments, at = np.unique(known.time, return_inverse=True)
    at_risk = np.column_stack([known.at_risk(moments, 1.0 * own) for own in members.T])
    return at_risk, np.column_stack([np.bincount(at, own & known.event) for own in members.T])
