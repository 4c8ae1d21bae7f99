"""scikit-learn's trees as plain arrays, since skops does not trust its own form of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.api import Floats, Scorer
from spanfuse_plugins.heads.boosted_trees import BoostedScorer, histogram_scorer
from spanfuse_plugins.heads.trees import Tree, TreeScorer

_AVERAGED = ("DecisionTree", "ExtraTree", "RandomForest")


def tree_scorer(model: Any, words: Floats | None, is_bounded: bool = False) -> Scorer | None:
    """A scorer with the model's outputs, times the classes' code `words`. None unless it is made of trees.

    If `is_bounded`, the outputs of boosting go through a softmax first.
    """
    if is_bounded and words is not None:
        plain = tree_scorer(model, np.eye(len(words)))
        return replace(plain, words=words) if isinstance(plain, BoostedScorer) else None
    name, mixer = type(model).__name__, np.ones((1, 1)) if words is None else words
    if name.startswith(_AVERAGED):
        forest = TreeScorer.join([_read_tree(one.tree_) for one in getattr(model, "estimators_", [model])])
        return replace(forest, values=forest.values @ mixer)
    # Boosting gives two classes one output, which is positive for the second.
    mixer = np.diff(mixer, axis=0) if len(mixer) == 2 else mixer
    if name.startswith("GradientBoosting") and model.init is None:
        row = np.zeros((1, model.n_features_in_))
        total = model.predict(row) if words is None else model.decision_function(row)
        learned = [sum(tree.predict(row)[0] for tree in own) for own in model.estimators_.T]
        start = np.ravel(total) - model.learning_rate * np.array(learned)
        trees = [_read_tree(one.tree_) for one in model.estimators_.flat]
        boosted = BoostedScorer.join(trees, mixer=mixer, bias=start @ mixer)
        return replace(boosted, values=model.learning_rate * boosted.values[:, 0])
    if (
        name.startswith("HistGradientBoosting")
        and model.is_categorical_ is None
        and model.loss not in ("gamma", "poisson")
    ):
        return histogram_scorer([model], model.n_iter_, mixer, np.zeros(1))
    return None


def _read_tree(tree: Any) -> Tree:
    left, right = tree.children_left, tree.children_right
    children = np.where(left < 0, np.arange(len(left)), [left, right]).T
    return tree.feature.clip(min=0), _for_doubles(tree.threshold), children, tree.value[:, 0], tree.max_depth


def _for_doubles(thresholds: Floats) -> Floats:
    """scikit-learn rounds a value to single precision before it compares it. These split doubles alike."""
    single, up = thresholds.astype(np.float32), np.float32(np.inf)
    below = np.where(single > thresholds, np.nextafter(single, -up), single)
    midway = (below.astype(np.float64) + np.nextafter(below, up)) / 2
    return np.where(midway.astype(np.float32) > below, np.nextafter(midway, -np.inf), midway)
