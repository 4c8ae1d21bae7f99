"""The task of predicting the time to an event, from rows of which some are censored."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.data.giveaways import Outcome
from spanfuse.data.survival_records import as_records
from spanfuse.errors import DataError
from spanfuse.tasks.base import Offsets, ParsedTarget, Target, Task
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.hazard import Hazard, brier_errors
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.metrics.survival import SurvivalAssessor
from spanfuse.tasks.risk_sets import FollowUp, RiskSets

# The log hazard ratio of one deviation of the risks. The least keeps useless risks in their order.
_SLOPES = (0.02, 20.0)
_DECILES, _THIRDS = np.arange(1, 10) / 10, np.array([1, 2]) / 3


class TimeToEvent(Task):
    """The one score is a risk. At a fitted temperature it is the log hazard ratio of Cox's model."""

    has_events = True
    assessor = SurvivalAssessor
    default_loss = "cox"

    def is_done_by(self, part: Any) -> bool:
        """Kinds other than heads and losses learn the residuals as quantities."""
        return self in part.tasks or (part.kind not in ("head", "loss") and "regression" in part.tasks)

    def read(self, y: Any) -> NDArray[Any]:
        return as_records(y)

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        return self.of_follow_up(FollowUp.of(values), np.ones(len(values)))

    def of_follow_up(self, follow_up: FollowUp, weight: Floats) -> Target:
        """Make a target whose values are the martingale residuals of a model without features."""
        residuals, rows = np.zeros((len(weight), 1)), weight > 0
        if rows.any():
            sets = RiskSets(follow_up.take(rows), weight[rows], efron=False)
            residuals[rows, 0] = follow_up.event[rows] - sets.expected(np.zeros(rows.sum()))
        return Target(residuals, None, None, weight, follow_up=follow_up, task=self)

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        parsed = super().parse(y, weight)
        follow_up = parsed.target.followed
        if not follow_up.event[weight > 0].any():
            raise DataError("y has no event: every row is censored, so there is nothing to learn.")
        if np.isnan(concordance(weight, follow_up, weight)):
            raise DataError(f"There is nothing to learn from y: {NO_PAIR}.")
        return parsed._replace(target=self.of_follow_up(follow_up, weight))

    def outcomes(self, values: NDArray[Any]) -> list[Outcome]:
        times = values["time"]
        return [
            Outcome("the follow-up time", times, False),
            Outcome("the event", values["event"], True, times),
        ]

    def take_values(self, y: Target, rows: Ints) -> Floats:
        """A residual depends on the other rows, which must leave no trace."""
        return self.of_follow_up(y.followed.take(rows), y.weight[rows]).values

    def loss_targets(self, y: Target) -> Floats:
        known = y.followed
        entry = [] if known.entry is None else [known.entry]
        return np.column_stack([known.time, known.event, y.weight / y.weight.mean(), known.stratum, *entry])

    def strata(self, y: Target) -> Ints:
        return y.followed.event.astype(np.intp)

    def can_validate(self, y: Target, rows: Ints | Bools) -> bool:
        return bool(y.followed.event[rows].any())

    def fit_temperature(self, scores: Floats, y: Target) -> float:
        """Fit Cox's model to the risks. A standard normal prior keeps a few events from giving certainty."""
        from scipy.optimize import minimize_scalar

        risk, weight = scores[:, 0], y.weight / y.weight.mean()
        if not (spread := float(risk.std())) > 1e-12 * np.abs(risk).max():
            return 1.0
        sets, scaled = RiskSets(y.followed, weight), (risk - risk.mean()) / spread

        def loss(slope: float) -> float:
            return float(weight @ sets.losses(slope * scaled) + slope**2 / 2)

        return spread / float(minimize_scalar(loss, bounds=_SLOPES, method="bounded").x)

    def loss(self, scores: Floats, y: Target) -> float:
        losses = RiskSets(y.followed, y.weight).losses(scores[:, 0])
        return float(y.weight @ losses / (y.weight @ y.followed.event or 1))

    def add_price(self, loss: float, price: float, y: Target) -> float:
        return loss + price / max(int(y.followed.event.sum()), 1)

    def residuals(self, scores: Floats, y: Target) -> Floats:
        known, risk = y.followed, scores[:, 0]
        times = np.quantile(known.time[known.event], _DECILES)
        curves = Hazard.fit(risk, known, y.weight).survival(risk, times, known.stratum)
        return np.asarray(brier_errors(curves, times, known, known) / np.sqrt(len(times)))

    def score(self, scores: Floats, y: Target) -> float:
        return float(np.nan_to_num(concordance(scores[:, 0], y.followed, y.weight), nan=0.5))

    def calibrate(self, scores: Floats, y: Target, offsets: Offsets = "none") -> Calibration:
        if not y.followed.event.any():
            return Calibration()
        temperature = self.fit_temperature(scores, y)
        risk = scores[:, 0] / temperature
        return Calibration(
            temperature, hazard=Hazard.fit(risk, y.followed, y.weight), risk_cuts=np.quantile(risk, _THIRDS)
        )

    def complete(
        self, calibration: Calibration, training_scores: Callable[[], Floats], y: Target, is_exact: bool
    ) -> Calibration:
        """Curves need a baseline hazard. If `is_exact`, it has a step at each event, as in Cox's model."""
        if calibration.hazard:
            return calibration
        hazard = Hazard.fit(risk := training_scores()[:, 0], y.followed, y.weight, is_exact)
        return replace(calibration, hazard=hazard, risk_cuts=np.quantile(risk, _THIRDS))

    def score_clip(self, y: Target) -> ScoreClip:
        limit = np.log([len(y) + 2.0])
        return ScoreClip(low=-limit, high=limit)

    def evening_factor(self, training_scores: Callable[[], Floats]) -> float:
        """Risks count only by their order and spacing, so they get a standard deviation of 1."""
        return 1 / (float(training_scores().std()) or 1)


SURVIVAL = TimeToEvent("survival")
