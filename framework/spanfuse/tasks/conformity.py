"""Conformal prediction: how wrong a model was on rows that it had not seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted


@dataclass(frozen=True)
class Conformity(Fitted):
    """The distribution of a model's errors on rows that it was not fitted on, for its sets and intervals.

    It is saved with the model, so it does not tell which row, class or group an error belongs to.
    """

    errors: Floats
    """Minus the log probabilities of the true classes, or absolute errors. Each column is sorted."""
    weights: Floats | None = None
    """If the rows have groups, the weight of each error. Those of a group sum to 1."""
    by_class: tuple["Conformity", ...] = ()
    """The same within each class."""

    @classmethod
    def from_errors(cls, errors: Floats, labels: Ints | None, groups: Ints | None) -> Self:
        """Summarise errors that have a row for each sample, given each sample's class and group."""
        order, weights = np.argsort(errors, axis=0), None
        if groups is not None:
            _, units, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            weights = (1 / sizes[units])[order]
        whole = cls(np.take_along_axis(errors, order, axis=0), weights)
        classes = () if labels is None else (labels == label for label in range(labels.max() + 1))
        within = [
            cls.from_errors(errors[own], None, None if groups is None else groups[own]) for own in classes
        ]
        return replace(whole, by_class=tuple(within))

    def limit(self, level: float, label: int | None = None) -> tuple[Floats, int]:
        """Return the error that a new row stays within at this rate, and how many rows or groups tell so.

        Each group counts once, and the new row's as one more, whose error may be infinite.
        """
        infinite = np.full(self.errors.shape[1], np.inf)
        if label is not None:
            return self.by_class[label].limit(level) if label < len(self.by_class) else (infinite, 0)
        weights = np.ones(self.errors.shape) if self.weights is None else self.weights
        n_units = round(weights[:, 0].sum())
        below = np.sum(np.cumsum(weights, axis=0) / (n_units + 1) < level - 1e-9, axis=0)
        return np.vstack([self.errors, infinite])[below, np.arange(len(infinite))], n_units
