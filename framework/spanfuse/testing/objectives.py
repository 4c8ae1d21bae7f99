"""The checks of losses and penalties. Their cvxpy expression is the referee of their other methods."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.objective import Loss, Penalty, toy_design
from spanfuse.core.arrays import Floats
from spanfuse.errors import SpecError
from spanfuse.problems import LinearFit
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial
from spanfuse.testing.verdicts import Breach, require, require_array

Part = TypeVar("Part", Loss, Penalty)

_OPTIONAL = ("value", "gradient", "prox")


@dataclass(frozen=True)
class PartTrial(Trial[Part]):
    n_outputs: int

    method = "evaluated"

    @classmethod
    def all_of(cls, component: Part, given: Given) -> Sequence[Self]:
        return [cls(component, given, n_outputs) for n_outputs in (1, 3)]

    @classmethod
    def checks_of(cls, component: Part, given: Given) -> tuple[str, ...]:
        return (*cls.checks, *filter(component.offers, _OPTIONAL))

    @property
    def label(self) -> str:
        return f"with {self.n_outputs} output(s)"

    @abstractmethod
    def inputs(self) -> tuple[Floats, Any]:
        """A point, and the second argument of every method."""

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return dict(zip(("point", "data"), self.inputs(), strict=True))

    def call(self, arguments: dict[str, Any]) -> Any:
        """Every method that it has, so that each is checked for what it changes or draws."""
        part: Any = self.component
        given = tuple(arguments.values())
        extras: dict[str, tuple[float, ...]] = {"gradient": (), "prox": (0.3,)}
        found: list[Any] = [
            getattr(part, name)(*given, *more) for name, more in extras.items() if part.offers(name)
        ]
        return [part.evaluated(*given), *found]

    def verify(self, result: Any, ctx: Context) -> None:
        import cvxpy as cp

        point, data = self.inputs()
        try:
            LinearFit.check_parts(
                *((self.component, ()) if isinstance(self.component, Loss) else (None, [self.component]))
            )
        except SpecError as error:
            raise Breach(str(error).rstrip("."), "Restate it with cvxpy's convex functions") from None
        require(
            self.component.expression(cp.Variable(point.shape), data).is_convex(),
            "its expression is not convex",
            "Restate it",
        )
        for found in result[1:]:
            require_array(
                found, point.shape, "its gradient or prox", "an array of the shape of its first argument"
            )

    def stated(self, point: Floats) -> Any:
        import cvxpy as cp

        return np.asarray(self.component.expression(cp.Constant(point), self.inputs()[1]).value)

    def require_close(self, found: Any, expected: Any, what: str, source: str) -> None:
        require(
            np.size(found) == np.size(expected),
            f"{what} has the shape {np.shape(found)}, not {np.shape(expected)}",
            "Match the expression",
        )
        require(
            np.allclose(
                np.ravel(found),
                np.ravel(expected),
                0,
                self.given.tolerance * max(np.abs(np.nan_to_num(expected, posinf=0)).max(), 1e-3),
            ),
            f"{what} begins {np.ravel(found)[:3].round(4).tolist()}, where {source} gives "
            f"{np.ravel(expected)[:3].round(4).tolist()}",
            "Write both for the same function, without the strength",
        )

    def check_value(self) -> None:
        point, data = self.inputs()
        for own in (point, np.abs(point)):
            self.require_close(
                self.component.evaluated(own, data), self.stated(own), "its value", "its expression"
            )

    def check_gradient(self) -> None:
        point, data = self.inputs()
        steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
        slopes = [
            (self.stated(point + step).sum() - self.stated(point - step).sum()) / 2e-6 for step in steps
        ]
        self.require_close(
            self.component.gradient(point, data),
            np.array(slopes),
            "its gradient",
            "differencing its expression",
        )
        # Where kinks usually are: at weights of zero, or at outputs that equal the targets.
        centre, size = (
            data[:, : point.shape[1]] if isinstance(self.component, Loss) else 0 * point,
            np.abs(slopes).max(),
        )
        above, below = (self.component.gradient(centre + step * point, data) for step in (1e-9, -1e-9))
        require(
            np.abs(above - below).max() <= 0.1 * size,
            "its gradient jumps, so the function has a kink",
            "Give it a `prox` in the place of `gradient`",
        )

    def check_prox(self) -> None:
        import cvxpy as cp

        point, data = self.inputs()
        for step in (0.05, 0.7, 4.0):
            nearest = cp.Variable(point.shape)
            cost = (
                step * cp.sum(self.component.expression(nearest, data)) + cp.sum_squares(nearest - point) / 2
            )
            cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
            found = self.component.prox(point, data, step)
            self.require_close(
                found - point, nearest.value - point, f"at the step {step}, the move of its prox", "Clarabel"
            )


class LossTrial(PartTrial[Loss]):
    def inputs(self) -> tuple[Floats, Floats]:
        rng = np.random.default_rng(0)
        outputs = 1.5 * rng.standard_normal((6, self.n_outputs))
        if self.component.tasks == {"survival"}:
            # With ties, censoring and two strata.
            columns = [2.0, 1, 2, 3, 2, 1], [1, 1, 1, 0, 0, 1], np.ones(6), [0, 0, 0, 0, 1, 1]
            return outputs[:, :1], np.column_stack(columns)
        if self.component.takes_signs:
            return outputs, 2 * np.eye(3)[np.arange(6) % 3, : self.n_outputs] - 1
        return outputs, rng.uniform(0.1, 3, outputs.shape)

    def check_value(self) -> None:
        import torch
        from array_api_compat import torch as array_api

        super().check_value()
        outputs, targets = self.inputs()
        try:
            found = self.component.value(
                torch.tensor(outputs, requires_grad=True), torch.tensor(targets), array_api
            )
            found.sum().backward()
        except (AttributeError, RuntimeError, TypeError) as error:
            raise Breach(
                f"torch cannot differentiate its value: {error}", "Compute only through `xp`"
            ) from error
        self.require_close(
            found.detach().numpy(), self.stated(outputs), "its value in torch", "its expression"
        )


class PenaltyTrial(PartTrial[Penalty]):
    def inputs(self) -> tuple[Floats, Any]:
        return np.random.default_rng(0).standard_normal((6, self.n_outputs)), toy_design()
