"""One figure from those of several sites, which differ by chance and also in truth."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

from spanfuse.core.arrays import Floats


class Summary(NamedTuple):
    """A random-effects meta-analysis."""

    mean: float
    half_width: float
    """Of the mean's 95% interval."""
    tau: float
    """The standard deviation of the sites' true values."""
    i_squared: float
    """The share of the variation among the sites that is not chance."""
    reach: float
    """Half the width of the 95% prediction interval, for the true value at a new site."""


def summarise(values: Floats, variances: Floats) -> Summary:
    """Use Paule and Mandel's tau, and Hartung and Knapp's interval, never narrower than the plain t one."""
    if (n := len(values)) < 2:
        return Summary(float(values[0]) if n else np.nan, np.inf, np.nan, np.nan, np.inf)
    variances = np.maximum(variances, max(1e-6 * variances.max(), 1e-12 * values.var(), 1e-200))

    def cochran_q(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        return float(weights @ (values - np.average(values, weights=weights)) ** 2)

    most = 2 * values.std(ddof=1)
    tau = (
        brentq(lambda tau: cochran_q(tau) - (n - 1), 0, most, xtol=1e-12 * most)
        if cochran_q(0) > n - 1
        else 0.0
    )
    # At that tau, Hartung and Knapp's factor on the variance is at most 1.
    weights = 1 / (variances + tau**2)
    variance = 1 / weights.sum()
    return Summary(
        float(np.average(values, weights=weights)),
        float(stats.t.ppf(0.975, n - 1) * np.sqrt(variance)),
        tau,
        1 - (n - 1) / max(cochran_q(0), n - 1),
        float(stats.t.ppf(0.975, n - 2) * np.sqrt(variance + tau**2)) if n > 2 else np.inf,
    )


def to_unbounded(
    score: float, variance: float, bounds: tuple[float, float], n_units: float
) -> tuple[float, float]:
    """Take a score and its variance to the logit scale or, if it has one bound, to the log scale."""
    (least, most), n_bounds = bounds, np.isfinite(bounds).sum()
    if n_bounds == 2:
        share = float(np.clip((score - least) / (most - least), 0.5 / (n_units + 1), 1 - 0.5 / (n_units + 1)))
        # Units that all agree do so by luck, and count as in a binomial share.
        variance = variance / (most - least) ** 2 if variance > 1e-20 else share * (1 - share) / n_units
        return float(logit(share)), variance / (share * (1 - share)) ** 2
    if n_bounds == 0:
        return score, variance
    error = float(np.maximum(score - least if np.isfinite(least) else most - score, 1e-100))
    return np.log(error) * (1 if np.isfinite(least) else -1), variance / error**2


def from_unbounded(values: Floats, bounds: tuple[float, float]) -> Floats:
    """Undo `to_unbounded`."""
    (least, most), n_bounds = bounds, np.isfinite(bounds).sum()
    if n_bounds == 1:
        with np.errstate(over="ignore"):
            return least + np.exp(values) if np.isfinite(least) else most - np.exp(-values)
    return np.asarray(least + (most - least) * expit(values)) if n_bounds else values
