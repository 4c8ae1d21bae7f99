"""A WOOD's feature nodes: a sampled primary subspace and its complement, fused (AHSE, Eq. 14 to 17)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    DenseTable,
    Encoded,
    Encoder,
    Floats,
    HeldOut,
    Ints,
    Map,
    Views,
    chained,
)
from spanfuse_plugins.encoders.tables import Columns


def global_scores(facts: Mapping[str, NDArray[Any]], sampling: str) -> Floats:
    """Return each column's chance of being drawn (GS). Without `feature-priority` before, all are equal."""
    n_columns = len(facts["view"])
    if sampling == "uniform" or "importance" not in facts or not facts["importance"].any():
        return np.full(n_columns, 1 / n_columns)
    ratios = facts["importance"] / np.maximum(facts.get("redundancy", 1.0), 1e-12)
    scores: Floats = np.exp(ratios - ratios.max()) if sampling == "softmax" else ratios
    return scores / float(scores.sum())


def sample_columns(scores: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw `size` columns without replacement, those of score 0 last. Return them, and the rest."""
    # Racing exponential clocks is the same as drawing one by one in proportion to the scores.
    order = np.argsort(rng.exponential(size=len(scores)) / np.maximum(scores, 1e-200))
    return np.sort(order[:size]), np.sort(order[size:])


@dataclass(frozen=True)
class Fused(Map):
    """The weighted sum of several chains of maps. A narrower one adds to the leading columns."""

    chains: tuple[tuple[Map, ...], ...]
    shares: tuple[float, ...]

    def transform(self, x: Views, backend: Backend) -> Views:
        return self.add_up([_trace(chain, x, backend)[-1] for chain in self.chains], backend)

    def add_up(self, ends: list[Views], backend: Backend) -> Views:
        xp, width = backend.xp, max(end.shape[1] for end in ends)
        total: Array = 0.0
        for share, end in zip(self.shares, ends, strict=True):
            values = end.table(backend).dense()
            padding = xp.zeros((len(end), width - end.shape[1]), dtype=values.dtype, device=values.device)
            total = total + share * xp.concat([values, padding], axis=1)
        return Views(X=DenseTable(total))

    def bound(self, x: Views, backend: Backend) -> Bound:
        bounds = []
        for share, chain in zip(self.shares, self.chains, strict=True):
            inputs = zip(chain, _trace(chain[:-1], x, backend), strict=True)
            bounds.append((share, chained(*(fitted.bound(rows, backend) for fitted, rows in inputs))))
        return lambda shift, noise: sum((share * bound(shift, noise) for share, bound in bounds), 0 * shift)


def _trace(chain: tuple[Map, ...], x: Views, backend: Backend) -> list[Views]:
    """Return the rows before the chain, and after each of its maps."""
    return list(accumulate(chain, lambda rows, fitted: fitted.transform(rows, backend), initial=x))


def fuse_subspaces(table: Encoded, scores: Floats, size: int, nodes: Encoder | None, ctx: Context) -> Encoded:
    """Draw the primary columns, fit `nodes` to them and to the rest, and add the two by their scores."""
    primary, auxiliary = sample_columns(scores, size, ctx.child("columns").rng())
    sides = {"primary": primary, "auxiliary": auxiliary} if len(auxiliary) else {"primary": primary}
    branches = [
        table.mapped(Columns("X", columns), ctx.backend).encoded(nodes, ctx.child(name))
        for name, columns in sides.items()
    ]
    shares = tuple(float(scores[side].sum()) for side in sides.values())
    fused = Fused(tuple(branch.maps for branch in branches), shares)
    y = table.y
    if y.held_out is not None:
        unseen = [branch.y.held_out.x for branch in branches if branch.y.held_out]
        y = replace(y, held_out=HeldOut(fused.add_up(unseen, ctx.backend), y.held_out.y))
    return Encoded(fused.add_up([branch.x for branch in branches], ctx.backend), y, (fused,))
