"""Ridge regression on the targets, from all rows at once or from sums over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from spanfuse.api import (
    Context,
    Encoded,
    Floats,
    Fold,
    HeadTrials,
    Scorer,
    Solution,
    SummingHead,
    Sums,
    Target,
    Views,
    in_batches,
    select,
)
from spanfuse.problems import Coefficients, Ridge
from spanfuse_plugins.heads.broad.readout import RidgeReadout, block_of, warn_if_raised
from spanfuse_plugins.heads.broad.ridge_sums import Moments, RidgeSums, sums_of
from spanfuse_plugins.heads.linear import LinearScorer
from spanfuse_plugins.heads.linear_model import SPECIALISED_SOLVER, model_under_loss
from spanfuse_plugins.objectives.penalties import L2
from spanfuse_plugins.solvers.ridge.cholesky import Cholesky
from spanfuse_plugins.solvers.ridge.primal import PrimalSystem

# For the search under another loss than the squared error.
_FOLDS, _PATH = 3, 9


@dataclass(frozen=True)
class SummedScorer(LinearScorer):
    kept: Sums

    def sums(self) -> Sums:
        return self.kept


class RidgeHead(RidgeReadout, SummingHead):
    """Weighted ridge regression on the code or the targets, with a bias that is not penalised.

    In survival, Cox's loss takes the place of the squared error.
    """

    name: ClassVar[str] = "ridge"
    in_prose: ClassVar[str] = (
        "ridge regression (Hoerl and Kennard, Ridge regression: biased estimation for nonorthogonal "
        "problems, 1970)"
    )
    tasks: ClassVar[frozenset[str]] = SummingHead.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    search_space: ClassVar = {"ridge": {"low": 1e-5, "high": 10, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = SPECIALISED_SOLVER

    def can_sum(self) -> bool:
        return isinstance(self.solver, Cholesky)

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        if model := model_under_loss(y.task, self.solver, L2(strength=self.ridge)):
            return _choose_and_fit(model.model_copy(update={"path": _PATH}).candidates(), x, y, ctx)
        solution = self.regress(x, block_of(x, y.weight), y, ctx)
        point, system = solution.point, solution.memo
        scorer = LinearScorer.over(x, point.weights, point.bias, ctx.backend, ridge=point.penalty)
        if not ctx.keeps_sums:
            return scorer
        known = Moments.of(system, y.weight, ctx.backend) if isinstance(system, PrimalSystem) else None
        del solution, system
        sums = known or self.summed(x, y, ctx)
        if y.held_out is not None:
            sums = sums.merged(self.summed(y.held_out.x, y.held_out.y, ctx), ctx)
        return SummedScorer(scorer.weights, scorer.bias, scorer.findings, sums)

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """Along a path of penalties, each solve starts from the one before, and so has its Gram matrix."""
        if folds and model_under_loss(folds[0].y.task, variants[0].solver):
            return super().sweep(variants, folds, ctx)
        scores: list[list[Floats]] = [[] for _ in variants]
        for fold in folds:
            block, solver = block_of(fold.x, fold.y.weight), None
            solution: Solution[Coefficients] | None = None
            for own, head in zip(scores, variants, strict=True):
                if head.ridge == "auto":
                    solution = head.regress(fold.x, block, fold.y, ctx)
                else:
                    problem = Ridge((block,), fold.y.values, head.ridge)
                    solution = head.solve(problem, ctx, solution if head.solver == solver else None)
                point, solver = solution.point, head.solver
                scorer = LinearScorer.over(fold.x, point.weights, point.bias, ctx.backend)
                own.append(in_batches(scorer.scores, fold.unseen, ctx.backend))
        return scores

    def summed(self, x: Views, y: Target, ctx: Context) -> Sums:
        chunk = self.solver.chunk if isinstance(self.solver, Cholesky) else len(y)
        return sums_of(block_of(x, y.weight).tables, y.values, y.weight, chunk, ctx)

    def solved(self, sums: Sums, earlier: Scorer, ctx: Context) -> Scorer:
        assert isinstance(sums, RidgeSums)
        assert isinstance(earlier, SummedScorer)
        assert isinstance(earlier.kept, RidgeSums)
        penalty = self.ridge
        if penalty == "auto":
            # Beside a mean, the penalty that stands for the same prior falls with the rows.
            chosen = earlier.findings["ridge"]
            penalty = max(chosen * earlier.kept.n_rows / sums.n_rows, min(chosen, 10 * sums.rounding()))
        point = sums.solved(penalty, ctx)
        warn_if_raised(penalty, point)
        parts = np.split(point.weights, np.cumsum([len(old) for old in earlier.weights.values()])[:-1])
        weights = {
            name: np.ascontiguousarray(part, old.dtype)
            for (name, old), part in zip(earlier.weights.items(), parts, strict=True)
        }
        findings = {"ridge": point.penalty, "n_rows": sums.n_rows}
        if not ctx.keeps_sums:
            return LinearScorer(weights, point.bias, findings)
        return SummedScorer(weights, point.bias, findings, sums)


def _choose_and_fit(models: Sequence[Any], x: Views, y: Target, ctx: Context) -> Scorer:
    """Fit the linear model with the least loss on folds, or the middle one if there are no folds."""
    if len(models) > 1 and (trials := HeadTrials(Encoded(x, y), _FOLDS, replace(ctx, rough=True))):
        models = [select(models, trials, lambda _, risks, truth: y.task.loss(risks, truth)).winner]
    scorer: Scorer = models[len(models) // 2].fit(x, y, ctx)
    return scorer
