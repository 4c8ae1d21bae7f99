"""Leave views out."""

from dataclasses import dataclass
from typing import ClassVar

from spanfuse.api import Backend, Bound, Context, Encoder, Forms, Map, OneOrMore, Target, Views, scaled_bound


@dataclass(frozen=True)
class Picked(Map):
    names: tuple[str, ...]

    def transform(self, x: Views, backend: Backend) -> Views:
        return x.only(self.names)

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(1)


class Pick(Encoder):
    """Keep the named views, and drop the others."""

    name: ClassVar[str] = "pick"
    ignores_targets: ClassVar[bool] = True
    only_rescales: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True

    views: OneOrMore[str] | None = None
    """The views to keep; by default, all."""

    def takes(self, form: str) -> bool:
        return True

    def select(self, forms: Forms) -> list[str]:
        super().select(forms)
        return list(forms)

    def gives(self, forms: Forms) -> Forms:
        return {name: forms[name] for name in super().select(forms)}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        fitted = Picked(tuple(self.gives(x.forms)))
        return fitted, fitted.transform(x, ctx.backend)
