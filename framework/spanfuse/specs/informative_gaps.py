"""Keep the information in gaps that follow the target, by giving them a value of their own.

This step reads the target, so it is an encoder, which every inner fold fits anew.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from scipy.special import chdtrc, entr, ndtri

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, scaled_bound
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Map
from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import DenseTable, Forms
from spanfuse.data.views import Views
from spanfuse.specs.settings import SpecSettings
from spanfuse.tasks.base import Target

AnySpec = TypeVar("AnySpec", bound=SpecSettings)

# Low, since a head that tunes itself sees the chosen columns in all of its own folds.
_FALSE_DISCOVERY_RATE = 0.02
_FEWEST_CELLS = 3
# The gaps of one column may weigh as much as this many ordinary columns.
_MOST_COLUMNS = 100


def with_gap_steps(spec: AnySpec, x: Views) -> AnySpec:
    """Return the spec with `InformativeGaps` just before each part that would lose track of the gaps."""
    pending = [name for name, view in x.items() if isinstance(view, DenseTable) and view.gaps is not None]
    if not pending or any(isinstance(encoder, InformativeGaps) for encoder in spec.encoders):
        return spec
    encoders: list[Encoder] = []
    for encoder in spec.encoders:
        mixes = encoder.takes("table") and not encoder.keeps_columns
        if lost := [name for name in pending if mixes and name in (encoder.views or pending)]:
            encoders.append(InformativeGaps(views=lost))
            pending = [name for name in pending if name not in lost]
        encoders.append(encoder)
    # The specs inside a head get the step themselves, after their own scaling and inside their own folds.
    if pending and not any(isinstance(part, SpecSettings) for _, part in spec.head.walk()):
        encoders.append(InformativeGaps(views=pending))
    return spec.model_copy(update={"encoders": encoders})


@dataclass(frozen=True)
class GapValues(Fitted):
    """The columns of one table whose gaps follow the target."""

    columns: Ints
    names: tuple[str, ...]
    values: Floats
    """What each column's gaps become."""
    neutral: Floats
    """Each column's mean with those values in it, for the rows in which it was never looked for."""

    def place(self, table: DenseTable, absent: Bools | None, backend: Backend) -> DenseTable:
        is_gap, is_unseen = np.zeros((2, *table.shape), bool)
        if table.gaps is not None:
            is_gap[:, self.columns] = table.gaps[:, self.columns]
        is_unseen[:, self.columns] = table.facts.get("is_lacking", np.zeros(table.shape[1]))[self.columns]
        if absent is not None:
            is_unseen[np.ix_(absent, self.columns)] = True
        values, row = table.values, np.zeros((2, table.shape[1]))
        row[:, self.columns] = self.values, self.neutral
        for cells, own in zip((is_gap, is_unseen), row, strict=True):
            values = backend.xp.where(backend.asarray(cells), backend.asarray(own), values)
        return DenseTable(values, table.facts)


@dataclass(frozen=True)
class PlacedGaps(Map):
    """After this map, every cell counts as measured."""

    tables: Mapping[str, GapValues]

    def transform(self, x: Views, backend: Backend) -> Views:
        plain = {name: replace(view, gaps=None) for name, view in x.items() if isinstance(view, DenseTable)}
        placed = {name: own.place(x[name], x.absent.get(name), backend) for name, own in self.tables.items()}
        return x.with_views(plain | placed)

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(1)

    def report(self) -> Mapping[str, Any]:
        found = {name: list(own.names) for name, own in self.tables.items()}
        return {"informative_gaps": found} if found else {}


class InformativeGaps(Encoder):
    """Test whether each column's gaps follow the target, and move those that do away from its mean."""

    name: ClassVar[str] = "informative-gaps"

    def select(self, forms: Forms) -> list[str]:
        """An earlier encoder may have dropped a view."""
        return [name for name in self.views or () if name in forms]

    def encode_for_fold(self, x: Views, y: Target, seen: Ints, ctx: Context) -> Views:
        return self.apply(x.take(seen), y.take(seen), ctx)[0].transform(x, ctx.backend)

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        tables, level = {}, _FALSE_DISCOVERY_RATE / len(x.forms)
        for name, table in x.items():
            if isinstance(table, DenseTable) and table.gaps is not None:
                rows = x.having(name)
                columns, scores = _find_informative(table.gaps[rows], y.take(rows), level)
                if len(columns):
                    values, gaps = ctx.backend.to_numpy(table.values)[rows], table.gaps[rows][:, columns]
                    names = table.facts.get("name", np.char.mod("column %d", np.arange(table.shape[1])))
                    found = _choose_values(values, columns, gaps, scores, "is_floored" in table.facts)
                    tables[name] = GapValues(columns, tuple(names[columns].tolist()), *found)
        fitted = PlacedGaps(tables)
        return fitted, fitted.transform(x, ctx.backend)


def _find_informative(gaps: Bools, y: Target, level: float) -> tuple[Ints, Floats]:
    """Return the columns that pass Benjamini and Hochberg's rule, and the score that each follows most."""
    n_rows, n_gaps, is_quantity = len(gaps), gaps.sum(axis=0), y.labels is None
    scores = _normal_scores(y.values) if is_quantity else _indicate_classes(np.asarray(y.labels))
    tested = np.flatnonzero(np.minimum(n_gaps, n_rows - n_gaps) >= _FEWEST_CELLS)
    n_gaps, centred = n_gaps[tested], scores - scores.mean(axis=0)
    if is_quantity:
        # Against the variance of scores without ties, so that a rare value of the target is no evidence.
        shares = (centred.T @ gaps[:, tested]) ** 2 / (n_gaps * (n_rows - n_gaps))
        statistics = -(n_rows - 2) * np.log1p(-shares)
    else:
        # The likelihood ratio, since Pearson's statistic is far too bold for a rare class.
        sizes, both = scores.sum(axis=0)[:, None], scores.T @ gaps[:, tested]
        within = _entropy(both, n_gaps) + _entropy(sizes - both, n_rows - n_gaps)
        statistics = 2 * (_entropy(sizes, n_rows) - within).clip(min=0)
    if y.groups is not None:
        # Rows of one group count for less, as far as they share their target.
        between = (pd.DataFrame(centred).groupby(y.groups).sum().to_numpy() ** 2).sum(axis=0)
        statistics /= np.maximum(between / (centred**2).sum(axis=0).clip(min=1e-12), 1)[:, None]
    chances = chdtrc(1, statistics.max(axis=0)) * len(statistics)
    ordered = np.sort(chances)
    passing = ordered[ordered * len(ordered) <= level * np.arange(1, len(ordered) + 1)]
    kept = chances <= passing.max(initial=-1)
    return tested[kept], centred[:, statistics.argmax(axis=0)[kept]]


def _normal_scores(values: Floats) -> Floats:
    """Return the quantiles of a normal distribution in the values' order, which no outlier can dominate."""
    return np.asarray(ndtri((pd.DataFrame(values).rank().to_numpy() - 0.5) / len(values)))


def _indicate_classes(labels: Ints) -> Floats:
    classes = np.unique(labels)
    return np.equal.outer(labels, classes[int(len(classes) == 2) :]).astype(np.float64)


def _entropy(part: Floats, whole: Ints | int) -> Floats:
    return np.asarray(whole * (entr(part / whole) + entr(1 - part / whole)))


def _choose_values(
    table: Floats, columns: Ints, gaps: Bools, scores: Floats, is_floored: bool
) -> tuple[Floats, Floats]:
    """Return the value for each column's gaps, and the column's mean with that value in them.

    Where the measured values predict the target, the gaps go where that line meets their own rows' mean
    target. Otherwise they go far out: the further, the more they explain and the wider the table is.
    Values below detection only ever go further down.
    """
    values, measured, rate = table[:, columns], ~gaps, gaps.mean(axis=0)
    mean, level = values.mean(axis=0, where=measured), scores.mean(axis=0, where=measured)
    lift = scores.mean(axis=0, where=gaps) - level
    explained = lift**2 * rate * (1 - rate) / scores.var(axis=0)
    weight = np.clip(table.shape[1] * explained**2 / len(columns), 1, _MOST_COLUMNS)
    variance = np.maximum(values.var(axis=0, where=measured), np.median(table.var(axis=0)))
    reach = np.sqrt(weight * np.where(variance > 1e-24 * mean**2, variance, 1) / (rate * (1 - rate)))

    offsets, rests = (values - mean) * measured, (scores - level) * measured
    products, squares = np.sum(offsets * rests, axis=0), np.sum(offsets**2, axis=0)
    # A slope counts from three standard errors.
    has_slope = products**2 * measured.sum(axis=0) > 9 * squares * np.sum(rests**2, axis=0)
    on_line = np.clip(lift * squares / np.where(has_slope, products, np.inf), -reach, reach)
    # The next encoder may take only amounts, so a column without negative values gets none.
    is_amount = values.min(axis=0) >= 0
    placed = mean + np.where(has_slope, on_line, np.where(is_amount & (not is_floored), reach, -reach))
    if is_floored:
        placed = np.minimum(placed, values.min(axis=0))
    placed = np.where(is_amount, placed.clip(min=0), placed)
    return placed, mean + rate * (placed - mean)
