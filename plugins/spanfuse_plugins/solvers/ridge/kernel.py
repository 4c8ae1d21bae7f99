"""Ridge on a given kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Backend, Floats
from spanfuse.problems import KernelRidge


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
        sides = backend.asarray(np.column_stack([np.ones(len(matrix)), problem.targets - problem.centre]))
        solved = backend.solve_triangular(factor, backend.solve_triangular(factor, sides), transposed=True)
        of_ones, of_targets = np.split(backend.to_numpy(solved), [1], axis=1)
        # The bias that makes each column of coefficients sum to zero.
        bias = of_targets.sum(axis=0) / of_ones.sum()
        return self, of_targets - of_ones * bias, bias
