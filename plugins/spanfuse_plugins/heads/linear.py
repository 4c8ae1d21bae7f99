"""A linear model over table views."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Calibration,
    Floats,
    Ints,
    LazyTable,
    LinearForm,
    Map,
    Scorer,
    Section,
    Table,
    Views,
    spectral_norm,
)
from spanfuse_plugins.figures import sections_for
from spanfuse_plugins.heads.kernel.dual_form import DualScorer
from spanfuse_plugins.threads import in_row_bands


@dataclass(frozen=True)
class LinearScorer(Scorer):
    weight_fields: ClassVar[tuple[str, ...]] = ("weights", "bias")

    weights: Mapping[str, Floats]
    """By view, each in its view's precision."""
    bias: Floats
    findings: Mapping[str, Any]

    @classmethod
    def over(cls, x: Views, weights: Floats, bias: Floats, backend: Backend, **findings: Any) -> Self:
        """From one matrix of weights for the views of `x` side by side."""
        by_view, start = {}, 0
        for name, view in x.items():
            precision = backend.to_numpy(x[name][:1].dense()).dtype
            by_view[name] = np.ascontiguousarray(weights[start : start + view.shape[1]], dtype=precision)
            start += view.shape[1]
        return cls(by_view, bias, findings)

    def scores(self, x: Views, backend: Backend) -> Array:
        return sum(self.terms(x, backend).values()) + backend.asarray(self.bias)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        xp = backend.xp

        def term(table: Table, weights: Array) -> Array:
            def product(rows: slice) -> Array:
                return xp.astype(table[rows].dense(), weights.dtype, copy=False) @ weights

            if isinstance(table, LazyTable):
                return xp.concat(in_row_bands(product, *table.shape, backend))
            return xp.astype(table.dense(), weights.dtype, copy=False) @ weights

        return {
            name: xp.astype(term(x[name], backend.asarray(stored)), xp.float64, copy=False)
            for name, stored in self.weights.items()
        }

    def bound(self, x: Views, backend: Backend) -> Bound:
        gain = spectral_norm(np.concatenate(list(self.weights.values())))
        reach = 1 + sum(np.linalg.norm(backend.to_numpy(x[name].dense()), axis=1) for name in self.weights)
        # Noise on each view's weights, stacked, has at most this many times the norm of one.
        stacked = np.sqrt(len(self.weights))
        return lambda shift, noise: (gain + stacked * noise) * shift + noise * reach

    def linear_form(self) -> LinearForm:
        return LinearForm(np.concatenate(list(self.weights.values()), dtype=np.float64))

    def behind(self, last: Map) -> Scorer | None:
        return DualScorer.of(last, self.weights, self.bias)

    def own_calibration(self) -> Calibration | None:
        return Calibration(temperature=1.0) if self.findings.get("is_classical_cox") else None

    def sections(self) -> list[Section]:
        return sections_for(self.findings)

    def report(self) -> Mapping[str, Any]:
        return self.findings


@dataclass(frozen=True)
class CalibratedScorer(LinearScorer):
    """One whose errors on unseen rows are known without folds."""

    calibration: Calibration

    def own_calibration(self) -> Calibration:
        return self.calibration


@dataclass(frozen=True)
class SpectralScorer(LinearScorer):
    """One that also learned a kernel on its columns."""

    theta: Floats | None
    """None if each output has a kernel of its own."""
    duals: Floats
    rows: Ints

    def linear_form(self) -> LinearForm:
        return replace(super().linear_form(), kernel_weights=self.theta, duals=self.duals, rows=self.rows)

    def without_rows(self) -> LinearScorer:
        """The signs of the duals are the rows' classes."""
        return LinearScorer(self.weights, self.bias, self.findings)


@dataclass(frozen=True)
class Exponential(Scorer):
    """Predictions from outputs on a log scale."""

    inner: Scorer

    @staticmethod
    def of(outputs: Array, xp: Any) -> Array:
        # Far beyond any count, and still finite when squared.
        return xp.exp(xp.clip(outputs, max=300.0))

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.of(self.inner.scores(x, backend), backend.xp)

    def linear_form(self) -> LinearForm | None:
        return self.inner.linear_form()

    def report(self) -> Mapping[str, Any]:
        return self.inner.report()


@dataclass(frozen=True)
class Shifted(Scorer):
    """Risks with the mean 0, from a fit under Cox's loss, which leaves their level open."""

    inner: Scorer
    shift: float

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.inner.scores(x, backend) + self.shift

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        return self.inner.terms(x, backend)

    def anchors(self) -> Mapping[str, Ints]:
        return self.inner.anchors()

    def report(self) -> Mapping[str, Any]:
        return self.inner.report()
