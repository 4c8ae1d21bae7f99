"""Rows on their way through encoders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Map
from spanfuse.contracts.head import Fold
from spanfuse.core.reuse import reusable
from spanfuse.data.views import Views
from spanfuse.selection.search import cut_fold
from spanfuse.selection.splits import Split
from spanfuse.tasks.base import HeldOut, Target

Step = tuple[str, Encoder]
"""An encoder, with the name that its seed follows from."""


@dataclass(frozen=True)
class Encoded:
    """Training rows, with their held-out rows, and the maps that both have been through."""

    x: Views
    """The training rows, after the maps."""
    y: Target
    """Their targets, whose `held_out` rows are encoded alike."""
    maps: tuple[Map, ...] = ()
    """In the order in which they were applied."""

    def encoded(self, encoder: Encoder | None, ctx: Context) -> "Encoded":
        """Fit one more encoder to the rows, and apply it."""
        return self if encoder is None else self._after(*_apply(encoder, self.x, self.y, ctx), ctx.backend)

    def through(self, steps: Iterable[Step], ctx: Context) -> "Encoded":
        """Fit and apply several encoders in turn."""
        return reduce(lambda rows, step: rows.encoded(step[1], ctx.child(step[0])), steps, self)

    def mapped(self, fitted: Map, backend: Backend) -> "Encoded":
        """Apply one more map, which is fitted already."""
        return self._after(fitted, fitted.transform(self.x, backend), backend)

    def _after(self, fitted: Map, x: Views, backend: Backend) -> "Encoded":
        held_out = self.y.held_out and HeldOut(
            fitted.transform(self.y.held_out.x, backend), self.y.held_out.y
        )
        return Encoded(x, replace(self.y, held_out=held_out), (*self.maps, fitted))


def encode_fold(x: Views, y: Target, split: Split, steps: Sequence[Step], ctx: Context) -> Fold:
    """Encode both sides of a split by what the steps learn from its training rows."""
    (seen, new), waiting = split, list(steps)
    while waiting and (whole := waiting[0][1].encode_for_fold(x, y, seen, ctx.child(waiting[0][0]))):
        x, waiting = whole, waiting[1:]
    if not waiting:
        return cut_fold(x, y, split)
    rows, unseen = Encoded(x.take(seen), y.take(seen)), x.take(new)
    for name, encoder in waiting:
        rows = rows.encoded(encoder, ctx.child(name))
        unseen = rows.maps[-1].transform(unseen, ctx.backend)
    return Fold(rows.x, rows.y, unseen)


@reusable
def _apply(encoder: Encoder, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
    return encoder.apply(x, y, ctx)
