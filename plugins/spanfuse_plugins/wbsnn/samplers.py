"""Ways to spend WBSNN's discovery budget."""

from typing import ClassVar

import numpy as np

from spanfuse.api import Context, Floats, Ints, Target
from spanfuse_plugins.wbsnn.kinds import Sampler

_QUANTILES = 10


class Stratified(Sampler):
    """At random from each class in turn or, in regression, from each tenth of the first target."""

    name: ClassVar[str] = "stratified"

    def pick(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        return _in_turn(y, ctx.rng())[0][:size]


class KCentre(Sampler):
    """From each class or tenth in turn, the row farthest from those of it that are picked already."""

    name: ClassVar[str] = "k-centre"

    def pick(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        order, strata = _in_turn(y, ctx.rng())
        picked, turns = order[:size].copy(), strata[order[:size]]
        for stratum in np.unique(turns):
            own = order[strata[order] == stratum]
            picked[turns == stratum] = own[_farthest_first(rows[own], int(np.sum(turns == stratum)))]
        return picked


class Uniform(Sampler):
    """At random, as in the paper. A class that gets no anchor is then hardly ever predicted."""

    name: ClassVar[str] = "uniform"

    def pick(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        return ctx.rng().choice(len(rows), size, replace=False)


def _in_turn(y: Target, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """All rows, shuffled so that the strata take turns for as long as each lasts, and each row's stratum."""
    strata = y.labels
    if strata is None:
        strata = np.argsort(np.argsort(y.values[:, 0], kind="stable")) * _QUANTILES // len(y)
    draws = rng.random(len(y))
    grouped = np.lexsort((draws, strata))
    turn = np.arange(len(y)) - np.searchsorted(strata[grouped], strata[grouped])
    return grouped[np.lexsort((draws[grouped], turn))], strata


def _farthest_first(rows: Floats, size: int) -> list[int]:
    squares, nearest, picked = np.einsum("ij,ij->i", rows, rows), np.full(len(rows), np.inf), [0]
    while len(picked) < size:
        last = picked[-1]
        nearest = np.minimum(nearest, squares + squares[last] - 2 * (rows @ rows[last]))
        nearest[last] = -np.inf
        picked.append(int(nearest.argmax()))
    return picked
