"""Ridge on a given kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Floats
from spanfuse.problems import KernelRidge

# Up to here plain substitution beats the blocked solves, of which a search makes hundreds.
_FEW_VALUES = 2500


@dataclass(frozen=True)
class KernelSystem:
    """The linear system of a ridge regression on a kernel."""

    problem: KernelRidge

    @property
    def rounding(self) -> float:
        """A penalty that is about to be lost in the kernel's rounding."""
        return float(np.finfo(np.float64).eps * np.abs(self.problem.kernel.diagonal()).sum())

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """Return this system, the coefficients, and the bias for centred targets."""
        problem = self.problem
        matrix = problem.kernel.astype(np.float64)
        matrix.flat[:: len(matrix) + 1] += penalty / problem.weight
        factor = backend.cholesky(backend.asarray(matrix))
        sides = np.column_stack([np.ones(len(matrix)), problem.targets - problem.centre])
        solved = backend.to_numpy(solve_factored(factor, backend.asarray(sides), backend))
        of_ones, of_targets = solved[:, :1], solved[:, 1:]
        # The bias that makes each column of coefficients sum to zero.
        bias = of_targets.sum(axis=0) / of_ones.sum()
        return self, of_targets - of_ones * bias, bias


def solve_factored(factor: Array, sides: Array, backend: Backend) -> Array:
    """Return the X with `factor @ factor.T @ X == sides`."""
    if not isinstance(factor, np.ndarray) or sides.size > _FEW_VALUES:
        return backend.solve_triangular(factor, backend.solve_triangular(factor, sides), transposed=True)
    from scipy.linalg.blas import dtrsv

    # A column at a time, which leaves the threads of SciPy's BLAS asleep.
    upper = np.asfortranarray(factor.T)
    return np.column_stack([dtrsv(upper, dtrsv(upper, side, trans=True)) for side in sides.T])
