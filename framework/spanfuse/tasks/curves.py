"""Survival curves, cumulative incidence and predicted times, from the hazards of one or several causes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.tasks.hazard import Hazard


@dataclass(frozen=True)
class Curves:
    """The predictions for some rows. Between the baselines' knots, every hazard is constant."""

    hazards: Sequence[Hazard]
    """One for each cause."""
    risks: Floats
    """The log hazard ratios, with a row for each sample and a column for each cause."""
    strata: Ints | None

    def survival(self, times: Floats) -> Floats:
        """Return the chance of having had no event, with a row for each sample and a column for each time."""
        return np.asarray(np.exp(-self._cumulative(times).sum(axis=2)))

    def incidence(self, times: Floats) -> Floats:
        """Return the chance of having had each cause's event, by sample, time and cause."""
        grid = np.union1d(self._knots(), times[np.isfinite(times)])
        steps = np.diff(self._cumulative(grid), axis=1, prepend=0)
        totals = steps.sum(axis=2, keepdims=True)
        # The events of a step are shared among the causes in proportion to their hazards.
        events = (
            np.exp(totals - totals.cumsum(axis=1))
            * -np.expm1(-totals)
            * steps
            / np.where(totals > 0, totals, 1)
        )
        return np.asarray(events.cumsum(axis=1)[:, grid.searchsorted(times, "right") - 1])

    def quantile(self, share: float) -> Floats:
        """Return the time by which each row has had an event with this chance, or else infinity."""
        grid, wanted = self._knots(), -np.log1p(-share)
        totals = self._cumulative(grid).sum(axis=2)
        found = [
            np.interp(wanted, own[: at + 1], grid[: at + 1])
            for own, at in zip(totals, np.sum(totals < wanted, axis=1), strict=True)
        ]
        return np.where(totals[:, -1] < wanted, np.inf, found)

    def _knots(self) -> Floats:
        """A step has a knot just before it too."""
        before = [np.nextafter(one.times, 0) for one in self.hazards if one.is_stepwise]
        return np.unique(np.concatenate([[0.0], *before, *(one.times for one in self.hazards)]))

    def _cumulative(self, times: Floats) -> Floats:
        pairs = zip(self.hazards, self.risks.T, strict=True)
        return np.stack([hazard.cumulative(risk, times, self.strata) for hazard, risk in pairs], axis=2)
