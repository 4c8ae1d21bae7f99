"""Conformal prediction: how wrong a model was on rows that it had not seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.contracts.target import Target
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted


@dataclass(frozen=True)
class Conformity(Fitted):
    """A model's errors on rows that it was not fitted on, from which its sets and intervals follow."""

    errors: Floats
    """Minus the log probability of each row's class, or its absolute error in each target."""
    labels: Ints | None
    """Each row's class."""
    groups: Ints | None
    """Each row's group."""

    @classmethod
    def of(cls, predictions: Floats, truth: Target) -> Self:
        """From the logarithms of the class probabilities, or the predicted values."""
        if truth.labels is None:
            return cls(np.abs(predictions - truth.values), None, truth.groups)
        return cls(
            -np.take_along_axis(predictions, truth.labels[:, None], axis=1), truth.labels, truth.groups
        )

    def limit(self, level: float, label: int | None = None) -> tuple[Floats, int]:
        """The error that a new row stays within at this rate, and the rows or groups that tell so.

        Each group counts once, and the new row's as one more, whose error may be infinite.
        """
        rows = np.arange(len(self.errors)) if label is None else np.flatnonzero(self.labels == label)
        _, units, sizes = np.unique(
            rows if self.groups is None else self.groups[rows], return_inverse=True, return_counts=True
        )
        errors = np.vstack([self.errors[rows], np.full(self.errors.shape[1], np.inf)])
        order = np.argsort(errors, axis=0)
        shares = np.cumsum(np.append(1 / sizes[units], 1)[order], axis=0) / (len(sizes) + 1)
        columns = np.arange(errors.shape[1])
        return errors[order[np.argmax(shares >= level - 1e-9, axis=0), columns], columns], len(sizes)
