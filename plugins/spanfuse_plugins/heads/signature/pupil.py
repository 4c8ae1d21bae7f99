"""What a signature learns from one set of training rows, at any size and ridge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from spanfuse.api import (
    Backend,
    Context,
    DataError,
    Floats,
    Ints,
    PointScore,
    ScoredColumn,
    Target,
    Views,
    folds,
)
from spanfuse_plugins.encoders.entries import compacted, on_host
from spanfuse_plugins.encoders.limits import ColumnSpread
from spanfuse_plugins.encoders.quantiles import USUAL_KNOTS, Ranks
from spanfuse_plugins.heads.signature.forward import place_knots, select_forward

_CANDIDATES, _HALVES, _COPY_CORRELATION, _MOST_COPIES = 1000, 50, 0.9, 3


def rank_columns(x: Views, backend: Backend) -> Floats:
    """Return the standardised ranks of the tables side by side. An unknown value gets the middle rank."""
    ranks, start = np.empty(x.shape, np.float32, "F"), 0
    for name in x.forms:
        table = on_host(x[name], backend)
        own = ranks[:, start : (start := start + table.shape[1])]
        known = compacted(table.take(x.having(name)) if name in x.absent else table)
        # Without limits, ranks would turn a constant's rounding errors into a signal.
        ranked = Ranks.learn(known, USUAL_KNOTS, ColumnSpread.measure(known).limits(), backend)
        own[:] = backend.to_numpy(ranked.encode(name, table, backend).dense())
        np.copyto(own, 0, where=x.unknown(name))
    ranks -= ranks.mean(axis=0)
    spreads = np.sqrt(np.einsum("ij,ij->j", ranks, ranks) / len(ranks))
    ranks /= np.where(spreads > 1e-5, spreads, np.inf)
    return cast(Floats, ranks)


class Pupil:
    """Imitates a teacher's scores of some training rows with a few columns' ranks, within the rows' sites.

    `scores` have a column for each class, quantity or risk. The fits give them in a unit of their own.
    """

    def __init__(
        self,
        x: Views,
        ranks: Floats,
        y: Target,
        rows: Ints,
        scores: Floats,
        forced: Sequence[int],
        knots: int,
        ctx: Context,
    ) -> None:
        self._x, self._all_ranks, self._rows, self._n_knots, self._ctx = x, ranks, rows, knots, ctx
        self._y = y = y.take(rows)
        self._roots, units = np.sqrt(y.weight / y.weight.mean())[:, None], y.task.value_scale(y)[1]
        scores = y.centre_within_sites(scores[rows] / np.where(units > 0, units, np.inf))
        self._targets = self._roots * scores / (np.sqrt(np.mean(scores**2)) or 1)
        weighted = np.zeros((len(x), scores.shape[1]), ranks.dtype)
        weighted[rows] = self._roots * self._targets
        pulls = np.linalg.norm(ranks.T @ weighted, axis=1)
        pulls[forced] = np.inf
        self._candidates = np.sort(np.argsort(-pulls, kind="stable")[: _CANDIDATES + len(forced)])
        self._forced = np.searchsorted(self._candidates, forced).tolist()
        # Centred and not scaled again, so a column that only marks a site is left with little.
        self._ranks = self._roots * y.centre_within_sites(ranks[:, self._candidates][rows])
        self._columns: dict[int, tuple[ScoredColumn, Floats]] = {}

    def select(self, count: int, ridge: float) -> Ints:
        """Return the best columns in their order, by their places among all the tables' columns."""
        count = min(count, len(self._candidates))
        return self._candidates[
            select_forward(self._ranks, self._targets, ridge * len(self._y), count, self._forced)
        ]

    def fit(self, chosen: Ints, ridge: float) -> PointScore:
        """Weigh these columns. The scores have the mean 0 on the training rows."""
        columns, levels = zip(*map(self._column, chosen.tolist()), strict=True)
        spreads = (joined := np.column_stack(levels)).std(axis=0)
        spreads[spreads < 1e-9] = np.inf
        design = self._roots * self._y.centre_within_sites(joined) / spreads
        products = design.T @ design + ridge * len(design) * np.eye(len(columns))
        weights = np.linalg.solve(products, design.T @ self._targets) / spreads[:, None]
        return PointScore(columns, weights, -np.average(joined, 0, self._y.weight) @ weights)

    def describe(self, chosen: Ints, ridge: float, names: Sequence[str]) -> tuple[ScoredColumn, ...]:
        """Return these columns with their near copies, and how often halves of the rows select each."""
        ranks, y = self._all_ranks, replace(self._y, times=None)
        likeness = np.abs(ranks[:, chosen].T @ ranks) / len(ranks)
        likeness[:, chosen] = 0
        halves = [
            rows for at in range(_HALVES // 2) for rows, _ in folds(y, 2, self._ctx.child(f"half {at}"))
        ]
        counts = np.zeros(ranks.shape[1])
        for rows in halves:
            own = self._ranks[rows] - self._ranks[rows].mean(axis=0), self._targets[rows]
            counts[self._candidates[select_forward(*own, ridge * len(rows), len(chosen), self._forced)]] += 1
        return tuple(
            replace(
                self._column(at)[0],
                frequency=float(counts[at] / max(len(halves), 1)),
                copies=tuple(
                    names[one] for one in np.argsort(-own)[:_MOST_COPIES] if own[one] >= _COPY_CORRELATION
                ),
            )
            for at, own in zip(chosen.tolist(), likeness, strict=True)
        )

    def _column(self, at: int) -> tuple[ScoredColumn, Floats]:
        """Return a column with its knots, and the training rows' levels."""
        if at not in self._columns:
            self._columns[at] = self._place_knots(at)
        return self._columns[at]

    def _place_knots(self, position: int) -> tuple[ScoredColumn, Floats]:
        varies = self._all_ranks[:, position].any()
        starts = np.cumsum([0, *(view.shape[1] for _, view in self._x.items())])
        at = int(starts.searchsorted(position, "right")) - 1
        name, position = self._x.keys()[at], position - int(starts[at])
        backend, table = self._ctx.backend, self._x[name]
        is_known = ~self._x.unknown(name, [position])[self._rows, 0]
        values = np.asarray(backend.to_numpy(table.dense()[:, position]), np.float64)[self._rows]
        if not np.isfinite(np.ptp(values)):
            raise DataError(f"The values of the view {name!r} are too large to be ranked.")
        knots, ranks = place_knots(
            values[is_known] if varies and is_known.any() else values[:1], self._n_knots
        )
        is_category = "is_category" in table.facts and table.facts["is_category"][position]
        usual = None if is_category else float(np.interp(0.5, ranks, knots))
        column = ScoredColumn(name, position, knots, ranks - 0.5, usual)
        return column, backend.to_numpy(column.read(self._x, backend))[self._rows]
