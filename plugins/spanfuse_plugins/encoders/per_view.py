"""The frame of an encoder that rescales each table view on its own, without the targets."""

from abc import abstractmethod
from typing import ClassVar

from spanfuse.api import Backend, Context, Encoder, Map, Table, Target, Views
from spanfuse_plugins.encoders.tables import EachView


class TableMap(Map):
    """For one view."""

    @abstractmethod
    def encode(self, name: str, table: Table, backend: Backend) -> Table: ...

    def transform(self, x: Views, backend: Backend) -> Views:
        (name,) = x.forms
        return Views({name: self.encode(name, x[name], backend)})


class PerView(Encoder):
    only_rescales: ClassVar[bool] = True

    @abstractmethod
    def learn(self, name: str, table: Table, backend: Backend) -> TableMap: ...

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        fitted = EachView({name: self.learn(name, x[name], ctx.backend) for name in x.forms})
        return fitted, fitted.transform(x, ctx.backend)
