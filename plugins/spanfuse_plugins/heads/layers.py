"""Encoders applied inside a head, to its training rows and its held-out rows alike."""

from dataclasses import dataclass, replace

from spanfuse.api import Backend, Context, Encoder, HeldOut, Map, Target, Views


@dataclass(frozen=True)
class Layers:
    """Rows, and the maps that they have been through."""

    x: Views
    y: Target
    maps: tuple[Map, ...] = ()

    def encoded(self, encoder: Encoder | None, ctx: Context) -> "Layers":
        return self if encoder is None else self._after(*encoder.apply(self.x, self.y, ctx), ctx.backend)

    def mapped(self, fitted: Map, backend: Backend) -> "Layers":
        return self._after(fitted, fitted.transform(self.x, backend), backend)

    def _after(self, fitted: Map, x: Views, backend: Backend) -> "Layers":
        held_out = self.y.held_out and HeldOut(
            fitted.transform(self.y.held_out.x, backend), self.y.held_out.y
        )
        return Layers(x, replace(self.y, held_out=held_out), (*self.maps, fitted))
