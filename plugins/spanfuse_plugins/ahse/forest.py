"""Importance from a random forest."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Context, Floats, Ints, Target
from spanfuse_plugins.ahse.kinds import Ranker
from spanfuse_plugins.threads import in_threads

# On fewer rows a tree is mostly Python, which threads do not share out.
_THREADED_FROM = 2000


class Forest(Ranker):
    """The mean decrease in impurity in a random forest."""

    name: ClassVar[str] = "forest"

    trees: PositiveInt = 50
    """The size of the forest."""

    def importance(self, columns: Floats, y: Target, ctx: Context) -> Floats:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        # Trees work in single precision, and treat values within 1e-7 as equal.
        low, span = columns.min(axis=0), np.ptp(columns, axis=0)
        scaled = np.asfortranarray((columns - low) / np.where(span > 0, span, 1), dtype=np.float32)
        if y.labels is None:
            spans = np.ptp(y.values, axis=0)
            cls, truth = DecisionTreeRegressor, (y.values - y.values[0]) / np.where(spans > 0, spans, 1)
        else:
            cls, truth = DecisionTreeClassifier, y.labels

        def grow_tree(drawn: Ints, seed: int) -> Floats:
            weight = np.bincount(drawn, minlength=len(y)) * y.weight / y.weight.mean()
            tree = cls(max_features="sqrt", random_state=seed)
            with config_context(skip_parameter_validation=True, assume_finite=True):
                tree.fit(scaled, truth, weight, check_input=False)
            return np.asarray(tree.feature_importances_.clip(min=0))

        # Tree by tree: scikit-learn's forest spends longer on set-up than small trees take to grow.
        rng = ctx.rng()
        draws = [(rng.integers(len(y), size=len(y)), int(rng.integers(2**31))) for _ in range(self.trees)]
        work = scaled.size * self.trees * (len(y) >= _THREADED_FROM)
        by_tree = in_threads(lambda own: grow_tree(*own), draws, work)
        total: Floats = np.sum(by_tree, axis=0)
        return total / (total.sum() or 1)
