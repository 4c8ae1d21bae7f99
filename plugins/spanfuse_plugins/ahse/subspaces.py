"""A WOOD's feature nodes: a sampled primary subspace and its complement, fused (AHSE, Eq. 14 to 17)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    """GS: each column's chance of being drawn. It is uniform unless `feature-priority` came before."""
    n_columns = len(facts["view"])
    if sampling == "uniform" or "importance" not in facts or not facts["importance"].any():
        return np.full(n_columns, 1 / n_columns)
    ratios = facts["importance"] / np.maximum(facts.get("redundancy", 1.0), 1e-12)
    scores: Floats = np.exp(ratios - ratios.max()) if sampling == "softmax" else ratios
    return scores / float(scores.sum())


def sampled_columns(scores: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """`size` columns drawn without replacement, those of score 0 last, and the rest."""
    # Racing exponential clocks is the same as drawing one by one in proportion to the scores.
    order = np.argsort(rng.exponential(size=len(scores)) / np.maximum(scores, 1e-200))
    return np.sort(order[:size]), np.sort(order[size:])


@dataclass(frozen=True)
class Fused(Map):
    """The weighted sum of several chains of maps. A narrower one adds to the leading columns."""

    chains: tuple[tuple[Map, ...], ...]
    shares: tuple[float, ...]

    def transform(self, x: Views, backend: Backend) -> Views:
        ends = []
        for chain in self.chains:
            rows = x
            for fitted in chain:
                rows = fitted.transform(rows, backend)
            ends.append(rows)
        return self.summed(ends, backend)

    def summed(self, ends: list[Views], backend: Backend) -> Views:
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
            rows, steps = x, []
            for fitted in chain:
                steps.append(fitted.bound(rows, backend))
                rows = fitted.transform(rows, backend)
            bounds.append((share, chained(*steps)))
        return lambda shift, noise: sum((share * bound(shift, noise) for share, bound in bounds), 0 * shift)


def fused_subspaces(
    table: Encoded, scores: Floats, size: int, sparsify: Encoder | None, ctx: Context
) -> Encoded:
    primary, auxiliary = sampled_columns(scores, size, ctx.child("columns").rng())
    sides = {
        name: columns for name, columns in (("primary", primary), ("auxiliary", auxiliary)) if len(columns)
    }
    branches = [
        table.mapped(Columns("X", columns), ctx.backend).encoded(sparsify, ctx.child(name))
        for name, columns in sides.items()
    ]
    fused = Fused(
        tuple(branch.maps for branch in branches), tuple(float(scores[side].sum()) for side in sides.values())
    )
    y = table.y
    if y.held_out is not None:
        unseen = [branch.y.held_out.x for branch in branches if branch.y.held_out]
        y = replace(y, held_out=HeldOut(fused.summed(unseen, ctx.backend), y.held_out.y))
    return Encoded(fused.summed([branch.x for branch in branches], ctx.backend), y, (fused,))
