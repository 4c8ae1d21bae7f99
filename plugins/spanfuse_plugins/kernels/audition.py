"""Compare kernels by how well a ridge regression on each predicts training rows that are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from spanfuse.api import Context, Floats, Ints, Table, Target, folds
from spanfuse_plugins.encoders.entries import products
from spanfuse_plugins.encoders.statistics import plain_targets
from spanfuse_plugins.encoders.tables import drawn_rows
from spanfuse_plugins.kernels.marginal_likelihood import inverted
from spanfuse_plugins.threads import one_thread

Key = TypeVar("Key")

USUAL_SCALE = 0.3
"""Of an RBF kernel's gamma. The spectrum that ASKF learns makes up for a kernel that is too smooth."""
_MOST_ROWS, _FEWEST_ROWS, _FOLDS = 400, 8, 5
# Beside a kernel whose rows have variance 1.
_RIDGE = 0.3


@dataclass(frozen=True)
class Audition:
    rows: Ints
    """Those that the kernels are to be among."""
    targets: Floats
    weight: Floats
    splits: Sequence[tuple[Ints, Ints]] | None
    """Under groups or times. Otherwise each row is left out in turn."""

    @classmethod
    def of(cls, y: Target, ctx: Context) -> Self | None:
        """None if the rows are too few to tell anything, and in survival, whose residuals are too noisy."""
        if y.follow_up:
            return None
        # The same rows under any seed, so that a model with no other draws is the same too.
        ctx = replace(ctx, seed=0)
        rows = drawn_rows(len(y), _MOST_ROWS, ctx.child("audition").rng())
        y = y.take(rows)
        splits = None if y.groups is None and y.times is None else folds(y, _FOLDS, ctx.child("folds"))
        if len(rows) < _FEWEST_ROWS or splits == []:
            return None
        return cls(rows, plain_targets(y), y.weight / y.weight.mean(), splits)

    def best(self, kernels: Mapping[Key, Floats], margin: float) -> Key:
        """The one with the least error, if that is `margin` standard errors under the first one's."""
        with one_thread():
            errors = {key: self._errors(kernel) for key, kernel in kernels.items()}
        # Rounded, so that the first of equals wins on every machine.
        first, best = next(iter(errors)), min(errors, key=lambda key: round(errors[key].mean(), 9))
        gains = errors[first] - errors[best]
        return best if gains.mean() > margin * gains.std() / np.sqrt(len(gains)) else first

    def _errors(self, kernel: Floats) -> Floats:
        variance = kernel.diagonal().mean() - kernel.mean()
        if self.splits is None:
            inverse = self._inverse(kernel, variance, self.weight)[0]
            residuals = inverse @ self.targets / inverse.diagonal()[:, None]
            return np.asarray(self.weight * np.sum(residuals**2, axis=1))
        errors = []
        for seen, new in self.splits:
            inverse, level = self._inverse(kernel[np.ix_(seen, seen)], variance, self.weight[seen])
            predicted = (kernel[np.ix_(new, seen)] @ inverse + level) @ self.targets[seen]
            errors.append(self.weight[new] * np.sum((predicted - self.targets[new]) ** 2, axis=1))
        return np.concatenate(errors)

    def _inverse(self, kernel: Floats, variance: float, weight: Floats) -> tuple[Floats, Floats]:
        """What takes the targets to the dual coefficients, and to a bias that bears no penalty."""
        inverse = inverted(kernel + np.diag(_RIDGE * max(variance, 1e-6) / weight))[0]
        sums = inverse.sum(axis=0)
        return inverse - np.outer(sums, sums / sums.sum()), sums / sums.sum()


def usual_rbf(table: Table) -> Floats:
    """Among the rows of a centred table on the host, as the kernel `rbf` gives it at the usual scale."""
    inner = products(table, table)
    distances = np.abs(inner.diagonal() + inner.diagonal()[:, None] - 2 * inner)
    return np.asarray(np.exp(distances * (-2 * USUAL_SCALE / (distances.mean() or 1))))
