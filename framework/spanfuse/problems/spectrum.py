"""The half of the published ASKF objective that moves the eigenvalues, at fixed dual variables."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Array, Floats
from spanfuse.errors import TooLargeError

# As a semidefinite program the nuclear norm has a variable for each pair of rows.
MAX_SEMIDEFINITE_SIZE = 60


@dataclass(frozen=True)
class Eigenvectors:
    """Q, with what is costly to derive from it. Its columns have unit length, but need not be orthogonal."""

    columns: Floats
    backend: Backend | None = None
    """Where the large products are made. By default, in NumPy."""

    @property
    def overlaps(self) -> Floats:
        """F, such that the squared Frobenius norm of Q diag(d) Q' is d' F d."""
        return self.backend.to_numpy(self._overlaps) if self.backend else np.asarray(self._overlaps)

    def overlaps_times(self, vector: Floats) -> Floats:
        """`overlaps @ vector`, computed on the backend."""
        if self.backend is None:
            return self.overlaps @ vector
        return self.backend.to_numpy(self._overlaps @ self.backend.asarray(vector))

    @cached_property
    def _overlaps(self) -> Array:
        columns = self.backend.asarray(self.columns) if self.backend else self.columns
        products = columns.T @ columns
        products *= products
        return products

    @cached_property
    def compact(self) -> Floats:
        """Q in a basis of its own span, which changes neither norm."""
        n_rows, n_columns = self.columns.shape
        return self.columns if n_rows <= n_columns else np.asarray(np.linalg.qr(self.columns, mode="r"))


@dataclass(frozen=True)
class SpectrumStep(ConvexProblem[Floats]):
    """Minimise price . lam + gamma |Q diag(lam - original) Q'|, for lam >= 0 with sum(lam) <= budget."""

    vectors: Eigenvectors
    """Q."""
    original: Floats
    price: Floats
    gamma: float
    budget: float

    @abstractmethod
    def distance(self, change: Floats) -> float:
        """The norm of Q diag(change) Q'."""

    @abstractmethod
    def _state_distance(self, change: Any) -> tuple[Any, list[Any]]: ...

    def objective(self, point: Floats) -> float:
        return float(self.price @ point + self.gamma * self.distance(point - self.original))

    def lower_bound(self, slope: Floats) -> float:
        """From `slope` = diag(Q' W Q), for any W of dual norm at most gamma. W = 0 is always tried too."""
        return max(
            float(self.budget * min((self.price + h).min(), 0) - h @ self.original)
            for h in (slope, 0 * slope)
        )

    def relative_gap(self, point: Floats, lower_bound: float) -> float:
        """Relative to the size of the objective's terms, since their sum can be near zero."""
        upper = self.objective(point)
        size = np.abs(self.price) @ np.maximum(point, np.abs(self.original)) + (upper - self.price @ point)
        floor = 1e-3 * self.gamma * np.abs(self.original).sum()
        return float((upper - lower_bound) / max(size, floor, 1e-300))

    def without_distance(self) -> Floats:
        """The optimum at gamma = 0: the whole budget goes to the lowest price, if that is negative."""
        cheapest = self.price == self.price.min()
        return np.where(cheapest & (self.price < 0), self.budget / cheapest.sum(), 0.0)

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        # In units of the mean eigenvalue, where the solvers' absolute tolerances make sense.
        unit = np.abs(self.original).mean()
        spectrum = cp.Variable(len(self.original), nonneg=True)
        distance, constraints = self._state_distance(spectrum - self.original / unit)
        objective = cp.Minimize(self.price @ spectrum + self.gamma * distance)

        def read() -> Floats:
            found: Floats = np.maximum(spectrum.value, 0) * unit
            return found * (self.budget / max(found.sum(), self.budget))

        return Statement(cp.Problem(objective, [*constraints, cp.sum(spectrum) <= self.budget / unit]), read)


class FrobeniusStep(SpectrumStep):
    """Minimise price . lam + gamma |Q diag(lam - original) Q'|_F, a `SpectrumStep`."""

    def distance(self, change: Floats) -> float:
        return float(np.sqrt(abs(change @ self.vectors.overlaps_times(change))))

    def _state_distance(self, change: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        values, basis = np.linalg.eigh(self.vectors.overlaps)
        return cp.norm((basis * np.sqrt(values.clip(min=0))).T @ change), []


class NuclearStep(SpectrumStep):
    """Minimise price . lam + gamma |Q diag(lam - original) Q'|_nuclear, a `SpectrumStep`."""

    def matrix(self, change: Floats) -> Floats:
        """Q diag(change) Q', in a basis of Q's span."""
        matrix: Floats = (self.vectors.compact * change) @ self.vectors.compact.T
        return matrix

    def distance(self, change: Floats) -> float:
        return float(np.abs(np.linalg.eigvalsh(self.matrix(change))).sum())

    def _state_distance(self, change: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        basis = self.vectors.compact
        if len(basis) > MAX_SEMIDEFINITE_SIZE:
            raise TooLargeError(
                f"As a semidefinite program, the nuclear norm is limited to {MAX_SEMIDEFINITE_SIZE} "
                f"rows or eigenpairs, and this problem has {len(basis)}. Use the default solver."
            )
        # A symmetric matrix's nuclear norm is the least trace of P + N with P - N equal to it.
        negative = cp.Variable((len(basis), len(basis)), PSD=True)
        return cp.sum(change) + 2 * cp.trace(negative), [basis @ cp.diag(change) @ basis.T + negative >> 0]
