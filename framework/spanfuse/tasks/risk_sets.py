"""Times to an event, and the sums over risk sets that every survival method needs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.fitted import Fitted

# A hazard this far below the largest is raised to it, so that no risk set sums to zero.
_LEAST_LOG_HAZARD = -600.0


@dataclass(frozen=True)
class FollowUp(Fitted):
    """How long each row was followed, and whether that ended in the event."""

    time: Floats
    """From the start of the follow-up to its end."""
    event: Bools
    """False for a censored row."""
    stratum: Ints
    """From 0. Each stratum has its own baseline hazard, and rows are compared only within it."""

    @classmethod
    def of(cls, records: NDArray[Any]) -> Self:
        """From records with the fields `time` and `event`, and perhaps `stratum`."""
        names = records["stratum"] if "stratum" in (records.dtype.names or ()) else np.zeros(len(records))
        return cls(records["time"].copy(), records["event"].copy(), np.unique(names, return_inverse=True)[1])

    def take(self, rows: Ints | Bools) -> Self:
        """That of some rows."""
        return type(self)(self.time[rows], self.event[rows], self.stratum[rows])

    def chance_observed(self, until: Floats) -> Floats:
        """The chance that an event at each of these times is seen: that of no censoring before it."""
        return self.kaplan_meier(np.nextafter(until, -np.inf), of_censoring=True)

    def kaplan_meier(self, times: Floats, of_censoring: bool = False) -> Floats:
        """The share that is free of the event after each time, or else the share not yet censored."""
        moments, at = np.unique(self.time, return_inverse=True)
        leaving, events = np.bincount(at), np.bincount(at, self.event)
        at_risk = np.cumsum(leaving[::-1])[::-1]
        # Of an event and a censoring at one time, the event comes first.
        rates = (leaving - events) / np.maximum(at_risk - events, 1) if of_censoring else events / at_risk
        return np.asarray(np.r_[1, np.cumprod(1 - rates)][np.searchsorted(moments, times, "right")])


class RiskSets:
    """Cox's partial likelihood on fixed rows, for any risks. A risk is the logarithm of a hazard ratio.

    Parameters
    ----------
    follow_up : FollowUp
    weight : array
        A positive one for each row.
    efron : bool
        Whether tied events are treated by Efron's rule, or else by Breslow's.
    """

    def __init__(self, follow_up: FollowUp, weight: Floats, efron: bool = True) -> None:
        self._weight, self._event = weight, follow_up.event
        order = np.lexsort((follow_up.time, follow_up.stratum))
        starts_stratum = np.diff(follow_up.stratum[order], prepend=-1) != 0
        is_new = starts_stratum | (np.diff(follow_up.time[order], prepend=-1) != 0)
        # A moment is one time in one stratum.
        self._moment, self._n_moments = np.empty(len(order), np.intp), int(is_new.sum())
        self._moment[order] = np.cumsum(is_new) - 1
        edges = [*self._moment[order][starts_stratum], self._n_moments]
        self._strata = [slice(*ends) for ends in pairwise(edges)]
        self._cases = order[self._event[order]]
        self._at = at = self._moment[self._cases]
        self._n_tied = np.bincount(at)[at]
        self._gone = efron * (np.arange(len(at)) - np.searchsorted(at, at)) / self._n_tied
        self._mean_weight = self._by_moment(weight[self._cases])[at] / self._n_tied

    def losses(self, risk: Floats) -> Floats:
        """Minus each row's term of the log partial likelihood, before its weight. It is 0 if censored."""
        losses, shifted = np.zeros(len(risk)), self._shifted(risk)
        logs = self._by_moment(np.log(self._totals(np.exp(shifted))))[self._at] / self._n_tied
        losses[self._cases] = logs - shifted[self._cases]
        return losses

    def expected(self, risk: Floats) -> Floats:
        """The events that each row should have had. Those that it had less these are its residual."""
        hazards = np.exp(self._shifted(risk))
        steps = self._mean_weight / self._totals(hazards)
        summed, spared = self._by_moment(steps), self._by_moment(steps * self._gone)
        for own in self._strata:
            summed[own] = np.cumsum(summed[own])
        return np.asarray(hazards * (summed[self._moment] - self._event * spared[self._moment]))

    def _shifted(self, risk: Floats) -> Floats:
        return np.asarray(np.maximum(risk - risk.max(), _LEAST_LOG_HAZARD))

    def _by_moment(self, values: Floats) -> Floats:
        return np.bincount(self._at, values, self._n_moments).astype(np.float64)

    def _totals(self, hazards: Floats) -> Floats:
        """For each event, the hazard of those still at risk."""
        weighted = self._weight * hazards
        at_risk = np.bincount(self._moment, weighted, self._n_moments)
        for own in self._strata:
            at_risk[own] = np.cumsum(at_risk[own][::-1])[::-1]
        return np.asarray(at_risk[self._at] - self._gone * self._by_moment(weighted[self._cases])[self._at])
