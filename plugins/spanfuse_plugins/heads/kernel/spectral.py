"""What the two ASKF heads share: features read as a spectrum, and a linear model over them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Backend, DataError, Floats, Target, Views, require_memory
from spanfuse_plugins.heads.linear import SpectralScorer

_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Eigenpairs:
    """Each column that is not zero, read as eigenvector * sqrt(|eigenvalue|). Any features can be read so."""

    features: Floats
    """A copy, which a head may overwrite. It is in single precision if all the views are."""
    sizes: Floats
    """|eigenvalue|: the columns' squared lengths."""
    facts: Mapping[str, NDArray[Any]]
    used: NDArray[np.bool_]
    widths: Mapping[str, int]
    views: list[str]
    """Those that the columns came from, which an encoder may since have pooled into one."""

    @classmethod
    def of(cls, x: Views, backend: Backend) -> "Eigenpairs":
        n_rows, width = x.shape
        table = x[:1].table(backend)
        dtype = backend.to_numpy(table.dense()).dtype
        require_memory(
            n_rows * width * dtype.itemsize / 8,
            f"A table of {n_rows:,} rows of {width:,} features",
            "Use fewer rows, landmarks or nodes.",
        )
        features = np.empty((n_rows, width), dtype)
        for start in range(0, n_rows, _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            some = x if n_rows <= _CHUNK_ROWS else x[rows]
            np.concatenate([backend.to_numpy(some[name].dense()) for name in some.forms], 1, features[rows])
        sizes = np.einsum("ij,ij->j", features, features, dtype=np.float64)
        if not np.isfinite(sizes.sum()):
            raise DataError("The squares of the features overflow. Standardise them first.")
        used = sizes > 1e-30 * sizes.max()
        if not used.any():
            raise DataError("Every feature is zero on the training rows, so nothing tells them apart.")
        views, kernels = table.facts["view"], table.facts.get("kernel", table.facts["view"])
        facts = {
            "view": views[used],
            "kernel": np.where(kernels == "", views, kernels)[used],
            "sign": np.where(table.facts.get("sign", np.ones(width)) < 0, -1.0, 1.0)[used],
        }
        widths = {name: view.shape[1] for name, view in x.items()}
        origins = list(dict.fromkeys(views.tolist()))
        return cls(features if used.all() else features[:, used], sizes[used], facts, used, widths, origins)

    def rescale(self) -> float:
        """Give the `features` a mean self-similarity of 1, so that C means the same behind any encoder.

        Return the factor. The `sizes` stay as they were.
        """
        scale = float(np.sqrt(len(self.features) / self.sizes.sum()))
        np.multiply(self.features, scale, out=self.features)
        return scale

    def by_view(self, weights: Floats) -> dict[str, Floats]:
        """Spread the weights of the used columns over all those of each view."""
        everywhere = np.zeros((len(self.used), weights.shape[1]))
        everywhere[self.used] = weights
        parts = np.split(everywhere, np.cumsum(list(self.widths.values()))[:-1])
        return dict(zip(self.widths, parts, strict=True))

    def scorer(
        self,
        weights: Floats,
        bias: Floats,
        theta: Floats,
        duals: Floats,
        y: Target,
        findings: Mapping[str, Any],
    ) -> SpectralScorer:
        """`theta` is the learned factor on each eigenvalue, or a row of those for each of several kernels.

        The learned eigenvalues' shares by view and kernel go into the report.
        """
        factors, spectrum = np.zeros(len(self.used)), np.atleast_2d(theta).sum(axis=0) * self.sizes
        factors[self.used] = np.atleast_2d(theta)[0]
        shares = spectrum / (spectrum.sum() or 1)
        names = {"view": self.views, "kernel": dict.fromkeys(self.facts["kernel"].tolist())}
        weights_by = {
            f"{fact}_weights": {name: float(shares[self.facts[fact] == name].sum()) for name in names[fact]}
            for fact in names
        }
        given, spectra = self.facts["sign"] * self.sizes / self.sizes.sum(), {}
        for name in self.views:
            own = np.flatnonzero(self.facts["view"] == name)
            own = own[np.argsort(-self.sizes[own], kind="stable")]
            spectra[name] = {"before": given[own], "after": shares[own]}
        findings = {**findings, **weights_by, "spectrum": spectra}
        one_kernel = factors if len(np.atleast_2d(theta)) == 1 else None
        named = self.by_view(weights)
        return SpectralScorer(named, bias, findings, one_kernel, np.ascontiguousarray(duals), y.positions())
