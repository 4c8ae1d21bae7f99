"""A linear model under any loss and any penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from spanfuse.contracts.objective import Design, Loss, Penalty, toy_design
from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import SpanfuseError, SpecError
from spanfuse.problems.least_squares import Coefficients

# For a penalty that is no norm, a path starts at this many times the strength that balances a first step.
_HEADROOM = 3.0
# General solvers leave weights near zero, where the optimum has them at it.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class LinearFit(ConvexProblem[Coefficients]):
    """Minimise the weighted mean of loss(Z W + b, targets), plus each penalty on W times its strength.

    The loss is summed over the outputs, and the bias is not penalised.
    """

    design: Design
    """Z, and the rows' weights."""
    targets: Floats
    """With a column for each output. For a loss that takes signs, an entry of 0 is left out."""
    loss: Loss
    """Of the outputs."""
    penalties: tuple[Penalty, ...] = ()
    """A solver needs numbers for their strengths, which `along` fills in."""
    intercept: bool = True
    """Whether there is a bias."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss", self.loss.scaled_to(self.targets, self.design.weight))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the outputs."""
        return len(self.targets), self.loss.n_outputs(self.targets)

    @cached_property
    def entry_weights(self) -> Floats:
        """The weight of each entry of the outputs."""
        counted = self.targets != 0 if self.loss.takes_signs else np.ones(self.shape)
        return self.design.weight[:, None] * counted

    def part_names(self) -> tuple[str, list[str]]:
        """Return the names of the loss and of the penalties."""
        return self.loss.name, [one.name for one in self.penalties]

    def weighted_mean(self, losses: Floats) -> float:
        """Return the weighted mean of the losses of each entry, or of each row."""
        return float(np.vdot(self._weights_for(losses.shape), losses))

    def terms(self) -> Iterator[tuple[Penalty, float, Ints | slice, Design]]:
        """Each penalty that has any strength, with that, the positions of its columns and their design."""
        for penalty in self.penalties:
            assert penalty.strength != "auto"
            if penalty.strength:
                yield penalty, penalty.strength, *self.design.part(penalty.views)

    def objective(self, point: Coefficients) -> float:
        outputs = self.design.rows @ point.weights + point.bias
        loss = self.weighted_mean(self.loss.evaluated(outputs, self.targets))
        return loss + sum(size * one.evaluated(point.weights[at], own) for one, size, at, own in self.terms())

    def state(self) -> Statement[Coefficients]:
        import cvxpy as cp

        (n_rows, width), n_outputs = self.design.rows.shape, self.shape[1]
        weights, outputs = cp.Variable((width, n_outputs)), cp.Variable((n_rows, n_outputs))
        bias = cp.Variable((1, n_outputs)) if self.intercept else cp.Constant(np.zeros((1, n_outputs)))
        losses = self.loss.expression(outputs, self.targets)
        total = cp.sum(cp.multiply(self._weights_for(losses.shape), losses))
        total += sum(size * one.expression(weights[at], own) for one, size, at, own in self.terms())
        linear = outputs == self.design.rows @ weights + np.ones((n_rows, 1)) @ bias

        def read() -> Coefficients:
            found = Coefficients(np.array(weights.value), np.ravel(bias.value))
            effects = np.abs(found.weights) * np.linalg.norm(self.design.rows, axis=0)[:, None]
            least = _NEGLIGIBLE * max(effects.max(), self.output_scale * np.sqrt(n_rows))
            sparse = replace(found, weights=np.where(effects < least, 0.0, found.weights))
            before = self.objective(found)
            return sparse if self.objective(sparse) <= before + 1e-8 * abs(before) else found

        return Statement(cp.Problem(cp.Minimize(total), [linear]), read)

    @cached_property
    def constant(self) -> Floats:
        """A bias near the best one for a model without weights."""
        if "regression" not in self.loss.tasks or not self.intercept:
            return np.zeros(self.shape[1])
        if self.loss.link == "log":
            return np.asarray(np.log((self.design.weight @ self.targets).clip(min=1e-12)))
        return np.asarray(np.median(self.targets, axis=0))

    @cached_property
    def output_scale(self) -> float:
        """How far the outputs may be expected to move from that."""
        if "regression" not in self.loss.tasks or self.loss.link == "log":
            return 1.0
        return float(np.mean(np.abs(self.targets - self.constant))) or 1.0

    @cached_property
    def first_slopes(self) -> Floats:
        """The derivative of each row's loss at that bias, by each output."""
        outputs, step = np.tile(self.constant, (len(self.targets), 1)), 1e-5 * self.output_scale
        if self.loss.offers("gradient"):
            return self.loss.gradient(outputs, self.targets)

        def slope(direction: Floats) -> Floats:
            above = self.loss.evaluated(outputs + step * direction, self.targets)
            return (above - self.loss.evaluated(outputs - step * direction, self.targets)) / (2 * step)

        # One difference does for all outputs, unless the loss is one number for each row.
        together = slope(np.ones(outputs.shape[1]))
        return together if together.ndim == 2 else np.column_stack([*map(slope, np.eye(outputs.shape[1]))])

    def along(self, fraction: float) -> Self:
        """Return the problem with each `auto` strength at this fraction of its largest useful value."""
        penalties = tuple(
            one if top is None else one.model_copy(update={"strength": float(fraction * one.share * top)})
            for one, top in zip(self.penalties, self._strongest, strict=True)
        )
        moved = replace(self, penalties=penalties)
        shared = ("entry_weights", "constant", "output_scale", "first_slopes")
        vars(moved).update({name: vars(self)[name] for name in shared if name in vars(self)})
        return moved

    @cached_property
    def _strongest(self) -> list[float | None]:
        if all(one.strength != "auto" for one in self.penalties):
            return [None] * len(self.penalties)
        slopes, weight = self.entry_weights * self.first_slopes, self.design.weight
        gradient = self.design.rows.T @ (slopes - self.intercept * np.outer(weight, slopes.sum(axis=0)))

        is_sparse = any(one.strength == "auto" and one.offers("dual_norm") for one in self.penalties)

        def strongest(penalty: Penalty) -> float:
            columns, design = self.design.part(penalty.views)
            own = gradient[columns]
            if penalty.offers("dual_norm"):
                return penalty.dual_norm(own, design) or 1.0
            if is_sparse:
                # Beside a norm, the first step moves one column only.
                own = own * (np.arange(len(own)) == np.abs(own).max(axis=1).argmax())[:, None]
            outputs = design.rows @ own
            size = np.sqrt(np.mean(weight @ (outputs - self.intercept * (weight @ outputs)) ** 2))
            step = -own * (self.output_scale / (size or 1))
            cost = penalty.evaluated(step, design)
            return _HEADROOM * -float(np.vdot(own, step)) / cost if 0 < cost < np.inf and size else 1.0

        return [strongest(one) if one.strength == "auto" else None for one in self.penalties]

    def check(self) -> None:
        """Refuse a plugin's part whose expression is not convex, or is of the wrong shape."""
        _check_expression(self.loss, self.targets, self.shape[1])
        for penalty in self.penalties:
            _check_expression(penalty, self.design.part(penalty.views)[1], self.shape[1])

    @staticmethod
    def check_parts(loss: Loss | None, penalties: Sequence[Penalty]) -> None:
        """Do as `check` does without data, for the parts whose expressions can be written without it."""
        if loss:
            plain = np.ones((3, 4 if loss.compares_rows else 1))
            _check_expression(loss, np.array([[1.0], [-1], [1]]) if loss.takes_signs else plain, is_toy=True)
        for penalty in penalties:
            _check_expression(penalty, None, is_toy=True)

    def _weights_for(self, shape: tuple[int, ...]) -> Floats:
        return self.entry_weights if shape == self.shape else self.design.weight


def _check_expression(part: Loss | Penalty, data: Any, n_outputs: int = 1, is_toy: bool = False) -> None:
    """Check a loss on targets, or a penalty on a design. One that fails on toy data may need the real."""
    # The built-in parts have tests, and checking them would import cvxpy for nothing.
    if type(part).__module__.startswith("spanfuse_plugins."):
        return
    import cvxpy as cp

    title, is_loss = f"The expression of the {part.kind} {part.name!r}", isinstance(part, Loss)
    data = toy_design() if data is None else data
    shape = len(data) if is_loss else data.rows.shape[1], n_outputs
    try:
        expression = part.expression(cp.Variable(shape), data)
    except Exception as error:
        if is_toy:
            return
        if isinstance(error, SpanfuseError):
            raise
        raise SpecError(
            f"{title} fails. It must use cvxpy's functions, such as cp.abs and cp.multiply. "
            f"{type(error).__name__}: {str(error).strip()}"
        ) from error
    if not isinstance(expression, cp.Expression):
        raise SpecError(f"{title} is a {type(expression).__name__}. Build it from cvxpy's functions.")
    if expression.shape not in ([shape, shape[:1]] if is_loss else [(), (1,), (1, 1)]):
        wanted = "a value for each entry or for each row" if is_loss else "one number"
        raise SpecError(f"{title} has the shape {expression.shape}, and must be {wanted}.")
    if not expression.is_convex():
        raise SpecError(f"{title} is not convex by cvxpy's rules (DCP), so no optimum could be certified.")
