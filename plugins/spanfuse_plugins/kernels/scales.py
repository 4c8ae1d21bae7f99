"""Kernels at several scales, from distances that are computed once."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from spanfuse.api import Array, Backend, Context, Kernel, Target, Views
from spanfuse_plugins.kernels.bank import KernelBank, require_square
from spanfuse_plugins.kernels.distance import DistanceKernel

# `auto` gives a smooth kernel, which the spectrum that ASKF learns can sharpen. Beyond this many rows the
# scale grows with their root, up to 1.
_USUAL_SCALE, _FEW_ROWS = 0.15, 400


def with_auto_scales(kernels: Sequence[Kernel], x: Views) -> list[Kernel]:
    """The kernels, with a number for each scale that is `auto` and has a view to act on. Empty if none is."""
    scale = round(min(_USUAL_SCALE * max(1, len(x) / _FEW_ROWS) ** 0.5, 1), 2)

    def settled(one: Kernel) -> Kernel:
        is_auto = isinstance(one, DistanceKernel) and one.scale == "auto" and one.gamma is None
        return one.model_copy(update={"scale": [scale]}) if is_auto and one.select(x.forms) else one

    return [] if (chosen := list(map(settled, kernels))) == list(kernels) else chosen


def each_setting(
    kernels: Sequence[Kernel], sides: Sequence[Views], y: Target, ctx: Context
) -> Iterator[tuple[Kernel, list[str], tuple[list[Array], ...]]]:
    """Each distinct kernel, the view of each of its matrices, and those of every side against the first.

    Only a kernel's own encoders read `y`.
    """
    distinct = [kernel for at, kernel in enumerate(kernels) if kernels.index(kernel) == at]
    while distinct:
        family = [kernel for kernel in distinct if _unscaled(kernel) == _unscaled(distinct[0])]
        distinct = [kernel for kernel in distinct if kernel not in family]
        joined = family[0]
        if len(family) > 1:
            scales = [one.factors[0] for one in family if isinstance(one, DistanceKernel)]
            joined = joined.model_copy(update={"scale": scales})
        bank, backend = KernelBank.fit([joined], sides[0], y, ctx), ctx.backend
        views = bank.views if len(family) == 1 else [name for name, _ in bank.maps]
        require_square(len(sides[0]), 4 + len(bank.maps) + 2 * len(views), free=backend.free_bytes())
        by_side = [_by_scale(bank, side, len(family), side is sides[0], backend) for side in sides]
        for kernel, matrices in zip(family, zip(*by_side, strict=True), strict=False):
            yield kernel, views, matrices


def _unscaled(kernel: Kernel) -> Kernel:
    has_one_scale = isinstance(kernel, DistanceKernel) and len(kernel.factors) == 1
    return kernel.model_copy(update={"scale": []}) if has_one_scale else kernel


def _by_scale(
    bank: KernelBank, x: Views, n_scales: int, are_own: bool, backend: Backend
) -> Iterator[list[Array]]:
    if n_scales == 1:
        return iter([list(bank.training_matrices(x, backend, are_own))])
    # A pairwise view has the same matrix at every scale.
    streams = [
        bank.matrices_of(at, x, backend, are_own)
        if len(fitted.labels()) > 1
        else repeat(next(bank.matrices_of(at, x, backend, are_own)))
        for at, (_, fitted) in enumerate(bank.maps)
    ]
    return map(list, zip(*streams, strict=False))
