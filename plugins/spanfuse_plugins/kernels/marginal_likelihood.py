"""The marginal likelihood of a Gaussian process, by which kernels are fitted to the targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from spanfuse.api import Floats, Ints, SolverError, Target
from spanfuse_plugins.threads import one_thread

# The log of the noise's variance beside a kernel's unit diagonal: where it starts, and its limits.
_FIRST_NOISE, _NOISE_RANGE = -1.5, (-7.0, 3.0)
# The likelihood is summed over blocks of rows, so its cost grows with the rows and not with their cube.
_BLOCK_ROWS = 320

KernelWithGradient: TypeAlias = tuple[Floats, Callable[[Floats], Floats]]
"""A kernel matrix, and the function from a gradient in its entries to one in its parameters."""


@dataclass(frozen=True)
class TargetBlock:
    """The targets of one block of rows. The process's amplitude is always taken at its best."""

    rows: Ints
    targets: Floats
    """Centred: one-hot classes, or standardised values."""
    noise: Floats
    """Each row's noise, relative to that of a row of mean weight."""
    rank: int

    @classmethod
    def draw(cls, y: Target, most_rows: int, rng: np.random.Generator) -> list[Self]:
        """Split some of the rows into blocks, and return those in which the targets vary."""
        rows = np.arange(len(y)) if len(y) <= min(most_rows, _BLOCK_ROWS) else rng.permutation(len(y))
        rows, values, blocks = rows[:most_rows], y.task.unit_targets(y).values, []
        for own in np.array_split(rows, -(-len(rows) // _BLOCK_ROWS)):
            targets = values[own] - values[own].mean(axis=0)
            if rank := int(np.linalg.matrix_rank(targets, tol=1e-9)):
                blocks.append(cls(own, targets, y.weight.mean() / y.weight[own], rank))
        return blocks

    def negative_log_likelihood(self, kernel: Floats, log_noise: float) -> tuple[float, Floats, float]:
        """Return its value up to a constant, and its gradients in the kernel and in `log_noise`."""
        noise, n_values = np.exp(log_noise) * self.noise, len(kernel) * self.rank
        covariance = kernel.copy()
        covariance.flat[:: len(kernel) + 1] += noise
        inverse, log_determinant = inverted(covariance)
        duals = inverse @ self.targets
        fit = float(np.vdot(duals, self.targets))
        inverse *= self.rank / 2
        inverse -= (duals * (n_values / fit / 2)) @ duals.T
        value = (n_values * np.log(fit) + self.rank * log_determinant) / 2
        return value, inverse, float(inverse.diagonal() @ noise)


def fit_kernel_parameters(
    blocks: Sequence[TargetBlock],
    kernel_at: Callable[[Floats, int], KernelWithGradient],
    precision: Floats,
    steps: int,
) -> Floats:
    """Return the most probable parameters under a normal prior around zero, with the noise at its best.

    `kernel_at(parameters, at)` gives the kernel among the rows of `blocks[at]`.
    """
    from scipy.optimize import minimize

    def objective(point: Floats) -> tuple[float, Floats]:
        gradient = np.append(0.0, precision * point[1:])
        total = float(gradient @ point) / 2
        for at, block in enumerate(blocks):
            kernel, pull_back = kernel_at(point[1:], at)
            value, in_kernel, in_noise = block.negative_log_likelihood(kernel, point[0])
            total, gradient = total + value, gradient + np.append(in_noise, pull_back(in_kernel))
        return total, gradient

    with one_thread():
        found: Floats = minimize(
            objective,
            np.append(_FIRST_NOISE, np.zeros(len(precision))),
            jac=True,
            method="L-BFGS-B",
            bounds=[_NOISE_RANGE, *[(-6, 6)] * len(precision)],
            options={"maxiter": steps, "maxfun": steps},
        ).x[1:]
    return found


def kernel_weights(blocks: Sequence[TargetBlock], kernels: Sequence[Floats], steps: int = 25) -> Floats:
    """Return factors on definite kernels, given as a stack for each block. Their sum keeps its variance."""
    centred = [stack - stack.mean(axis=1, keepdims=True) for stack in kernels]
    centred = [stack - stack.mean(axis=2, keepdims=True) for stack in centred]
    variances = np.mean([stack.trace(axis1=1, axis2=2) / stack.shape[1] for stack in centred], axis=0)
    varies = variances > 1e-9 * max(variances.max(), 1e-3)
    if varies.sum() < 2:
        return np.ones(len(variances))
    stacks = [stack[varies] / variances[varies, None, None] for stack in centred]

    def shares(logs: Floats) -> Floats:
        return np.asarray(np.exp(logs) / np.exp(logs).sum())

    def kernel_at(logs: Floats, at: int) -> KernelWithGradient:
        weights, stack = shares(logs), stacks[at]
        jacobian = np.diag(weights) - np.outer(weights, weights)
        return np.tensordot(weights, stack, 1), lambda slopes: jacobian @ np.tensordot(stack, slopes, 2)

    logs = fit_kernel_parameters(blocks, kernel_at, np.ones(varies.sum()), steps)
    factors = np.zeros(len(variances))
    factors[varies] = shares(logs) / variances[varies]
    return factors * float(variances.sum())


def inverted(matrix: Floats) -> tuple[Floats, float]:
    """Return the inverse of a definite matrix, which is overwritten, and its log determinant."""
    from scipy.linalg import lapack

    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise SolverError("The marginal likelihood needs definite kernels, and one of these is not.")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower.T + lower
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, log_determinant
