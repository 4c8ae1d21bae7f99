"""Gradient-boosted trees, for tall tables. scikit-learn grows them, and the model keeps their arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Head, Scorer, Target, Views
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.heads.trees import Tree, TreeScorer

_USUAL_ROUNDS, _MOST_ROUNDS, _ROUNDS_PER_CHECK = 100, 600, 50
# The share by which the validation loss must fall from one check to the next.
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class BoostedScorer(TreeScorer):
    """The trees take turns over the outputs, and `values` has one number a node."""

    mixer: Floats
    """From the outputs to the scores."""
    bias: Floats
    words: Floats | None = None
    """A code other than one-hot. Its decoder expects the mean code word, and not log odds."""

    def scores(self, x: Views, backend: Backend) -> Array:
        xp, found = backend.xp, backend.asarray(self.values)[self.leaves(x, backend)]
        outputs = xp.sum(xp.reshape(found, (-1, len(self.mixer), len(x))), axis=0)
        scores = outputs.T @ backend.asarray(self.mixer) + backend.asarray(self.bias)
        if self.words is None:
            return scores
        odds = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
        return (odds / xp.sum(odds, axis=1, keepdims=True)) @ backend.asarray(self.words)

    def report(self) -> Mapping[str, Any]:
        return {"rounds": len(self.roots) // len(self.mixer)}


class BoostedTrees(Head):
    """Histogram gradient boosting, on all the views side by side."""

    name: ClassVar[str] = "boosted-trees"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("rounds",)
    search_space: ClassVar = {"rate": {"low": 0.02, "high": 0.3, "log": True}, "leaves": [4, 8, 31, 63]}

    rounds: PositiveInt | Literal["auto"] = "auto"
    """`auto` goes on, up to 600, while the validation rows gain. Without such rows it is 100."""
    rate: PositiveFloat = 0.1
    """The factor on each tree."""
    leaves: int = Field(default=31, ge=2)
    """The most in a tree."""
    leaf: PositiveInt = 20
    """The fewest rows in a leaf, but at most a tenth of all."""

    def needs_held_out(self) -> bool:
        return self.rounds == "auto"

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        fitted, is_one_hot = self._grow(x, y, ctx), np.array_equal(y.encoding, np.eye(len(y.encoding)))
        return replace(fitted, words=y.code.matrix) if y.code and not is_one_hot else fitted

    def _grow(self, x: Views, y: Target, ctx: Context) -> BoostedScorer:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        def table(rows: Views) -> Floats:
            return ctx.backend.to_numpy(rows.table(ctx.backend).dense()).astype(np.float64, copy=False)

        centre, deviation = moments(y.values)
        if not (classifies := y.task.has_classes):
            cls, mixer = HistGradientBoostingRegressor, np.diag(deviation)
        else:
            # Two classes have one output, their log odds.
            cls, n_classes = HistGradientBoostingClassifier, len(y.encoding)
            mixer = np.eye(n_classes) if n_classes > 2 else np.array([[-0.5, 0.5]])
            centre = np.zeros(n_classes)

        def truths(own: Target) -> Any:
            if classifies:
                return [own.labels]
            return ((own.values - centre) / np.where(deviation > 0, deviation, 1)).T

        models = [cls(**self._arguments(len(y)), random_state=ctx.seed) for _ in truths(y)]
        values, held_out, best = table(x), y.held_out if self.rounds == "auto" else None, np.inf
        steps = range(_ROUNDS_PER_CHECK, _MOST_ROUNDS + 1, _ROUNDS_PER_CHECK)
        for rounds in steps if held_out else [_USUAL_ROUNDS if self.rounds == "auto" else self.rounds]:
            for model, truth in zip(models, truths(y), strict=True):
                model.set_params(max_iter=rounds).fit(values, truth, _weights(y))
            if held_out:
                new, pairs = table(held_out.x), zip(models, truths(held_out.y), strict=True)
                loss = sum(float(held_out.y.weight @ _losses(model, new, truth)) for model, truth in pairs)
                if loss > best * (1 - _LEAST_GAIN):
                    return histogram_scorer(models, rounds - _ROUNDS_PER_CHECK * (loss > best), mixer, centre)
                best = loss
        return histogram_scorer(models, rounds, mixer, centre)

    def _arguments(self, n_rows: int) -> dict[str, Any]:
        return {
            "learning_rate": self.rate,
            "max_leaf_nodes": self.leaves,
            "min_samples_leaf": max(1, min(self.leaf, n_rows // 10)),
            # A leaf of a rare class would otherwise take huge steps.
            "l2_regularization": 1.0,
            # scikit-learn's own validation rows would ignore groups and times.
            "early_stopping": False,
            "warm_start": True,
        }


def _weights(y: Target) -> Floats | None:
    """None if they are equal, which is quicker."""
    return y.weight / y.weight.mean() if np.ptp(y.weight) else None


def _losses(model: Any, rows: Floats, truth: Any) -> Floats:
    if not hasattr(model, "predict_proba"):
        return np.asarray((model.predict(rows) - truth) ** 2)
    return np.asarray(-np.log(model.predict_proba(rows)[np.arange(len(rows)), truth].clip(min=1e-12)))


def histogram_scorer(models: list[Any], rounds: int, mixer: Floats, centre: Floats) -> BoostedScorer:
    """Return the first `rounds` of scikit-learn's histogram boosting, with one model or more, as arrays."""
    # scikit-learn has no public way to these trees. A test holds the scores to its own.
    trees = [tree.nodes for at in range(rounds) for model in models for tree in model._predictors[at]]
    start = np.concatenate([np.ravel(model._baseline_prediction) for model in models])
    return BoostedScorer.join(list(map(_read_nodes, trees)), mixer=mixer, bias=start @ mixer + centre)


def _read_nodes(nodes: Any) -> Tree:
    children = np.where(nodes["is_leaf"], np.arange(len(nodes)), [nodes["left"], nodes["right"]]).T
    columns = nodes["feature_idx"].astype(np.intp)
    return columns, nodes["num_threshold"], children, nodes["value"], nodes["depth"].max()
