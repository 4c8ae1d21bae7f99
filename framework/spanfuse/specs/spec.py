"""The one shape of every model: encoders, a codebook and a head. A spec is itself a head."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

from spanfuse.contracts.context import Context
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.data.forms import Forms
from spanfuse.data.views import Views
from spanfuse.errors import SpecError, ViewRefusedError
from spanfuse.selection.splits import with_held_out
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.fitting import SpecFitter
from spanfuse.specs.informative_gaps import with_gap_steps
from spanfuse.specs.separate_fits import fit_separately
from spanfuse.specs.settings import SpecSettings
from spanfuse.tasks.base import Target
from spanfuse.tasks.code import Code
from spanfuse.tasks.registry import SURVIVAL, TASKS


class Spec(SpecSettings):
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

    def check_late_entry(self) -> None:
        """Refuse a head or loss for survival that would take every row to be at risk from time 0."""
        for path, part in self.walk():
            if SURVIVAL in part.tasks and not isinstance(part, Spec) and not part.handles_late_entry:
                raise SpecError(f"{path}: the {part.kind} {part.name!r} does not handle late entry.")

    def holds_out(self, n_rows: int) -> bool:
        """Whether a fit on this many rows sets validation rows aside."""
        return n_rows >= self.hold_out_from and self.needs_held_out()

    def variants(self, changes: Iterable[Mapping[str, Any]]) -> list["Spec"]:
        """A plain spec for each set of overrides."""
        written = {name: getattr(self, name) for name in Spec.model_fields}
        return list(resolve_name("spanfuse.specs.build:build_variants")(written, changes))

    def uncalibrated(self) -> Self:
        """Return this spec without its calibration, for a member whose scores count only as they stand."""
        return self.model_copy(update={"calibrate": False})

    @sharing_pairs()
    def fit(self, x: Views, y: Target, ctx: Context) -> FittedSpec:
        if parts := y.task.divide(y):
            return fit_separately(self, x, y, parts, ctx)
        is_outermost = not ctx.inside_spec
        if is_outermost and self.holds_out(len(y)):
            x, y = with_held_out(x, y, self.hold_out, ctx.child("held-out"))
        has_folds = self.calibrate or len(self.head.candidates()) > 1
        with reusing(x.shape, FIT_COPIES) if has_folds and self.cuts_kernels() else nullcontext():
            spec = with_gap_steps(self, x) if y.task.has_target else self
            return SpecFitter(spec, x, y, replace(ctx, inside_spec=True)).fit(is_outermost)

    def design_code(self, x: Views, y: Target, ctx: Context) -> Code | None:
        """Return this spec's own code, if it has a codebook and the target has classes."""
        return SpecFitter(self, x, y, ctx).design_code()
