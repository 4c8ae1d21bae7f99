"""ASKF's learned spectrum, as a penalty."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from spanfuse.api import Design, Floats, Ints, Penalty
from spanfuse_plugins.objectives.group import Membership


class Spectral(Penalty):
    """ASKF's penalty: a ridge under the best reweighting of the columns, read as a kernel's spectrum.

    With the loss `hinge` and the strength 1 / (C x rows), it is the objective of `minimax-svm`.
    """

    name: ClassVar[str] = "spectral"

    p: float = Field(default=2.0, ge=1, allow_inf_nan=True)
    """The norm that bounds the reweighting. 1 picks few eigenpairs, and `inf` leaves them all as they are."""
    by: Literal["eigenpair", "kernel", "view"] = "eigenpair"
    """What gets a weight of its own. `kernel` and `view` are lp-norm multiple kernel learning."""

    @property
    def power(self) -> float:
        return 2 / (1 + 1 / self.p)

    def layout(self, design: Design) -> tuple[Ints, Membership, Floats, float]:
        """Return each column's group, the groups, their shares of |Z|^2, and a row's mean squared norm."""

        def lay_out() -> tuple[Ints, Membership, Floats, float]:
            views, sizes = design.facts["view"], np.einsum("ij,ij->j", design.rows, design.rows)
            kernels = np.char.add(views, design.facts.get("kernel", views))
            names = {"eigenpair": np.arange(len(views)), "kernel": kernels, "view": views}[self.by]
            numbers = np.unique(names, return_inverse=True)[1]
            shares = (np.bincount(numbers, sizes) / (sizes.sum() or 1)).clip(min=1e-30)
            return numbers, Membership.of_numbers(numbers), shares, sizes.sum() / len(design.rows) or 1.0

        return design.remember(("spectrum", self.by), lay_out)

    def expression(self, weights: Any, design: Design) -> Any:
        import cvxpy as cp

        _, groups, shares, size = self.layout(design)
        norms = cp.multiply(shares ** (0.5 / self.p), groups.stated_norms(weights))
        return size / 2 * cp.square(cp.pnorm(norms, self.power))

    def value(self, weights: Floats, design: Design) -> float:
        _, groups, shares, size = self.layout(design)
        norms = shares ** (0.5 / self.p) * groups.norms(weights)
        return float(size / 2 * np.linalg.norm(norms, self.power) ** 2)

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        from spanfuse_plugins.objectives.prox_loops import shrunk_norms

        numbers, groups, shares, size = self.layout(design)
        norms = groups.norms(weights)
        shrunk = shrunk_norms(norms, shares ** (0.5 * self.power / self.p), self.power, step * size)
        return weights * (shrunk / np.where(norms > 0, norms, 1))[numbers, None]

    def kernel_weights(self, weights: Floats, design: Design) -> Floats:
        """For each column, the theta at which the penalty equals the sum of W^2 / (2 theta)."""
        numbers, groups, shares, size = self.layout(design)
        usage = groups.norms(weights) ** 2 / shares
        theta = (usage / usage.max()) ** (1 / (self.p + 1)) if usage.any() else np.ones(len(usage))
        return np.asarray(theta[numbers] / (shares @ theta**self.p) ** (1 / self.p) / size)

    def formula(self) -> str:
        return (
            f"m / 2 (sum over {self.by}s g of (s_g^{0.5 / self.p:.4g} "
            f"|W_g|)^{self.power:.4g})^{2 / self.power:.4g}, "
            "where m = |Z|^2 / rows and s_g is g's share of that"
        )
