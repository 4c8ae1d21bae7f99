"""ASKF's representation: the pooled eigenpairs of several kernels, definite or not."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DataError,
    DenseTable,
    Encoder,
    Floats,
    Forms,
    Ints,
    Kernel,
    Map,
    OutputSwap,
    Target,
    Views,
    reusable,
    slot,
)
from spanfuse_plugins.hardware.numpy_backend import SINGLE_FROM
from spanfuse_plugins.kernels.bank import KernelBank, assign, know_kernels, require_square, unlisted_kernels
from spanfuse_plugins.kernels.known import CutKernel
from spanfuse_plugins.kernels.scales import with_auto_scales
from spanfuse_plugins.solvers.ridge.primal import with_ridge
from spanfuse_plugins.threads import few_threads


@dataclass(frozen=True)
class Spectrum(Map):
    """The features of new rows, from their kernels against the training rows or the landmarks."""

    bank: KernelBank
    factors: Floats
    """What each kernel is multiplied by."""
    eigenvalues: tuple[Floats, ...]
    """The kept eigenvalues of each normalised kernel."""
    indefiniteness: float
    chosen: Sequence[Mapping[str, Any]] = ()
    """The kernels as in a spec, if any of their scales were chosen."""
    projections: tuple[Floats, ...] = ()
    """For each kernel, the matrix that takes a row of it (or of the sum of all) to its features."""
    lengths: tuple[Floats, ...] | None = None
    """Under cosine normalisation, the root of each kernel's diagonal on the training rows."""
    summed: bool = False
    n_landmarks: int | None = None
    means: tuple[Floats, ...] | None = None
    """If the kernels are centred, the column means of each on the training rows."""

    def with_projections(self, projections: Iterable[Array], backend: Backend) -> Self:
        """Return this spectrum with a projection for each kernel, taken from the backend."""
        return replace(self, projections=tuple(map(np.ascontiguousarray, map(backend.to_numpy, projections))))

    def transform(self, x: Views, backend: Backend) -> Views:
        matrices = self.matrices(x, backend)
        pairs = zip(matrices, map(backend.asarray, self.projections), strict=True)
        # Only a fold's features may be as coarse as the projections.
        is_fold, cast = isinstance(self.bank.maps[0][1], CutKernel), partial(backend.xp.astype, copy=False)
        features = [
            cast(matrix, own.dtype) @ own if is_fold else matrix @ cast(own, matrix.dtype)
            for matrix, own in pairs
        ]
        return self.as_views(features, backend)

    def as_views(self, features: list[Array], backend: Backend) -> Views:
        """Return one table for each view, from the features of each kernel."""
        views, names, tables = self.bank.views, self.bank.names, {}
        are_supervised = np.array([one.is_supervised() for _, one in self.bank.maps for _ in one.labels()])
        for view in dict.fromkeys(views):
            own = [at for at, name in enumerate(views) if name == view]
            widths = [len(self.eigenvalues[at]) for at in own]
            facts = {
                "kernel": np.repeat([names[at] for at in own], widths),
                "is_supervised": np.repeat(are_supervised[own], widths),
                "sign": np.concatenate([np.sign(self.eigenvalues[at]) for at in own]),
            }
            blocks = [features[at] for at in own]
            values = blocks[0] if len(own) == 1 else backend.xp.concat(blocks, axis=1)
            tables[view] = DenseTable(values, facts)
        return Views(tables)

    def report(self) -> Mapping[str, Any]:
        found = {"indefiniteness": self.indefiniteness, "rank": sum(map(len, self.eigenvalues))}
        return found | ({"landmarks": self.n_landmarks} if self.n_landmarks else {})

    def keeps_views_apart(self) -> bool:
        # With absent views, a row's features grow by how few it has.
        return not self.summed and self.bank.absence is None

    def swapping(self, x: Views, n_rows: int, weights: Floats, backend: Backend) -> OutputSwap | None:
        """The outputs are a sum over the kernels, so only those of the swapped views are made again."""
        if self.summed or self.lengths is not None or sum(map(len, self.eigenvalues)) != len(weights):
            return None
        duals = self.duals(weights)
        # Centring the rows of a kernel is the same as centring what it is multiplied by.
        is_centred = self.means is not None and self.n_landmarks is None
        scaled = (
            f * (one - is_centred * one.mean(axis=0)) for f, one in zip(self.factors, duals, strict=True)
        )
        by_map = [list(islice(scaled, len(fitted.labels()))) for _, fitted in self.bank.maps]
        swaps = [self.bank.swapping(at, x, n_rows, backend) for at in range(len(by_map))]

        def outputs(at: int, matrices: Iterable[Array]) -> Array:
            return sum(map(np.matmul, matrices, by_map[at]))

        @cache
        def usual(at: int) -> Array:
            return outputs(
                at, swaps[at](np.zeros(x[self.bank.maps[at][0]].shape[1], bool), np.arange(n_rows))
            )

        return lambda columns, donors: sum(
            outputs(at, swaps[at](columns[name], donors)) - usual(at)
            for at, (name, _) in enumerate(self.bank.maps)
            if columns[name].any()
        )

    def duals(self, weights: Floats) -> list[Floats]:
        """Return the factor on each of the `matrices` that gives the features times `weights`."""
        ends = np.cumsum([one.shape[1] for one in self.projections])
        return list(map(np.matmul, self.projections, np.split(weights, ends[:-1])))

    def matrices(self, x: Views, backend: Backend) -> Iterator[Array]:
        """Yield what each of the `projections` takes to features."""
        matrices = self._normalised(x, backend)
        return iter([sum(matrices)] * len(self.projections)) if self.summed else matrices

    def _normalised(self, x: Views, backend: Backend) -> Iterator[Array]:
        matrices = self.bank.matrices(x, backend)
        if self.means is not None:
            matrices = map(operator.sub, matrices, map(backend.asarray, self.means))
            if self.n_landmarks is None:
                matrices = (one - backend.xp.mean(one, axis=1, keepdims=True) for one in matrices)
        if self.lengths is None:
            return (matrix * float(factor) for matrix, factor in zip(matrices, self.factors, strict=True))
        parts = zip(matrices, self.bank.diagonals(x, backend), self.lengths, self.bank.names, strict=True)
        return (
            matrix / _lengths(diagonal, name, backend)[:, None] / backend.asarray(training)
            for matrix, diagonal, training, name in parts
        )


class OfKernels(Encoder):
    """An encoder that pools the eigenpairs of several kernels."""

    works_in_double: ClassVar[bool] = True

    kernels: list[Kernel] = slot(["rbf"])
    """Each is applied to every view that it takes. Pairwise views are used as they are, and `Sequences` that
    none takes get their usual kernels."""
    rank: PositiveInt | Literal["rows", "all"] = "all"
    """How many eigenpairs to keep, the largest in size first. `rows` is one for each training row."""
    cutoff: float = Field(default=1e-8, ge=1e-14, lt=1)
    """Eigenvalues smaller than this share of the largest are dropped."""

    @property
    def ignores_targets(self) -> bool:  # type: ignore[override]
        return all(
            one.ignores_targets or one.only_rescales for kernel in self.kernels for one in kernel.encoders
        )

    def takes(self, form: str) -> bool:
        return bool(unlisted_kernels(form)) or any(kernel.takes(form) for kernel in self.kernels)

    def select(self, forms: Forms) -> list[str]:
        return list(assign(self.kernels, {name: forms[name] for name in super().select(forms)}))

    def pinned(self, fitted: Map) -> Self:
        assert isinstance(fitted, Spectrum)
        return self.model_validate(dict(self) | {"kernels": list(fitted.chosen)}) if fitted.chosen else self

    def n_kernels(self, forms: Forms) -> int:
        return sum(kernel.n_matrices() for own in assign(self.kernels, forms).values() for kernel in own)

    def uncentred(self) -> Self:
        """Return the encoder for rows that are all alike, of whose kernels centring would leave nothing."""
        return self.model_copy(update={"normalize": "trace"})

    def most_kept(self, n_rows: int, n_kernels: int) -> int:
        return self.rank if isinstance(self.rank, int) else n_rows * (1 if self.rank == "rows" else n_kernels)

    def pool(
        self, bank: KernelBank, chosen: list[Kernel], spectra: list[Floats], factors: list[float], n_rows: int
    ) -> tuple[Spectrum, list[Ints]]:
        """Keep the largest eigenvalues of all the kernels, once each kernel is multiplied by its factor.

        Return the spectrum, as yet without projections, and the positions kept for each kernel.
        """
        pooled = np.concatenate([values * factor for values, factor in zip(spectra, factors, strict=True)])
        if not (sizes := np.abs(pooled)).any():
            raise DataError("Every kernel is zero on the training rows, so nothing tells them apart.")
        order = np.argsort(-sizes, kind="stable")[: self.most_kept(n_rows, len(spectra))]
        order = order[sizes[order] >= self.cutoff * sizes.max()]
        starts = np.cumsum([0, *map(len, spectra)])
        kept = [order[(order >= start) & (order < stop)] for start, stop in pairwise(starts)]
        eigenvalues = tuple(pooled[own] for own in kept)
        indefiniteness = sizes[pooled < 0].sum() / sizes.sum()
        settings = [kernel.settings() for kernel in chosen]
        fitted = Spectrum(bank, np.array(factors), eigenvalues, indefiniteness, settings)
        return fitted, [own - start for own, start in zip(kept, starts, strict=False)]


class KernelSpectrum(OfKernels):
    """Decompose each kernel, pool the eigenpairs, and emit eigenvector * sqrt(|eigenvalue|) for each."""

    name: ClassVar[str] = "kernel-spectrum"
    in_prose: ClassVar[str] = "an eigendecomposition of kernels among the rows, for each view"
    handles_absence: ClassVar[bool] = True
    cuts_kernels: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("rank", "kernels")

    normalize: Literal["trace", "variance", "cosine", "pairwise", "none"] = "trace"
    """`trace` scales a kernel to a mean absolute eigenvalue of 1. `variance` centres it first, so that a
    smooth kernel counts as much as a sharp one. `cosine` is K_ij / sqrt(K_ii K_jj).
    `pairwise` is `trace` for similarities and dissimilarities, which have units, and `none` for tables."""
    cutoff: Annotated[float, Field(ge=1e-14, lt=1)] | Literal["auto"] = "auto"  # type: ignore[assignment]
    """Eigenvalues smaller than this share of the largest are dropped. `auto` is 1e-8, and from 1,000 rows
    under `per-kernel` 1e-6. With so many rows and 1e-6 or more, NumPy decomposes in single precision."""
    extension: Literal["per-kernel", "summed"] = "per-kernel"
    """New rows are projected through each kernel, or through the pseudoinverse of the kernels' sum."""

    def work(self, n_rows: int, n_columns: int) -> float:
        n_kernels = max(1, sum(kernel.n_matrices() for kernel in self.kernels))
        return n_kernels * n_rows**2 * (2 * n_columns + 20 * n_rows)

    def encode_for_fold(self, x: Views, y: Target, seen: Ints, ctx: Context) -> Views | None:
        """Cut the fold's kernels from those among all the rows. Only the supervised ones are made again."""
        if not (names := self.select(x.forms)) or any(np.sum(~own[seen]) < 2 for own in x.absent.values()):
            return None
        with few_threads(len(x)):
            kernels = with_auto_scales(self.kernels, x) or self.kernels
            x = x.with_views(know_kernels(kernels, x.only(names), y, seen, ctx))
            return self.apply(x.take(seen), y.take(seen), ctx)[0].transform(x, ctx.backend)

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        usual = 1e-6 if len(x) >= SINGLE_FROM and self.extension == "per-kernel" else 1e-8
        settled = self.model_copy(update={"cutoff": usual}) if self.cutoff == "auto" else self
        with few_threads(len(x)):
            return settled._decompose(x, y, ctx)

    def _decompose(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, n_rows = ctx.backend, len(x)
        self._check_memory(n_rows, self.n_kernels(x.forms), backend)
        kernels = with_auto_scales(self.kernels, x)
        bank = KernelBank.fit(kernels or self.kernels, x, y, ctx)
        spectra, vectors, factors, lengths, means, total = [], [], [], [], [], 0
        with ctx.progress.task("kernels", len(bank.names)) as advance:
            matrices = bank.training_matrices(x, backend)
            for view, name, matrix in zip(bank.views, bank.names, matrices, strict=True):
                if self.normalize == "cosine":
                    length = _lengths(backend.xp.linalg.diagonal(matrix), name, backend)
                    matrix = matrix / length[:, None] / length
                    lengths.append(backend.to_numpy(length))
                elif self.normalize == "variance":
                    mean = backend.xp.mean(matrix, axis=0)
                    matrix = without_rounding(_centred(matrix, mean, backend.xp), matrix, backend.xp)
                    means.append(backend.to_numpy(mean))
                values, own = _eigh(matrix, float(self.cutoff), backend)
                spectra.append(backend.to_numpy(values))
                vectors.append(own)
                is_pairwise = x.forms[view] != "table"
                is_scaled = (
                    is_pairwise if self.normalize == "pairwise" else self.normalize in ("trace", "variance")
                )
                factors.append(trace_factor(spectra[-1], n_rows) if is_scaled else 1.0)
                if self.extension == "summed":
                    total += matrix if factors[-1] == 1 else matrix * factors[-1]
                advance()
        if means and not any(map(np.any, spectra)):
            return self.uncentred().fit(x, y, ctx)
        fitted, kept = self.pool(bank, kernels, spectra, factors, n_rows)
        # Each kernel's eigenvectors are let go as soon as its features are made.
        features = [
            _features(values, vectors.pop(0)[:, backend.asarray(own)], backend)
            for values, own in zip(fitted.eigenvalues, kept, strict=True)
        ]
        if self.extension == "summed":
            scaled = list(map(np.multiply, spectra, factors))
            together = self._divided(backend.xp.concat(features, axis=1), total, scaled, backend)
            projections = [together[:, slice(*ends)] for ends in pairwise(np.cumsum([0, *map(len, kept)]))]
        else:
            projections = [
                one / backend.xp.astype(backend.asarray(values), one.dtype)
                for one, values in zip(features, fitted.eigenvalues, strict=True)
            ]
        fitted = replace(fitted, lengths=tuple(lengths) or None, means=tuple(means) or None)
        fitted = replace(fitted, summed=self.extension == "summed")
        return fitted.with_projections(projections, backend), fitted.as_views(features, backend)

    def _divided(self, features: Array, total: Array, spectra: list[Floats], backend: Backend) -> Array:
        """Divide the features by the kernels' sum, whose eigenvalues under the cutoff would amplify noise.

        A ridge of that size tames them at a fifth of the cost of finding them, unless some are negative.
        """
        ridge = float(self.cutoff) * max(np.abs(values).max() for values in spectra)
        if sum(min(values.min(), 0) for values in spectra) > -ridge / 2:
            lower = backend.cholesky(with_ridge(total, ridge, backend))
            return backend.solve_triangular(lower, backend.solve_triangular(lower, features), True)
        values, vectors = backend.eigh(total)
        sizes = backend.xp.abs(values)
        kept = sizes > self.cutoff * backend.xp.max(sizes)
        values, vectors = values[kept], vectors[:, kept]
        return vectors @ (vectors.T @ features / values[:, None])

    def _check_memory(self, n_rows: int, n_kernels: int, backend: Backend) -> None:
        # The eigenvectors and LAPACK's workspace; later the features, their projections and a head's copies.
        squares = max(n_kernels + 6, 5 * min(self.most_kept(n_rows, n_kernels) / n_rows, n_kernels) + 3)
        require_square(n_rows, squares, f"The spectrum of {n_kernels} kernel(s)", backend.free_bytes())


@reusable
def _eigh(matrix: Array, cutoff: float, backend: Backend) -> tuple[Array, Array]:
    return backend.eigh(matrix, cutoff)


def trace_factor(eigenvalues: Floats, n_rows: int) -> float:
    """Return the factor that gives a kernel a mean absolute eigenvalue of 1."""
    return n_rows / (float(np.abs(eigenvalues).sum()) or n_rows)


def without_rounding(centred: Array, given: Array, xp: Any) -> Array:
    """Return a centred matrix, or zeros if the given one was constant, lest its rounding be scaled up."""
    return centred * bool(xp.linalg.vector_norm(centred) > 1e-12 * xp.linalg.vector_norm(given))


def _centred(matrix: Array, mean: Array, xp: Any) -> Array:
    centred = matrix - mean
    centred -= (mean - xp.mean(mean))[:, None]
    return centred


def probe(n_rows: int, backend: Backend) -> Array:
    """Return the vector that eigenvectors are turned towards, so that their signs agree across backends."""
    return backend.asarray(np.random.default_rng(0).standard_normal(n_rows))


def _features(values: Floats, vectors: Array, backend: Backend) -> Array:
    signs = np.where(
        backend.to_numpy(backend.xp.astype(probe(len(vectors), backend), vectors.dtype) @ vectors) < 0,
        -1.0,
        1.0,
    )
    vectors *= backend.xp.astype(backend.asarray(signs * np.sqrt(np.abs(values))), vectors.dtype)
    return vectors


def _lengths(diagonal: Array, kernel: str, backend: Backend) -> Array:
    if backend.xp.min(diagonal) <= 0:
        raise DataError(
            f"Cosine normalisation needs a positive diagonal, but the kernel {kernel!r} has "
            f"{float(backend.xp.min(diagonal)):.3g} on it. Normalise by the trace instead."
        )
    return backend.xp.sqrt(diagonal)
