"""What the support vector heads share: targets as margins, the bias, and the support."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from spanfuse.api import Floats, Head, SpecError, Target, only_in
from spanfuse.problems import CoupledMargins, Margins, SeparateMargins, SquaredMargins

Bias = Literal["optimal", "support", "auto"]

# General solvers leave coefficients near zero, where SMO leaves them at it.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class MarginProblem:
    """Targets as a margin problem, and the way from its outputs to the head's scores."""

    margins: Margins
    spread: Floats | None = None
    """A matrix from outputs to scores, where they differ."""
    centre: Floats | float = 0.0

    def squared(self) -> "MarginProblem":
        """Return the same targets and costs under half the squared error."""
        given = self.margins
        if isinstance(given, CoupledMargins):
            cost = np.broadcast_to(given.cost[:, None], given.targets.shape)
        else:
            assert isinstance(given, SeparateMargins)
            cost = np.maximum(given.upper, -given.lower)
        return replace(self, margins=SquaredMargins(given.targets, cost))

    def to_scores(self, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
        if self.spread is None:
            return weights, bias
        return weights @ self.spread, bias @ self.spread + self.centre


class MarginHead(Head):
    search_space: ClassVar = {"C": {"low": 0.1, "high": 1000, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "epsilon": only_in("regression"),
    }

    C: PositiveFloat = 10.0
    """The cost of a margin violation. Larger fits the training rows more closely."""
    epsilon: NonNegativeFloat = 0.1
    """In regression, the error that costs nothing, in deviations of the target."""
    bias: Bias = "optimal"
    """`optimal` minimises the training loss, and `support` is the mean residual of the support vectors.
    `auto` is `support`, unless a coupled code has a class of one row or under 1/20 of the largest."""

    def follows(self, other: "MarginHead") -> bool:
        """Whether the other's solution is a feasible start here: only C differs, and it has not fallen."""
        return other.C <= self.C and dict(other) | {"C": 0} == dict(self) | {"C": 0}

    def state_margins(self, y: Target, regression_factor: float = 1.0) -> MarginProblem:
        """State the targets as margins. For quantities, C is multiplied by `regression_factor`."""
        cost = self.C * y.weight
        if not y.code or y.labels is None:
            scaled, spread, centre = y.task.unit_targets(y)
            margins = SeparateMargins.for_values(scaled, cost * regression_factor, self.epsilon)
            return MarginProblem(margins, spread, centre)
        if y.code.coupled:
            return MarginProblem(CoupledMargins(self._vertices(y.code.matrix)[y.labels], y.labels, cost))
        signs, both = y.code.signs, None
        if signs.shape[1] == 2 and np.array_equal(signs[:, 0], -signs[:, 1]):
            # Two one-hot columns are one binary problem.
            signs, both = signs[:, 1:], np.array([[-1.0, 1.0]])
        return MarginProblem(SeparateMargins.for_signs(signs[y.labels], cost), both)

    def find_bias(self, margins: Margins, coefficients: Floats, outputs: Floats) -> Floats:
        best, is_exact = margins.best_bias(outputs), isinstance(margins, SquaredMargins)
        if is_exact or self.bias == "optimal" or (self.bias == "auto" and _has_tiny_class(margins)):
            return best
        # By cost, or the many support vectors of a class with little weight would pull the bias its way.
        if isinstance(margins, SeparateMargins):
            counted = np.where(support(coefficients), np.maximum(margins.upper, -margins.lower), 0.0)
        else:
            assert isinstance(margins, CoupledMargins)
            counted = np.where(support_rows(coefficients), margins.cost, 0.0)[:, None]
        residuals = np.sum((margins.targets - outputs) * counted, axis=0)
        counts = counted.sum(axis=0)
        return np.where(counts > 0, residuals / np.where(counts > 0, counts, 1), best)

    def _vertices(self, matrix: Floats) -> Floats:
        lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
        vertices = matrix / np.where(lengths > 0, lengths, np.inf)
        is_centred = np.abs(vertices.sum(axis=0)).max() <= 1e-9
        if not is_centred or np.linalg.matrix_rank(vertices, 1e-9) != len(matrix) - 1:
            raise SpecError(
                f"The head {self.name!r} takes a coupled code only if its rows point to the corners of a "
                "simplex around the origin, and this codebook's do not."
            )
        return vertices


def _has_tiny_class(margins: Margins) -> bool:
    """Under a coupled code all classes have the same dual total. A tiny class's few rows then have outputs
    so large that they throw off any mean of the residuals."""
    if not isinstance(margins, CoupledMargins):
        return False
    sizes = np.unique(margins.labels, return_counts=True)[1]
    return bool(sizes.min() == 1 or 20 * sizes.min() < sizes.max())


def support(coefficients: Floats) -> np.typing.NDArray[np.bool_]:
    sizes = np.abs(coefficients)
    return np.asarray(sizes > _NEGLIGIBLE * sizes.max(axis=0))


def support_rows(coefficients: Floats) -> np.typing.NDArray[np.bool_]:
    return np.asarray(support(coefficients).any(axis=1))
