"""Ridge on a given kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Floats
from spanfuse.problems import KernelRidge

# Up to here a plain loop beats the blocked solves, of which a search makes hundreds.
_FEW_VALUES = 2500


@dataclass(frozen=True)
class KernelSystem:
    problem: KernelRidge

    @property
    def rounding(self) -> float:
        """A penalty that is about to be lost in the kernel's rounding."""
        return float(np.finfo(np.float64).eps * np.abs(self.problem.kernel.diagonal()).sum())

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """This system, the coefficients, and the bias for centred targets."""
        problem = self.problem
        matrix = problem.kernel.astype(np.float64)
        matrix.flat[:: len(matrix) + 1] += penalty / problem.weight
        factor = backend.cholesky(backend.asarray(matrix))
        sides = np.column_stack([np.ones(len(matrix)), problem.targets - problem.centre])
        of_ones, of_targets = np.split(_solved(factor, sides, backend), [1], axis=1)
        # The bias that makes each column of coefficients sum to zero.
        bias = of_targets.sum(axis=0) / of_ones.sum()
        return self, of_targets - of_ones * bias, bias


def _solved(factor: Array, sides: Floats, backend: Backend) -> Floats:
    if isinstance(factor, np.ndarray) and sides.size <= _FEW_VALUES:
        from spanfuse_plugins.solvers.ridge.substitution import substitute

        turned = np.array(sides.T, order="C")
        substitute(np.ascontiguousarray(factor), turned)
        return turned.T
    halfway = backend.solve_triangular(factor, backend.asarray(sides))
    return backend.to_numpy(backend.solve_triangular(factor, halfway, transposed=True))
