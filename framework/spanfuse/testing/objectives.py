"""The trials of losses and penalties. Their cvxpy expression is the referee of their other methods."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from spanfuse.api import Floats, Loss, Penalty, SpecError
from spanfuse.contracts.objective import toy_design
from spanfuse.problems import LinearFit
from spanfuse.testing.assertions import forbid_errors, require, require_array
from spanfuse.testing.cases import Given
from spanfuse.testing.trial import Trial

Part = TypeVar("Part", Loss, Penalty)


class ObjectiveTrial(Trial[Part]):
    """Each example has a `point`, and the `data` that is the second argument of every method."""

    @classmethod
    def checks_of(cls, component: Part, given: Given) -> tuple[str, ...]:
        return (*cls.checks, *filter(component.offers, ("value", "gradient", "prox")))

    def call(self, point: Floats, data: Any) -> Any:
        """Call every method that the part has, so that each is checked for what it changes or draws."""
        part = self.component
        slopes: list[Any] = [part.gradient(point, data)] if part.offers("gradient") else []
        nearest: list[Any] = [part.prox(point, data, 0.3)] if part.offers("prox") else []
        return [part.evaluated(point, data), *slopes, *nearest]

    def verify(self, result: Any) -> None:
        import cvxpy as cp

        part: Any = self.component
        (point, data), remedy = self.arguments().values(), "Restate it with cvxpy's convex functions"
        with forbid_errors("stating it", remedy, SpecError):
            LinearFit.check_parts(*((part, ()) if isinstance(part, Loss) else (None, [part])))
        require(part.expression(cp.Variable(point.shape), data).is_convex(), "it is not convex", remedy)
        for found in result[1:]:
            require_array(found, point.shape, "its gradient or prox", "the shape of its first argument")

    def evaluate(self, point: Floats) -> Any:
        import cvxpy as cp

        return np.asarray(self.component.expression(cp.Constant(point), self.arguments()["data"]).value)

    def require_close(self, found: Any, expected: Any, what: str, source: str = "its expression") -> None:
        cause = f"{what} has the shape {np.shape(found)}, not {np.shape(expected)}"
        found, expected = np.ravel(found), np.ravel(expected)
        require(len(found) == len(expected), cause, "Match the expression")
        size = max(np.abs(np.nan_to_num(expected, posinf=0)).max(), 1e-3)
        require(
            np.allclose(found, expected, 0, self.given.tolerance * size),
            f"{what} begins {found[:3].round(4)}, where {source} gives {expected[:3].round(4)}",
            "Write both for the same function, without the strength",
        )

    def check_value(self) -> None:
        point, data = self.arguments().values()
        for own in (point, np.abs(point)):
            self.require_close(self.component.evaluated(own, data), self.evaluate(own), "its value")

    def check_gradient(self) -> None:
        (point, data), part, value = self.arguments().values(), self.component, self.evaluate
        steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
        slopes = [(value(point + step).sum() - value(point - step).sum()) / 2e-6 for step in steps]
        self.require_close(part.gradient(point, data), slopes, "its gradient", "differencing its expression")
        # Where kinks usually are: at weights of zero, or at outputs that equal the targets.
        centre = data[:, : point.shape[1]] if isinstance(part, Loss) else 0 * point
        above, below = (part.gradient(centre + step * point, data) for step in (1e-9, -1e-9))
        is_smooth = np.abs(above - below).max() <= 0.1 * np.abs(slopes).max()
        require(is_smooth, "its gradient jumps, so it has a kink", "Give it a `prox` in place of `gradient`")

    def check_prox(self) -> None:
        import cvxpy as cp

        (point, data), part = self.arguments().values(), self.component
        for step in (0.05, 0.7, 4.0):
            nearest = cp.Variable(point.shape)
            cost = step * cp.sum(part.expression(nearest, data)) + cp.sum_squares(nearest - point) / 2
            cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
            what = f"at the step {step}, the move of its prox"
            self.require_close(part.prox(point, data, step) - point, nearest.value - point, what, "Clarabel")


class LossTrial(ObjectiveTrial[Loss]):
    @classmethod
    def examples(cls, component: Loss, given: Given) -> Iterator[tuple[str, Any]]:
        for width in (1, 3):
            rng = np.random.default_rng(0)
            outputs, targets = 1.5 * rng.standard_normal((6, width)), rng.uniform(0.1, 3, (6, width))
            if component.takes_signs:
                targets = 2 * np.eye(3)[np.arange(6) % 3, :width] - 1
            if component.tasks - {"survival"}:
                yield f"with {width} output(s)", {"point": outputs, "data": targets}
        if "survival" in component.tasks:
            # With ties, censoring and two strata.
            columns = [2.0, 1, 2, 3, 2, 1], [1, 1, 1, 0, 0, 1], np.ones(6), [0, 0, 0, 0, 1, 1]
            yield "in survival", {"point": outputs[:, :1], "data": np.column_stack(columns)}

    def check_value(self) -> None:
        import torch
        from array_api_compat import torch as xp

        super().check_value()
        outputs, targets = self.arguments().values()
        with forbid_errors("torch cannot differentiate its value: it", "Compute only through `xp`"):
            found = self.component.value(torch.tensor(outputs, requires_grad=True), torch.tensor(targets), xp)
            found.sum().backward()
        self.require_close(found.detach().numpy(), self.evaluate(outputs), "its value in torch")


class PenaltyTrial(ObjectiveTrial[Penalty]):
    @classmethod
    def examples(cls, component: Penalty, given: Given) -> Iterator[tuple[str, Any]]:
        for width in (1, 3):
            weights = np.random.default_rng(0).standard_normal((6, width))
            yield f"with {width} output(s)", {"point": weights, "data": toy_design()}
