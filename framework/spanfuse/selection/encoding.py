"""Rows on their way through encoders, and the reuse of those fits by specs that begin alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder, Map
from spanfuse.data.views import Views
from spanfuse.tasks.base import HeldOut, Target

Step = tuple[str, Encoder]
"""An encoder, with the name that its seed follows from."""

# Besides the latest chain of encoders, a cache keeps earlier ones while they hold this many numbers.
_MOST_KEPT = 2**25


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
        return self if encoder is None else self._after(*encoder.apply(self.x, self.y, ctx), ctx.backend)

    def mapped(self, fitted: Map, backend: Backend) -> "Encoded":
        """Apply one more map, which is fitted already."""
        return self._after(fitted, fitted.transform(self.x, backend), backend)

    def _after(self, fitted: Map, x: Views, backend: Backend) -> "Encoded":
        held_out = self.y.held_out and HeldOut(
            fitted.transform(self.y.held_out.x, backend), self.y.held_out.y
        )
        return Encoded(x, replace(self.y, held_out=held_out), (*self.maps, fitted))


class EncoderCache:
    """The last few chains of encoders that were fitted to one set of rows."""

    def __init__(self, n_chains: int = 1) -> None:
        # The latest first. It is replaced whole, since the threads of a Dask worker share it.
        self._chains: list[tuple[Sequence[Step], list[Encoded]]] = []
        self._n_chains = n_chains

    def encode(self, rows: Encoded, steps: Sequence[Step], ctx: Context) -> Encoded:
        """Take the rows through the steps. Their own maps stand for the first ones."""
        chains, done, (n_rows, width) = self._chains, len(rows.maps), rows.x.shape
        known = (own[: max(_count_shared(steps, before) - done, 0)] for before, own in chains)
        results = max(known, key=len, default=[])
        for name, encoder in steps[done + len(results) :]:
            results.append([rows, *results][-1].encoded(encoder, ctx.child(name)))
        # What is wider than its input, such as a spectrum, is too large to keep for every fold.
        if kept := list(takewhile(lambda result: result.x.shape[1] <= width, results)):
            latest = steps[: done + len(kept)]
            others = [one for one in chains if _count_shared(one[0], latest) < len(one[0])]
            sizes = np.cumsum([len(own) for _, own in others[: self._n_chains - 1]]) * n_rows * width
            self._chains = [(latest, kept), *others[: np.sum(sizes <= _MOST_KEPT)]]
        return [rows, *results][-1]


def _count_shared(steps: Sequence[Step], others: Sequence[Step]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(steps, others, strict=False)))
