"""ASKF's representation: the pooled eigenpairs of several kernels, definite or not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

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
    Target,
    Views,
    slot,
)
from spanfuse_plugins.kernels.bank import KernelBank, assign, require_square
from spanfuse_plugins.kernels.precomputed import Precomputed
from spanfuse_plugins.kernels.scales import with_chosen_scales
from spanfuse_plugins.solvers.ridge.primal import with_ridge


@dataclass(frozen=True)
class Spectrum(Map):
    bank: KernelBank
    factors: Floats
    """What each kernel is multiplied by."""
    lengths: tuple[Floats, ...] | None
    """Under cosine normalisation, the root of each kernel's diagonal on the training rows."""
    eigenvalues: tuple[Floats, ...]
    """Of each normalised kernel, those that were kept."""
    projections: tuple[Floats, ...]
    """For each kernel, what takes a row of it (or of the sum of all) to its features."""
    summed: bool
    indefiniteness: float
    chosen: Sequence[Mapping[str, Any]] = field(default=(), kw_only=True)
    """The kernels as in a spec, if any of their scales were chosen."""

    def transform(self, x: Views, backend: Backend) -> Views:
        matrices = self._normalised(x, backend)
        if self.summed:
            matrices = iter([sum(matrices)] * len(self.projections))
        pairs = zip(matrices, self.projections, strict=True)
        return self.as_views([matrix @ backend.asarray(projection) for matrix, projection in pairs], backend)

    def as_views(self, features: list[Array], backend: Backend) -> Views:
        """One table for each view, from the features of each kernel."""
        views, names, tables = self.bank.views, self.bank.names, {}
        for view in dict.fromkeys(views):
            own = [at for at, name in enumerate(views) if name == view]
            facts = {
                "kernel": np.concatenate([np.full(len(self.eigenvalues[at]), names[at]) for at in own]),
                "sign": np.concatenate([np.sign(self.eigenvalues[at]) for at in own]),
            }
            blocks = [features[at] for at in own]
            tables[view] = DenseTable(
                blocks[0] if len(own) == 1 else backend.xp.concat(blocks, axis=1), facts
            )
        return Views(tables)

    def report(self) -> Mapping[str, Any]:
        return {"indefiniteness": self.indefiniteness, "rank": sum(map(len, self.eigenvalues))}

    def _normalised(self, x: Views, backend: Backend) -> Iterator[Array]:
        matrices = self.bank.matrices(x, backend)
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
    """Each is applied to every view that it takes. Pairwise views are used as they are."""
    rank: PositiveInt | Literal["rows", "all"] = "all"
    """How many eigenpairs to keep, the largest in size first. `rows` is one for each training row."""
    cutoff: float = Field(default=1e-8, ge=1e-14, lt=1)
    """Eigenvalues smaller than this share of the largest are dropped."""

    def takes(self, form: str) -> bool:
        return form in Precomputed.accepts or any(kernel.takes(form) for kernel in self.kernels)

    def select(self, forms: Forms) -> list[str]:
        return list(assign(self.kernels, {name: forms[name] for name in super().select(forms)}))

    def pinned(self, fitted: Map) -> Self:
        assert isinstance(fitted, Spectrum)
        return self.model_validate(dict(self) | {"kernels": list(fitted.chosen)}) if fitted.chosen else self

    def n_kernels(self, forms: Forms) -> int:
        return sum(kernel.n_matrices() for own in assign(self.kernels, forms).values() for kernel in own)

    def most_kept(self, n_rows: int, n_kernels: int) -> int:
        return self.rank if isinstance(self.rank, int) else n_rows * (1 if self.rank == "rows" else n_kernels)

    def kept(self, spectra: list[Floats], n_rows: int) -> list[Ints]:
        """For each spectrum, the positions of its values among the largest of all, in falling size."""
        sizes = np.abs(np.concatenate(spectra))
        if not sizes.any():
            raise DataError("Every kernel is zero on the training rows, so nothing tells them apart.")
        order = np.argsort(-sizes, kind="stable")[: self.most_kept(n_rows, len(spectra))]
        order = order[sizes[order] >= self.cutoff * sizes.max()]
        ends = np.cumsum([len(values) for values in spectra])
        return [
            order[(order >= end - len(values)) & (order < end)] - (end - len(values))
            for values, end in zip(spectra, ends, strict=True)
        ]


class KernelSpectrum(OfKernels):
    """Decompose each kernel, pool the eigenpairs, and emit eigenvector * sqrt(|eigenvalue|) for each."""

    name: ClassVar[str] = "kernel-spectrum"
    handles_absence: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("rank", "kernels")

    normalize: Literal["trace", "cosine", "pairwise", "none"] = "trace"
    """`trace` scales a kernel to a mean absolute eigenvalue of 1; `cosine` is K_ij / sqrt(K_ii K_jj).
    `pairwise` is `trace` for similarities and dissimilarities, which have units, and `none` for tables."""
    extension: Literal["per-kernel", "summed"] = "per-kernel"
    """New rows are projected through each kernel, or through the pseudoinverse of the kernels' sum."""

    def work(self, n_rows: int, n_columns: int) -> float:
        return (
            max(1, sum(kernel.n_matrices() for kernel in self.kernels))
            * n_rows**2
            * (2 * n_columns + 20 * n_rows)
        )

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, n_rows = ctx.backend, len(x)
        self._check_memory(n_rows, self.n_kernels(x.forms), backend)
        kernels = with_chosen_scales(self.kernels, x, y, ctx)
        bank = KernelBank.fit(kernels or self.kernels, x, ctx)
        spectra, factors, lengths, total = [], [], [], 0
        with ctx.progress.task("kernels", len(bank.names)) as advance:
            for view, name, matrix in zip(
                bank.views, bank.names, bank.training_matrices(x, backend), strict=True
            ):
                if self.normalize == "cosine":
                    length = _lengths(backend.xp.linalg.diagonal(matrix), name, backend)
                    matrix = matrix / length[:, None] / length
                    lengths.append(backend.to_numpy(length))
                values, vectors = backend.eigh(matrix, self.cutoff)
                values = backend.to_numpy(values)
                size = float(np.abs(values).sum())
                is_pairwise = x.forms[view] in Precomputed.accepts
                is_scaled = self.normalize == "trace" or (self.normalize == "pairwise" and is_pairwise)
                factors.append(n_rows / size if is_scaled and size else 1.0)
                spectra.append((values * factors[-1], vectors))
                if self.extension == "summed":
                    total += matrix if factors[-1] == 1 else matrix * factors[-1]
                advance()
        pooled, eigenvalues, features = [values for values, _ in spectra], [], []
        for kept in self.kept(pooled, n_rows):
            values, vectors = spectra.pop(0)
            eigenvalues.append(values[kept])
            features.append(
                _features(values[kept], backend.xp.take(vectors, backend.asarray(kept), axis=1), backend)
            )
        if self.extension == "summed":
            together = self._divided(backend.xp.concat(features, axis=1), total, pooled, backend)
            ends = np.cumsum([0, *map(len, eigenvalues)])
            projections = [together[:, start:stop] for start, stop in pairwise(ends)]
        else:
            projections = [
                block / backend.asarray(values) for block, values in zip(features, eigenvalues, strict=True)
            ]
        fitted = Spectrum(
            bank,
            np.array(factors),
            tuple(lengths) or None,
            tuple(eigenvalues),
            tuple(np.ascontiguousarray(backend.to_numpy(projection)) for projection in projections),
            self.extension == "summed",
            indefiniteness(pooled),
            chosen=[kernel.settings() for kernel in kernels],
        )
        return fitted, fitted.as_views(features, backend)

    def _divided(self, features: Array, total: Array, spectra: list[Floats], backend: Backend) -> Array:
        """By the kernels' sum. Its eigenvalues under the cutoff would amplify noise.

        A ridge of that size tames them at a fifth of the cost of finding them, unless some are negative.
        """
        ridge = self.cutoff * max(np.abs(values).max() for values in spectra)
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


def indefiniteness(spectra: list[Floats]) -> float:
    pooled = np.concatenate(spectra)
    return float(np.abs(pooled[pooled < 0]).sum() / np.abs(pooled).sum())


def probe(n_rows: int, backend: Backend) -> Array:
    """Eigenvectors are turned towards this, so that their arbitrary signs agree across backends."""
    return backend.asarray(np.random.default_rng(0).standard_normal(n_rows))


def _features(values: Floats, vectors: Array, backend: Backend) -> Array:
    signs = np.where(backend.to_numpy(probe(len(vectors), backend) @ vectors) < 0, -1.0, 1.0)
    return vectors * backend.asarray(signs * np.sqrt(np.abs(values)))


def _lengths(diagonal: Array, kernel: str, backend: Backend) -> Array:
    if backend.xp.min(diagonal) <= 0:
        raise DataError(
            f"Cosine normalisation needs a positive diagonal, but the kernel {kernel!r} has "
            f"{float(backend.xp.min(diagonal)):.3g} on it. Normalise by the trace instead."
        )
    return backend.xp.sqrt(diagonal)
