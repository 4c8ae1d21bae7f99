"""Cox's partial likelihood as a loss."""

from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np

from spanfuse.api import Array, Floats, FollowUp, Loss, RiskSets


class Cox(Loss):
    """Minus Cox's log partial likelihood, with weights and strata. The output is a log hazard ratio."""

    name: ClassVar[str] = "cox"
    tasks: ClassVar[frozenset[str]] = frozenset({"survival"})
    handles_late_entry: ClassVar[bool] = True

    ties: Literal["efron", "breslow"] = "efron"
    """The rule for events at one time. Efron's is the more exact."""

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        risk, event = outputs[:, 0], targets[:, 1]
        counts, means = self._pairs(targets, np)
        if not len(cases := np.flatnonzero(event)):
            return 0 * risk
        logs = [cp.log_sum_exp(risk[own > 0] + np.log(own[own > 0])) for own in counts[cases]]
        return means[:, cases] @ cp.hstack(logs) - cp.multiply(event, risk)

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        if isinstance(outputs, np.ndarray):
            return self._sets(targets).losses(outputs[:, 0])
        # A network's batch is small enough for all its pairs.
        (counts, means), risk = self._pairs(targets, xp), outputs[:, 0]
        top = xp.max(xp.where(counts > 0, risk, xp.min(risk)), axis=1)
        logs = top + xp.log(xp.sum(counts * xp.exp(xp.clip(risk - top[:, None], max=0.0)), axis=1))
        return means @ logs - targets[:, 1] * risk

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return self._sets(targets).expected(outputs[:, 0])[:, None] - targets[:, 1:2]

    def decouple_rows(
        self, columns: Floats, slopes: Floats, outputs: Floats, targets: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return columns and slopes with the same products in which the Hessian is diagonal, and then that.

        The Hessian is a sum of variances over nested risk sets. With the rows taken from the latest, each
        adds to such a variance its squared distance from the mean of those before it, as in Welford's update.
        Under Efron's ties or late entry this is near enough. The plain diagonal would take a solver thousands
        of steps where a model nearly separates the events.

        `columns` has a row for each column, and `slopes` one row. Entries beyond the samples stay unchanged.
        """
        columns, slopes, risk = columns.copy(), slopes.copy(), outputs[:, 0]
        (time, _, weight, stratum), bends = targets.T[:4], self._sets(targets).expected(risk)
        order = np.lexsort((-time, stratum))
        for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
            hazards = weight[rows] * np.exp(np.maximum(risk[rows] - risk[rows].max(), -600))
            totals, own = np.cumsum(hazards), columns[:, rows]
            own[:, 1:] -= np.cumsum(own * hazards, axis=1)[:, :-1] / totals[:-1]
            columns[:, rows], bends[rows] = own, bends[rows] * np.r_[0, totals[:-1]] / totals
            # A stratum's slopes sum to zero, so those still to come are minus those so far.
            slopes[0, rows] -= hazards / totals * np.cumsum(slopes[0, rows])
        return columns, slopes, bends[:, None]

    def formula(self) -> str:
        return f"event x (log(sum of exp(f) over the rows at risk then) - f), with {self.ties.title()}'s ties"

    def _sets(self, targets: Floats) -> RiskSets:
        return _risk_sets(np.asarray(targets, np.float64).tobytes(), len(targets), self.ties == "efron")

    def _pairs(self, targets: Array, xp: Any) -> tuple[Array, Array]:
        """How much each row counts in each row's risk set, and what averages over tied events."""
        time, event, weight, stratum, *entry = xp.unstack(targets, axis=1)
        together = xp.astype(stratum[:, None] == stratum, targets.dtype)
        tied = together * (time[:, None] == time) * event[:, None] * event
        n_tied = xp.clip(xp.sum(tied, axis=1, keepdims=True), min=1)
        gone = (self.ties == "efron") * xp.sum(xp.tril(tied, k=-1), axis=1, keepdims=True) / n_tied
        together = together * (time[:, None] > entry[0]) if entry else together
        return (together * (time[:, None] <= time) - gone * tied) * weight, tied / n_tied


@lru_cache(maxsize=4)
def _risk_sets(targets: bytes, n_rows: int, efron: bool) -> RiskSets:
    """A solver asks about the same rows at every step, and sorting them would take most of it."""
    time, event, weight, stratum, *entry = np.frombuffer(targets).reshape(n_rows, -1).T
    return RiskSets(FollowUp(time, event > 0, stratum.astype(np.intp), *entry), weight, efron)
