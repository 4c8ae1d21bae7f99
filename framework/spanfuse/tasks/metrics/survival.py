"""The metrics and the baseline for times to an event.

Scores allow for censoring by weighing each row by the inverse of its chance of escaping it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.data.follow_up import records
from spanfuse.errors import DataError, option
from spanfuse.tasks.hazard import brier_errors
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.metrics.functions import wrap_function
from spanfuse.tasks.metrics.metric import Metric, loss_metric
from spanfuse.tasks.risk_sets import FollowUp

POOLED = "pooled"
"""In place of a stratum, this asks for the curves of all strata together."""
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
        """Choose the window. By default it ends when a fifth of the rows remain.

        Later, a few rows would get large weights.
        """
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
                f"{option('horizon')} must lie between the first event, at {events.min():g}, and the longest "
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
        """Average the AUC of the rows that have had the event against the others, over the events' times."""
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
        """Weigh the events up to the horizon. The other rows get 0."""
        counts = truth["event"] & (truth["time"] <= self.horizon)
        chances = self.censoring.chance_observed(truth["time"])
        return np.asarray(counts / np.where(chances > 0, chances, np.inf))


class SurvivalAssessor(Assessor):
    """Scores risks and survival curves, beside one risk for all and each stratum's Kaplan-Meier curve."""

    names: ClassVar = {"harrell_c": "Harrell's C", "uno_c": "Uno's C", "time_auc": "time-dependent AUC"}
    names |= {"integrated_brier": "integrated Brier score"}
    baseline, options, calibrates_predictions = "Kaplan-Meier", ("horizon", "clinical"), True

    @property
    def times(self) -> Floats:
        """The times at which the metrics read curves."""
        return np.linspace(0, max(one.horizon or 0 for one in self.metrics), _STEPS + 1)

    @property
    def split_by(self) -> NDArray[Any]:
        return self.y["event"]

    def metric(self, name: str) -> Metric:
        window = None if name == "harrell_c" else Window.of(self.y, self.study.horizon, self.is_test)
        score, horizon = (getattr(window, name), window.horizon) if window else (harrell_c, None)
        if name == "integrated_brier":
            return loss_metric(name, score, needs_probabilities=True, horizon=horizon)

        def has_pair(truth: Records) -> bool:
            return not np.isnan(score(truth, np.zeros(len(truth))))

        return Metric(name, score, is_defined=has_pair, lack=NO_PAIR, horizon=horizon)

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        times = np.arange(1.0, 13)
        return wrap_function(function, name, records(times, times < 12), -times)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        curves = None
        if self.needs_probabilities:
            strata = self.y["stratum"][rows] if "stratum" in (self.y.dtype.names or ()) else POOLED
            curves = model.predict_survival_function(X, self.times, strata=strata)
        return Predictions(model.predict(X), curves)

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        """A row whose stratum has no training row gets the curve of all strata together."""
        known = FollowUp.of(self.y)
        curves = np.tile(known.take(training).kaplan_meier(self.times), (len(rows), 1))
        for stratum in np.intersect1d(known.stratum[training], known.stratum[rows]):
            own = known.take(training[known.stratum[training] == stratum])
            curves[known.stratum[rows] == stratum] = own.kaplan_meier(self.times)
        return Predictions(np.zeros(len(rows)), curves)

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        known = {name: self.y[name][rows] for name in self.y.dtype.names or ()}
        last = (
            {}
            if found.probabilities is None
            else {f"survival_{self.times[-1]:g}": found.probabilities[:, -1]}
        )
        return known | {"prediction": found.predictions} | last
