"""Weigh each column by how well it alone explains the targets."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from spanfuse.api import Context, Encoder, Floats, Forms, Map, Target, Views
from spanfuse_plugins.encoders.metric import Stretch
from spanfuse_plugins.encoders.standardize import moments
from spanfuse_plugins.encoders.tables import pooled_name

# Keeps a column that happens to explain everything from silencing the rest.
_LEAST_UNEXPLAINED = 0.01


class Screen(Encoder):
    """Pool the views, and scale each column by a power of its F statistic. For very wide tables."""

    name: ClassVar[str] = "screen"
    search_space: ClassVar = {"power": {"low": 0.0, "high": 2.0}}

    power: NonNegativeFloat = 1.0
    """0 leaves the columns as they are, and larger values favour the best ones more."""
    keep: PositiveInt | None = None
    """How many of the best columns to keep. The others become zero."""

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        share = explained(ctx.backend.to_numpy(x.table(ctx.backend).dense()), y)
        odds = share / np.maximum(1 - share, _LEAST_UNEXPLAINED)
        factors = (odds / odds.max()) ** self.power if odds.any() else np.ones(len(odds))
        factors[np.argsort(-share, kind="stable")[self.keep or len(odds) :]] = 0
        fitted = Stretch(pooled_name(x.forms), factors / np.sqrt(np.mean(factors**2)))
        return fitted, fitted.transform(x, ctx.backend)


def explained(values: Floats, y: Target) -> Floats:
    """The share of each column's weighted variance that the classes, or a line in the targets, explain."""
    weight = y.weight / y.weight.sum()

    def weighted(table: Floats) -> Floats:
        mean, deviation = moments(table)
        scaled = (table - mean) / np.where(deviation > 0, deviation, np.inf)
        return np.asarray((scaled - weight @ scaled) * np.sqrt(weight)[:, None])

    columns = weighted(values.astype(np.float64, copy=False))
    targets = weighted(y.values if y.labels is None else np.eye(y.labels.max() + 1)[y.labels])
    basis, sizes, _ = np.linalg.svd(targets, full_matrices=False)
    along = np.sum((basis[:, sizes > 1e-9].T @ columns) ** 2, axis=0)
    return np.asarray(along / np.maximum(np.sum(columns**2, axis=0), 1e-300))
