"""Penalised least squares: ridge regression on blocks of columns or on a kernel, and the lasso."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats
from spanfuse.data.forms import DenseTable, Table
from spanfuse.problems.margins import definite_factor


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that join a regression together. A warm start knows a block by its identity."""

    tables: tuple[Table, ...]
    """Side by side. They may be lazy."""
    weight: Floats
    """One for each row, summing to 1."""

    @property
    def width(self) -> int:
        """The number of columns."""
        return sum(table.shape[1] for table in self.tables)

    def dense(self) -> Floats:
        """The tables as one array."""
        return np.concatenate([table.dense() for table in self.tables], axis=1, dtype=np.float64)


@dataclass(frozen=True)
class Coefficients:
    """A linear model: the point of `Ridge`, `KernelRidge` and `LinearFit`."""

    weights: Floats
    """A row for each column of the blocks, in order."""
    bias: Floats
    """One for each output."""
    penalty: float = 0.0
    """For a ridge, what they were solved for: the problem's, or more if that was too little to factor."""


@dataclass(frozen=True)
class Ridge(ConvexProblem[Coefficients]):
    """Minimise sum_i weight_i |a_i W + b - y_i|^2 + penalty |W|^2. The bias is not penalised.

    Blocks may differ in their row weights, as in AHSE's Eq. 11. Each block A then enters the Gram matrix as
    sqrt(D) A, and the right-hand side as A' D Y, with Y centred and the bias weighted as in the first block.
    That is still a convex quadratic, but no longer a least squares.
    """

    blocks: tuple[Block, ...]
    """The columns a."""
    targets: Floats
    """y, with a column for each output."""
    penalty: float

    @property
    def centre(self) -> Floats:
        """The targets' weighted mean."""
        return self.blocks[0].weight @ self.targets

    def on_host(self, backend: Backend) -> Self:
        blocks = (
            Block(tuple(DenseTable(backend.to_numpy(table.dense())) for table in block.tables), block.weight)
            for block in self.blocks
        )
        return replace(self, blocks=tuple(blocks))

    def objective(self, point: Coefficients) -> float:
        design, aim, pull = self._terms()
        stacked = np.vstack([point.weights, point.bias - self.centre])
        ridge = self.penalty * np.sum(point.weights**2)
        return float(np.sum((design @ stacked - aim) ** 2) + ridge - 2 * np.sum(pull * point.weights))

    def state(self) -> Statement[Coefficients]:
        import cvxpy as cp

        design, aim, pull = self._terms()
        stacked = cp.Variable((design.shape[1], aim.shape[1]))
        weights = stacked[:-1]
        objective = cp.sum_squares(design @ stacked - aim) + self.penalty * cp.sum_squares(weights)
        program = cp.Problem(cp.Minimize(objective - 2 * cp.sum(cp.multiply(pull, weights))))
        return Statement(
            program, lambda: Coefficients(stacked.value[:-1], stacked.value[-1] + self.centre, self.penalty)
        )

    def _terms(self) -> tuple[Floats, Floats, Floats]:
        """The weighted columns with the bias last, the weighted targets, and what unequal weights add."""
        roots = [np.sqrt(block.weight)[:, None] for block in self.blocks]
        columns = [root * block.dense() for root, block in zip(roots, self.blocks, strict=True)]
        centred = self.targets - self.centre
        pulls = [part.T @ ((root - roots[0]) * centred) for part, root in zip(columns, roots, strict=True)]
        return np.hstack([*columns, roots[0]]), roots[0] * centred, np.vstack(pulls)


@dataclass(frozen=True)
class KernelRidge(ConvexProblem[Coefficients]):
    """Minimise sum_i weight_i |K_i B + b - y_i|^2 + penalty trace(B' K B). The bias is not penalised."""

    kernel: Floats
    """K."""
    targets: Floats
    """y, with a column for each output."""
    weight: Floats
    """One for each row."""
    penalty: float

    @property
    def centre(self) -> Floats:
        """The targets' weighted mean."""
        return self.weight @ self.targets / float(self.weight.sum())

    def objective(self, point: Coefficients) -> float:
        outputs = self.kernel @ point.weights
        errors = np.sum((outputs + point.bias - self.targets) ** 2, axis=1)
        return float(self.weight @ errors + self.penalty * np.sum(point.weights * outputs))

    def state(self) -> Statement[Coefficients]:
        import cvxpy as cp

        # The dual, in which B is unique even where K is singular.
        duals, slack = cp.Variable(self.targets.shape), (self.penalty / self.weight)[:, None]
        squares = cp.sum_squares(definite_factor(self.kernel).T @ duals)
        squares += cp.sum_squares(cp.multiply(np.sqrt(slack), duals))
        objective = cp.Minimize(squares - 2 * cp.sum(cp.multiply(self.targets, duals)))

        def read() -> Coefficients:
            bias = self.weight @ (self.targets - self.kernel @ duals.value) / self.weight.sum()
            return Coefficients(duals.value, bias, self.penalty)

        return Statement(cp.Problem(objective, [cp.sum(duals, axis=0) == 0]), read)


@dataclass(frozen=True)
class Lasso(ConvexProblem[Floats]):
    """Minimise |X - Z W|^2 / 2N + penalty sum |W|, less the constant |X|^2 / 2N."""

    gram: Floats
    """Z' Z / N."""
    cross: Floats
    """Z' X / N."""
    penalty: float

    def objective(self, point: Floats) -> float:
        return float(np.sum(point * (self.gram @ point / 2 - self.cross) + self.penalty * np.abs(point)))

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        values, vectors = np.linalg.eigh(self.gram)
        factor = vectors * np.sqrt(values.clip(min=0))
        weights = cp.Variable(self.cross.shape)
        fit = cp.sum_squares(factor.T @ weights) / 2 - cp.sum(cp.multiply(self.cross, weights))
        program = cp.Problem(cp.Minimize(fit + self.penalty * cp.sum(cp.abs(weights))))
        return Statement(program, lambda: np.asarray(weights.value))
