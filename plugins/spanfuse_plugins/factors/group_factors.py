"""The encoder `group-factors`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Backend, Context, DataError, DenseTable, Floats, Map, Target, Views, require_memory
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.factors.variational import Block, fit_factors

_MOST_IF_AUTO, _LEAST_SHARE = 25, 0.01


@dataclass(frozen=True)
class FactorScores(Map):
    """Gives the factors' posterior means, from the views that a row has."""

    name: str
    centres: Mapping[str, Floats]
    weights: Mapping[str, Floats]
    """By view, its loadings times the precision of its noise."""
    precisions: Mapping[str, Floats]
    """By view, what it adds to the precision of a row's factors."""
    shares: Mapping[str, Floats]
    """By view, the share of its variance that each factor explains."""

    def transform(self, x: Views, backend: Backend) -> Views:
        xp, pulls, has_view = backend.xp, 0, []
        for name, weights in self.weights.items():
            has_view.append(~x.absent.get(name, np.zeros(len(x), bool)))
            offsets = backend.asarray(x[name].dense()) - backend.asarray(self.centres[name])
            pulls = pulls + offsets @ backend.asarray(weights) * backend.asarray(1.0 * has_view[-1][:, None])
        patterns, pattern_of = np.unique(np.column_stack(has_view), axis=0, return_inverse=True)
        precisions = np.tensordot(1.0 * patterns, np.array(list(self.precisions.values())), 1)
        spreads = np.linalg.inv(np.eye(precisions.shape[1]) + precisions)[pattern_of.ravel()]
        return Views(
            {self.name: DenseTable(xp.sum(backend.asarray(spreads) * xp.expand_dims(pulls, axis=1), axis=2))}
        )

    def report(self) -> Mapping[str, Any]:
        return {"variance_by_factor": {name: own.tolist() for name, own in self.shares.items()}}


class GroupFactors(PoolingEncoder):
    """Group factor analysis: factors that all the views share, or some, or that are private to one.

    It ignores the targets, and places a row by whichever views it has. The columns are centred and not
    scaled.
    """

    name: ClassVar[str] = "group-factors"
    in_prose: ClassVar[str] = "group factor analysis (Klami and others, Group factor analysis, 2015)"
    handles_absence: ClassVar[bool] = True

    n_components: PositiveInt | Literal["auto"] = "auto"
    """The most factors. `auto` starts from 25, and keeps those that explain 1% of some view's variance."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> FactorScores:
        require_memory(3 * len(x) * x.shape[1], "The encoder 'group-factors'", "Use fewer columns.")
        centres, units, tables, blocks = {}, {}, {}, {}
        for view in x.forms:
            values = np.asarray(ctx.backend.to_numpy(x[view].dense()), np.float64)[rows := x.having(view)]
            # Offsets from one row, so that a constant column comes out as exactly zero.
            centres[view] = values[0] + np.mean(values - values[0], axis=0)
            values -= centres[view]
            # A constant column would pass for one without noise.
            varies = values.any(axis=0)
            if not np.isfinite(total := np.vdot(values, values)):
                raise DataError("The squares of the features overflow. Standardise them first.")
            if total:
                units[view], tables[view] = np.sqrt(total / len(rows) / varies.sum()), values
                blocks[view] = Block.of(values[:, varies] / units[view], np.isin(np.arange(len(x)), rows))
        if not blocks:
            view, nothing = x.keys()[0], np.zeros((1, 1))
            return FactorScores(name, centres, {view: np.zeros((len(centres[view]), 1))}, {view: nothing}, {})
        count, least = (
            (_MOST_IF_AUTO, _LEAST_SHARE) if self.n_components == "auto" else (self.n_components, 0.0)
        )
        shares = fit_factors(list(blocks.values()), count, least)
        order = np.argsort(-shares.sum(axis=0), kind="stable")
        weights = {
            view: one.noise_precision * tables[view].T @ one.duals[:, order] / units[view] ** 2
            for view, one in blocks.items()
        }
        return FactorScores(
            name,
            centres,
            weights,
            {view: one.noise_precision * one.moments[np.ix_(order, order)] for view, one in blocks.items()},
            dict(zip(blocks, shares[:, order], strict=True)),
        )
