"""Columns in order of importance over Spearman redundancy, found with no columns x columns matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from spanfuse.api import Backend, Context, Encoder, Floats, Forms, Ints, Map, Section, Target, Views, slot
from spanfuse_plugins.ahse.figures import PRIORITIES
from spanfuse_plugins.ahse.kinds import Ranker
from spanfuse_plugins.encoders.entries import take_columns
from spanfuse_plugins.encoders.tables import Columns, drawn_rows, pooled_name, varying_columns

# Enough for a correlation to within about 0.02.
_MOST_CORRELATION_ROWS = 2000
Ranks = NDArray[np.float32]
"""A row for each column: its centred ranks at length 1, so that inner products are Spearman's rho."""

# How many rows of the correlation matrix exist at once.
_BATCH = 128


@dataclass(frozen=True)
class Ranking(Columns):
    """The pooled columns in order, with the ranker's measure of each."""

    importance: Floats
    names: tuple[str, ...] = ()

    def sections(self) -> list[Section]:
        return [PRIORITIES]

    def report(self) -> Mapping[str, Any]:
        found = {"columns": self.columns.tolist(), "importance": self.importance.tolist()}
        return {"priority": found | ({"names": list(self.names)} if self.names else {})}


@dataclass(frozen=True)
class RankingByView(Map):
    """A ranking whose columns go back to their own views."""

    ranking: Ranking
    places: Mapping[str, Ints]
    """By view, where its columns stand in the ranking."""

    def transform(self, x: Views, backend: Backend) -> Views:
        return self.split_by_view(self.ranking.transform(x, backend), backend)

    def split_by_view(self, pooled: Views, backend: Backend) -> Views:
        table = pooled[self.ranking.name]
        return Views({name: take_columns(table, at, backend) for name, at in self.places.items()})

    def report(self) -> Mapping[str, Any]:
        return self.ranking.report()


class FeaturePriority(Encoder):
    """Pool the views, drop constant columns, and put the important and least redundant ones first (FPFE).

    The training columns carry the facts `importance` and `redundancy`, which `series` and `parallel` read.
    """

    name: ClassVar[str] = "feature-priority"

    ranker: Ranker = slot("forest")
    """What measures importance."""
    order: Literal["fpfe", "importance", "given"] = "fpfe"
    """By importance over Spearman redundancy with the columns before, by importance alone, or unchanged."""
    rows: int = Field(default=5000, ge=2)
    """The most rows that the ranker sees. Correlations take at most 2,000 of them."""
    keep: PositiveInt | None = None
    """How many of the leading columns to keep; by default, all."""
    pool: bool = True
    """Whether they become one view. If not, each stays in its own, and every view keeps its best column."""

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"} if self.pool else dict(forms)

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        pooled, rng = x.table(ctx.backend), ctx.rng()
        values = ctx.backend.to_numpy(pooled.dense())
        # With nothing to tell the rows apart, one column stays, and the head learns its bias.
        varying = varying_columns(values)
        homes = np.repeat(np.arange(len(x.forms)), [view.shape[1] for _, view in x.items()])
        if not self.pool:
            varying = np.union1d(varying, np.searchsorted(homes, np.setdiff1d(homes, homes[varying])))
        rows = drawn_rows(len(values), self.rows, rng)
        sample = values[np.ix_(rows, varying)]
        importance = self.ranker.call_checked(sample, y.take(rows), ctx.child("ranker"))
        ranks = unit_ranks(sample[drawn_rows(len(sample), _MOST_CORRELATION_ROWS, rng)])
        # Redundancy only ever divides importance, so the other columns need none.
        useful, overlap = np.flatnonzero(importance), np.zeros(len(varying))
        overlap[useful] = redundancy(ranks, useful)
        if self.order == "fpfe":
            order = forward_order(importance, ranks)
        elif self.order == "importance":
            order = np.argsort(-importance, kind="stable")
        else:
            order = np.arange(len(varying))
        is_first = np.zeros(len(order), bool)
        is_first[np.unique(homes[varying[order]], return_index=True)[1]] = not self.pool
        n_kept = max(self.keep or len(order), int(is_first.sum()))
        order = order[np.sort(np.argsort(~is_first, kind="stable")[:n_kept])]
        name = pooled_name(x.forms)
        fitted = Ranking(name, varying[order], importance[order], _name_columns(pooled.facts, varying[order]))
        table = fitted.transform(x, ctx.backend)[name]
        facts = {**table.facts, "importance": importance[order], "redundancy": overlap[order]}
        encoded = Views({name: replace(table, facts=facts)})
        if self.pool:
            return fitted, encoded
        places = {view: np.flatnonzero(homes[fitted.columns] == at) for at, view in enumerate(x.forms)}
        apart = RankingByView(fitted, places)
        return apart, apart.split_by_view(encoded, ctx.backend)


def _name_columns(facts: Mapping[str, Any], columns: Ints) -> tuple[str, ...]:
    """Return the names of the user's columns, if the encoders before have kept them."""
    if "name" not in facts:
        return ()
    views, names = facts["view"], facts["name"]
    prefix = "{}: " if (views != views[0]).any() else ""
    return tuple(prefix.format(views[at]) + (str(names[at]) or f"column {at}") for at in columns)


def unit_ranks(columns: Floats) -> Ranks:
    from scipy.stats import rankdata

    ranks = np.empty(columns.shape[::-1], dtype=np.float32)
    for start in range(0, len(ranks), _BATCH):
        batch = np.ascontiguousarray(columns[:, start : start + _BATCH].T)
        part = rankdata(batch, axis=1) - (len(columns) + 1) / 2
        lengths = np.linalg.norm(part, axis=1, keepdims=True)
        ranks[start : start + _BATCH] = part / np.where(lengths > 0, lengths, 1)
    return ranks


def redundancy(ranks: Ranks, wanted: Ints) -> Floats:
    """GUM: for each wanted column, its summed |rho| with all the others."""
    sums = np.zeros(len(wanted))
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        correlations = np.abs(ranks[batch] @ ranks.T)
        correlations[np.arange(len(batch)), batch] = 0
        sums[start : start + _BATCH] = correlations.sum(axis=1)
    return sums


def forward_order(importance: Floats, ranks: Ranks) -> Ints:
    """FPFE: each next column has the most importance for its summed |rho| with those before it.

    Columns without importance score 0 throughout, and come last as they were.
    """
    useful = np.flatnonzero(importance > 0)
    ranks, worth = ranks[useful], importance[useful]
    overlap, scores, placed = np.zeros(len(useful)), worth.copy(), np.zeros(len(useful), dtype=bool)
    order = np.empty(len(useful), dtype=np.intp)
    known: dict[int, Ranks] = {}
    for position in range(len(useful)):
        best = order[position] = int(scores.argmax())
        if best not in known:
            # The runners-up are likely to be next, and one matrix product beats many vector ones.
            likely = np.argsort(-scores, kind="stable")[: min(_BATCH, len(useful) - position)].tolist()
            missing = [column for column in likely if column not in known]
            known = {column: known[column] for column in likely if column in known}
            known.update(zip(missing, map(np.copy, np.abs(ranks[missing] @ ranks.T)), strict=True))
        overlap += known.pop(best)
        placed[best] = True
        scores = np.where(placed, -1.0, worth / np.maximum(overlap, 1e-12))
    return np.concatenate([useful[order], np.flatnonzero(importance <= 0)])
