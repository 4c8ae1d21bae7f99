"""A linear model under a loss and penalties: how a head states it as a `LinearFit`, and solves it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from spanfuse.api import (
    Context,
    DataError,
    Design,
    Floats,
    Fold,
    Penalty,
    Scorer,
    Solution,
    Solver,
    Target,
    Task,
    Views,
    require_memory,
)
from spanfuse.problems import Coefficients, LinearFit
from spanfuse_plugins.heads.kernel.spectral import Eigenpairs
from spanfuse_plugins.heads.linear import Exponential, LinearScorer
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.group import Spectral
from spanfuse_plugins.objectives.losses import Logistic, Squared, is_multinomial
from spanfuse_plugins.objectives.penalties import L2, Agreement, NonNegative
from spanfuse_plugins.objectives.stated import StatedObjective, choose_loss
from spanfuse_plugins.solvers.fastest import Fastest

# With more columns than rows, a sparse model fits the rows exactly from about here, and only gets slower.
# In survival it is the events that count.
_LEAST_FRACTION_IF_WIDE, _LEAST_FRACTION_IF_FEW_EVENTS = 0.005, 0.05
# Two classes have one output. It becomes the difference of their scores, which under `logistic` is the log
# odds.
_BOTH_CLASSES = np.array([[-0.5, 0.5]])
_NO_COLUMN = (
    "The model keeps no column, and so predicts the same for every row. No column has shown a signal "
    "that outweighs the penalty."
)


class LinearModel(StatedObjective):
    """The settings and the fit of a linear model, which any head may state under its own objective."""

    intercept: bool = True
    """Whether there is a bias."""
    path: int = Field(default=20, ge=2)
    """How many strengths `auto` tries: from the one that leaves no weights down to 1/10,000 of it. With
    more columns than rows or events, the path may end sooner."""
    fraction: float | None = Field(default=None, gt=0)
    """Fixes the point on that path, as a fraction of its start. By default it is chosen on folds."""

    def candidates(self) -> Sequence[Self]:
        if self.fraction or not self._has_path:
            return [self]
        return [self.model_copy(update={"fraction": float(one)}) for one in np.geomspace(1, 1e-4, self.path)]

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        whole = self._problem(self._design(x, y, ctx), y)
        *earlier, last = self._approach(whole)
        solution = None
        for fraction in earlier:
            solution = self.solver.solve(whole.along(fraction), replace(ctx, rough=True), solution)
        problem = whole.along(last)
        solution = self.solver.solve(problem, ctx, solution)
        scorer = self._scorer(x, y, problem, solution, ctx)
        findings = {"solver": solution.solver or self.solver.name, **_describe(problem, solution)}
        scorer = replace(scorer, findings=findings | dict(scorer.findings))
        return Exponential(scorer) if problem.loss.link == "log" else scorer

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """Each solve starts from the one before, and all of a fold share its design."""
        scores: list[list[Floats]] = [[] for _ in variants]
        for fold in folds:
            design = variants[0]._design(fold.x, fold.y, ctx)
            unseen = ctx.backend.to_numpy(fold.unseen.table(ctx.backend).dense())
            solution: Solution[Any] | None = None
            before, stated = None, None
            for own, head in zip(scores, variants, strict=True):
                if before is None or dict(head, fraction=0) != dict(before, fraction=0):
                    whole, stated = head._problem(design, fold.y), None
                    spread = head._spread(whole, fold.y)
                    if not before or (before.loss, before.intercept) != (head.loss, head.intercept):
                        solution = None
                problem, before = whole.along(head._approach(whole)[-1]), head
                if solution is None or problem.penalties != stated:
                    solution, stated = head.solver.solve(problem, ctx, solution), problem.penalties
                outputs = (unseen @ solution.point.weights + _bias(problem, solution.point)) @ spread
                own.append(Exponential.of(outputs, np) if problem.loss.link == "log" else outputs)
        return scores

    @property
    def _has_path(self) -> bool:
        return any(one.strength == "auto" for one in self.penalties)

    @property
    def _is_sparse(self) -> bool:
        return any(one.strength == "auto" and one.offers("dual_norm") for one in self.penalties)

    def _design(self, x: Views, y: Target, ctx: Context) -> Design:
        what = f"The head 'convex', on {x.shape[0]:,} rows of {x.shape[1]:,} columns,"
        require_memory(
            3 * x.shape[0] * x.shape[1], what, "Put `feature-priority` with `keep`, or `pca`, before it."
        )
        table = x.table(ctx.backend)
        rows = np.asfortranarray(ctx.backend.to_numpy(table.dense()), np.float64)
        if not np.isfinite(np.vdot(rows.T, rows.T)):
            raise DataError("The squares of the features overflow. Standardise them first.")
        return Design(rows, y.weight / y.weight.sum(), table.facts)

    def _problem(self, design: Design, y: Target) -> LinearFit:
        loss = choose_loss(self.loss, y.task)
        targets = loss.targets(y) / self._units(y)
        if loss.takes_signs and targets.shape[1] == 2 and np.array_equal(targets[:, 0], -targets[:, 1]):
            targets = targets[:, 1:]
        problem = LinearFit(design, targets, loss, tuple(self.penalties), self.intercept)
        problem.check()
        if "regression" not in loss.tasks or type(loss) is Squared:
            return problem
        curvature = float(np.abs(problem.first_slopes).mean()) / problem.output_scale
        penalties = (one.beside(curvature) if isinstance(one, Agreement) else one for one in self.penalties)
        return replace(problem, penalties=tuple(penalties))

    def _units(self, y: Target) -> Floats:
        """Return what each of several targets is divided by, so that they count alike.

        A number in the objective refers to the targets as they were given.
        """
        has_number = (self.loss and not self.loss.is_unit_free) or not all(map(_is_unit_free, self.penalties))
        if y.values.shape[1] == 1 or has_number:
            return np.ones(1)
        deviations = y.task.value_scale(y)[1]
        return np.where(deviations > 0, deviations, 1.0)

    def _spread(self, problem: LinearFit, y: Target) -> Floats:
        """Return the matrix that takes the outputs to the scores."""
        return np.eye(problem.shape[1]) * self._units(y) if problem.shape == y.values.shape else _BOTH_CLASSES

    def _approach(self, problem: LinearFit) -> list[float]:
        """List the fractions down to its own. A sparse model is found sooner through a few sparser ones."""
        (n_rows, width), least = problem.design.rows.shape, _LEAST_FRACTION_IF_WIDE
        if type(problem.loss) is Cox:
            n_rows, least = problem.targets[:, 1].sum(), _LEAST_FRACTION_IF_FEW_EVENTS
        if not (self._is_sparse and width > n_rows):
            return [self.fraction or 0.01]
        last = max(self.fraction or 0.1, least)
        return [*(one for one in (0.3, 0.1, 0.03) if one > 2 * last), last]

    def _scorer(
        self, x: Views, y: Target, problem: LinearFit, solution: Solution[Any], ctx: Context
    ) -> LinearScorer:
        """Return a linear scorer, which has a kernel and duals too if `spectral` covers all the columns."""
        design, point, spread = problem.design, solution.point, self._spread(problem, y)
        weights, bias, terms = point.weights @ spread, _bias(problem, point) @ spread, list(problem.terms())
        spectral = next((one for one, _, _, own in terms if type(one) is Spectral and own is design), None)
        if spectral is None or not design.rows.any():
            return LinearScorer.over(x, weights, bias, ctx.backend)
        pairs, theta = Eigenpairs.of(x, ctx.backend), spectral.kernel_weights(point.weights, design)
        if isinstance(solution.memo, tuple):
            duals, theta = solution.memo
        elif len(terms) == 1 and problem.loss.offers("gradient"):
            slopes = problem.loss.gradient(design.rows @ point.weights + point.bias, problem.targets)
            duals = -problem.entry_weights * slopes / terms[0][1]
        else:
            roots = np.sqrt(theta)[:, None]
            scaled = point.weights / np.where(roots > 0, roots, 1)
            duals = np.linalg.lstsq(roots * design.rows.T, scaled, rcond=1e-7)[0]
        return pairs.scorer(weights[pairs.used], bias, theta[pairs.used], duals @ spread, y, {})


def model_under_loss(task: Task, solver: Solver, *penalties: Penalty) -> LinearModel | None:
    """Return the linear model that a ridge or a support vector head states under the task's own loss.

    That is for a task whose loss compares rows with each other, and so has no normal equations and no
    margins. For any other it is None. The head's `solver` is kept if it takes any `LinearFit`.
    """
    if not choose_loss(None, task).compares_rows:
        return None
    general = solver if issubclass(LinearFit, solver.solves) else Fastest()
    return LinearModel(penalties=list(penalties) or [L2()], solver=general)


SPECIALISED_SOLVER = {
    "solver": (
        "on classes and quantities, unless it is a general one such as `clarabel`",
        lambda self, use: (model_under_loss(use.task, self.solver) or self).solver == self.solver,
    ),
}
"""For the `acts_only` of a head that calls `model_under_loss`."""


def _describe(problem: LinearFit, solution: Solution[Coefficients]) -> dict[str, Any]:
    """Return what the report says of a solution."""
    weights = solution.point.weights
    findings = {
        "objective": problem.objective(solution.point),
        **solution.optimality,
        "iterations": solution.iterations,
        "strengths": [one.strength for one in problem.penalties],
        "n_columns": int(weights.any(axis=1).sum()),
    }
    if not weights.any():
        findings["warning"] = _NO_COLUMN
    if type(problem.loss) in (Cox, Logistic, Squared) and problem.intercept and not any(problem.terms()):
        findings["unpenalised_loss"] = problem.loss.name
    # With too few events for its columns, an unpenalised fit is far too sure and needs its temperature.
    if type(problem.loss) is Cox and not any(problem.terms()):
        findings["is_classical_cox"] = bool(problem.targets[:, 1].sum() >= 2 * len(weights))
    return findings


def _bias(problem: LinearFit, point: Coefficients) -> Floats:
    """The multinomial loss is the same under any shift of all outputs, which solvers leave open. So is
    Cox's, whose risks are given the mean 0."""
    if type(problem.loss) is Cox and problem.intercept:
        return -(problem.design.weight @ problem.design.rows) @ point.weights
    is_free = type(problem.loss) is Logistic and is_multinomial(problem.targets)
    return np.asarray(point.bias - is_free * point.bias.mean())


def _is_unit_free(penalty: Penalty) -> bool:
    is_relative = isinstance(penalty, Agreement) and penalty.relative
    return penalty.strength in ("auto", 0) or is_relative or isinstance(penalty, NonNegative)
