"""Standardisation: by column, with one scale for columns that share their unit, or by rank."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

from spanfuse.api import Context, Encoder, Map, SpecError, Table, Target, Views
from spanfuse_plugins.encoders.entries import compacted, on_host, placed_like
from spanfuse_plugins.encoders.limits import ColumnSpread
from spanfuse_plugins.encoders.per_view import EachView
from spanfuse_plugins.encoders.scalings import FEWEST_SHARING_COLUMNS, Scale, ViewScaling, natural_scale
from spanfuse_plugins.encoders.tables import present
from spanfuse_plugins.kernels.kernel_selection import KernelTrials, usual_rbf

# The standard errors by which another scale must beat `columns`.
_MARGIN = 1.0


class Standardize(Encoder):
    """Give the columns mean 0 and deviation 1. A constant column becomes 0, in new rows too."""

    name: ClassVar[str] = "standardize"
    keeps_columns: ClassVar[bool] = True
    is_precaution: ClassVar[bool] = True

    scale: Literal[Scale, "auto", "tuned"] | dict[str, Scale] = "columns"
    """`columns` has a deviation for each column, and `shared` one for them all. `image` is `shared` after
    standardising each row, and `ranks` after taking each column's ranks. `unit-ranks` then gives the rows one
    length. A mapping has one of these for each view, and `columns` for those that it leaves out.

    `auto` takes `shared` for 32 or more columns of which most span the view's whole range, and in
    classification `image` for 256 or more such columns whose neighbours are alike. `tuned` takes, for each
    view, the one on which a kernel ridge regression predicts left-out training rows best. Where that
    cannot tell, as in survival, it takes `columns`."""
    robust: bool = True
    """Whether to limit outliers, give rare columns less weight, and ignore rounding noise and values far
    outside the training range. Columns with none of these come out the same either way."""

    @property
    def only_rescales(self) -> bool:  # type: ignore[override]
        return self.scale != "tuned"

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        if isinstance(self.scale, dict) and (unknown := self.scale.keys() - x.forms.keys()):
            raise SpecError(
                f"The encoder 'standardize' has a scale for {min(unknown)!r}, which is not among its views: "
                f"{', '.join(x.forms)}."
            )
        maps, scaled = {}, {}
        for name in x.forms:
            table, own = on_host(present(x, name), ctx.backend), y.take(x.having(name)) if x.absent else y
            maps[name], table = self._learn(name, compacted(table) if self.robust else table, own, ctx)
            scaled[name] = placed_like(table, x[name], ctx.backend)
        fitted = EachView(maps)
        return fitted, fitted.transform(x, ctx.backend) if x.absent else Views(scaled)

    def pinned(self, fitted: Map) -> Self:
        return self.model_copy(update=dict(fitted.report())) if self.scale == "tuned" else self

    def _learn(self, name: str, table: Table, y: Target, ctx: Context) -> tuple[ViewScaling, Table]:
        spread = ColumnSpread.measure(table) if self.robust else None
        if self.scale == "tuned" and (trials := KernelTrials(y, ctx)):
            return self._tuned(table, spread, trials, ctx)
        scale = self._scale(name, table, y)
        fitted, table = ViewScaling.learn(table, scale, spread, ctx.backend)
        return replace(fitted, chosen=scale if self.scale in ("auto", "tuned") else None), table

    def _scale(self, name: str, table: Table, y: Target) -> Scale:
        if isinstance(self.scale, dict):
            return self.scale.get(name, "columns")
        if self.scale != "auto" and self.scale != "tuned":
            return self.scale
        scale = natural_scale(table) if self.scale == "auto" else "columns"
        # A quantity to predict may well depend on the rows' level.
        return "shared" if (scale, y.task) == ("image", "regression") else scale

    def _tuned(
        self, table: Table, spread: ColumnSpread | None, trials: KernelTrials, ctx: Context
    ) -> tuple[ViewScaling, Table]:
        backend, is_whole = ctx.backend, len(trials.rows) == len(table)
        sample = table if is_whole else table.take(trials.rows)
        scales: list[Scale] = ["columns", "ranks"]
        # A few columns seldom share a unit, and unit rows would cost them one of their dimensions.
        is_wide = table.shape[1] >= FEWEST_SHARING_COLUMNS
        if is_wide:
            scales += ["shared", "image"] if natural_scale(table) == "image" else ["shared"]
        tried = {scale: ViewScaling.learn(sample, scale, spread, backend) for scale in scales}
        if is_wide:
            tried["unit-ranks"] = tried["ranks"][0].with_unit_rows(tried["ranks"][1], backend)
        best = trials.best({scale: usual_rbf(rows) for scale, (_, rows) in tried.items()}, _MARGIN)
        fitted, encoded = tried[best] if is_whole else ViewScaling.learn(table, best, spread, backend)
        return replace(fitted, chosen=best), encoded
