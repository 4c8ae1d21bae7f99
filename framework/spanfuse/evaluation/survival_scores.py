"""Scores of survival models that allow for censoring, by the inverse of the chance of escaping it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats
from spanfuse.errors import DataError
from spanfuse.tasks.hazard import brier_errors
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.risk_sets import FollowUp

_STEPS, _USUAL_QUANTILE = 25, 0.8

Records = NDArray[Any]


def harrell_c(truth: Records, risk: Floats) -> float:
    return concordance(risk, FollowUp.of(truth))


@dataclass(frozen=True)
class Window:
    """The time up to which predictions are scored."""

    times: Floats
    """Even steps from 0 to the horizon."""
    censoring: FollowUp
    """The rows that are tested, from which the chance of being censored is estimated."""

    @classmethod
    def of(cls, y: Records, horizon: float | None, is_test: Bools | None = None) -> Self:
        """By default it ends when a fifth of the rows remain. Later, few rows would get large weights."""
        sides = [y] if is_test is None else [y[~is_test], y[is_test]]
        known = FollowUp.of(sides[-1])
        if not known.event.any():
            raise DataError(f"Among the rows to test, {NO_PAIR}.")
        events, last = known.time[known.event], min(side["time"].max() for side in sides)
        if horizon is None:
            usual = np.clip(np.quantile(known.time, _USUAL_QUANTILE), np.median(events), events.max())
            horizon = min(max(float(f"{usual:.2g}"), events.min()), last)
        if not events.min() <= horizon <= last:
            whose = "" if is_test is None else " that both the training and the test rows have"
            raise DataError(
                f"--horizon must lie between the first event, at {events.min():g}, and the longest "
                f"follow-up{whose}, {last:g}; got {horizon:g}."
            )
        # Rows that are censored at the very end have lasted up to just before it.
        return cls(np.linspace(0, min(horizon, np.nextafter(known.time.max(), 0)), _STEPS + 1), known)

    @property
    def horizon(self) -> float:
        return float(self.times[-1])

    def uno_c(self, truth: Records, risk: Floats) -> float:
        return concordance(risk, FollowUp.of(truth), emphasis=self._weights(truth) ** 2)

    def time_auc(self, truth: Records, risk: Floats) -> float:
        """At each time, of the rows that have had the event against the others. It is averaged over the
        distribution of the events."""
        known, weights = FollowUp.of(truth), self._weights(truth)
        # Within a stratum, by putting the strata's ranks apart.
        span = len(risk) + 1
        ranks, starts = np.unique(risk, return_inverse=True)[1] + span * known.stratum, span * known.stratum
        areas = np.full(len(self.times), np.nan)
        for at, time in enumerate(self.times):
            free, cases = np.sort(ranks[known.time > time]), weights * (known.time <= time)
            first, end = free.searchsorted(starts), free.searchsorted(starts + span)
            lower = (free.searchsorted(ranks) + free.searchsorted(ranks, "right")) / 2 - first
            areas[at] = cases @ lower / total if (total := cases @ (end - first)) else np.nan
        shares = -np.diff(known.kaplan_meier(self.times), prepend=1) * ~np.isnan(areas)
        return float(np.nan_to_num(areas) @ shares / shares.sum()) if shares.any() else np.nan

    def integrated_brier(self, truth: Records, curves: Floats) -> float:
        scores = np.mean(brier_errors(curves, self.times, FollowUp.of(truth), self.censoring) ** 2, axis=0)
        return float(np.trapezoid(scores) / _STEPS)

    def _weights(self, truth: Records) -> Floats:
        """Of the events up to the horizon. The other rows have 0."""
        counts = truth["event"] & (truth["time"] <= self.horizon)
        chances = self.censoring.chance_observed(truth["time"])
        return np.asarray(counts / np.where(chances > 0, chances, np.inf))


class KaplanMeier:
    """The baseline: one risk for all rows, and one curve for each stratum."""

    def fit(self, X: Any, y: Records) -> Self:
        self._y = y
        return self

    def predict(self, X: Any) -> Floats:
        return np.zeros(len(X))

    def predict_survival_function(self, X: Any, times: Floats, strata: Any = None) -> Floats:
        curves = np.tile(FollowUp.of(self._y).kaplan_meier(times), (len(X), 1))
        for name in set(strata) & set(self._y["stratum"]) if np.ndim(strata) else ():
            curves[strata == name] = FollowUp.of(self._y[self._y["stratum"] == name]).kaplan_meier(times)
        return curves
