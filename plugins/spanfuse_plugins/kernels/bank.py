"""A list of kernels applied to a set of views, which some rows may lack."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Bools,
    Context,
    DataError,
    Fitted,
    Floats,
    Forms,
    Ints,
    Kernel,
    KernelMap,
    KernelSwap,
    Target,
    View,
    Views,
    require_memory,
    reusable,
)
from spanfuse_plugins.encoders.tables import present
from spanfuse_plugins.kernels.known import Known, KnownKernels
from spanfuse_plugins.kernels.precomputed import Precomputed
from spanfuse_plugins.kernels.structured import usual_kernels


@dataclass(frozen=True)
class Absence(Fitted):
    """What it takes to extend kernels from the rows that have a view to all the training rows.

    Each kernel is centred on the rows that have its view, and the others sit at that centre. A row with m of
    V views then has its features multiplied by sqrt(V / m), so that all rows are about as long.
    """

    columns: Mapping[str, Ints]
    """By view, each training row's place among those that have it."""
    factors: Mapping[str, Floats]
    """By view, the factor on each training row."""
    means: tuple[tuple[Floats, ...], ...]
    """For each map and each of its kernels, the column means among the rows that have the view."""

    @classmethod
    def learn(cls, maps: Sequence[tuple[str, KernelMap]], x: Views, backend: Backend) -> Self:
        names = list(dict.fromkeys(name for name, _ in maps))
        columns = {name: _places(x, name) for name in names}
        matrices = (_among_own(fitted, x, name, backend) for name, fitted in maps)
        means = (tuple(backend.to_numpy(backend.xp.mean(one, axis=0)) for one in own) for own in matrices)
        return cls(columns, {name: _factors(name, names, x) for name in names}, tuple(means))

    def matrices(
        self, at: int, name: str, matrices: Iterable[Array], x: Views, backend: Backend
    ) -> Iterator[Array]:
        xp, own = backend.xp, backend.asarray(_factors(name, list(self.columns), x))
        for matrix, means in zip(matrices, self.means[at], strict=True):
            level = float(means.mean())
            centred = matrix - xp.mean(matrix, axis=1, keepdims=True) - backend.asarray(means - level)
            whole = xp.take(centred, backend.asarray(self.columns[name]), axis=1)
            # The kernel's mean is added back, so that C and the ridge keep their scale.
            yield own[:, None] * whole * backend.asarray(self.factors[name]) + abs(level)

    def diagonals(
        self, at: int, name: str, pairs: Iterable[tuple[Array, Array]], x: Views, backend: Backend
    ) -> Iterator[Array]:
        own = backend.asarray(_factors(name, list(self.columns), x))
        for (diagonal, matrix), means in zip(pairs, self.means[at], strict=True):
            level = float(means.mean())
            yield own**2 * (diagonal - 2 * backend.xp.mean(matrix, axis=1) + level) + abs(level)


def _among_own(fitted: KernelMap, x: Views, name: str, backend: Backend) -> Iterator[Array]:
    """Return a map's kernels among the training rows that have its view."""
    return fitted.own_matrices(backend) or fitted.matrices(present(x, name), backend)


def _factors(name: str, names: Sequence[str], x: Views) -> Floats:
    has = {one: ~x.lacks(one) for one in names}
    return np.asarray(has[name] * np.sqrt(len(names) / np.maximum(np.sum(list(has.values()), axis=0), 1)))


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
        if own := [kernel for kernel, names in selections if name in names] or unlisted_kernels(form):
            assigned[name] = own
    return assigned


def unlisted_kernels(form: str) -> list[Kernel]:
    """Return the kernels of a view that no listed kernel takes."""
    return [Precomputed()] if form in Precomputed.accepts else [*usual_kernels(form)]


def know_kernels(kernels: Sequence[Kernel], x: Views, y: Target, seen: Ints, ctx: Context) -> dict[str, View]:
    """Return each view's kernels among all the rows, for a fold that trains on `seen`."""
    every = np.arange(len(x))
    views: dict[str, View] = {}
    for name, listed in assign(kernels, x.forms).items():
        own = x.only([name])
        known = [
            _know(one, own, y, seen, ctx) if _reads_targets(one) else _know(one, own, y.blank(), None, ctx)
            for one in listed
        ]
        views[name] = KnownKernels(x.forms[name], known, every, _places(x, name))
    return views


@reusable
def _know(kernel: Kernel, x: Views, y: Target, seen: Ints | None, ctx: Context) -> Known:
    (name,), backend = x.forms, ctx.backend
    if seen is None:
        fitted = _fit_kernel(kernel, x, y, ctx, None)
    else:
        fitted = kernel.apply(x, y, ctx.child(f"{name}/{kernel.name}"), seen=seen)
    matrices = fitted.matrices(x[name], backend) if x.absent else _among_own(fitted, x, name, backend)
    return Known(fitted.labels(), fitted.is_supervised(), list(matrices))


def _fit_kernel(kernel: Kernel, x: Views, y: Target, ctx: Context, landmarks: View | None) -> KernelMap:
    y, ctx = y if _reads_targets(kernel) else y and y.blank(), ctx.child(f"{x.keys()[0]}/{kernel.name}")
    return reusable(type(kernel).apply)(kernel, x, y, ctx, landmarks)


def _reads_targets(kernel: Kernel) -> bool:
    return not all(encoder.only_rescales for encoder in kernel.encoders)


def _places(x: Views, name: str) -> Ints:
    """Return each row's place among those that have the view. The other rows' places mean nothing."""
    return np.searchsorted(x.having(name)[:-1], np.arange(len(x)))


@dataclass(frozen=True)
class KernelBank(Fitted):
    """Fitted kernels, each with the name of its view."""

    maps: tuple[tuple[str, KernelMap], ...]
    absence: Absence | None
    """If some training rows lacked a view."""

    @classmethod
    def fit(
        cls, kernels: Sequence[Kernel], x: Views, y: Target, ctx: Context, landmarks: Views | None = None
    ) -> "KernelBank":
        """Tie the kernels to the `landmarks` if there are any, and otherwise to the rows of `x`."""

        def fit_view(name: str, listed: list[Kernel]) -> list[KernelMap]:
            if isinstance(x[name], KnownKernels):
                return cast(KnownKernels, present(x, name)).tied()
            marks = None if landmarks is None else landmarks[name]
            return [_fit_kernel(kernel, x.only([name]), y, ctx, marks) for kernel in listed]

        assigned = assign(kernels, x.forms)
        maps = tuple((name, one) for name, listed in assigned.items() for one in fit_view(name, listed))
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

    def matrices(self, x: Views, backend: Backend, are_own: bool = False) -> Iterator[Array]:
        """Yield every kernel's matrix. The rows `are_own` if the kernels are tied to just those."""
        return (one for at in range(len(self.maps)) for one in self.matrices_of(at, x, backend, are_own))

    def matrices_of(self, at: int, x: Views, backend: Backend, are_own: bool = False) -> Iterator[Array]:
        """Yield the matrices of one of the `maps`."""
        name, fitted = self.maps[at]
        if not self.absence:
            return (fitted.own_matrices(backend) if are_own else None) or fitted.matrices(x[name], backend)
        matrices = _among_own(fitted, x, name, backend) if are_own else fitted.matrices(x[name], backend)
        if are_own:
            places = backend.asarray(self.absence.columns[name])
            matrices = (backend.xp.take(one, places, axis=0) for one in matrices)
        return self.absence.matrices(at, name, matrices, x, backend)

    def swapping(self, at: int, x: Views, n_rows: int, backend: Backend) -> KernelSwap:
        """Return the way to one map's matrices once the first rows have some columns of other rows."""
        (name, fitted), first = self.maps[at], x[:n_rows] if self.absence else x
        view, quick = x[name], fitted.swapping(x[name], n_rows, backend)

        def swapped(columns: Bools, donors: Ints) -> Iterator[Array]:
            matrices = (
                quick(columns, donors) if quick else fitted.matrices(view.swapped(columns, donors), backend)
            )
            return self.absence.matrices(at, name, matrices, first, backend) if self.absence else matrices

        return swapped

    def training_matrices(self, x: Views, backend: Backend, are_own: bool = True) -> Iterator[Array]:
        for name, matrix in zip(self.names, self.matrices(x, backend, are_own), strict=True):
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
