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
    Encoder,
    Ints,
    Map,
    Target,
    Views,
    require_memory,
)
from spanfuse_plugins.encoders.tables import EachView


@dataclass(frozen=True)
class Monomials(Map):
    """For one view."""

    name: str
    factors: tuple[Ints, ...]
    """For each degree, a row of columns for each product."""

    def transform(self, x: Views, backend: Backend) -> Views:
        xp, values, blocks = backend.xp, x[self.name].dense(), []
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in self.factors:
                blocks.append(math.prod(xp.take(values, backend.asarray(one), axis=1) for one in columns.T))
        return Views({self.name: DenseTable(xp.concat(blocks, axis=1))})


class PolynomialFeatures(Encoder):
    """Each view's columns and their products, in scikit-learn's order but without the constant."""

    name: ClassVar[str] = "polynomial"

    degree: int = Field(default=2, ge=1, le=20)
    """The most factors in a product."""
    interaction_only: bool = False
    """Whether to leave out the products in which a column occurs twice."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        fitted = EachView(
            {name: self._fitted(name, len(x), x[name].shape[1], ctx.backend) for name in x.forms}
        )
        encoded, xp = fitted.transform(x, ctx.backend), ctx.backend.xp
        if not all(xp.all(xp.isfinite(encoded[name].dense())) for name in x.forms):
            raise DataError("The products of the features overflow. Standardise them first.")
        return fitted, encoded

    def _fitted(self, name: str, n_rows: int, n_columns: int, backend: Backend) -> Monomials:
        degrees = range(1, min(self.degree, n_columns if self.interaction_only else self.degree) + 1)
        width = sum(math.comb(n_columns + (not self.interaction_only) * (at - 1), at) for at in degrees)
        require_memory(
            (3 * n_rows + self.degree) * width,
            f"{width:,} products of {n_columns:,} columns on {n_rows:,} rows",
            "Lower `degree`, or put `pca` first.",
            backend.free_bytes(),
        )
        choose = itertools.combinations if self.interaction_only else itertools.combinations_with_replacement
        return Monomials(
            name,
            tuple(np.fromiter(choose(range(n_columns), at), np.dtype((np.intp, (at,)))) for at in degrees),
        )
