"""Compare kernels by how well a ridge regression on each predicts training rows that are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spanfuse.api import Context, Floats, Ints, Table, Target, Trials, select
from spanfuse_plugins.encoders.entries import products
from spanfuse_plugins.encoders.tables import drawn_rows
from spanfuse_plugins.kernels.marginal_likelihood import inverted
from spanfuse_plugins.threads import one_thread

Key = TypeVar("Key")

_RBF_SCALE = 0.3
_MOST_ROWS, _FEWEST_ROWS, _FOLDS = 400, 8, 5
# Beside a kernel whose rows have variance 1.
_RIDGE = 0.3


class KernelTrials(Trials[Floats]):
    """Scores kernel matrices among the rows at the positions `rows`, by a ridge regression on each.

    It is false if the rows are too few to tell anything. In survival it fits the martingale residuals.
    """

    def __init__(self, y: Target, ctx: Context) -> None:
        # The same rows under any seed, so that a model with no other draws is the same too.
        ctx = replace(ctx, seed=0)
        self.rows = drawn_rows(len(y), _MOST_ROWS, ctx.child("audition").rng())
        y, everyone = replace(y.take(self.rows), held_out=None), np.arange(len(self.rows))
        # Without groups or times, one fold stands for leaving out each row in turn, which has a closed form.
        self._leaves_one_out = y.groups is None and y.times is None
        splits = [(everyone, everyone)] if self._leaves_one_out else _FOLDS
        super().__init__(y, [] if len(y) < _FEWEST_ROWS else splits, ctx)
        self._targets, self._weight = y.task.unit_targets(y).values, y.weight / y.weight.mean()

    def best(self, kernels: Mapping[Key, Floats], margin: float) -> Key:
        """Return the key of the least error, if that is `margin` standard errors under the first kernel's."""
        matrices = list(kernels.values())
        with one_thread():
            found = select(matrices, self, lambda _, errors, __: errors.mean())
        gains = next(errors for one, errors in found.ranking if one is matrices[0]) - found.scores
        winner = found.winner if gains.mean() > margin * gains.std() / np.sqrt(len(gains)) else matrices[0]
        return next(key for key, one in kernels.items() if one is winner)

    def score_fold(self, candidates: Sequence[Floats], at: int) -> list[Floats]:
        """Return each validation row's weighted squared error."""
        return [self._errors(kernel, *self.splits[at]) for kernel in candidates]

    def _errors(self, kernel: Floats, seen: Ints, new: Ints) -> Floats:
        variance = kernel.diagonal().mean() - kernel.mean()
        if self._leaves_one_out:
            inverse = self._inverse(kernel, variance, self._weight)[0]
            residuals = inverse @ self._targets / inverse.diagonal()[:, None]
        else:
            inverse, level = self._inverse(kernel[np.ix_(seen, seen)], variance, self._weight[seen])
            predicted = (kernel[np.ix_(new, seen)] @ inverse + level) @ self._targets[seen]
            residuals = predicted - self._targets[new]
        return np.asarray(self._weight[new] * np.sum(residuals**2, axis=1))

    def _inverse(self, kernel: Floats, variance: float, weight: Floats) -> tuple[Floats, Floats]:
        """What takes the targets to the dual coefficients, and to a bias that bears no penalty."""
        inverse = inverted(kernel + np.diag(_RIDGE * max(variance, 1e-6) / weight))[0]
        sums = inverse.sum(axis=0)
        return inverse - np.outer(sums, sums / sums.sum()), sums / sums.sum()


def usual_rbf(table: Table) -> Floats:
    """Among the rows of a centred table on the host, as the kernel `rbf` gives it at the scale 0.3."""
    inner = products(table, table)
    distances = np.abs(inner.diagonal() + inner.diagonal()[:, None] - 2 * inner)
    return np.asarray(np.exp(distances * (-2 * _RBF_SCALE / (distances.mean() or 1))))
