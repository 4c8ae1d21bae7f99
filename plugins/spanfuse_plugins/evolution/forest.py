"""Importance from a random forest."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Context, Floats, Ranker, Target


class Forest(Ranker):
    """The mean decrease in impurity in a random forest."""

    name: ClassVar[str] = "forest"

    trees: PositiveInt = 50
    """The size of the forest."""

    def importance(self, columns: Floats, y: Target, ctx: Context) -> Floats:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        # Trees work in single precision, and treat values within 1e-7 as equal.
        low, span = columns.min(axis=0), np.ptp(columns, axis=0)
        scaled = np.asfortranarray((columns - low) / np.where(span > 0, span, 1), dtype=np.float32)
        if y.labels is None:
            cls, truth = DecisionTreeRegressor, (y.values - y.values[0]) / (np.ptp(y.values) or 1)
        else:
            cls, truth = DecisionTreeClassifier, y.labels
        rng, total = ctx.rng(), np.zeros(columns.shape[1])
        # Tree by tree: scikit-learn's forest spends longer on set-up than small trees take to grow.
        for _ in range(self.trees):
            drawn = np.bincount(rng.integers(len(y), size=len(y)), minlength=len(y))
            tree = cls(max_features="sqrt", random_state=rng.integers(2**31))
            tree.fit(scaled, truth, drawn * y.weight / y.weight.mean(), check_input=False)
            total += tree.feature_importances_.clip(min=0)
        return total / (total.sum() or 1)
