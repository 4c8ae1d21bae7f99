"""What the encoders of factors share: centred views, and the map from the views that a row has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from spanfuse.api import Backend, Bools, Context, DataError, DenseTable, Floats, Map, Views, require_memory
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.entries import times
from spanfuse_plugins.encoders.tables import present

# The share of a factor's variance that is taken for noise, so that a row with few views is placed nearer 0.
_NOISE = 0.2


@dataclass
class CentredView:
    """A table on the host, on the rows that have it, less its column means."""

    has: Bools
    """Which of all the rows those are."""
    values: Floats
    centre: Floats
    gaps: Bools | None
    """The unknown cells, which hold the means."""

    @classmethod
    def of(cls, x: Views, name: str, backend: Backend) -> Self:
        table, has = present(x, name), np.isin(np.arange(len(x)), x.having(name))
        gaps = x.unknown(name)[has & ~x.lacks(name)]
        given = np.asarray(backend.to_numpy(table.dense()), np.float64)
        # Offsets from one row, so that a constant column comes out as exactly zero.
        values = given - given[0]
        values -= (mean := values.mean(axis=0))
        if not np.isfinite(np.vdot(values, values)):
            raise DataError("The squares of the features overflow. Standardise them first.")
        return cls(has, values, given[0] + mean, gaps if gaps.any() and len(gaps) == len(table) else None)


@dataclass(frozen=True)
class FactorScores(Map):
    """Gives the factors' posterior means under a standard normal prior, from the views that a row has."""

    name: str
    centres: Mapping[str, Floats]
    weights: Mapping[str, Floats]
    """By view, what takes its centred row to its pull on the factors."""
    precisions: Mapping[str, Floats]
    """By view, what it adds to the precision of a row's factors."""
    shown: Mapping[str, Floats] = field(default_factory=dict)
    """By view, its loadings."""

    @classmethod
    def of_sum(
        cls,
        name: str,
        views: Mapping[str, CentredView],
        weights: Mapping[str, Floats],
        shown: Mapping[str, Floats],
    ) -> Self:
        """Return the map to the sums of the views' variates, which get the variance 1 if all are present."""
        variates = {view: np.zeros((len(one.has), weights[view].shape[1])) for view, one in views.items()}
        for view, one in views.items():
            variates[view][one.has] = one.values @ weights[view]
        total = sum(variates.values())
        parts = np.array(
            [np.sum(own * total, axis=0) / views[view].has.sum() for view, own in variates.items()]
        ).clip(0)
        variance = np.where(parts.sum(axis=0) > 0, parts.sum(axis=0), np.inf)
        signs = choose_signs(shown)
        return cls(
            name,
            {view: one.centre for view, one in views.items()},
            {view: weights[view] * signs / np.sqrt(variance) / _NOISE for view in views},
            {
                view: np.diag(own / variance * (1 / _NOISE - 1))
                for view, own in zip(views, parts, strict=True)
            },
            {view: own * signs for view, own in shown.items()},
        )

    def transform(self, x: Views, backend: Backend) -> Views:
        xp, pulls, shares = backend.xp, 0, []
        for name, weights in self.weights.items():
            has, table = ~x.lacks(name), x[name]
            # A view tells less by the share of its cells that are unknown. Those hold the means.
            shares.append(1 - x.unknown(name).mean(axis=1))
            if isinstance(table, DenseTable):
                own = (table.values - backend.asarray(self.centres[name])) @ backend.asarray(weights)
            else:
                own = times(table, weights, backend.asarray) - backend.asarray(self.centres[name] @ weights)
            pulls = pulls + own * backend.asarray(1.0 * has[:, None])
        patterns, pattern_of = np.unique(np.column_stack(shares), axis=0, return_inverse=True)
        precisions = np.tensordot(patterns, np.array(list(self.precisions.values())), 1)
        spreads = np.linalg.inv(np.eye(precisions.shape[1]) + precisions)[pattern_of.ravel()]
        return Views(
            {self.name: DenseTable(xp.sum(backend.asarray(spreads) * xp.expand_dims(pulls, axis=1), axis=2))}
        )

    def loadings(self) -> Mapping[str, Floats]:
        return self.shown


def choose_signs(loadings: Mapping[str, Floats]) -> Floats:
    """Return the sign for each factor that makes its largest loadings mostly positive."""
    return np.where(sum(np.sum(own**3, axis=0) for own in loadings.values()) < 0, -1.0, 1.0)


class FactorEncoder(PoolingEncoder):
    """An encoder that turns all its views into one table of factors."""

    handles_absence: ClassVar[bool] = True
    ignores_targets: ClassVar[bool] = True

    def centre(self, x: Views, ctx: Context) -> dict[str, CentredView]:
        require_memory(4 * len(x) * x.shape[1], f"The encoder {self.name!r}", "Use fewer columns.")
        return {name: CentredView.of(x, name, ctx.backend) for name in x.forms}
