"""The optimum of a convex problem's cvxpy statement, and how far a point is from its feasible set."""

import copy
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from spanfuse.api import ConvexProblem, Floats, silence_warnings
from spanfuse.testing.assertions import Snapshot, require, snapshot
from spanfuse.testing.cases import make_context

_DIRECTIONS, _STEPS = 4, (1, 0.3, 0.1, 0.03, 0.01, 0.003)
# Relative to the optimum, and well above what Clarabel leaves of it.
_NOTICEABLE = 1e-5


def require_consistent(problem: object) -> None:
    """Hold a plugin's convex problem to its own statement. The framework's problems have their own tests."""
    if isinstance(problem, ConvexProblem) and not type(problem).__module__.startswith("spanfuse.problems"):
        Referee(problem.on_host(make_context().backend)).require_agreement()


def list_arrays(point: object) -> Snapshot:
    return snapshot(point, make_context().backend, "point")


class Referee:
    """Solves a problem's cvxpy statement with Clarabel, and judges other points by it."""

    def __init__(self, problem: ConvexProblem[Any]) -> None:
        self._problem, self._statement = problem, problem.state()
        self._program = self._statement.program
        require(
            self._program.is_dcp(),
            f"the state() of {type(problem).__name__} is not convex by cvxpy's rules",
            "Restate it, or make it a plain Problem with a solver of its own",
        )
        _solve(self._program)
        self.point = copy.deepcopy(self._statement.read())
        self.optimum = problem.objective(self.point)
        # A statement only says how to read a point. To write one, find where each array was read from.
        expressions = [*self._program.variables(), *_affine_parts(self._program.objective.expr)]
        self._places = {
            path: place
            for path, values in list_arrays(self.point).items()
            if values.dtype.kind == "f" and (place := _place_of(values, expressions)) is not None
        }

    def require_agreement(self) -> None:
        """No feasible point near the statement's optimum may have a lower `objective`.

        The two values cannot just be compared: a statement may be scaled, shifted, or the dual.
        """
        values = [self._problem.objective(self._statement.read()) for _ in self._moves()]
        best = min(values, default=self.optimum)
        require(
            best >= self.optimum - _NOTICEABLE * abs(self.optimum) - 1e-7,
            f"state() and objective() of {type(self._problem).__name__} disagree: objective() is "
            f"{self.optimum:.6g} at the optimum of state(), and {best:.6g} at another feasible point",
            "Write the same terms and weights into both",
        )

    def _moves(self) -> Iterator[None]:
        """Set the variables to points between the optimum and other feasible points, and back."""
        import cvxpy as cp

        rng, variables = np.random.default_rng(0), self._program.variables()
        optimum = [np.array(one.value) for one in variables]
        sizes = [np.abs(at).max() or 1.0 for at in optimum]
        shifts = [optimum] + [
            [size * rng.standard_normal(at.shape) / 3 for at, size in zip(optimum, sizes, strict=True)]
            for _ in range(_DIRECTIONS)
        ]
        for shift, sign in product(shifts, (1, -1)):
            misses = [
                cp.sum_squares((one - at - sign * by) / size)
                for one, at, by, size in zip(variables, optimum, shift, sizes, strict=True)
            ]
            nearest = cp.Problem(cp.Minimize(sum(misses)), self._program.constraints)
            with silence_warnings(category=UserWarning):
                _solve(nearest)
            if nearest.status != cp.OPTIMAL:
                continue  # a point that is nearly feasible proves nothing
            other = [np.array(one.value) for one in variables]
            for step in _STEPS:
                for one, at, to in zip(variables, optimum, other, strict=True):
                    one.save_value(at + step * (to - at))
                yield
        _solve(self._program)

    def infeasibility(self, point: object) -> float:
        """The least change of any entry that makes the point feasible, relative to the optimum's largest.

        It covers the arrays that are a multiple of a variable, or of an affine part of the objective.
        """
        import cvxpy as cp

        if not (self._places and self._program.constraints):
            return 0.0
        found, best = list_arrays(point), list_arrays(self.point)
        gaps = [
            cp.max(cp.abs(place - found[path])) / np.abs(best[path]).max()
            for path, place in self._places.items()
        ]
        return _solve(cp.Problem(cp.Minimize(cp.max(cp.hstack(gaps))), self._program.constraints))


def _solve(program: Any) -> float:
    import cvxpy as cp

    program.solve(solver=cp.CLARABEL)
    status, remedy = program.status, "Mend its state(), or pass a problem that has an optimum"
    require(status in cp.settings.SOLUTION_PRESENT, f"the problem's cvxpy statement is {status}", remedy)
    return float(program.value)


def _affine_parts(expression: Any) -> Iterator[Any]:
    """Yield the affine parts of a cvxpy expression, the innermost first."""
    for argument in expression.args:
        yield from _affine_parts(argument)
    if expression.args and expression.is_affine() and not expression.is_constant():
        yield expression


def _place_of(values: Floats, expressions: list[Any]) -> Any:
    """Return the expression that has these values at the optimum, or else a multiple that has."""
    size = np.abs(values).max(initial=0)
    alike = [one for one in expressions if one.shape == values.shape and np.any(one.value)]
    factors = [(one, 1.0) for one in alike]
    # With few distinct values, anything could be a multiple by chance.
    if len(np.unique(values.round(6))) > 2:
        factors += [(one, np.sum(one.value * values) / np.sum(one.value**2)) for one in alike]
    matches = (by * one for one, by in factors if np.abs(by * one.value - values).max() < 1e-5 * size)
    return next(matches, None) if size > 1e-6 else None
