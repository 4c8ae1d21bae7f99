"""A list of kernels applied to a set of views."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanfuse.api import Array, Backend, Context, DataError, Fitted, Forms, Kernel, KernelMap, Views
from spanfuse_plugins.kernels.precomputed import Precomputed


def assign(kernels: Sequence[Kernel], forms: Forms) -> dict[str, list[Kernel]]:
    """The kernels of each view that has any."""
    selections = [(kernel, kernel.select(forms)) for kernel in kernels]
    assigned = {}
    for name, form in forms.items():
        listed = [kernel for kernel, names in selections if name in names]
        if listed or form in Precomputed.accepts:
            assigned[name] = listed or [Precomputed()]
    return assigned


@dataclass(frozen=True)
class KernelBank(Fitted):
    maps: tuple[tuple[str, KernelMap], ...]

    @classmethod
    def fit(cls, kernels: Sequence[Kernel], x: Views, ctx: Context) -> "KernelBank":
        return cls(
            tuple(
                (name, kernel.fit(x[name], ctx.child(f"{name}/{kernel.name}")))
                for name, listed in assign(kernels, x.forms).items()
                for kernel in listed
            )
        )

    @property
    def views(self) -> list[str]:
        """The view of each kernel."""
        return [name for name, fitted in self.maps for _ in fitted.labels()]

    @property
    def names(self) -> list[str]:
        """A distinct name for each kernel."""
        names = [f"{name}: {label}" for name, fitted in self.maps for label in fitted.labels()]
        return [name if names.count(name) == 1 else f"{name} #{at}" for at, name in enumerate(names)]

    def matrices(self, x: Views, backend: Backend) -> Iterator[Array]:
        return (matrix for name, fitted in self.maps for matrix in fitted.matrices(x[name], backend))

    def training_matrices(self, x: Views, backend: Backend) -> Iterator[Array]:
        for name, matrix in zip(self.names, self.matrices(x, backend), strict=True):
            if not backend.xp.isfinite(backend.xp.sum(matrix)):
                raise DataError(f"The kernel {name!r} overflows on these values. Standardise the view first.")
            yield matrix

    def diagonals(self, x: Views, backend: Backend) -> Iterator[Array]:
        return (diagonal for name, fitted in self.maps for diagonal in fitted.diagonals(x[name], backend))
