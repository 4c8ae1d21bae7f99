"""Survival curves from log hazard ratios, by Breslow's estimate of the baseline hazard."""

import decimal
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.tasks.risk_sets import FollowUp

# How far beyond the risks that calibration saw a new one counts, as a share of their range.
_REACH = 0.25
# A smoothed baseline pools this many events between its knots, so that it shows no one row's time.
_POOLED_EVENTS = 5


@dataclass(frozen=True)
class Hazard(Fitted):
    """A row's cumulative hazard is the baseline's, times exp(risk)."""

    reach: Floats
    """The least and the greatest risk that count."""
    times: Floats
    """The knots of the baselines."""
    baselines: Floats
    """At the greatest risk: a row for each stratum and a last for them all, a column for 0 and each time."""
    end: float
    """The longest follow-up, rounded up."""
    is_stepwise: bool
    """Whether the knots are the events' times, with a step at each. Otherwise lines join the knots."""

    @classmethod
    def fit(cls, risk: Floats, known: FollowUp, weight: Floats, is_stepwise: bool = False) -> Self:
        """Estimate the baselines from the rows' log hazard ratios, their follow-up and their weights."""
        reach = np.array([risk.min(), risk.max()]) + _REACH * np.ptp(risk) * np.array([-1, 1])
        times, counts = np.unique(known.time[known.event], return_counts=True)
        hazards = weight * _ratios(risk, reach)
        strata = [*(known.stratum == at for at in range(known.stratum.max() + 1)), np.ones(len(risk), bool)]
        steps = np.array([_breslow(known.take(one), weight[one], hazards[one], times) for one in strata])
        knots = times if is_stepwise else _knots(times, counts, known)
        baselines = steps[:, np.r_[0, np.searchsorted(times, knots, "right")]]
        return cls(reach, knots, baselines, _round_up(known.time.max()), is_stepwise)

    def cumulative(self, risk: Floats, times: Floats, stratum: Ints | None = None) -> Floats:
        """Return the cumulative hazard, with a row for each risk and a column for each time."""
        own = np.full(len(risk), -1) if stratum is None else np.minimum(stratum, len(self.baselines) - 1)
        if self.is_stepwise:
            baselines = self.baselines[:, np.searchsorted(self.times, times, "right")]
        else:
            baselines = np.array([np.interp(times, self.times, one[1:]) for one in self.baselines])
        return np.asarray(baselines[own] * _ratios(risk, self.reach)[:, None])

    def survival(self, risk: Floats, times: Floats, stratum: Ints | None = None) -> Floats:
        """Return the chance of no event yet, in the same shape."""
        return np.exp(-self.cumulative(risk, times, stratum))


def brier_errors(
    curves: Floats, times: Floats, truth: FollowUp, censoring: FollowUp, is_case: Bools | None = None
) -> Floats:
    """The errors whose mean square over the rows is the Brier score at each time.

    Parameters
    ----------
    curves : array
        Each row's predicted chance of being free of the event after each time.
    times : array
    truth : FollowUp
        Of those rows.
    censoring : FollowUp
        The rows that tell the chance of not being censored, by whose inverse known outcomes are weighted.
    is_case : array, optional
        Under competing risks, the rows whose event counts. The other events leave a row free of it for good.

    Returns
    -------
    array
        Of the shape of `curves`.
    """
    has_ended, after = truth.time[:, None] <= times, np.nextafter(times, np.inf)
    chances = np.where(
        has_ended, censoring.chance_observed(truth.time)[:, None], censoring.chance_observed(after)
    )
    has_entered = True if truth.entry is None else truth.entry[:, None] <= times
    is_known = np.where(has_ended, truth.event[:, None], has_entered) & (chances > 0)
    is_free = ~has_ended if is_case is None else ~(has_ended & is_case[:, None])
    return np.asarray(is_known * (curves - is_free) / np.sqrt(np.where(is_known, chances, 1)))


def _ratios(risk: Floats, reach: Floats) -> Floats:
    return np.asarray(np.exp(np.maximum(risk.clip(*reach) - reach[1], -600)))


def _knots(times: Floats, counts: Ints, known: FollowUp) -> Floats:
    """Place a knot between events after every few of them. A time that many events share keeps its step."""
    shared = times[counts >= _POOLED_EVENTS]
    starts_pool = np.diff((np.cumsum(counts) - counts) // _POOLED_EVENTS) > 0
    between = ((times[1:] + times[:-1]) / 2)[starts_pool]
    last = _round_up(times.max(initial=0), digits=2)
    # No hazard is known before anyone has entered.
    first = 0 if known.entry is None else -_round_up(-max(known.entry.min(), 0), digits=2)
    return np.unique(np.r_[0, first, between, np.nextafter(shared, -np.inf), shared, last])


def _round_up(time: float, digits: int = 3) -> float:
    return float(decimal.Context(digits, decimal.ROUND_CEILING).create_decimal(str(time)))


def _breslow(known: FollowUp, weight: Floats, hazards: Floats, times: Floats) -> Floats:
    events = np.bincount(times.searchsorted(known.time, "right"), weight * known.event, len(times) + 1)[1:]
    at_risk = known.at_risk(times, hazards)
    return np.append(0.0, np.cumsum(events / np.where(at_risk > 0, at_risk, np.inf)))
