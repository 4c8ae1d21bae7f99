"""The members of a fusion head, and what each hands to those after it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.views import Views, in_batches
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Target


@dataclass(frozen=True)
class Handover:
    """A fitted member, as the later members find it in `ctx.earlier`."""

    fitted: FittedSpec
    """The member."""
    x: Views
    """The training rows, as the member was given them."""
    backend: Backend
    """The one that it was fitted on."""

    @cached_property
    def scores(self) -> Floats:
        """The member's class scores or predictions for the training rows."""
        return in_batches(self.fitted.decoded, self.x, self.backend)

    def scores_of(self, rows: Ints) -> Floats:
        """Those of some rows, without computing the rest."""
        if len(rows) == len(self.x) or "scores" in vars(self):
            return self.scores[rows]
        return in_batches(self.fitted.decoded, self.x.take(rows), self.backend)

    @property
    def width(self) -> int | None:
        """The number of columns that the member narrowed its input to, if it did."""
        return self.fitted.final_width()


def fit_members(members: Mapping[str, Spec], x: Views, y: Target, ctx: Context) -> dict[str, Handover]:
    """Fit the members of a fusion head in order, each with those before it in `ctx.earlier`.

    Parameters
    ----------
    members : dict of Spec
        By name.
    x, y, ctx
        As the head's `fit` got them.

    Returns
    -------
    dict of Handover
        By name.
    """
    done: dict[str, Handover] = {}
    for name, member in members.items():
        with ctx.progress.task(name):
            fitted = member.fit(x, y, replace(ctx.child(name), earlier=dict(done)))
        done[name] = Handover(fitted, x, ctx.backend)
    return done
