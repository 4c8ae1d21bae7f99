"""The base of the encoders that make one table of all their views."""

from abc import abstractmethod

from spanfuse.api import Context, Encoder, Forms, Map, Target, Views
from spanfuse_plugins.encoders.per_view import EachView
from spanfuse_plugins.encoders.tables import pooled_name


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
