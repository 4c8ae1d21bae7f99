"""ASKF as published in "Multiclass Adaptive Subspace Learning": Eq. 1, 2 and 3."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from spanfuse.api import (
    Context,
    Floats,
    Scorer,
    Solution,
    Solver,
    Target,
    TooLargeError,
    Views,
    require_memory,
    slot,
    warn_stopped_early,
)
from spanfuse.problems import (
    Eigenvectors,
    FrobeniusStep,
    MarginDual,
    Margins,
    NuclearStep,
    SeparateMargins,
    SpectrumStep,
)
from spanfuse_plugins.heads.kernel.margin import Bias, MarginHead, support_rows
from spanfuse_plugins.heads.kernel.spectral import Eigenpairs
from spanfuse_plugins.kernels.bank import require_square

# A Newton step on the nuclear norm costs the square of this times the square of the eigenpairs.
MAX_NUCLEAR_SIZE = 300


class _Outcome(NamedTuple):
    """Where the alternation ended for one spectrum."""

    coefficients: Floats
    spectrum: Floats
    objective: float
    rounds: int


class JointSvm(MarginHead):
    """Minimise the published objective over the dual variables and the eigenvalues, by alternation."""

    name: ClassVar[str] = "joint-svm"
    search_space: ClassVar = {
        "C": {"low": 0.001, "high": 10, "log": True},
        "beta": {"low": 0.1, "high": 10, "log": True},
        "gamma": {"low": 0.1, "high": 10, "log": True},
    }
    acts_only: ClassVar[dict[str, Any]] = {
        **MarginHead.acts_only,
        "beta, gamma, delta, norm, tol, max_rounds, frobenius_solver, nuclear_solver": (
            "if the `spectrum` is learned",
            lambda self, _: self.spectrum != "fixed",
        ),
        "frobenius_solver": ("if `norm` is `frobenius`", lambda self, _: self.norm == "frobenius"),
        "nuclear_solver": ("if `norm` is `nuclear`", lambda self, _: self.norm == "nuclear"),
    }

    C: PositiveFloat = 0.1
    """The cost of a margin violation. Larger fits the training rows more closely."""
    bias: Bias = "auto"
    """`support` is the paper's formula, averaged over the support vectors, and `optimal` minimises the loss.
    `auto` is `support`, unless a coupled code has a class of one row or under 1/20 of the largest."""
    beta: NonNegativeFloat = 1.0
    """The reward for the sum of the new eigenvalues."""
    gamma: NonNegativeFloat = 1.0
    """The penalty on the distance between the new kernel and the old."""
    delta: PositiveFloat = 10.0
    """The new eigenvalues sum to at most this many times the old ones' sizes."""
    norm: Literal["frobenius", "nuclear"] = "frobenius"
    """Of that distance. The nuclear norm takes up to 300 rows or eigenpairs, whichever are fewer."""
    spectrum: Literal["shared", "separate", "fixed"] = "shared"
    """One for all columns of the code, one for each, or the given one with its negative part flipped."""
    tol: PositiveFloat = 1e-5
    """Alternation stops when a round gains less than this share of the objective."""
    max_rounds: PositiveInt = 100
    """The most rounds of alternation."""
    solver: Solver = slot("smo")
    """Solves for the dual variables."""
    frobenius_solver: Solver = slot("fista")
    """Solves for the eigenvalues under the Frobenius norm."""
    nuclear_solver: Solver = slot("barrier")
    """Solves for the eigenvalues under the nuclear norm."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": MarginDual, "frobenius_solver": FrobeniusStep, "nuclear_solver": NuclearStep}

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        require_square(len(y), 3 + 3 * x.shape[1] / len(y))
        pairs, stated = Eigenpairs.of(x, ctx.backend), self.state_margins(y)
        vectors, parts = pairs.features / np.sqrt(pairs.sizes), [stated.margins]
        if self.spectrum == "fixed":
            dual = MarginDual(_kernel(vectors, pairs.sizes, ctx), stated.margins)
            found = self.solver.solve(dual, ctx.child("solver")).point
            outcomes = [_Outcome(found, pairs.sizes, dual.objective(found), 1)]
        else:
            if self.spectrum == "separate" and isinstance(stated.margins, SeparateMargins):
                parts = [stated.margins.column(at) for at in range(stated.margins.targets.shape[1])]
            outcomes = self._learn(vectors, pairs.sizes * pairs.facts["sign"], parts, ctx)
        coefficients = np.hstack([outcome.coefficients for outcome in outcomes])
        primal = np.hstack([one.spectrum[:, None] * (vectors.T @ one.coefficients) for one in outcomes])
        bias = self.find_bias(stated.margins, coefficients, vectors @ primal)
        findings = {
            "objective": sum(outcome.objective for outcome in outcomes),
            "iterations": max(outcome.rounds for outcome in outcomes),
            "n_support": int(support_rows(coefficients).sum()),
        }
        theta = np.array([outcome.spectrum for outcome in outcomes]) / pairs.sizes
        weights, duals = primal / np.sqrt(pairs.sizes)[:, None], stated.to_scores(coefficients, bias)[0]
        return pairs.scorer(*stated.to_scores(weights, bias), theta, duals, y, findings)

    def _learn(self, vectors: Floats, original: Floats, parts: list[Margins], ctx: Context) -> list[_Outcome]:
        if self.norm == "nuclear" and min(vectors.shape) > MAX_NUCLEAR_SIZE:
            raise TooLargeError(
                f"The nuclear norm is limited to {MAX_NUCLEAR_SIZE} rows or eigenpairs, and this problem has "
                f"{min(vectors.shape):,}. Use norm: frobenius, or lower the rank."
            )
        require_memory(len(original) ** 2, f"Comparing {len(original):,} eigenpairs", "Lower the rank.")
        problem = FrobeniusStep if self.norm == "frobenius" else NuclearStep
        solver = self.frobenius_solver if self.norm == "frobenius" else self.nuclear_solver
        shared, budget = Eigenvectors(vectors, ctx.backend), self.delta * float(np.abs(original).sum())

        def step_at(usage: Floats) -> SpectrumStep:
            return problem(shared, original, usage / 2 - self.beta, self.gamma, budget)

        # With all dual variables at zero, the first step is the same for every part.
        first = solver.solve(step_at(np.zeros(len(original))), ctx.child(self.norm))
        first_kernel = _kernel(vectors, first.point, ctx)

        def alternate(margins: Margins) -> _Outcome:
            spectrum, kernel, before = first, first_kernel, np.inf
            dual: Solution[Floats] | None = None
            for rounds in range(1, self.max_rounds + 1):
                dual = self.solver.solve(MarginDual(kernel, margins), ctx.child("solver"), dual)
                step = step_at(np.sum((vectors.T @ dual.point) ** 2, axis=1))
                objective = step.objective(spectrum.point) - margins.gain(dual.point)
                if before - objective <= self.tol * abs(objective):
                    break
                if rounds == self.max_rounds:
                    warn_stopped_early(f"joint-svm was still improving at max_rounds = {rounds}. Raise that.")
                    break
                spectrum = solver.solve(step, ctx.child(self.norm), spectrum)
                kernel, before = _kernel(vectors, spectrum.point, ctx), objective
            assert dual is not None
            return _Outcome(dual.point, spectrum.point, objective, rounds)

        outcomes = []
        with ctx.progress.task("spectra", len(parts)) as advance:
            for margins in parts:
                outcomes.append(alternate(margins))
                advance()
        return outcomes


def _kernel(vectors: Floats, spectrum: Floats, ctx: Context) -> Floats:
    return ctx.backend.to_numpy(ctx.backend.gram(ctx.backend.asarray(vectors * np.sqrt(spectrum))))
