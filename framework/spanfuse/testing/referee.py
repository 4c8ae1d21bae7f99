"""The optimum of a convex problem's cvxpy statement, and how far a point is from its feasible set."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spanfuse.arrays import Floats
from spanfuse.contracts.solver import ConvexProblem
from spanfuse.testing.cases import reference_backend
from spanfuse.testing.verdicts import Snapshot, require, snapshot


def arrays_of(point: object) -> Snapshot:
    return snapshot(point, reference_backend(), "point")


class Referee:
    def __init__(self, problem: ConvexProblem[Any]) -> None:
        statement = problem.state()
        self._program = statement.program
        _solve(self._program)
        self.point = statement.read()
        self.optimum = problem.objective(self.point)
        # A statement only says how to read a point. To write one, find where each array was read from.
        expressions = [*self._program.variables(), *_affine_parts(self._program.objective.expr)]
        self._places = {
            path: place
            for path, values in arrays_of(self.point).items()
            if values.dtype.kind == "f" and (place := _place_of(values, expressions)) is not None
        }

    def infeasibility(self, point: object) -> float:
        """The least change of any entry that makes the point feasible, relative to the optimum's largest.

        It covers the arrays that are a multiple of a variable, or of an affine part of the objective.
        """
        import cvxpy as cp

        if not (self._places and self._program.constraints):
            return 0.0
        found, best = arrays_of(point), arrays_of(self.point)
        gaps = [
            cp.max(cp.abs(place - found[path])) / np.abs(best[path]).max()
            for path, place in self._places.items()
        ]
        return _solve(cp.Problem(cp.Minimize(cp.max(cp.hstack(gaps))), self._program.constraints))


def _solve(program: Any) -> float:
    import cvxpy as cp

    program.solve(solver=cp.CLARABEL)
    require(
        program.status in cp.settings.SOLUTION_PRESENT,
        f"the problem's cvxpy statement is {program.status}",
        "Mend its state(), or pass a problem that has an optimum",
    )
    return float(program.value)


def _affine_parts(expression: Any) -> Iterator[Any]:
    """The innermost first."""
    for argument in expression.args:
        yield from _affine_parts(argument)
    if expression.args and expression.is_affine() and not expression.is_constant():
        yield expression


def _place_of(values: Floats, expressions: list[Any]) -> Any:
    """The expression that has these values at the optimum, or else a multiple that has."""
    size = np.abs(values).max(initial=0)
    alike = [one for one in expressions if one.shape == values.shape and np.any(one.value)]
    factors = [(one, 1.0) for one in alike]
    # With few distinct values, anything could be a multiple by chance.
    if len(np.unique(values.round(6))) > 2:
        factors += [(one, np.sum(one.value * values) / np.sum(one.value**2)) for one in alike]
    matches = (
        factor * one for one, factor in factors if np.abs(factor * one.value - values).max() < 1e-5 * size
    )
    return next(matches, None) if size > 1e-6 else None
