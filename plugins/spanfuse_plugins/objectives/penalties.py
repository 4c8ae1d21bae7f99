"""The penalties that need no groups of columns."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from spanfuse.api import Design, Floats, Ints, Penalty


def view_numbers(design: Design) -> Ints:
    """Return each column's view as a number from 0."""
    return design.remember("view numbers", lambda: np.unique(design.facts["view"], return_inverse=True)[1])


class L1(Penalty):
    """The lasso, which sets weights to exactly zero."""

    name: ClassVar[str] = "l1"

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        return cp.sum(cp.abs(weights))

    def value(self, weights: Floats, design: Design) -> float:
        return float(np.abs(weights).sum())

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        return weights - np.clip(weights, -step, step)

    def dual_norm(self, gradient: Floats, design: Design) -> float:
        return float(np.abs(gradient).max())

    def formula(self) -> str:
        return "sum |W|"


class L2(Penalty):
    """The ridge penalty: half the sum of the squared weights."""

    name: ClassVar[str] = "l2"

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        return cp.sum_squares(weights) / 2

    def value(self, weights: Floats, design: Design) -> float:
        return float(np.sum(weights**2) / 2)

    def gradient(self, weights: Floats, design: Design) -> Floats:
        return weights

    def formula(self) -> str:
        return "|W|^2 / 2"


class NonNegative(Penalty):
    """The constraint that no weight is negative."""

    name: ClassVar[str] = "non-negative"
    acts_only: ClassVar[dict[str, Any]] = {
        "share, strength": ("on a penalty that has a size, and this is a constraint", lambda *_: False),
    }

    strength: NonNegativeFloat | Literal["auto"] = 1.0
    """0 switches it off, and any other value has the same effect."""

    def expression(self, weights: Any, design: Design) -> Any:
        from cvxpy.transforms import indicator

        return indicator([weights >= 0])

    def value(self, weights: Floats, design: Design) -> float:
        # General solvers overstep a constraint by their tolerance.
        return 0.0 if weights.min() >= -1e-5 * max(1.0, weights.max()) else np.inf

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        return np.maximum(weights, 0)

    def formula(self) -> str:
        return "0 if W >= 0, and otherwise infinity"


def _has_several(views: Iterable[str] | None) -> bool:
    """An encoder that pools views joins their names. Views that are not yet known may be several."""
    return views is None or "+" in "+".join(views)


class Agreement(Penalty):
    """Cooperative learning: the squared differences between the views' predictions.

    At strength 0 the views are simply put side by side, and towards 1 the model approaches late fusion.
    """

    name: ClassVar[str] = "agreement"
    acts_only: ClassVar[dict[str, Any]] = {
        **Penalty.acts_only,
        "relative": (
            "on a numeric `strength` in regression",
            lambda self, use: self.strength != "auto" and use.task == "regression",
        ),
        "strength, share, views": (
            "between two or more views",
            lambda self, use: _has_several(self.views or use.forms),
        ),
    }

    relative: bool = False
    """In regression, whether a numeric strength is multiplied by the loss's typical curvature, which is 1 for
    `squared`. It then means the same under any loss, in any unit of the target."""

    def beside(self, curvature: float) -> Self:
        """Return this penalty with the strength that it has beside a loss of this curvature."""
        if self.strength == "auto" or not self.relative:
            return self
        return self.model_copy(update={"strength": self.strength * curvature})

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        rows, views = design.rows * np.sqrt(design.weight)[:, None], view_numbers(design)
        by_view = (np.flatnonzero(views == at) for at in range(views.max() + 1))
        pairs = combinations((rows[:, own] @ weights[own] for own in by_view), 2)
        return sum((cp.sum_squares(one - other) / 2 for one, other in pairs), cp.Constant(0))

    def value(self, weights: Floats, design: Design) -> float:
        return float(np.vdot(weights, self.gradient(weights, design)) / 2)

    def gradient(self, weights: Floats, design: Design) -> Floats:
        views, gradient = view_numbers(design), np.empty(weights.shape)
        parts = [design.part([name]) for name in design.facts["view"][np.unique(views, return_index=True)[1]]]
        outputs = np.array([own.rows @ weights[at] for at, own in parts])
        for (at, own), apart in zip(parts, outputs - outputs.mean(axis=0), strict=True):
            gradient[at] = own.rows.T @ (len(parts) * design.weight[:, None] * apart)
        return gradient

    def formula(self) -> str:
        return "sum over pairs of views u, v of mean (Z_u W_u - Z_v W_v)^2 / 2"


class Nuclear(Penalty):
    """The sum of the weight matrix's singular values, so that several outputs share a few directions."""

    name: ClassVar[str] = "nuclear"

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        return cp.normNuc(weights)

    def value(self, weights: Floats, design: Design) -> float:
        return float(np.linalg.norm(weights, "nuc"))

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        left, values, right = np.linalg.svd(weights, full_matrices=False)
        return np.asarray(left * np.maximum(values - step, 0) @ right)

    def dual_norm(self, gradient: Floats, design: Design) -> float:
        return float(np.linalg.norm(gradient, 2))

    def formula(self) -> str:
        return "the sum of W's singular values"


class Fused(Penalty):
    """The fused lasso: the differences between neighbouring columns' weights in a view, as for spectra."""

    name: ClassVar[str] = "fused"

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        at = np.flatnonzero(np.diff(view_numbers(design)) == 0)
        return cp.sum(cp.abs(weights[at + 1] - weights[at])) if len(at) else cp.Constant(0)

    def value(self, weights: Floats, design: Design) -> float:
        return float(np.abs(np.diff(weights, axis=0))[np.diff(view_numbers(design)) == 0].sum())

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        from spanfuse_plugins.objectives.prox_loops import flattened

        parts = (part.T.copy() for part in _by_view(weights, design))
        return np.concatenate([np.column_stack([flattened(own, step) for own in part]) for part in parts])

    def dual_norm(self, gradient: Floats, design: Design) -> float:
        sums = (np.cumsum(part - part.mean(axis=0), axis=0) for part in _by_view(gradient, design))
        return float(max(np.abs(one).max() for one in sums))

    def formula(self) -> str:
        return "sum |W_j+1 - W_j| over neighbouring columns of a view"


def _by_view(weights: Floats, design: Design) -> list[Floats]:
    return np.split(weights, np.flatnonzero(np.diff(view_numbers(design))) + 1)
