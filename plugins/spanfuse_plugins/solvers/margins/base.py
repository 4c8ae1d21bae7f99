"""What `smo` and `admm` take."""

from typing import ClassVar

from spanfuse.api import Solver
from spanfuse.problems import CoupledMargins, MarginDual, Margins, SeparateMargins, SpectralFusion

COARSE_GAP = 1e-2
"""A relative duality gap by which the predictions have settled."""


class MarginSolver(Solver):
    """Solves the support vector duals. It reads the margins' bounds and targets, and calls no loss."""

    solves: ClassVar[tuple[type, ...]] = (MarginDual, SpectralFusion)

    def refusal(self, problem: MarginDual | SpectralFusion) -> str | None:
        given = type(problem.margins)
        for known in (SeparateMargins, CoupledMargins):
            if all(getattr(given, name) is getattr(known, name) for name in Margins.__abstractmethods__):
                return None
        return f"it knows only the built-in margins' losses, and {given.__name__} has its own. Use clarabel."
