"""The metrics and the baseline for times to an event.

Scores allow for censoring and late entry by weighing each row by the inverse of its chance of being observed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.data.study import Study
from spanfuse.data.survival_records import records
from spanfuse.errors import DataError, option
from spanfuse.tasks.hazard import brier_errors
from spanfuse.tasks.likelihood import Effects, regress_hazard
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.metrics.functions import wrap_function
from spanfuse.tasks.metrics.metric import Metric, calibration_metric, loss_metric
from spanfuse.tasks.risk_sets import FollowUp

POOLED = "pooled"
"""In place of a stratum, this asks for the curves of all strata together."""
_STEPS, _USUAL_QUANTILE = 25, 0.8
# Under late entry, an event among few rows at risk stands for this share of the cohort, or draws a warning.
_LARGEST_SHARE = 0.1


Records = NDArray[Any]


def find_cases(truth: Records, cause: Any) -> Bools:
    """Return whether each row had the event or, if one is named, that of this cause."""
    return np.asarray(truth["event"] if cause is None else truth["cause"] == cause)


def harrell_c(truth: Records, risk: Floats, cause: Any = None, emphasis: Floats | None = None) -> float:
    """Return Harrell's C or, for one of several causes, Wolbers'."""
    return concordance(
        risk, FollowUp.of(truth), None, emphasis, None if cause is None else find_cases(truth, cause)
    )


def ends_before_entries(known: FollowUp, time: float) -> bool:
    """Tell whether Kaplan and Meier's estimate falls to 0 before some row enters, earlier than this time."""
    return known.entry is not None and not known.kaplan_meier(known.entry[known.entry < time]).all()


def is_survival_unknown(known: FollowUp, time: float) -> bool:
    """Tell whether these rows cannot show survival up to this time, since too few were followed that long."""
    is_cut_short = known.time.max() < time and known.kaplan_meier(np.array([time]))[0] > 0
    return bool(is_cut_short) or ends_before_entries(known, time)


@dataclass(frozen=True)
class Window:
    """The time up to which predictions are scored."""

    times: Floats
    """Even steps from 0 to the horizon."""
    censoring: FollowUp
    """The rows that are tested, from which the chance of being observed is estimated."""
    cause: Any
    """Under competing risks, the cause that is scored. A row with another event never has this one."""

    @classmethod
    def of(cls, y: Records, horizon: float | None, is_test: Bools | None = None, cause: Any = None) -> Self:
        """Choose the window. By default it ends when a fifth of the rows remain.

        Later, a few rows would get large weights.
        """
        sides = [y] if is_test is None else [y[~is_test], y[is_test]]
        known = FollowUp.of(sides[-1])
        if not (is_case := find_cases(sides[-1], cause)).any():
            lack = NO_PAIR if cause is None else f"none has the cause {cause!r}"
            raise DataError(f"Among the rows to test, {lack}.")
        events, last = known.time[is_case], min(side["time"].max() for side in sides)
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
        return cls(np.linspace(0, min(horizon, np.nextafter(known.time.max(), 0)), _STEPS + 1), known, cause)

    @property
    def horizon(self) -> float:
        return float(self.times[-1])

    def check_entries(self) -> None:
        """Refuse weights that late entry leaves undefined, and warn of those that rest on a few rows."""
        known, advice = self.censoring, "Raise the earlier entries to a time at which more rows are at risk"
        advice += ", and drop the rows that end before it."
        if ends_before_entries(known, self.horizon):
            raise DataError(
                "All rows at risk have had an event before others enter, so no score up to a horizon can be "
                f"estimated. {advice}"
            )
        times = known.time[known.event & (known.time <= self.horizon)]
        if known.entry is not None and len(times := times[times <= known.entry.max()]):
            shares = known.kaplan_meier(np.nextafter(times, -np.inf)) / known.at_risk(times)
            if shares.max() > max(_LARGEST_SHARE, 5 / len(known.time)):
                warn(
                    f"so few rows have entered by time {times[shares.argmax()]:g} that one event stands for "
                    f"{shares.max():.0%} of the cohort, which makes curves and scores unsteady. {advice}"
                )

    def harrell_c(self, truth: Records, risk: Floats) -> float:
        return harrell_c(truth, risk, self.cause)

    def uno_c(self, truth: Records, risk: Floats) -> float:
        return harrell_c(truth, risk, self.cause, self._weights(truth))

    def time_auc(self, truth: Records, risk: Floats) -> float:
        """Average the AUC over the distribution of the events' times."""
        areas = self._areas(truth, risk, self.times)
        incidence = FollowUp.of(truth).aalen_johansen(self.times, find_cases(truth, self.cause))
        shares = np.diff(incidence, prepend=0) * ~np.isnan(areas)
        return float(np.nan_to_num(areas) @ shares / shares.sum()) if shares.any() else np.nan

    def horizon_auc(self, truth: Records, risk: Floats) -> float:
        return float(self._areas(truth, risk, self.times[-1:])[0])

    def integrated_brier(self, truth: Records, curves: Floats) -> float:
        return float(np.trapezoid(self._brier_scores(truth, curves, self.times)) / _STEPS)

    def horizon_brier(self, truth: Records, curves: Floats) -> float:
        return float(self._brier_scores(truth, curves[:, -1:], self.times[-1:])[0])

    def calibration_slope(self, truth: Records, curves: Floats) -> float:
        """Fit Cox's model up to the horizon to the logarithm of the predicted cumulative hazard there."""
        known = replace(FollowUp.of(truth), event=truth["event"] & (truth["time"] <= self.horizon))
        hazards = -np.log(curves[:, -1:].clip(1e-12, 1 - 1e-12))
        return float(regress_hazard(known, np.log(hazards)).values[0]) if known.event.any() else np.nan

    def observed_expected(self, truth: Records, curves: Floats) -> float:
        observed = FollowUp.of(truth).aalen_johansen(self.times[-1:], find_cases(truth, self.cause))[0]
        return float(observed / (1 - curves[:, -1].mean() or np.nan))

    def _brier_scores(self, truth: Records, curves: Floats, times: Floats) -> Floats:
        errors = brier_errors(
            curves, times, FollowUp.of(truth), self.censoring, find_cases(truth, self.cause)
        )
        return np.asarray(np.mean(errors**2, axis=0))

    def _areas(self, truth: Records, risk: Floats, times: Floats) -> Floats:
        """Return at each time the AUC of the rows that have had the event, against those known not to."""
        # Within a stratum, by putting the strata's ranks apart.
        known, span = FollowUp.of(truth), len(risk) + 1
        ranks, starts = np.unique(risk, return_inverse=True)[1] + span * known.stratum, span * known.stratum
        order = np.argsort(ranks)
        first, below, through, end = ranks[order].searchsorted([starts, ranks, ranks + 1, starts + span])
        has_ended = known.time <= times[:, None]
        ended = has_ended * self._weights(truth)
        cases = ended * find_cases(truth, self.cause)
        chances = self.censoring.chance_observed(np.nextafter(times, np.inf))[:, None]
        followed = ~has_ended if known.entry is None else ~has_ended & (known.entry <= times[:, None])
        controls = followed / np.where(chances > 0, chances, np.inf) + ended - cases
        sums = np.cumsum(np.column_stack([np.zeros(len(times)), controls[:, order]]), axis=1)
        right = np.sum(cases * ((sums[:, below] + sums[:, through]) / 2 - sums[:, first]), axis=1)
        total = np.sum(cases * (sums[:, end] - sums[:, first]), axis=1)
        return np.asarray(right / np.where(total > 0, total, np.nan))

    def _weights(self, truth: Records) -> Floats:
        """Weigh the events up to the horizon. The other rows get 0."""
        counts = truth["event"] & (truth["time"] <= self.horizon)
        chances = self.censoring.chance_observed(truth["time"])
        return np.asarray(counts / np.where(chances > 0, chances, np.inf))


class SurvivalAssessor(Assessor):
    """Scores risks and survival curves, beside one risk for all and each stratum's Kaplan-Meier curve."""

    names: ClassVar = {"harrell_c": "Harrell's C", "uno_c": "Uno's C", "time_auc": "time-dependent AUC"}
    names |= {"integrated_brier": "integrated Brier score", "horizon_auc": "AUC at the horizon"}
    names |= {"horizon_brier": "Brier score at the horizon"}
    names |= {"calibration_slope": "calibration slope", "observed_expected": "observed over expected events"}
    baseline, options, calibrates_predictions = "Kaplan-Meier", ("horizon",), True
    linear_model, ratio = "Cox", "hazard_ratio"

    @property
    def times(self) -> Floats:
        """The times at which the metrics read curves."""
        return np.linspace(0, max(one.horizon or 0 for one in self.metrics), _STEPS + 1)

    @property
    def split_by(self) -> NDArray[Any]:
        return self.y["event" if self.cause is None else "cause"]

    @property
    def cause(self) -> Any:
        """Under competing risks, the cause that is scored."""
        return self.study.positive

    def metric(self, name: str) -> Metric:
        needs_window = name != "harrell_c" or self.cause is not None
        window = Window.of(self.y, self.study.horizon, self.is_test, self.cause) if needs_window else None
        score, horizon = (getattr(window, name), window.horizon) if window else (harrell_c, None)
        if window and name != "harrell_c":
            window.check_entries()
        if name.endswith("brier"):
            return loss_metric(name, score, needs_probabilities=True, horizon=horizon, cause=self.cause)
        if name in ("calibration_slope", "observed_expected"):
            return calibration_metric(
                name, score, needs_probabilities=True, horizon=horizon, cause=self.cause, ideal=1
            )

        def has_pair(truth: Records) -> bool:
            return not np.isnan(score(truth, np.zeros(len(truth))))

        return Metric(name, score, is_defined=has_pair, lack=NO_PAIR, horizon=horizon, cause=self.cause)

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        times = np.arange(1.0, 13)
        return wrap_function(function, name, records(times, times < 12), -times)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        if not self.needs_probabilities:
            return Predictions(model.predict(X))
        return Predictions(
            model.predict(X), model.predict_survival_function(X, self.times, strata=self._strata(rows))
        )

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        """A row whose stratum has no training row gets the curve of all strata together."""
        known, is_case = FollowUp.of(self.y), find_cases(self.y, self.cause)

        def curve(own: Ints) -> Floats:
            return 1 - known.take(own).aalen_johansen(self.times, is_case[own])

        curves = np.tile(curve(training), (len(rows), 1))
        for stratum in np.intersect1d(known.stratum[training], known.stratum[rows]):
            curves[known.stratum[rows] == stratum] = curve(training[known.stratum[training] == stratum])
        return Predictions(np.zeros(len(rows)), curves)

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        known = {name: self.y[name][rows] for name in self.y.dtype.names or ()}
        last = (
            {}
            if found.probabilities is None
            else {f"survival_{self.times[-1]:g}": found.probabilities[:, -1]}
        )
        return known | {"prediction": found.predictions} | last

    def regress(self, rows: Ints, columns: Floats) -> Effects:
        is_case = find_cases(self.y[rows], self.cause)
        return regress_hazard(replace(FollowUp.of(self.y[rows]), event=is_case), columns)

    def chances(self, found: Predictions) -> Floats:
        if found.probabilities is None:
            raise DataError(f"No curves were kept. Evaluate with 'horizon_brier' in {option('metrics')}.")
        return np.asarray(1 - found.probabilities[:, -1])

    def share_of_cases(self, rows: Ints) -> float:
        known, end = FollowUp.of(self.y[rows]), self.times[-1:]
        if is_survival_unknown(known, end[0]):
            return np.nan
        return float(known.aalen_johansen(end, find_cases(self.y[rows], self.cause))[0])

    def name_outcomes(self) -> NDArray[Any]:
        events = "event" if self.cause is None else np.char.add("cause ", self.y["cause"].astype(str))
        return np.where(self.y["event"], events, "censored")

    def _strata(self, rows: Ints) -> Any:
        return self.y["stratum"][rows] if "stratum" in (self.y.dtype.names or ()) else POOLED


class CompetingRisksAssessor(SurvivalAssessor):
    """Scores one cause's cumulative incidence, beside Aalen and Johansen's estimate of it.

    A row's risk is its incidence at the horizon, and its curve is the chance of not having had that cause.
    """

    names: ClassVar = {
        **{name: words for name, words in SurvivalAssessor.names.items() if name != "calibration_slope"},
        "harrell_c": "Wolbers' C",
        "uno_c": "Wolbers' C up to the horizon",
    }
    baseline = "Aalen-Johansen"

    @classmethod
    def name_score(cls, study: Study) -> str:
        return f"{super().name_score(study)} for the cause {study.positive}"

    @property
    def lack(self) -> str:
        is_defined = not np.isnan(harrell_c(self.y, np.zeros(len(self.y)), self.cause))
        return "" if is_defined else f"for the cause {self.cause!r}, {NO_PAIR}"

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        times, horizon = np.arange(1.0, 13), self.metric("harrell_c").horizon
        example = records(times, times < 12, cause=np.array([self.cause] * 11 + [type(self.cause)()]))
        return replace(wrap_function(function, name, example, 1 / times), horizon=horizon, cause=self.cause)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        """A model whose training rows lacked the cause gives it no chance."""
        incidence = model.predict_incidence(X, self.times, strata=self._strata(rows))
        own = incidence @ np.array([cause == self.cause for cause in model.causes_.tolist()], float)
        return Predictions(own[:, -1], 1 - own)

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        known = {name: self.y[name][rows] for name in self.y.dtype.names or ()}
        return known | {f"incidence_{self.cause}_{self.times[-1]:g}": found.predictions}
