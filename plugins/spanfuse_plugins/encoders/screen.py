"""Weigh each column by how well it alone explains the targets."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from spanfuse.api import (
    Backend,
    Context,
    Floats,
    Ints,
    SparseTable,
    Table,
    Target,
    Views,
    reusable,
)
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.entries import (
    by_columns,
    columns_centred,
    mapped,
    on_host,
    side_by_side,
    summed_rows,
)
from spanfuse_plugins.encoders.metric import Stretch
from spanfuse_plugins.encoders.statistics import invert_deviations, table_moments, weighted_products
from spanfuse_plugins.encoders.tables import pooled_name

# Keeps a column that happens to explain everything from silencing the rest.
_LEAST_UNEXPLAINED = 0.01


class Screen(PoolingEncoder):
    """Pool the views, and scale each column by a power of its F statistic. For very wide tables."""

    name: ClassVar[str] = "screen"
    search_space: ClassVar = {"power": {"low": 0.0, "high": 2.0}}

    power: NonNegativeFloat = 1.0
    """0 leaves the columns as they are, and larger values favour the best ones more."""
    keep: PositiveInt | None = None
    """How many of the best columns to keep. The others become zero."""

    def encode_for_fold(self, x: Views, y: Target, seen: Ints, ctx: Context) -> Views | None:
        """The views are pooled once for all the folds, each of which has only its own factors."""
        if self.select(x.forms) != x.keys() or x.absent:
            return None
        name = pooled_name(x.forms)
        pooled = Views({name: _pool(x, ctx.backend)})
        return self.learn(name, pooled.take(seen), y.take(seen), ctx).transform(pooled, ctx.backend)

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Stretch:
        share = explained(on_host(side_by_side(x, ctx.backend), ctx.backend), y, ctx.backend)
        odds = share / np.maximum(1 - share, _LEAST_UNEXPLAINED)
        factors = (odds / odds.max()) ** self.power if odds.any() else np.ones(len(odds))
        if self.keep:
            factors[np.argsort(-share, kind="stable")[self.keep :]] = 0
        return Stretch(name, factors / np.sqrt(np.mean(factors**2)))


_pool = reusable(side_by_side)


def explained(table: Table, y: Target, backend: Backend) -> Floats:
    """Return the share of each column's variance that the classes, or a line in the targets, explain."""
    weight, targets = y.weight / y.weight.sum(), y.task.unit_targets(y).values
    weighted = (targets - weight @ targets) * np.sqrt(weight)[:, None]
    basis, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
    directions = basis[:, sizes > 1e-9].T * np.sqrt(weight)

    def shares(some: Table) -> list[Floats]:
        if isinstance(some, SparseTable):
            mean, deviation = table_moments(some)
            some = columns_centred(some, mean, invert_deviations(deviation), backend)
            squares = summed_rows(mapped(some, lambda values, own, xp: values * values, backend), weight)
            variance = squares - summed_rows(some, weight) ** 2
            along = summed_rows(some, directions)
        else:
            along, variance = weighted_products(some.dense(), weight, directions)
        return [np.sum(along**2, axis=0) / np.where(variance > 0, variance, np.inf)]

    return np.asarray(by_columns(table, shares)[0])
