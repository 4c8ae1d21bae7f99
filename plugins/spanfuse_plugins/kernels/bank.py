"""A list of kernels applied to a set of views."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DataError,
    Fitted,
    Forms,
    Kernel,
    KernelMap,
    Views,
    require_memory,
)
from spanfuse_plugins.encoders.tables import present
from spanfuse_plugins.kernels.absence import Absence
from spanfuse_plugins.kernels.precomputed import Precomputed


def require_square(n_rows: int, n_squares: float, what: str = "A kernel", free: int | None = None) -> None:
    require_memory(
        n_squares * n_rows**2,
        f"{what} on {n_rows:,} rows",
        "It grows with the square of the rows: use fewer, or the spec `askf-large`, which has landmarks.",
        free,
    )


def assign(kernels: Sequence[Kernel], forms: Forms) -> dict[str, list[Kernel]]:
    """Return the kernels of each view that has any."""
    selections = [(kernel, kernel.select(forms)) for kernel in kernels]
    assigned = {}
    for name, form in forms.items():
        listed = [kernel for kernel, names in selections if name in names]
        if listed or form in Precomputed.accepts:
            assigned[name] = listed or [Precomputed()]
    return assigned


@dataclass(frozen=True)
class KernelBank(Fitted):
    """Fitted kernels, each with the name of its view."""

    maps: tuple[tuple[str, KernelMap], ...]
    absence: Absence | None
    """If some training rows lacked a view."""

    @classmethod
    def fit(
        cls, kernels: Sequence[Kernel], x: Views, ctx: Context, landmarks: Views | None = None
    ) -> "KernelBank":
        """Tie the kernels to the `landmarks` if there are any, and otherwise to the rows of `x`."""

        def fitted(name: str, kernel: Kernel) -> KernelMap:
            own = ctx.child(f"{name}/{kernel.name}")
            if landmarks is None:
                return kernel.fit(present(x, name), own)
            return kernel.fit_landmarks(x[name], landmarks[name], own)

        maps = tuple(
            (name, fitted(name, kernel))
            for name, listed in assign(kernels, x.forms).items()
            for kernel in listed
        )
        is_partial = landmarks is None and any(name in x.absent for name, _ in maps)
        return cls(maps, Absence.learn(maps, x, ctx.backend) if is_partial else None)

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
        return (matrix for at in range(len(self.maps)) for matrix in self.matrices_of(at, x, backend))

    def matrices_of(self, at: int, x: Views, backend: Backend) -> Iterator[Array]:
        """Yield the matrices of one of the `maps`."""
        name, fitted = self.maps[at]
        matrices = fitted.matrices(x[name], backend)
        return self.absence.matrices(at, name, matrices, x, backend) if self.absence else matrices

    def training_matrices(self, x: Views, backend: Backend) -> Iterator[Array]:
        for name, matrix in zip(self.names, self.matrices(x, backend), strict=True):
            if not backend.xp.isfinite(backend.xp.sum(matrix)):
                raise DataError(f"The kernel {name!r} overflows on these values. Standardise the view first.")
            yield matrix

    def diagonals(self, x: Views, backend: Backend) -> Iterator[Array]:
        for at, (name, fitted) in enumerate(self.maps):
            diagonals = fitted.diagonals(x[name], backend)
            if self.absence:
                pairs = zip(diagonals, fitted.matrices(x[name], backend), strict=True)
                diagonals = self.absence.diagonals(at, name, pairs, x, backend)
            yield from diagonals
