"""A linear model whose objective is put together from a loss and penalties."""

from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Backend, Context, Floats, Forms, Head, Scorer, SpecError, Target, Views
from spanfuse_plugins.heads.linear import CalibratedScorer, LinearScorer
from spanfuse_plugins.heads.linear_model import LinearModel
from spanfuse_plugins.objectives.losses import Squared
from spanfuse_plugins.objectives.penalties import L1, NonNegative
from spanfuse_plugins.objectives.stated import choose_loss

# Beyond these, leaving a row out changes the columns in use too much for one Newton step.
_MOST_COLUMNS_PER_ROW, _MOST_LEVERAGE = 0.5, 0.9


class Convex(LinearModel, Head):
    """A linear model that minimises a weighted mean loss plus penalties. The bias is not penalised."""

    name: ClassVar[str] = "convex"
    in_prose: ClassVar[str] = "a linear model under the penalties that the settings list"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    handles_absence: ClassVar[bool] = True
    search_space: ClassVar = {"fraction": {"low": 1e-4, "high": 1, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "fraction, path": ("if a penalty's `strength` is `auto`", lambda self, _: self._has_path),
        "path": ("without a `fraction`", lambda self, _: self.fraction is None),
    }

    def check_task(self, task: str, path: str = "") -> None:
        super().check_task(task, path)
        if cause := self.unsolved(task):
            raise SpecError(f"{path}: {cause}")

    def unsolved(self, task: str) -> str | None:
        """Say why its solver does not take the loss that it has in this task, if it does not."""
        cause = None if self.loss else self.solver.undeclared(getattr(task, "default_loss", None), ())
        return cause and f"in {task}, the solver {cause}"

    def check_views(self, forms: Forms) -> None:
        super().check_views(forms)
        # An encoder that pools views joins their names, and may keep each column's origin.
        known = {part for name in forms for part in (name, *name.split("+"))}
        for penalty in self.penalties:
            for name in sorted(set(penalty.views or ()) - known):
                raise SpecError(
                    f"The penalty {penalty.name!r} names the view {name!r}, which the head does not get. "
                    f"It gets: {', '.join(forms)}."
                )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        fitted = super().fit(x, y, ctx)
        is_lasso = all(type(one) in (L1, NonNegative) for one in self.penalties) and not self._has_path
        are_apart = y.groups is None and y.times is None and y.held_out is None
        if not (is_lasso and are_apart and self.intercept and y.task == "regression"):
            return fitted
        if type(choose_loss(self.loss, y.task)) is not Squared or type(fitted) is not LinearScorer:
            return fitted
        if (scores := _left_out_scores(fitted, x, y, ctx.backend)) is None:
            return fitted
        return CalibratedScorer(fitted.weights, fitted.bias, fitted.findings, y.task.calibrate(scores, y))

    def selection_loss(self, predictions: Floats, truth: Target) -> float | None:
        """Judge by its own loss beyond the truth's, as a share of a constant's: a quantile is no mean."""
        if self.loss is None or type(self.loss) is Squared:
            return None
        units, weight = self._units(truth), truth.weight
        targets = self.loss.targets(truth) / units
        constant = np.average(targets, 0, weight) if self.loss.link == "log" else np.median(targets, axis=0)
        guesses = predictions / units, np.tile(constant, (len(truth), 1)), truth.values / units
        loss, plain, floor = (self.loss.mean_over(one, targets, weight) for one in guesses)
        return (loss - floor) / (abs(plain - floor) or 1)

    def selection_price(self) -> float | None:
        """A prior that is even over the path's fractions, of which the grid has ever more towards its end."""
        return -float(np.log(self.fraction)) if self.fraction and self._is_sparse else None


def _left_out_scores(fitted: LinearScorer, x: Views, y: Target, backend: Backend) -> Floats | None:
    """Return each row's prediction by a lasso that was fitted without it, on the same columns and signs.

    This is the approximate leave-one-out of "A scalable estimate of the out-of-sample prediction error via
    approximate leave-one-out cross-validation".
    """
    weights = fitted.linear_form().weights
    if len(used := np.flatnonzero(weights.any(axis=1))) > _MOST_COLUMNS_PER_ROW * len(y):
        return None
    columns, share = backend.to_numpy(x.table(backend).columns(used)), y.weight / y.weight.sum()
    centred = (columns - share @ columns) * np.sqrt(share)[:, None]
    bases = (np.linalg.qr(centred[:, own != 0])[0] for own in weights[used].T)
    leverages = np.column_stack([share + np.sum(basis**2, axis=1) for basis in bases])
    residuals = y.values - columns @ weights[used] - fitted.bias
    return y.values - residuals / (1 - leverages) if leverages.max() <= _MOST_LEVERAGE else None
