"""A member of `select`: a spec, with the settings to try and the data to try them on."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt

from spanfuse.api import Backend, Forms, OneOrMore, Spec, SpecError, Table, Views, expand_grid
from spanfuse_plugins.encoders.base import has_categories
from spanfuse_plugins.encoders.derivatives import FEWEST_COLUMNS, find_spectrum
from spanfuse_plugins.encoders.entries import on_host
from spanfuse_plugins.encoders.pick import Pick
from spanfuse_plugins.encoders.tables import present
from spanfuse_plugins.heads.convex import Convex

Limit = Literal[
    "min_rows",
    "max_rows",
    "min_columns",
    "max_columns",
    "min_views",
    "max_views",
    "min_pairwise",
    "max_pairwise",
]
_NOUNS = {"rows": "row", "columns": "table column", "views": "view", "pairwise": "pairwise view"}
_Task = Literal["classification", "regression", "survival"]
_Grid = dict[str, OneOrMore[Any] | None]
_When = dict[Limit, NonNegativeInt | None]

ViewKind = Literal["amounts", "spectra"]


def _null_is_empty(value: object) -> object:
    return {} if value is None else value


class Candidate(Spec):
    """A spec among which `select` chooses."""

    grid: Annotated[_Grid, BeforeValidator(_null_is_empty, _Grid | None)] = Field(default_factory=dict)
    """The values to try for each path. Every combination is tried, the last path changing fastest."""
    when: Annotated[_When, BeforeValidator(_null_is_empty, _When | None)] = Field(default_factory=dict)
    """Limits on the data's rows, table columns, views and pairwise views, outside which it is left out.
    `Sequences` count as pairwise."""
    task: _Task | list[_Task] | None = None
    """The only task or tasks that it is tried on."""
    each_view: bool | Literal["blend"] = False
    """`true` tries it on each view alone and keeps the best. `blend` blends each view's best: late fusion."""
    only_on: ViewKind | None = None
    """It sees only the tables of 32 or more columns that are `spectra`, whose neighbouring columns correlate
    above 0.9, or `amounts`, the others that have no negative value."""

    def model_post_init(self, context: Any) -> None:
        """Unlike a validator, this does not run again when `select` takes the member in."""
        axes = {path: values for path, values in self.grid.items() if values}
        if not axes:
            return
        try:
            first = next(expand_grid(axes))
            self.variants(first | {path: value} for path, values in axes.items() for value in values)
        except SpecError as error:
            raise ValueError(f"in its grid: {str(error).removeprefix('overrides: ')}") from None

    def task_mismatch(self, task: str) -> str | None:
        """Say why it is not tried on this task, if it is not."""
        own = [self.task] if isinstance(self.task, str) else self.task or []
        if own and task not in own:
            return f"it is for {' and '.join(own)}"
        return self.head.unsolved(task) if isinstance(self.head, Convex) else None

    def skip_reason(self, x: Views, task: str) -> str | None:
        """Say why it is not tried on this data, if it is not."""
        return self.task_mismatch(task) or self.broken_limit(_sizes(x))

    def broken_limit(self, sizes: Mapping[str, int]) -> str | None:
        """The first limit of `when` that one of these sizes is outside, in words."""
        for limit, bound in self.when.items():
            side, _, what = limit.partition("_")
            if bound is None or what not in sizes:
                continue
            if sizes[what] < bound if side == "min" else sizes[what] > bound:
                size = f"{bound:,} {_NOUNS[what]}{'' if bound == 1 else 's'}"
                return f"it is for at {'least' if side == 'min' else 'most'} {size}"
        return None

    def seen_views(self, x: Views, backend: Backend) -> list[str]:
        return _views_of_kind(x, self.only_on, backend) if self.only_on else x.keys()

    def points(self, forms: Forms, seen: Sequence[str] = ()) -> list[tuple[dict[str, Any], Spec]]:
        """Each combination of settings, with its spec. Raises if one cannot take the `seen` views."""
        seen = seen or list(forms)
        axes = {path: values for path, values in self.grid.items() if values}
        grid = list(expand_grid(axes))
        points = list(zip(grid, self.variants(grid), strict=True))
        ways = (
            [[({"view": view} | point, _on([view], spec)) for point, spec in points] for view in seen]
            if self.each_view
            else [[(point, _on(seen, spec) if len(seen) < len(forms) else spec) for point, spec in points]]
        )
        able: list[tuple[dict[str, Any], Spec]] = []
        refusals = []
        for way in ways:
            try:
                for _, spec in way:
                    spec.check_views(forms)
                able += way
            except SpecError as error:
                refusals.append(error)
        if not able:
            raise refusals[0]
        return able

    def check_views(self, forms: Forms) -> None:
        self.points(forms)


def _on(views: Sequence[str], spec: Spec) -> Spec:
    return spec.model_copy(update={"encoders": [Pick(views=list(views)), *spec.encoders]})


def _sizes(x: Views) -> Mapping[str, int]:
    return {
        "rows": len(x),
        "columns": sum(view.shape[1] for _, view in x.items() if isinstance(view, Table)),
        "views": len(x.forms),
        "pairwise": sum(form not in ("table", "sequence") for form in x.forms.values()),
    }


def _views_of_kind(x: Views, kind: ViewKind, backend: Backend) -> list[str]:
    tables = {name: present(x, name) for name, view in x.items() if isinstance(view, Table)}
    return [name for name, table in tables.items() if _kind(table, backend) == kind]


def _kind(table: Table, backend: Backend) -> ViewKind | None:
    """Tell what a table holds from its values, so that a member is tried only where it could pay."""
    if table.shape[1] < FEWEST_COLUMNS or has_categories(table):
        return None
    if find_spectrum(table, backend):
        return "spectra"
    return "amounts" if on_host(table, backend).extremes()[0].min() >= 0 else None
