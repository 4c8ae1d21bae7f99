"""The matrices of several kernel settings, with distances computed once for those that differ in scale."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from spanfuse.api import Array, Backend, Context, Kernel, Views
from spanfuse_plugins.kernels.bank import KernelBank, require_square
from spanfuse_plugins.kernels.distance import DistanceKernel


def each_setting(
    kernels: Sequence[Kernel], sides: Sequence[Views], ctx: Context
) -> Iterator[tuple[Kernel, list[str], tuple[list[Array], ...]]]:
    """Each distinct kernel, the view of each of its matrices, and those of every side against the first."""
    distinct = [kernel for at, kernel in enumerate(kernels) if kernels.index(kernel) == at]
    while distinct:
        family = [kernel for kernel in distinct if _unscaled(kernel) == _unscaled(distinct[0])]
        distinct = [kernel for kernel in distinct if kernel not in family]
        joined = family[0]
        if len(family) > 1:
            joined = joined.model_copy(update={"scale": [dict(kernel)["scale"][0] for kernel in family]})
        bank, backend = KernelBank.fit([joined], sides[0], ctx), ctx.backend
        views = bank.views if len(family) == 1 else [name for name, _ in bank.maps]
        require_square(len(sides[0]), 4 + len(bank.maps) + 2 * len(views), free=backend.free_bytes())
        by_side = [_by_scale(bank, side, len(family), backend) for side in sides]
        for kernel, matrices in zip(family, zip(*by_side, strict=True), strict=False):
            yield kernel, views, matrices


def _unscaled(kernel: Kernel) -> Kernel:
    has_one_scale = isinstance(kernel, DistanceKernel) and len(kernel.scale) == 1
    return kernel.model_copy(update={"scale": []}) if has_one_scale else kernel


def _by_scale(bank: KernelBank, x: Views, n_scales: int, backend: Backend) -> Iterator[list[Array]]:
    if n_scales == 1:
        return iter([list(bank.training_matrices(x, backend))])
    # A pairwise view has the same matrix at every scale.
    streams = [
        fitted.matrices(x[name], backend)
        if len(fitted.labels()) > 1
        else repeat(next(fitted.matrices(x[name], backend)))
        for name, fitted in bank.maps
    ]
    return map(list, zip(*streams, strict=False))
