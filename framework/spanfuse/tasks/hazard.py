"""Survival curves from log hazard ratios, by Breslow's estimate of the baseline hazard."""

import decimal
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.core.arrays import Floats, Ints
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
        knots = times if is_stepwise else _knots(times, counts)
        baselines = steps[:, np.r_[0, np.searchsorted(times, knots, "right")]]
        return cls(reach, knots, baselines, _round_up(known.time.max()), is_stepwise)

    def survival(self, risk: Floats, times: Floats, stratum: Ints | None = None) -> Floats:
        """Return the chance of no event yet, with a row for each risk and a column for each time."""
        own = np.full(len(risk), -1) if stratum is None else np.minimum(stratum, len(self.baselines) - 1)
        if self.is_stepwise:
            baselines = self.baselines[:, np.searchsorted(self.times, times, "right")]
        else:
            baselines = np.array([np.interp(times, self.times, one[1:]) for one in self.baselines])
        return np.asarray(np.exp(-baselines[own] * _ratios(risk, self.reach)[:, None]))


def brier_errors(curves: Floats, times: Floats, truth: FollowUp, censoring: FollowUp) -> Floats:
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

    Returns
    -------
    array
        Of the shape of `curves`.
    """
    is_free = truth.time[:, None] > times
    followed = censoring.kaplan_meier(times, of_censoring=True)
    chances = np.where(is_free, followed, censoring.chance_observed(truth.time)[:, None])
    is_known = (is_free | truth.event[:, None]) & (chances > 0)
    return np.asarray(is_known * (curves - is_free) / np.sqrt(np.where(is_known, chances, 1)))


def _ratios(risk: Floats, reach: Floats) -> Floats:
    return np.asarray(np.exp(np.maximum(risk.clip(*reach) - reach[1], -600)))


def _knots(times: Floats, counts: Ints) -> Floats:
    """Place a knot between events after every few of them. A time that many events share keeps its step."""
    shared = times[counts >= _POOLED_EVENTS]
    starts_pool = np.diff((np.cumsum(counts) - counts) // _POOLED_EVENTS) > 0
    between = ((times[1:] + times[:-1]) / 2)[starts_pool]
    last = _round_up(times.max(initial=0), digits=2)
    return np.unique(np.r_[0, between, np.nextafter(shared, -np.inf), shared, last])


def _round_up(time: float, digits: int = 3) -> float:
    return float(decimal.Context(digits, decimal.ROUND_CEILING).create_decimal(str(time)))


def _breslow(known: FollowUp, weight: Floats, hazards: Floats, times: Floats) -> Floats:
    passed = np.searchsorted(times, known.time, "right")
    at_risk = np.cumsum(np.bincount(passed, hazards, len(times) + 1)[::-1])[::-1]
    events = np.bincount(passed, weight * known.event, len(times) + 1)
    return np.cumsum(events / np.where(at_risk > 0, at_risk, 1))
