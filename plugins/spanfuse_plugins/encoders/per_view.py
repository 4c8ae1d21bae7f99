"""The frame of an encoder that rescales each table view on its own, without the targets."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from spanfuse.api import Backend, Context, DataError, Encoder, Map, Table, Target, Views
from spanfuse_plugins.encoders.tables import EachView, present


def has_categories(table: Table) -> bool:
    return bool(np.any(table.facts.get("is_category", False)))


class TableMap(Map):
    """For one view."""

    @abstractmethod
    def encode(self, name: str, table: Table, backend: Backend) -> Table: ...

    def transform(self, x: Views, backend: Backend) -> Views:
        (name,) = x.forms
        return Views({name: self.encode(name, x[name], backend)})


class PerView(Encoder):
    only_rescales: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True
    takes_categories: ClassVar[bool] = True

    @abstractmethod
    def learn(self, name: str, table: Table, backend: Backend) -> TableMap: ...

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        for name in () if self.takes_categories else x.forms:
            if has_categories(x[name]):
                raise DataError(
                    f"The encoder {self.name!r} would mix the categories in the view {name!r} into its "
                    "measurements. Give the columns of text a view of their own, and leave it out of `views`."
                )
        fitted = EachView({name: self.learn(name, present(x, name), ctx.backend) for name in x.forms})
        return fitted, fitted.transform(x, ctx.backend)
