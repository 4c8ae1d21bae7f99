"""A way to score predictions, with what resampling needs to know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Metric:
    """A named score of predictions. A jackknife calls it too often to pay for any input checks."""

    name: str
    score: Callable[[Any, Any], Any]
    """It takes the truth and the predictions. A class is its position among all the classes."""
    bounds: tuple[float, float] = (0, 1)
    is_loss: bool = False
    needs_probabilities: bool = False
    """Whether `score` takes probabilities, a column for each class or time, in place of the predictions."""
    needs_every_class: bool = False
    """Whether the score is biased on a fold that lacks a class."""
    needs_many_rows: bool = False
    """Whether the score is biased on a small fold."""
    can_pool: bool = True
    """Whether several fits' predictions can be scored as one set. Their clusters' numbers cannot."""
    is_defined: Callable[[Any], Any] = len
    """Whether rows with this truth can be scored at all."""
    lack: str = ""
    """A clause that says what is wrong with rows that cannot be scored."""
    horizon: float | None = None
    """The time up to which it scores, if it has one."""
    positive: Any = None
    """The class that it is for, if it treats two classes differently."""
    cause: Any = None
    """Under competing risks, the cause that it scores."""
    column: int | None = None
    """If it scores one of several targets, that one's position."""
    by_target: Mapping[str, "Metric"] = field(default_factory=dict)
    """For a mean over several targets, the metric of each alone."""

    among: Callable[[Any, Any], Any] | None = None
    """If it is a share of only some rows, this marks those, given the truth and the predictions."""
    ideal: float | None = None
    """The best value, if that is neither the highest nor the lowest."""

    @property
    def is_calibration(self) -> bool:
        """Whether it reads probabilities as such, and not only their order."""
        is_rank = any(word in self.name for word in ("auc", "precision", "top_k"))
        return self.needs_probabilities and not is_rank

    @property
    def subject(self) -> dict[str, Any]:
        """The `positive` class or the `cause` that it is for, under that key, if it is for one."""
        return {key: one for key in ("positive", "cause") if (one := getattr(self, key)) is not None}

    def written(self, value: float, sign: str = "") -> str:
        """Format a score. An unbounded one is in the target's units, so a small one keeps three digits."""
        if np.isnan(value):
            return "-"
        is_small = not np.isfinite(self.bounds[1]) and 0 < abs(value) < 0.01
        return f"{value:{sign}z{'#.3g' if is_small else '.3f'}}"

    def over_targets(self, names: Sequence[str]) -> "Metric":
        """Return the mean of this metric over the columns of a target, each on the rows where it is known.

        A column that those rows cannot score is left out of the mean.
        """
        lack = self.lack or "no value is known"
        each = {
            name: replace(
                self,
                score=partial(self._score_column, at),
                is_defined=partial(self._knows_column, at),
                lack=lack,
                column=at,
            )
            for at, name in enumerate(names)
        }

        def score(truth: Any, outputs: Any) -> float:
            found = [one.score(truth, outputs) for one in each.values() if one.is_defined(truth)]
            return float(np.mean(found)) if found else np.nan

        return replace(
            self,
            score=score,
            needs_every_class=False,
            is_defined=lambda truth: any(one.is_defined(truth) for one in each.values()),
            lack=f"for every target, {lack}",
            by_target=each,
        )

    def _knows_column(self, at: int, truth: Any) -> bool:
        known = truth[~np.isnan(truth[:, at]), at]
        return bool(len(known) and self.is_defined(known))

    def _score_column(self, at: int, truth: Any, outputs: Any) -> Any:
        known = ~np.isnan(truth[:, at])
        return self.score(truth[known, at], outputs[known, at]) if self._knows_column(at, truth) else np.nan


loss_metric = partial(Metric, bounds=(0, np.inf), is_loss=True)
calibration_metric = partial(Metric, bounds=(-np.inf, np.inf), needs_many_rows=True)
