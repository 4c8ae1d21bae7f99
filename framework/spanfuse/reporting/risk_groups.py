"""Groups of rows by predicted risk, and whether their survival differs."""

import numpy as np
from scipy.stats import chi2, norm, rankdata

from spanfuse.core.arrays import Floats, Ints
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


def observed_survival(known: FollowUp, time: float) -> tuple[float, float, float]:
    """Return Kaplan and Meier's estimate with Greenwood's log-log 95% interval, or NaN if no row is left."""
    share = float(known.kaplan_meier(np.array([time]))[0])
    if share > 0 and known.time.max() < time:
        return np.nan, np.nan, np.nan
    if share in (0, 1):
        # All rows agree. By the rule of three, 3 / n of new ones may not.
        doubt = min(3 / max(np.sum(known.time >= time) if share else len(known.time), 1), 1)
        return (1.0, 1 - doubt, 1.0) if share else (0.0, 0.0, doubt)
    at_risk, events = (one[:, 0] for one in _counts(known, np.ones((len(known.time), 1), bool)))
    passed = np.unique(known.time) <= time
    error = np.sqrt(np.sum(events[passed] / (at_risk * (at_risk - events))[passed])) / -np.log(share)
    low, high = share ** np.exp(np.array([1, -1]) * norm.ppf(0.975) * error)
    return share, float(low), float(high)


def _counts(known: FollowUp, members: np.typing.NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Count the rows at risk and the events, by distinct time and group."""
    at = np.unique(known.time, return_inverse=True)[1]
    leaving, events = (
        np.column_stack([np.bincount(at, own).astype(np.float64) for own in (members & counted[:, None]).T])
        for counted in (np.ones(len(at), bool), known.event)
    )
    return np.cumsum(leaving[::-1], axis=0)[::-1], events
