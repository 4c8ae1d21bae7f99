"""ASKF's representation from landmarks, for more rows than a whole kernel allows.

With C the rows against the landmarks and W the landmarks against themselves, a kernel is about C W^+ C'.
If W = U D U', that is L S L' with L = C U |D|^-1/2 and the signs S of D, whose eigenpairs follow from L' L.
Keeping the signs is what makes this right for an indefinite kernel.
"""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Ints, Map, Target, Views, require_memory
from spanfuse_plugins.encoders import landmarks
from spanfuse_plugins.encoders.kernel_spectrum import OfKernels, probe, trace_factor, without_rounding
from spanfuse_plugins.encoders.tables import drawn_rows
from spanfuse_plugins.kernels.bank import KernelBank
from spanfuse_plugins.kernels.scales import with_auto_scales

_FEWEST_LANDMARKS, _MOST_LANDMARKS, _USUAL_FEATURES = 300, 2000, 3000
_SCALE_ROWS, _CHUNK_ROWS = 5000, 1024
_SINGLE_PRECISION_FROM = 2e7


class Nystrom(OfKernels):
    """`kernel-spectrum` from the kernels against a few landmarks, in memory and time linear in the rows."""

    name: ClassVar[str] = "nystrom"
    sizing: ClassVar[tuple[str, ...]] = ("landmarks",)

    landmarks: PositiveInt | Literal["auto"] = "auto"
    """The most landmarks. `auto` is 3,000 over the number of kernels, from 300 to 2,000."""
    sampling: Literal["k-means", "uniform"] = "k-means"
    """Whether they are the centres of clusters, or rows drawn at random."""
    normalize: Literal["trace", "variance", "none"] = "trace"
    """`trace` scales a kernel to a mean absolute eigenvalue of 1, and `variance` centres it first."""
    precision: Literal["auto", "single", "double"] = "auto"
    """Of the training rows' features. `auto` is single from 20 million values."""

    def takes_landmarks(self) -> bool:
        return True

    def work(self, n_rows: int, n_columns: int) -> float:
        n_kernels = sum(kernel.n_matrices() for kernel in self.kernels)
        count = min(n_rows, self._count(n_kernels))
        return n_kernels * count * (n_rows * (2 * n_columns + 8 * count) + 20 * count**2)

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, xp, n_rows, n_kernels = ctx.backend, ctx.backend.xp, len(x), self.n_kernels(x.forms)
        count = min(self._count(n_kernels), len(landmarks.candidates(x)))
        n_values = n_rows * count * n_kernels
        is_large = n_values >= _SINGLE_PRECISION_FROM
        is_single = is_large if self.precision == "auto" else self.precision == "single"
        require_memory(
            n_values * (1 if is_single else 2) + (3 * n_kernels + 6) * count**2,
            f"The spectrum of {n_kernels} kernel(s) on {n_rows:,} rows and {count:,} landmarks",
            "Lower `landmarks`.",
            backend.free_bytes(),
        )
        pick = landmarks.k_means if self.sampling == "k-means" else landmarks.uniform
        marks = pick(x, count, ctx.child("landmarks"))
        sample = drawn_rows(n_rows, max(count, _SCALE_ROWS), ctx.child("rows").rng())
        kernels = with_auto_scales(self.kernels, x)
        bank = KernelBank.fit(kernels or self.kernels, x.take(sample), y.take(sample), ctx, marks)
        dtype = xp.float32 if is_single else xp.float64
        parts = [
            _Approximation(matrix, n_rows, self.cutoff, dtype, backend)
            for matrix in bank.training_matrices(marks, backend)
        ]
        starts = range(0, n_rows, _CHUNK_ROWS)
        with ctx.progress.task("kernels", len(starts)) as advance:
            for start in starts:
                matrices = bank.training_matrices(x[start : start + _CHUNK_ROWS], backend, are_own=False)
                for part, matrix in zip(parts, matrices, strict=True):
                    part.add(matrix, start)
                advance()
        means = tuple(part.centre() for part in parts) if self.normalize == "variance" else None
        spectra = [part.decompose() for part in parts]
        if means and not any(map(np.any, spectra)):
            return self.uncentred().fit(x, y, ctx)
        factors = [1.0 if self.normalize == "none" else trace_factor(values, n_rows) for values in spectra]
        fitted, kept = self.pool(bank, kernels, spectra, factors, n_rows)
        projections, features = zip(*map(_Approximation.project, parts, kept, factors), strict=True)
        fitted = replace(fitted.with_projections(projections, backend), n_landmarks=len(marks), means=means)
        return fitted, fitted.as_views(list(features), backend)

    def _count(self, n_kernels: int) -> int:
        if self.landmarks != "auto":
            return self.landmarks
        return min(_MOST_LANDMARKS, max(_FEWEST_LANDMARKS, _USUAL_FEATURES // max(1, n_kernels)))


class _Approximation:
    """One kernel's L, filled a chunk of rows at a time."""

    def __init__(
        self, among_landmarks: Array, n_rows: int, cutoff: float, dtype: Any, backend: Backend
    ) -> None:
        xp, self.backend = backend.xp, backend
        values, vectors = backend.eigh(among_landmarks, cutoff)
        values = backend.to_numpy(values)
        kept = np.flatnonzero(np.abs(values) > cutoff * np.abs(values).max())
        self.signs: Floats = np.sign(values[kept])
        self.whitening = vectors[:, kept] / backend.asarray(np.sqrt(np.abs(values[kept])))
        self.rows = xp.empty((n_rows, len(kept)), dtype=dtype, device=vectors.device)
        self.gram: Array = 0.0
        self.probed: Array = 0.0
        self.sums: Array = 0.0
        self._probe = probe(n_rows, backend)

    def add(self, against_landmarks: Array, start: int) -> None:
        rows, place = against_landmarks @ self.whitening, slice(start, start + len(against_landmarks))
        self.rows[place] = rows
        self.gram += self.backend.gram(rows.T)
        self.probed += self._probe[place] @ rows
        self.sums += self.backend.xp.sum(against_landmarks, axis=0)

    def centre(self) -> Floats:
        """Take the column means off L, and return those of the kernel against the landmarks."""
        xp, n_rows = self.backend.xp, len(self.rows)
        mean = self.sums @ self.whitening / n_rows
        self.rows -= xp.astype(mean, self.rows.dtype)
        self.gram = without_rounding(self.gram - n_rows * mean[:, None] * mean, self.gram, xp)
        self.probed -= xp.sum(self._probe) * mean
        return self.backend.to_numpy(self.sums / n_rows)

    def decompose(self) -> Floats:
        """Return the eigenvalues of L S L'.

        `axes` then takes L to the eigenvectors, times the roots of their eigenvalues' sizes.
        """
        backend, xp = self.backend, self.backend.xp
        squares, self.axes = backend.eigh(self.gram) if len(self.signs) else (self.probed, self.gram)
        if np.all(self.signs > 0):
            return backend.to_numpy(squares).clip(min=0)
        kept = squares > 1e-14 * squares[-1]
        axes, lengths = self.axes[:, kept], xp.sqrt(squares[kept])
        values, turn = backend.eigh(((axes * lengths).T * backend.asarray(self.signs)) @ (axes * lengths))
        self.axes = (axes / lengths) @ (turn * xp.sqrt(xp.abs(values)))
        return backend.to_numpy(values)

    def project(self, kept: Ints, factor: float) -> tuple[Array, Array]:
        """Return the projection on the kept eigenpairs, and the training rows' features, in L's memory."""
        backend, rotation = self.backend, self.axes[:, kept] * factor**0.5
        rotation *= backend.asarray(np.where(backend.to_numpy(self.probed @ rotation) < 0, -1.0, 1.0))
        projection = self.whitening @ rotation / factor
        rotation = backend.xp.astype(rotation, self.rows.dtype)
        for start in range(0, len(self.rows), _CHUNK_ROWS):
            chunk = self.rows[start : start + _CHUNK_ROWS]
            chunk[:, : len(kept)] = chunk @ rotation
        return projection, self.rows[:, : len(kept)]
