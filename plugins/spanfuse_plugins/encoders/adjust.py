"""Remove the linear effect of covariates or batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import (
    Array,
    Backend,
    Context,
    Encoder,
    Floats,
    Forms,
    Ints,
    Map,
    OneOrMore,
    SpecError,
    Table,
    Target,
    Views,
)
from spanfuse_plugins.encoders.entries import on_host, take_columns, with_values
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.encoders.tables import present
from spanfuse_plugins.threads import bands


@dataclass(frozen=True)
class Adjusted(Map):
    covariates: Mapping[str, Ints]
    """Their columns, by view."""
    centre: Floats
    effects: Mapping[str, Floats]
    """For each view that is adjusted, a row for each covariate's column."""
    kept: Mapping[str, Ints]
    """For each view that comes out, its columns."""

    def transform(self, x: Views, backend: Backend) -> Views:
        covariates, tables = _gather_columns(x, self.covariates, backend) - backend.asarray(self.centre), {}
        for name, columns in self.kept.items():
            if name not in self.effects:
                tables[name] = x[name]
                continue
            values = x[name].dense() - covariates @ backend.asarray(self.effects[name])
            tables[name] = take_columns(with_values(x[name], values), columns, backend)
        return Views(tables)


class Adjust(Encoder):
    """Regress each column on covariates or batches, and keep what they leave unexplained, plus its mean.

    A covariate in a view that is adjusted is then dropped. A batch that the fit has not seen is corrected by
    the mean of the known batches' effects.
    """

    name: ClassVar[str] = "adjust"
    ignores_targets: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True

    by: OneOrMore[str]
    """The covariates: each a view, a column, or `view:column`. A batch must be a column of categories."""

    def select(self, forms: Forms) -> list[str]:
        """Any table may hold a covariate."""
        super().select(forms)
        return [name for name, form in forms.items() if self.takes(form)]

    def gives(self, forms: Forms) -> Forms:
        return {name: form for name, form in forms.items() if not (name in self.by and self._adjusts(name))}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, columns = ctx.backend, _find_columns(self.by, x)
        covariates = backend.to_numpy(_gather_columns(x, columns, backend))
        flags = {name: x[name].facts.get("is_category", np.zeros(x[name].shape[1], bool)) for name in columns}
        is_category = np.concatenate([flags[name][at] for name, at in columns.items()])
        # Categories stay on one scale, so that the shortest solution has effects that sum to zero.
        centre, deviation = moments(covariates)
        units = np.where(deviation > 0, np.where(is_category, 1, deviation), np.inf)
        effects, kept = {}, {name: np.arange(x[name].shape[1]) for name in self.gives(x.forms)}
        for name in filter(self._adjusts, kept):
            kept[name], rows = np.setdiff1d(kept[name], columns.get(name, [])), x.having(name)
            design = (covariates[rows] - covariates[rows].mean(axis=0)) / units
            effects[name] = _fit_slopes(design, on_host(present(x, name), backend)) / units[:, None]
        for name in [name for name, own in kept.items() if not len(own)] if kept else x.forms:
            raise SpecError(
                f"The view {name!r} has only covariates of 'adjust'. Name the view itself in `by`, beside "
                "another view to adjust."
            )
        fitted = Adjusted(columns, centre, effects, kept)
        return fitted, fitted.transform(x, backend)

    def _adjusts(self, view: str) -> bool:
        return self.views is None or view in self.views


def _fit_slopes(design: Floats, table: Table) -> Floats:
    """Return the shortest least-squares slopes of each column on the centred covariates."""
    if np.linalg.matrix_rank(design) >= len(design) - 1:
        raise SpecError(
            f"The covariates of 'adjust' explain all {len(design)} rows, and would leave nothing. "
            "Is one of them an id?"
        )
    values = table.dense()
    if table.gaps is None:
        return np.asarray(np.linalg.pinv(design, 1e-9) @ (values - values.mean(axis=0)))
    measured, parts = table.measured(), bands(values.shape[1], len(design) + design.shape[1] ** 2)
    return np.hstack([_fit_measured(design, values[:, own], measured[:, own]) for own in parts])


def _fit_measured(design: Floats, values: Floats, measured: NDArray[np.bool_]) -> Floats:
    """Return the shortest least-squares slopes of each column, from the rows in which it was measured."""
    counts, offsets = measured.sum(axis=0), (values - values.mean(axis=0, where=measured)) * measured
    sums = measured.T @ design
    grams = np.stack([measured.T @ (design * one[:, None]) for one in design.T], axis=1)
    grams -= sums[:, :, None] * sums[:, None, :] / counts[:, None, None]
    # A trace of ridge gives no effect to a batch in which the column was never measured.
    grams += 1e-10 * len(design) * np.eye(design.shape[1])
    return np.asarray(np.linalg.solve(grams, (offsets.T @ design)[:, :, None])[:, :, 0].T)


def _find_columns(labels: Sequence[str], x: Views) -> dict[str, Ints]:
    found: dict[str, set[int]] = {name: set() for name in x.forms}
    for label in labels:
        places = [
            (view, at)
            for view in x.forms
            for at, name in enumerate(x[view].facts.get("name", [""] * x[view].shape[1]))
            # A column of categories has become one for each of them.
            for own in [name.partition(" = ")[0]]
            if (view == label if label in x else label in (own, f"{view}:{own}"))
        ]
        if not places:
            raise SpecError(
                f"The encoder 'adjust' has the covariate {label!r}, which is none of the tables that it is "
                f"given ({', '.join(x.forms)}) and none of their columns. Its view must not be left out. "
                "Columns need names, so use a DataFrame, and put 'adjust' before encoders that mix them."
            )
        for view, at in places:
            found[view].add(at)
    return {view: np.array(sorted(own)) for view, own in found.items() if own}


def _gather_columns(x: Views, columns: Mapping[str, Ints], backend: Backend) -> Array:
    blocks = [take_columns(x[name], at, backend).values for name, at in columns.items()]
    return backend.xp.concat(blocks, axis=1)
