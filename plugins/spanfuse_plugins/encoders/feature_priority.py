"""Columns in order of worth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from spanfuse.api import (
    Context,
    Encoder,
    Floats,
    Forms,
    Ints,
    Map,
    PluginError,
    Ranker,
    Section,
    Target,
    Views,
    slot,
)
from spanfuse_plugins.encoders.spearman import forward_order, redundancy, unit_ranks
from spanfuse_plugins.encoders.tables import Columns, drawn_rows, pooled_name
from spanfuse_plugins.figures import sections_for

# Enough for a correlation to within about 0.02.
_MOST_CORRELATION_ROWS = 2000


@dataclass(frozen=True)
class Ranking(Columns):
    importance: Floats
    names: tuple[str, ...] = ()

    def sections(self) -> list[Section]:
        return sections_for(self.report())

    def report(self) -> Mapping[str, Any]:
        found = {"columns": self.columns.tolist(), "importance": self.importance.tolist()}
        return {"priority": found | ({"names": list(self.names)} if self.names else {})}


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

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        pooled, rng = x.table(ctx.backend), ctx.rng()
        values = ctx.backend.to_numpy(pooled.dense())
        varying = np.flatnonzero(values.max(axis=0) > values.min(axis=0))
        # With nothing to tell the rows apart, one column stays, and the head learns its bias.
        varying = varying if len(varying) else np.arange(1)
        rows = drawn_rows(len(values), self.rows, rng)
        sample = values[np.ix_(rows, varying)]
        importance = np.asarray(
            self.ranker.importance(sample, y.take(rows), ctx.child("ranker")), dtype=np.float64
        )
        if importance.shape != varying.shape or not (np.isfinite(importance) & (importance >= 0)).all():
            raise PluginError(
                f"The ranker {self.ranker.name!r} must give each column one number, at least 0."
            )
        ranks = unit_ranks(sample[drawn_rows(len(sample), _MOST_CORRELATION_ROWS, rng)])
        # Redundancy only ever divides importance, so the other columns need none.
        useful, overlap = np.flatnonzero(importance), np.zeros(len(varying))
        overlap[useful] = redundancy(ranks, useful)
        if self.order == "fpfe":
            order = forward_order(importance, ranks)
        else:
            order = (
                np.argsort(-importance, kind="stable")
                if self.order == "importance"
                else np.arange(len(varying))
            )
        name = pooled_name(x.forms)
        fitted = Ranking(name, varying[order], importance[order], _names(pooled.facts, varying[order]))
        table = fitted.transform(x, ctx.backend)[name]
        facts = {**table.facts, "importance": importance[order], "redundancy": overlap[order]}
        return fitted, Views({name: replace(table, facts=facts)})


def _names(facts: Mapping[str, Any], columns: Ints) -> tuple[str, ...]:
    """Those of the user's table, if the encoders before have kept its columns."""
    if "name" not in facts:
        return ()
    views, names = facts["view"], facts["name"]
    has_views = bool((views != views[0]).any())
    return tuple(
        (f"{views[at]}: " if has_views else "") + (str(names[at]) or f"column {at}") for at in columns
    )
