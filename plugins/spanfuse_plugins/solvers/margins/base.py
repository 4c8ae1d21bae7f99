"""What `smo` and `admm` share: the problems that they take, and the update of a spectrum's weights."""

from typing import ClassVar

import numpy as np

from spanfuse.api import Floats, Solver
from spanfuse.problems import (
    CoupledMargins,
    Fusion,
    MarginDual,
    Margins,
    SeparateMargins,
    SpectralFusion,
    SquaredMargins,
)

COARSE_GAP = 1e-2
"""A relative duality gap by which the predictions have settled."""

# The updates are multiplicative, so a weight that reached zero could never return.
_LEAST_WEIGHT = 1e-12


class MarginSolver(Solver):
    """Solves the support vector duals. It reads the margins' bounds and targets, and calls no loss."""

    solves: ClassVar[tuple[type, ...]] = (MarginDual, SpectralFusion)

    def refusal(self, problem: MarginDual | SpectralFusion) -> str | None:
        given = type(problem.margins)
        for known in (SeparateMargins, CoupledMargins, SquaredMargins):
            if all(getattr(given, name) is getattr(known, name) for name in Margins.__abstractmethods__):
                return None
        return f"it knows only the built-in margins' losses, and {given.__name__} has its own. Use clarabel."


class WeightAscent:
    """The update theta ~ (theta^2 u)^(1/(p+1)), with momentum on log theta, restarted when it overshoots."""

    def __init__(self, problem: SpectralFusion, start: Fusion | None) -> None:
        self.problem, self.weights = problem, start.weights if start else np.ones(len(problem.shares))
        self._last, self._run = np.log(self.weights.clip(min=_LEAST_WEIGHT)), 0
        # The plain update shrinks an error by at least the factor 2 / (p + 1), which bounds useful momentum.
        root = np.sqrt(1 - 2 / (problem.p + 1))
        self._most_momentum = (1 - root) / (1 + root)

    def step(self, projections: Floats) -> None:
        """Update the weights, given Z' B."""
        problem = self.problem
        wanted = (self.weights**2 * problem.usage(projections)) ** (1 / (problem.p + 1))
        updated = problem.onto_ball(wanted).clip(min=_LEAST_WEIGHT)
        plain = np.log(updated)
        move = plain - self._last
        uphill = (problem.shares * (updated - self.weights)) @ move >= 0
        momentum = min(self._run / (self._run + 3), self._most_momentum) if uphill else 0
        self._last, self._run = plain, self._run + 1 if uphill else 0
        self.weights = problem.onto_ball(np.exp(plain + momentum * move)).clip(min=_LEAST_WEIGHT)
