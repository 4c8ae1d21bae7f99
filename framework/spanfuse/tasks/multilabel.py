"""The task of predicting several labels for each row, of which some may be unknown."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.data.frames import is_sparse
from spanfuse.data.giveaways import Outcome
from spanfuse.data.targets import class_weights
from spanfuse.errors import DataError
from spanfuse.tasks.base import ParsedTarget, Part, Target, Task
from spanfuse.tasks.classification import CLASSIFICATION
from spanfuse.tasks.metrics.multilabel import MultilabelAssessor
from spanfuse.tasks.regression import Regression, mean_over_known

# The prior deviations of the slope on a label's own log odds, and of the length of those on all the others'.
_OWN_PRIOR, _OTHERS_PRIOR = 2.0, 0.4
_FEWEST_OF_A_VALUE = 5
# On scores that the folds show to be noise. It keeps their order, close to the label's share.
_LEAST_SLOPE = 0.1


class Multilabel(Regression):
    """`Target.values` has a column of 0, 1 and NaN for each label, whose score is its calibrated log odds.

    Each label is learned as two classes, on the rows for which it is known.
    """

    assessor = MultilabelAssessor

    @property
    def family(self) -> Task:
        return CLASSIFICATION

    def recognises(self, y: Any) -> bool:
        # A list of tuples holds one label for each row.
        shape: Any = (
            (len(y), *np.shape(y[0]))
            if isinstance(y, list) and y and isinstance(y[0], list | np.ndarray)
            else getattr(y, "shape", ())
        )
        return len(shape) == 2 and shape[1] > 1

    def read(self, y: Any) -> Floats:
        values = super().read(y.toarray() if is_sparse(y) else y)
        if len(wrong := np.argwhere(~np.isin(values, (0, 1)) & ~np.isnan(values))):
            row, column = wrong[0]
            raise DataError(
                "y has several columns, so each must be a label of 0 and 1, or NaN where it is unknown. "
                f"Column {column} has {values[row, column]:g} at row {row} (counting from 0). "
                "For quantities, use a Regressor."
            )
        return values

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        parsed = super().parse(y, weight)
        factors = np.zeros(parsed.values.shape)
        for column, own in zip(parsed.values.T, factors.T, strict=True):
            known = ~np.isnan(column)
            if not weight[known].any():
                raise DataError("y has a label that is unknown in every row. Drop that column.")
            labels = column[known].astype(np.intp)
            own[known] = class_weights(class_weight, np.arange(2), labels, weight[known])[labels]
        target = replace(parsed.target, cell_weight=factors)
        if not self.divide(target):
            raise DataError("No label of y has both a 0 and a 1, so there is nothing to learn.")
        return parsed._replace(target=target)

    def divide(self, y: Target) -> list[Part]:
        """A label that is the same in all rows, as a rare one may be in a fold, has no part."""
        assert y.cell_weight is not None
        parts = []
        for at, weight in enumerate(y.weight * y.cell_weight.T):
            rows = np.flatnonzero(weight)
            if len(np.unique(labels := y.values[rows, at].astype(np.intp))) == 2:
                mixer = np.outer([-1.0, 1.0], np.eye(y.values.shape[1])[at])
                parts.append(Part.of(y, rows, CLASSIFICATION.of_labels(labels, 2, weight[rows]), mixer))
        return parts

    def outcomes(self, values: NDArray[Any]) -> list[Outcome]:
        return [Outcome("a label", cells, True) for cells in values.T]

    def combine(
        self, y: Target, parts: list[Part], unseen_scores: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        """Calibrate each label by a logistic regression on its own log odds and, shrunk, on the others'.

        Labels go together, so each gains from the others. One without a part gets the rule of succession.
        """
        from sklearn.linear_model import LogisticRegression

        scores, mixing = unseen_scores(), np.eye(y.values.shape[1])
        bias = np.log((np.sum(y.values == 1, axis=0) + 1) / (np.sum(y.values == 0, axis=0) + 1))
        is_scored = np.asarray(~np.isnan(scores).any(axis=1))
        for rows, target, mixer in parts:
            (at,), kept = np.flatnonzero(mixer[1]), is_scored[rows]
            labels, weight, bias[at] = target.values[kept, 1], target.weight[kept], 0
            if _FEWEST_OF_A_VALUE <= labels.sum() <= len(labels) - _FEWEST_OF_A_VALUE:
                priors = np.where(mixer[1], _OWN_PRIOR, _OTHERS_PRIOR / max(len(parts) - 1, 1) ** 0.5)
                found = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(
                    scores[rows[kept]] * priors, labels, weight / weight.mean()
                )
                # Where a label's scores are noise, their slope must not turn them round.
                if found.coef_[0, at] > 0:
                    mixing[:, at], bias[at] = found.coef_[0] * priors, found.intercept_[0]
                else:
                    share = np.average(labels, weights=weight)
                    mixing[at, at], bias[at] = _LEAST_SLOPE, (1 - _LEAST_SLOPE) * np.log(share / (1 - share))
        return mixing, bias

    def loss(self, scores: Floats, y: Target) -> float:
        return mean_over_known(np.logaddexp(0, np.where(y.values == 1, -scores, scores)), y)


MULTILABEL = Multilabel("multilabel")
