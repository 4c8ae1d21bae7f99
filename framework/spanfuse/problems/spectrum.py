"""The half of the published ASKF objective that moves the eigenvalues, at fixed dual variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from spanfuse.arrays import Floats
from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.errors import TooLargeError

# As a semidefinite program the nuclear norm has a variable for each pair of rows.
MAX_SEMIDEFINITE_SIZE = 60


@dataclass(frozen=True)
class SpectrumDistance:
    """|Q diag(d) Q'| as a function of d. Q's columns have unit length, but need not be orthogonal."""

    vectors: Floats
    norm: Literal["frobenius", "nuclear"]

    @cached_property
    def overlaps(self) -> Floats:
        """F, such that the squared Frobenius norm is d' F d."""
        products = self.vectors.T @ self.vectors
        return np.square(products, out=products)

    @cached_property
    def compact(self) -> Floats:
        """Q in a basis of its own span, which changes neither norm."""
        n_rows, n_columns = self.vectors.shape
        return self.vectors if n_rows <= n_columns else np.asarray(np.linalg.qr(self.vectors, mode="r"))

    def __call__(self, change: Floats) -> float:
        if self.norm == "frobenius":
            return float(np.sqrt(abs(change @ self.overlaps @ change)))
        return float(np.abs(np.linalg.eigvalsh((self.compact * change) @ self.compact.T)).sum())


@dataclass(frozen=True)
class SpectrumStep(ConvexProblem[Floats]):
    """Minimise price . lam + gamma * distance(lam - original), for lam >= 0 with sum(lam) <= budget."""

    distance: SpectrumDistance
    original: Floats
    price: Floats
    gamma: float
    budget: float

    def objective(self, point: Floats) -> float:
        return float(self.price @ point + self.gamma * self.distance(point - self.original))

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        # In units of the mean eigenvalue, where the solvers' absolute tolerances make sense.
        unit = np.abs(self.original).mean()
        spectrum = cp.Variable(len(self.original), nonneg=True)
        change = spectrum - self.original / unit
        constraints = [cp.sum(spectrum) <= self.budget / unit]
        if self.distance.norm == "frobenius":
            values, vectors = np.linalg.eigh(self.distance.overlaps)
            distance = cp.norm((vectors * np.sqrt(values.clip(min=0))).T @ change)
        else:
            basis = self.distance.compact
            if len(basis) > MAX_SEMIDEFINITE_SIZE:
                raise TooLargeError(
                    f"As a semidefinite program, the nuclear norm is limited to {MAX_SEMIDEFINITE_SIZE} "
                    f"rows or eigenpairs, and this problem has {len(basis)}. Use the default solver."
                )
            # A symmetric matrix's nuclear norm is the least trace of P + N with P - N equal to it.
            negative = cp.Variable((len(basis), len(basis)), PSD=True)
            constraints.append(basis @ cp.diag(change) @ basis.T + negative >> 0)
            distance = cp.sum(change) + 2 * cp.trace(negative)
        program = cp.Problem(cp.Minimize(self.price @ spectrum + self.gamma * distance), constraints)

        def read() -> Floats:
            found: Floats = np.maximum(spectrum.value, 0) * unit
            return found * (self.budget / max(found.sum(), self.budget))

        return Statement(program, read)
