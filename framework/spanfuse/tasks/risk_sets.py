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
    entry: Floats | None = None
    """If some rows entered late, the time after which each is at risk, which for the others is -1."""

    @classmethod
    def of(cls, records: NDArray[Any]) -> Self:
        """From records with the fields `time` and `event`, and perhaps `stratum` and `entry`."""
        fields = records.dtype.names or ()
        strata = np.unique(
            records["stratum"] if "stratum" in fields else np.zeros(len(records)), return_inverse=True
        )[1]
        is_late = records["entry"] > 0 if "entry" in fields else np.zeros(0, bool)
        entry = np.where(is_late, records["entry"], -1.0) if is_late.any() else None
        return cls(records["time"].copy(), records["event"].copy(), strata, entry)

    def take(self, rows: Ints | Bools) -> Self:
        """Return that of some rows."""
        entry = None if self.entry is None else self.entry[rows]
        return type(self)(self.time[rows], self.event[rows], self.stratum[rows], entry)

    def at_risk(self, times: Floats, weight: Floats | None = None) -> Floats:
        """Return the number or weight of the rows that have entered before each time, and not left."""
        weight = np.ones(len(self.time)) if weight is None else weight

        def total_from(starts: Floats) -> Floats:
            order = np.argsort(starts)
            return np.append(np.cumsum(weight[order][::-1])[::-1], 0)[starts[order].searchsorted(times)]

        return total_from(self.time) if self.entry is None else total_from(self.time) - total_from(self.entry)

    def chance_observed(self, times: Floats) -> Floats:
        """Return the chance that a row which has had no event before each time is under observation then.

        Without late entry, it is the Kaplan-Meier estimate of escaping censoring up to just before the time.
        """
        expected = len(self.time) * self.kaplan_meier(np.nextafter(times, -np.inf))
        return np.asarray(self.at_risk(times) / np.where(expected > 0, expected, np.inf))

    def kaplan_meier(self, times: Floats) -> Floats:
        """Return the share that is free of the event after each time."""
        moments, at = np.unique(self.time, return_inverse=True)
        free = np.cumprod(np.r_[1, 1 - np.bincount(at, self.event) / self.at_risk(moments)])
        return np.asarray(free[moments.searchsorted(times, "right")])

    def aalen_johansen(self, times: Floats, is_case: Bools) -> Floats:
        """Return the share that has had one of the events `is_case` by each time. Other events prevent it."""
        moments, at = np.unique(self.time, return_inverse=True)
        steps = (
            self.kaplan_meier(np.nextafter(moments, -np.inf))
            * np.bincount(at, is_case)
            / self.at_risk(moments)
        )
        return np.asarray(np.r_[0, np.cumsum(steps)][moments.searchsorted(times, "right")])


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
        self._before_entry = None if follow_up.entry is None else self._find_entries(follow_up)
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
        missed = 0 if self._before_entry is None else np.append(summed, 0)[self._before_entry]
        return np.asarray(hazards * (summed[self._moment] - missed - self._event * spared[self._moment]))

    def _find_entries(self, follow_up: FollowUp) -> Ints:
        """Return each row's last moment before it is at risk, or else the number of all moments."""
        assert follow_up.entry is not None
        times, found = np.empty(self._n_moments), np.empty(len(self._moment), np.intp)
        times[self._moment] = follow_up.time
        for own in self._strata:
            rows = (self._moment >= own.start) & (self._moment < own.stop)
            n_passed = times[own].searchsorted(follow_up.entry[rows], "right")
            found[rows] = np.where(n_passed, own.start + n_passed - 1, self._n_moments)
        return found

    def _shifted(self, risk: Floats) -> Floats:
        return np.asarray(np.maximum(risk - risk.max(), _LEAST_LOG_HAZARD))

    def _by_moment(self, values: Floats) -> Floats:
        return np.bincount(self._at, values, self._n_moments).astype(np.float64)

    def _totals(self, hazards: Floats) -> Floats:
        """For each event, the hazard of those still at risk."""
        weighted = self._weight * hazards
        at_risk = np.bincount(self._moment, weighted, self._n_moments)
        if self._before_entry is not None:
            at_risk -= np.bincount(self._before_entry, weighted, self._n_moments + 1)[:-1]
        for own in self._strata:
            at_risk[own] = np.cumsum(at_risk[own][::-1])[::-1]
        # Taking off the rows that have yet to enter can lose digits, but never the events themselves.
        tied = self._by_moment(weighted[self._cases])[self._at]
        return np.asarray(np.maximum(at_risk[self._at], tied) - self._gone * tied)
