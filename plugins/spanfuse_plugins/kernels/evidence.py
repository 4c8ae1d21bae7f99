"""The marginal likelihood of a Gaussian process, by which kernels are fitted to the targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Floats, Ints, SolverError, Target
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.threads import one_thread

# The log of the noise's variance beside a kernel's unit diagonal: where it starts, and its limits.
_FIRST_NOISE, _NOISE_RANGE = -1.5, (-7.0, 3.0)
# The likelihood is summed over blocks of rows, so its cost grows with the rows and not with their cube.
_BLOCK_ROWS = 320


@dataclass(frozen=True)
class Evidence:
    """The targets of one block of rows. The process's amplitude is always taken at its best."""

    rows: Ints
    targets: Floats
    """Centred: one-hot classes, or standardised values."""
    spread: Floats
    """Each row's noise beside the others'."""
    rank: int

    @classmethod
    def blocks(cls, y: Target, most_rows: int, rng: np.random.Generator) -> list[Self]:
        """Those whose targets vary."""
        rows = np.arange(len(y)) if len(y) <= min(most_rows, _BLOCK_ROWS) else rng.permutation(len(y))
        rows, blocks = rows[:most_rows], []
        for own in np.array_split(rows, -(-len(rows) // _BLOCK_ROWS)):
            if y.labels is None:
                mean, deviation = moments(y.values[own])
                targets = (y.values[own] - mean)[:, deviation > 0] / deviation[deviation > 0]
            else:
                targets = (y.labels[own, None] == np.unique(y.labels[own])).astype(np.float64)
                targets -= targets.mean(axis=0)
            if rank := targets.shape[1] - (y.labels is not None):
                blocks.append(cls(own, targets, y.weight.mean() / y.weight[own], rank))
        return blocks

    def surprise(self, kernel: Floats, log_noise: float) -> tuple[float, Floats, float]:
        """Minus the log likelihood, up to a constant; its slopes along the kernel; and along `log_noise`."""
        noise, n_values = np.exp(log_noise) * self.spread, len(kernel) * self.rank
        covariance = kernel.copy()
        covariance.flat[:: len(kernel) + 1] += noise
        inverse, log_determinant = inverted(covariance)
        duals = inverse @ self.targets
        fit = float(np.vdot(duals, self.targets))
        inverse *= self.rank / 2
        inverse -= (duals * (n_values / fit / 2)) @ duals.T
        value = (n_values * np.log(fit) + self.rank * log_determinant) / 2
        return value, inverse, float(inverse.diagonal() @ noise)


def most_probable(
    surprise: Callable[[Floats, float], tuple[float, Floats, float]], precision: Floats, steps: int
) -> Floats:
    """The parameters that, with the best noise, explain the targets under a normal prior around zero."""
    from scipy.optimize import minimize

    def objective(point: Floats) -> tuple[float, Floats]:
        value, slopes, noise_slope = surprise(point[1:], point[0])
        pull = precision * point[1:]
        return value + float(pull @ point[1:]) / 2, np.append(noise_slope, slopes + pull)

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


def kernel_weights(blocks: Sequence[Evidence], kernels: Sequence[Floats], steps: int = 25) -> Floats:
    """Factors on definite kernels, given as a stack for each block. The sum keeps its variance."""
    centred = [stack - stack.mean(axis=1, keepdims=True) for stack in kernels]
    centred = [stack - stack.mean(axis=2, keepdims=True) for stack in centred]
    variances = np.mean([stack.trace(axis1=1, axis2=2) / stack.shape[1] for stack in centred], axis=0)
    varies = variances > 1e-9 * max(variances.max(), 1e-3)
    if varies.sum() < 2:
        return np.ones(len(variances))
    stacks = [stack[varies] / variances[varies, None, None] for stack in centred]

    def shares(logs: Floats) -> Floats:
        return np.asarray(np.exp(logs) / np.exp(logs).sum())

    def surprise(logs: Floats, log_noise: float) -> tuple[float, Floats, float]:
        weights, total, slopes, noise_slope = shares(logs), 0.0, np.zeros(len(logs)), 0.0
        for block, stack in zip(blocks, stacks, strict=True):
            value, along_kernel, along_noise = block.surprise(np.tensordot(weights, stack, 1), log_noise)
            total, noise_slope = total + value, noise_slope + along_noise
            slopes += np.tensordot(stack, along_kernel, 2)
        return total, weights * (slopes - weights @ slopes), noise_slope

    factors = np.zeros(len(variances))
    factors[varies] = shares(most_probable(surprise, np.ones(varies.sum()), steps)) / variances[varies]
    return factors * float(variances.sum())


def inverted(matrix: Floats) -> tuple[Floats, float]:
    """The inverse of a definite matrix, which is overwritten, and its log determinant."""
    from scipy.linalg import lapack

    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise SolverError("The marginal likelihood needs definite kernels, and one of these is not.")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower.T + lower
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, log_determinant
