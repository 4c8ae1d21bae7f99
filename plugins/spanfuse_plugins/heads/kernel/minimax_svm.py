"""The convex form of ASKF."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat

from spanfuse.api import (
    Backend,
    Context,
    Floats,
    Fold,
    Scorer,
    Solution,
    Solver,
    Target,
    Views,
    in_batches,
    only_in,
    slot,
)
from spanfuse.problems import Fusion, Margins, SpectralFusion
from spanfuse_plugins.encoders.entries import with_values
from spanfuse_plugins.heads.kernel.margin import MarginHead, MarginProblem, support_rows
from spanfuse_plugins.heads.kernel.spectral import Eigenpairs
from spanfuse_plugins.heads.linear import LinearScorer
from spanfuse_plugins.heads.linear_model import SPECIALISED_SOLVER, LinearModel, model_under_loss
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.group import Spectral
from spanfuse_plugins.solvers.conic import ConicSolver
from spanfuse_plugins.solvers.margins.smo import Smo
from spanfuse_plugins.threads import few_threads

_COSTS = (0.2, 1.0, 5.0, 25.0, 125.0)
# The held-out log-likelihood that a C must gain for each factor of e by which it differs from 1.
_PRICE = 0.5
# The same for leaving out the supervised kernels, which pays only where the signal is strong.
_UNSUPERVISED_PRICE, _UNSUPERVISED_COST = 3.0, 10.0


class MinimaxSvm(MarginHead):
    """Learn the spectrum that gives the widest margin. Convex, so every fit has a certified gap.

    In survival, Cox's loss takes the place of `error`, and the fit reports an optimality residual.
    """

    name: ClassVar[str] = "minimax-svm"
    in_prose: ClassVar[str] = (
        "a kernel machine that learns the weights of the kernels' eigenvectors, a convex form of the "
        "fusion in Multiclass Adaptive Subspace Learning"
    )
    tasks: ClassVar[frozenset[str]] = MarginHead.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    acts_only: ClassVar[dict[str, Any]] = {
        "error": only_in("classification", "regression"),
        "epsilon": (
            "in regression under `error: hinge`",
            lambda self, use: self.error == "hinge" and MarginHead.acts_only["epsilon"][1](self, use),
        ),
        "regression_factor": only_in("regression", "survival"),
        "bias": (
            "on classes and quantities under `error: hinge`",
            lambda self, use: self.error == "hinge" and not model_under_loss(use.task, self.solver),
        ),
        **SPECIALISED_SOLVER,
        "solver.tol": (
            "at a fixed kernel, and here `smo` stops by its `gap`",
            lambda self, _: type(self.solver) is not Smo,
        ),
    }

    C: PositiveFloat | Literal["auto"] = 10.0  # type: ignore[assignment]
    """The cost of an error. Larger fits the training rows more closely. `auto` is 1, unless 0.2, 5, 25 or 125
    is clearly better on the calibration folds."""
    error: Literal["hinge", "squared"] = "hinge"
    """The loss. `hinge` is a support vector machine's, in regression epsilon-insensitive. `squared` is
    half the squared error from the code's signs or the standardised targets."""
    supervised: bool | Literal["auto"] = "auto"
    """Whether to use the kernels that were learned from the targets. Their relevance weights hide a signal
    that lies in no single column. `auto` uses them, unless the search for C does clearly better without.
    A view that has no other kernel keeps them."""
    p: float = Field(default=2.0, ge=1, allow_inf_nan=True)
    """The norm that bounds the weights. 1 picks few eigenpairs, and `inf` leaves them all as they are."""
    weights: Literal["eigenpair", "kernel", "view"] = "eigenpair"
    """What gets a weight of its own. `kernel` and `view` are lp-norm multiple kernel learning."""
    regression_factor: PositiveFloat | Literal["auto"] = "auto"
    """In regression and survival, a factor on C. `auto` is 1 under the squared error, and otherwise 0.1:
    at the C that suits classes, those losses fit the noise."""
    solver: Solver = slot("smo")
    """Solves the whole problem. Under `clarabel` or `scs`, the search for C still uses `smo`."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": SpectralFusion}

    def formula(self) -> str:
        classes, quantities = "max(0, 1 - y f)", f"max(0, |y - f| - {self.epsilon:g})"
        if self.error == "squared":
            classes = quantities = "(y - f)^2 / 2"
        return (
            "Minimise over the weights W, the bias b and the spectrum theta, with the outputs f = Z W + b:\n"
            f"    sum over {self.weights}s g of |W_g|^2 / (2 theta_g)\n"
            f"  + C x the weighted sum over the rows of {classes}, with C = {self.C}\n"
            f"    in regression: {quantities}, on standardised targets\n"
            f"    in survival: {Cox().formula()}\n"
            f"subject to theta >= 0 and sum of s_g theta_g^{self.p:g} <= 1, where s_g is g's share of |Z|^2"
        )

    def candidates(self) -> Sequence[Self]:
        if self.C != "auto":
            return [self]
        # It comes first, so that it is never the middle one, which a fit without folds takes.
        without = [{"C": _UNSUPERVISED_COST, "supervised": False}] * (self.supervised == "auto")
        return [self.model_copy(update=change) for change in (*without, *({"C": C} for C in _COSTS))]

    def selection_price(self) -> float:
        return _PRICE * abs(float(np.log(float(self.C)))) + _UNSUPERVISED_PRICE * (not self.supervised)

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        head = self.candidates()[len(self.candidates()) // 2]
        x = x if head.supervised else _without_supervised(x, ctx.backend)
        with few_threads(len(x)):
            if model := head._state_under_loss(y):
                return model.fit(x, y, ctx)
            return head._fitted(Eigenpairs.of(x, ctx.backend), y, ctx)

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """Along a rising C, each solve starts from the one before."""
        found: list[list[Floats]] = [[] for _ in variants]
        for fold in folds:
            keeps_all = all(head.supervised for head in variants)
            fewer = fold.x if keeps_all else _without_supervised(fold.x, ctx.backend)
            inputs = [fold.x if head.supervised else fewer for head in variants]
            for x in {id(one): one for one in inputs}.values():
                own = [at for at, one in enumerate(inputs) if one is x]
                with few_threads(len(x)):
                    scores = cls._sweep_fold([variants[at] for at in own], replace(fold, x=x), ctx)
                for at, one in zip(own, scores, strict=True):
                    found[at].append(one)
        return found

    @classmethod
    def _sweep_fold(cls, variants: Sequence[Self], fold: Fold, ctx: Context) -> list[Floats]:
        if linear := [model for head in variants if (model := head._state_under_loss(fold.y))]:
            return [scores for (scores,) in LinearModel.sweep(linear, [fold], ctx)]
        pairs, solution, models = Eigenpairs.of(fold.x, ctx.backend), None, list[tuple[Floats, Floats]]()
        scale = pairs.rescale()
        for at, head in enumerate(variants):
            start = solution if head.follows(before := variants[at - 1]) else None
            if start and head.error == "hinge" and _is_unbounded(start, before._state(fold.y).margins):
                models.append(models[-1])
                continue
            stated = head._state(fold.y)
            solution = head._solve(problem := head._fuse(pairs, stated), ctx, start)
            primal, bias = head._read(problem, solution.point)
            models.append(stated.to_scores(primal * scale, bias))
        weights, biases = (np.hstack(parts) for parts in zip(*models, strict=True))
        scorer = LinearScorer(pairs.by_view(weights), biases, {})
        return np.split(in_batches(scorer.scores, fold.unseen, ctx.backend), len(variants), axis=1)

    def _factor(self, usual: float) -> float:
        return usual if self.regression_factor == "auto" else self.regression_factor

    def _state(self, y: Target) -> MarginProblem:
        if self.error == "squared":
            return self.state_margins(y, self._factor(1.0)).squared()
        return self.state_margins(y, self._factor(0.1))

    def _state_under_loss(self, y: Target) -> LinearModel | None:
        """State the same objective under the task's loss, if that has no margins and so no such dual."""
        strength = 1 / (float(self.C) * self._factor(0.1) * float(y.weight.sum()))
        return model_under_loss(y.task, self.solver, Spectral(p=self.p, by=self.weights, strength=strength))

    def _fuse(self, pairs: Eigenpairs, stated: MarginProblem) -> SpectralFusion:
        if self.weights == "eigenpair":
            groups = np.arange(len(pairs.sizes))
        else:
            groups = np.unique(pairs.facts[self.weights], return_inverse=True)[1]
        return SpectralFusion(pairs.features, groups, self.p, stated.margins)

    def _solve(self, problem: SpectralFusion, ctx: Context, start: Solution[Any] | None) -> Solution[Any]:
        # A general solver cannot start warm, so it would spend most of a fit on choosing C.
        is_quicker = ctx.rough and isinstance(self.solver, ConicSolver) and type(self) is MinimaxSvm
        return (Smo() if is_quicker else self.solver).solve(problem, ctx.child("solver"), start)

    def _read(self, problem: SpectralFusion, point: Fusion) -> tuple[Floats, Floats]:
        """Return the weights of the rescaled features, and the bias."""
        primal = problem.primal(point)
        return primal, self.find_bias(problem.margins, point.coefficients, problem.outputs(primal))

    def _fitted(self, pairs: Eigenpairs, y: Target, ctx: Context) -> Scorer:
        stated, scale = self._state(y), pairs.rescale()
        solution = self._solve(problem := self._fuse(pairs, stated), ctx, None)
        coefficients, theta = solution.point.coefficients, solution.point.weights[problem.groups]
        primal, bias = self._read(problem, solution.point)
        objective = problem.objective(solution.point)
        findings = {
            "C": self.C,
            "objective": objective,
            "gap": max(objective - problem.lower_bound(solution.point), 0.0),
            "iterations": solution.iterations,
            "n_support": int(support_rows(coefficients).sum()),
        }
        duals = stated.to_scores(coefficients, bias)[0]
        weights, bias = stated.to_scores(primal * scale, bias)
        return pairs.scorer(weights, bias, theta * scale**2, duals, y, findings)


def _without_supervised(x: Views, backend: Backend) -> Views:
    """Return the views with zeros for the features of supervised kernels, in each view that has others."""
    marks = {name: x[name].facts.get("is_supervised", np.False_) for name in x.forms}
    kept = {name: backend.asarray(~own) for name, own in marks.items() if own.any() and not own.all()}
    zeroed = {name: with_values(x[name], x[name].dense() * own) for name, own in kept.items()}
    return x.with_views(zeroed) if zeroed else x


def _is_unbounded(solution: Solution[Any], margins: Margins) -> bool:
    """Tell whether no row has reached its cost, so that a higher C has the same solution."""
    larger = solution.point.coefficients / 0.99
    return bool(np.allclose(margins.clipped(larger), larger, atol=1e-9 * np.abs(larger).max()))
