"""The base classes of encoders, which treat each view on its own or pool them, and of their maps."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import (
    Backend,
    Bound,
    Context,
    DataError,
    Encoder,
    Forms,
    Map,
    SparseTable,
    Table,
    Target,
    Views,
    chained,
    reusable,
    scaled_bound,
)
from spanfuse_plugins.encoders.entries import placed_like
from spanfuse_plugins.encoders.tables import pooled_name, present


class ViewMap(Map):
    """A fitted encoder of one view."""

    @abstractmethod
    def encode(self, name: str, table: Any, backend: Backend) -> Table:
        """Return the view as a table. `name` is for messages."""

    def gain(self) -> float | None:
        """Return the Lipschitz constant of `encode`, if it has one."""
        return None

    def transform(self, x: Views, backend: Backend) -> Views:
        (name,) = x.forms
        table = self.encode(name, x[name], backend)
        # A dense view may have taken the sparse form for speed.
        is_sparse = isinstance(table, SparseTable)
        return Views({name: placed_like(table, x[name], backend) if is_sparse else table})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return super().bound(x, backend) if (gain := self.gain()) is None else scaled_bound(gain)


@dataclass(frozen=True)
class EachView(Map):
    """A map for each view, by the view's name."""

    maps: Mapping[str, Map]

    def transform(self, x: Views, backend: Backend) -> Views:
        encoded = {name: fitted.transform(x.only([name]), backend) for name, fitted in self.maps.items()}
        return Views({name: views[name] for name, views in encoded.items()})

    def keeps_views_apart(self) -> bool:
        return True

    def report(self) -> Mapping[str, Any]:
        """Return each of the maps' findings, by view."""
        found: dict[str, dict[str, Any]] = {}
        for name, fitted in self.maps.items():
            for key, value in fitted.report().items():
                found.setdefault(key, {})[name] = value
        return found

    def bound(self, x: Views, backend: Backend) -> Bound:
        bounds = [fitted.bound(x.only([name]), backend) for name, fitted in self.maps.items()]
        # The views share one shift of the input, but noise disturbs the weights of each.
        order = 2 if any(fitted.weight_fields for fitted in self.maps.values()) else np.inf
        return lambda shift, noise: np.linalg.norm([bound(shift, noise) for bound in bounds], order, axis=0)


@dataclass(frozen=True)
class InTurn(Map):
    """One map after another."""

    first: Map
    second: Map

    def transform(self, x: Views, backend: Backend) -> Views:
        return self.second.transform(self.first.transform(x, backend), backend)

    def report(self) -> Mapping[str, Any]:
        return {**self.first.report(), **self.second.report()}

    def bound(self, x: Views, backend: Backend) -> Bound:
        between = self.first.transform(x, backend)
        return chained(self.first.bound(x, backend), self.second.bound(between, backend))


class PerView(Encoder):
    """An encoder that learns a map for each view, from the rows that have it and without the targets."""

    takes_categories: ClassVar[bool] = True
    ignores_targets: ClassVar[bool] = True

    @abstractmethod
    def learn(self, name: str, table: Any, ctx: Context) -> Map:
        """Return the map of one view."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        for name in () if self.takes_categories else x.forms:
            if has_categories(x[name]):
                raise DataError(
                    f"The encoder {self.name!r} would mix the categories in the view {name!r} into its "
                    "measurements. Give the columns of text a view of their own, and leave it out of `views`."
                )
        found = {name: self._fit_view(name, x.only([name]), ctx.child(name)) for name in x.forms}
        fitted = EachView({name: own for name, (own, _) in found.items()})
        return fitted, Views({name: rows[name] for name, (_, rows) in found.items()})

    @reusable
    def _fit_view(self, name: str, x: Views, ctx: Context) -> tuple[Map, Views]:
        fitted = self.learn(name, present(x, name), ctx)
        return fitted, fitted.transform(x, ctx.backend)


class Rescaler(PerView):
    """An encoder that changes each view's values and leaves its columns in place."""

    only_rescales: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True


def has_categories(table: Table) -> bool:
    return bool(np.any(table.facts.get("is_category", False)))


class PoolingEncoder(Encoder):
    """An encoder that pools its views or, if it has the setting `pool: false`, is fitted to each in turn."""

    @abstractmethod
    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Map:
        """Return the map from these views to one table of this name."""

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"} if getattr(self, "pool", True) else super().gives(forms)

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        if len(self.gives(x.forms)) == 1:
            fitted = self.learn(pooled_name(x.forms), x, y, ctx)
        else:
            fitted = EachView({name: self.learn(name, x.only([name]), y, ctx) for name in x.forms})
        return fitted, fitted.transform(x, ctx.backend)
