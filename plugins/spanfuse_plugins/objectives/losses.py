"""The losses. Each is stated in cvxpy, and again for arrays."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from spanfuse.api import Array, DataError, Floats, Loss, Target, log_probabilities

_CLASSES, _QUANTITIES = frozenset({"classification"}), frozenset({"regression"})


class Squared(Loss):
    """Half the squared error. In classification, the targets are the code words."""

    name: ClassVar[str] = "squared"

    @property
    def is_unit_free(self) -> bool:
        return type(self) is Squared

    def targets(self, y: Target) -> Floats:
        return y.values

    def expression(self, outputs: Any, targets: Floats) -> Any:
        return (outputs - targets) ** 2 / 2

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return (outputs - targets) ** 2 / 2

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return outputs - targets

    def formula(self) -> str:
        return "(y - f)^2 / 2"


def is_multinomial(signs: Array, xp: Any = np) -> bool:
    """Whether there are several columns, and each row is +1 in one of them and -1 in the others."""
    width = signs.shape[1]
    return bool(width > 1 and xp.all(signs != 0) and xp.all(xp.sum(signs, axis=1) == 2 - width))


class Logistic(Loss):
    """The negative log-likelihood: multinomial for several classes, or binary for each column of a code."""

    name: ClassVar[str] = "logistic"
    tasks: ClassVar[frozenset[str]] = _CLASSES

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        if is_multinomial(targets):
            return cp.log_sum_exp(outputs, axis=1) - cp.sum(cp.multiply(1.0 * (targets > 0), outputs), axis=1)
        return cp.logistic(-cp.multiply(targets, outputs))

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        if not is_multinomial(targets, xp):
            return xp.logaddexp(xp.zeros_like(outputs), -targets * outputs)
        shifted = outputs - xp.max(outputs, axis=1, keepdims=True)
        return xp.log(xp.sum(xp.exp(shifted), axis=1)) - xp.sum((targets + 1) / 2 * shifted, axis=1)

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        if is_multinomial(targets):
            return np.exp(log_probabilities(outputs, 1.0)) - (targets > 0)
        return -targets * np.exp(-np.logaddexp(0, targets * outputs))

    def formula(self) -> str:
        return "log(1 + exp(-y f)) or, for several classes, log(sum_k exp(f_k)) - f_y"


class Hinge(Loss):
    """The support vector machine's loss."""

    name: ClassVar[str] = "hinge"
    tasks: ClassVar[frozenset[str]] = _CLASSES

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        return cp.pos(1 - cp.multiply(targets, outputs))

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return xp.clip(1 - targets * outputs, min=0)

    def prox(self, outputs: Floats, targets: Floats, step: float) -> Floats:
        return outputs + targets * np.clip(1 - targets * outputs, 0, step)

    def formula(self) -> str:
        return "max(0, 1 - y f)"


class SquaredHinge(Loss):
    """The square of the hinge loss, which is smooth."""

    name: ClassVar[str] = "squared-hinge"
    tasks: ClassVar[frozenset[str]] = _CLASSES

    def expression(self, outputs: Any, targets: Floats) -> Any:
        return Hinge().expression(outputs, targets) ** 2

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return xp.clip(1 - targets * outputs, min=0) ** 2

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return -2 * targets * np.maximum(1 - targets * outputs, 0)

    def formula(self) -> str:
        return "max(0, 1 - y f)^2"


def _typical_distance(targets: Floats, weight: Floats) -> float:
    """The median distance of the targets from their median. Those at it are left out, as they may be most."""
    weights = np.broadcast_to(weight[:, None], targets.shape)
    distances = np.abs(targets - np.quantile(targets, 0.5, 0, weights=weights, method="inverted_cdf"))
    if not (weights := weights * (distances > 0)).any():
        return 1.0
    return float(np.quantile(distances, 0.5, weights=weights, method="inverted_cdf"))


class Huber(Loss):
    """Squared for small errors and linear for large ones, so that outlying targets count less."""

    name: ClassVar[str] = "huber"
    tasks: ClassVar[frozenset[str]] = _QUANTITIES

    delta: PositiveFloat | Literal["auto"] = "auto"
    """The error at which it turns linear, in the target's units. `auto` is the training targets' median
    distance from their median."""

    @property
    def is_unit_free(self) -> bool:
        return self.delta == "auto"

    def scaled_to(self, targets: Floats, weight: Floats) -> Self:
        if self.delta != "auto":
            return self
        return self.model_copy(update={"delta": _typical_distance(targets, weight)})

    @property
    def _bend(self) -> float:
        """Until it is scaled to them, the targets are taken to have a spread of 1."""
        return 1.0 if self.delta == "auto" else self.delta

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        return cp.huber(outputs - targets, self._bend) / 2

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        errors = xp.abs(outputs - targets)
        inner = xp.clip(errors, max=self._bend)
        return inner * (errors - inner / 2)

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return np.clip(outputs - targets, -self._bend, self._bend)

    def formula(self) -> str:
        delta = "the median of |y - median(y)|" if self.delta == "auto" else f"{self.delta:g}"
        return f"(y - f)^2 / 2 up to |y - f| = {delta}, and linear beyond"


class Pinball(Loss):
    """The loss of quantile regression."""

    name: ClassVar[str] = "pinball"
    tasks: ClassVar[frozenset[str]] = _QUANTITIES

    quantile: float = Field(default=0.5, gt=0, lt=1)
    """The quantile of the target that is predicted."""

    @property
    def is_unit_free(self) -> bool:
        return type(self) is Pinball

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        return cp.maximum(self.quantile * (targets - outputs), (1 - self.quantile) * (outputs - targets))

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return xp.maximum(self.quantile * (targets - outputs), (1 - self.quantile) * (outputs - targets))

    def prox(self, outputs: Floats, targets: Floats, step: float) -> Floats:
        return outputs + np.clip(targets - outputs, (self.quantile - 1) * step, self.quantile * step)

    def formula(self) -> str:
        return f"max({self.quantile:g} (y - f), {1 - self.quantile:g} (f - y))"


class EpsilonInsensitive(Loss):
    """The loss of support vector regression."""

    name: ClassVar[str] = "epsilon-insensitive"
    tasks: ClassVar[frozenset[str]] = _QUANTITIES

    epsilon: NonNegativeFloat | Literal["auto"] = "auto"
    """The error that costs nothing, in the target's units. `auto` is a tenth of the training targets' median
    distance from their median."""

    @property
    def is_unit_free(self) -> bool:
        return self.epsilon == "auto"

    def scaled_to(self, targets: Floats, weight: Floats) -> Self:
        if self.epsilon != "auto":
            return self
        return self.model_copy(update={"epsilon": self._tube * _typical_distance(targets, weight)})

    @property
    def _tube(self) -> float:
        """Until it is scaled to them, the targets are taken to have a spread of 1."""
        return 0.1 if self.epsilon == "auto" else self.epsilon

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        return cp.pos(cp.abs(outputs - targets) - self._tube)

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return xp.clip(xp.abs(outputs - targets) - self._tube, min=0)

    def prox(self, outputs: Floats, targets: Floats, step: float) -> Floats:
        errors = outputs - targets
        return outputs - np.copysign(np.clip(np.abs(errors) - self._tube, 0, step), errors)

    def formula(self) -> str:
        epsilon = "0.1 x the median of |y - median(y)|" if self.epsilon == "auto" else f"{self.epsilon:g}"
        return f"max(0, |y - f| - {epsilon})"


class Poisson(Loss):
    """The negative log-likelihood of counts, up to a constant. The prediction is exp(f)."""

    name: ClassVar[str] = "poisson"
    tasks: ClassVar[frozenset[str]] = _QUANTITIES
    link: ClassVar = "log"

    def targets(self, y: Target) -> Floats:
        if y.values.min() < 0:
            raise DataError(f"The loss 'poisson' is for counts, and y has the value {y.values.min():g}.")
        return y.values

    def expression(self, outputs: Any, targets: Floats) -> Any:
        import cvxpy as cp

        return cp.exp(outputs) - cp.multiply(targets, outputs)

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        return xp.exp(outputs) - targets * outputs

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return np.exp(outputs) - targets

    def formula(self) -> str:
        return "exp(f) - y f"
