"""The one shape of every model: encoders, a codebook and a head. A spec is itself a head."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from spanfuse.contracts.code import Code
from spanfuse.contracts.component import Building
from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Pilot
from spanfuse.contracts.target import HeldOut, Target
from spanfuse.contracts.task import TASKS
from spanfuse.data.forms import Forms
from spanfuse.data.views import Views
from spanfuse.errors import PluginError, SpecError, ViewRefusedError
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.fitting import SpecFit, stage
from spanfuse.specs.informative_gaps import with_gap_steps
from spanfuse.specs.stages import Stages
from spanfuse.validation.splits import hold_out


class Spec(Stages):
    """An algorithm: encoders, a codebook and a head."""

    tasks: ClassVar[frozenset[str]] = frozenset(TASKS)

    def check_views(self, forms: Forms) -> None:
        given = forms
        for encoder in self.encoders:
            had, has = (any(map(encoder.takes, own.values())) for own in (given, forms))
            if encoder.needs_view and had and not has:
                raise SpecError(
                    f"The encoder {encoder.name!r} finds no view to act on, since those before it took them "
                    "all. Give each its `views`."
                )
            selected = {name: forms[name] for name in encoder.select(forms)}
            rest = {name: form for name, form in forms.items() if name not in selected}
            forms = {**rest, **encoder.gives(selected)} if selected else forms
        try:
            self.head.check_views(forms)
        except ViewRefusedError as error:
            before = (*(encoder.name for encoder in self.encoders), *error.encoders)
            raise ViewRefusedError(error.refusal, error.form, before) from None

    def holds_out(self, n_rows: int) -> bool:
        """Whether a fit on this many rows sets validation rows aside."""
        return n_rows >= self.hold_out_from and self.needs_held_out()

    def variants(self, changes: Iterable[Mapping[str, Any]]) -> list["Spec"]:
        """A plain spec for each set of overrides."""
        return Building.variants({name: getattr(self, name) for name in Spec.model_fields}, changes)

    def fit(self, x: Views, y: Target, ctx: Context) -> FittedSpec:
        is_outermost = not ctx.inside_spec
        if is_outermost and self.holds_out(len(y)):
            x, y = _with_held_out(x, y, self.hold_out, ctx.child("held-out"))
        ctx = replace(ctx, inside_spec=True)
        seconds: dict[str, float] = {}
        spec = with_gap_steps(self, x)
        return SpecFit(spec, spec.designed(x, y, ctx, seconds), seconds).run(x, y, ctx, is_outermost)

    def designed(self, x: Views, y: Target, ctx: Context, seconds: dict[str, float]) -> Code | None:
        """This spec's own code, if it has a codebook and the target has classes."""
        if y.code is None or self.codebook is None:
            return None
        codebook, n_classes = self.codebook, len(y.code.matrix)
        with stage("codebook", ctx, seconds) as inner:
            pilot = cache(lambda: self._pilot(x, y, Code(np.eye(n_classes)), inner.child("pilot")))
            code = codebook.design_for(y, inner, pilot)
        if len(code.matrix) != n_classes:
            raise PluginError(
                f"The codebook {codebook.name!r} gave {len(code.matrix)} rows for {n_classes} classes."
            )
        return code

    def _pilot(self, x: Views, y: Target, code: Code, ctx: Context) -> Pilot | None:
        found = SpecFit(self, code).unseen_scores([self.head], x, y, ctx)
        return found[0].pilot if found else None


def _with_held_out(x: Views, y: Target, share: float, ctx: Context) -> tuple[Views, Target]:
    split = hold_out(y, share, ctx)
    if split is None:
        return x, y
    training, validation = split
    return x.take(training), replace(
        y.take(training), held_out=HeldOut(x.take(validation), y.take(validation))
    )
