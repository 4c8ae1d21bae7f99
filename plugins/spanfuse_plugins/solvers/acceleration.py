"""The FISTA loop: proximal gradient steps under Nesterov's momentum, which restarts when it overshoots."""

import math
from collections.abc import Callable, Iterator

from spanfuse.api import Array

Iterate = tuple[Array, ...]
"""A point, or affine functions of it. They are extrapolated together, which saves computing them again."""


def accelerate(step: Callable[[Iterate, Iterate], tuple[Iterate, bool]], last: Iterate) -> Iterator[Iterate]:
    """Yield the iterates that follow `last`, for as long as the caller reads.

    `step(ahead, last)` takes a proximal gradient step from the extrapolated point `ahead`. It returns the new
    iterate, and whether the momentum overshot. Where there is no momentum, `ahead` is `last` itself.
    """
    ahead, momentum = last, 1.0
    while True:
        new, has_overshot = step(ahead, last)
        yield new
        before = 1.0 if has_overshot else momentum
        momentum = (1 + math.sqrt(1 + 4 * before**2)) / 2
        share = (before - 1) / momentum
        moves = (now + share * (now - then) for now, then in zip(new, last, strict=True))
        last, ahead = new, tuple(moves) if share else new
