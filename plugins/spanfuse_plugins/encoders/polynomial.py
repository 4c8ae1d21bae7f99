"""Products of columns."""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from spanfuse.api import (
    Backend,
    Context,
    DataError,
    DenseTable,
    Ints,
    Map,
    Table,
    Target,
    Views,
    require_memory,
)
from spanfuse_plugins.encoders.base import PerView, ViewMap


@dataclass(frozen=True)
class Monomials(ViewMap):
    """Products of one view's columns."""

    factors: tuple[Ints, ...]
    """For each degree, a row of columns for each product."""

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        xp, values, blocks = backend.xp, table.dense(), []
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in self.factors:
                blocks.append(math.prod(xp.take(values, backend.asarray(one), axis=1) for one in columns.T))
        return DenseTable(xp.concat(blocks, axis=1))


class PolynomialFeatures(PerView):
    """Each view's columns and their products, in scikit-learn's order but without the constant."""

    name: ClassVar[str] = "polynomial"

    degree: int = Field(default=2, ge=1, le=20)
    """The most factors in a product."""
    interaction_only: bool = False
    """Whether to leave out the products in which a column occurs twice."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        (fitted, encoded), xp = super().fit(x, y, ctx), ctx.backend.xp
        if not all(xp.all(xp.isfinite(encoded[name].dense())) for name in x.forms):
            raise DataError("The products of the features overflow. Standardise them first.")
        return fitted, encoded

    def learn(self, name: str, table: Table, ctx: Context) -> Monomials:
        n_rows, n_columns = table.shape
        degrees = range(1, min(self.degree, n_columns if self.interaction_only else self.degree) + 1)
        width = sum(math.comb(n_columns + (not self.interaction_only) * (at - 1), at) for at in degrees)
        require_memory(
            (3 * n_rows + self.degree) * width,
            f"{width:,} products of {n_columns:,} columns on {n_rows:,} rows",
            "Lower `degree`, or put `pca` first.",
            ctx.backend.free_bytes(),
        )
        choose = itertools.combinations if self.interaction_only else itertools.combinations_with_replacement
        return Monomials(
            tuple(np.fromiter(choose(range(n_columns), at), np.dtype((np.intp, (at,)))) for at in degrees)
        )
