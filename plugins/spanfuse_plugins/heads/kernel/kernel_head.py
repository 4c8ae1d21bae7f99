"""What the heads on one weighted sum of kernels share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Context,
    Floats,
    Fold,
    Forms,
    Head,
    Kernel,
    Objects,
    Proximity,
    Scorer,
    Solution,
    Target,
    ViewRefusedError,
    Views,
    slot,
)
from spanfuse_plugins.encoders.entries import is_short_and_wide
from spanfuse_plugins.kernels.bank import KernelBank, assign, require_square
from spanfuse_plugins.kernels.scales import each_setting
from spanfuse_plugins.kernels.terms import Term, cut, definite_shift, evident_weights, shifted, unit
from spanfuse_plugins.threads import one_thread

# An exponential, and the solver's visits to it.
_WORK_PER_ENTRY = 500


@dataclass(frozen=True)
class KernelScorer(Scorer):
    weight_fields: ClassVar[tuple[str, ...]] = ("coefficients", "bias")

    bank: KernelBank
    factors: Floats
    """Each kernel's weight in the mean."""
    coefficients: Floats
    bias: Floats
    findings: Mapping[str, Any]

    def scores(self, x: Views, backend: Backend) -> Array:
        return sum(self.terms(x, backend).values()) + backend.asarray(self.bias)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        coefficients, terms = backend.asarray(self.coefficients), dict.fromkeys(self.bank.views, 0.0)
        matrices = self.bank.matrices(x, backend)
        for view, factor, matrix in zip(self.bank.views, self.factors, matrices, strict=True):
            terms[view] = terms[view] + float(factor) * (matrix @ coefficients)
        return terms

    def report(self) -> Mapping[str, Any]:
        return self.findings


class Duals(NamedTuple):
    """The scores are the kernel times the coefficients, plus the bias."""

    coefficients: Floats
    bias: Floats
    solution: Solution[Any]
    findings: Mapping[str, Any]


class KernelHead(Head):
    needs_definite: ClassVar[bool] = False
    handles_absence: ClassVar[bool] = True
    works_in_double: ClassVar[bool] = True
    acts_only: ClassVar[dict[str, Any]] = {
        "kernel.scale": (
            "as a number in a head, which does not search it",
            lambda self, _: getattr(self.kernel, "scale", None) != "auto",
        ),
    }

    kernel: Kernel = slot("rbf")
    """For every view that it takes. A pairwise view is scaled to a mean self-similarity of 1, like RBF."""
    weights: Literal["equal", "evidence"] = "equal"
    """Of the kernels in their mean. `evidence` takes those with the highest marginal likelihood."""

    @abstractmethod
    def solved(self, kernel: Floats, y: Target, ctx: Context, before: tuple[Self, Duals] | None) -> Duals:
        """`before` is the fit of other settings to the same kernel and rows."""

    def work(self, n_rows: int, n_columns: int) -> float:
        return n_rows**2 * (2 * n_columns + _WORK_PER_ENTRY)

    def check_views(self, forms: Forms) -> None:
        for name in forms.keys() - assign([self.kernel], forms).keys():
            if self.kernel.views is None:
                raise ViewRefusedError(
                    f"The head {self.name!r} with the kernel {self.kernel.name!r} cannot take the "
                    f"view {name!r}, which is a {forms[name]}.",
                    forms[name],
                )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        with _threads_for(x):
            return self._fitted(x, y, ctx)

    def _fitted(self, x: Views, y: Target, ctx: Context) -> Scorer:
        backend = ctx.backend
        require_square(len(y), 4, free=backend.free_bytes())
        bank = KernelBank.fit([self.kernel], x, y, ctx)
        views, weights = bank.views, np.ones(len(bank.views))
        terms: Iterable[Term] = self._terms(x, views, bank.training_matrices(x, backend), backend)
        if self.weights == "evidence":
            require_square(len(y), 3 + len(views), free=backend.free_bytes())
            terms = list(terms)
            weights = evident_weights(terms, np.arange(len(y)), y, ctx)
        factors, variances, mean, shift = [], [], 0, 0.0
        for weight, term in zip(weights, terms, strict=True):
            factors.append(float(weight) / term.size / len(views))
            mean += term.matrix * factors[-1]
            shift += term.shift * factors[-1]
            if self.weights == "evidence":
                variances.append(abs(factors[-1] * _variance(term.matrix, backend.xp)))
        duals = self.solved(shifted(backend.to_numpy(mean), shift), y, ctx, None)
        findings = dict(duals.findings)
        if variances:
            shares = np.array(variances) / (sum(variances) or 1)
            findings["view_weights"] = {view: shares[np.equal(views, view)].sum() for view in views}
        coefficients = np.ascontiguousarray(duals.coefficients)
        return KernelScorer(bank, np.array(factors), coefficients, duals.bias, findings)

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """Each kernel once for all the folds that are cut from the same rows, and fits along a path on it."""
        with _threads_for(folds[0].cut[0] if folds[0].cut else folds[0].x) if folds else nullcontext():
            return cls._swept(variants, folds, ctx)

    @classmethod
    def _swept(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        scores: list[list[Floats]] = [[] for _ in variants]
        kernels = [head.kernel for head in variants]
        if any(kernel.encoders for kernel in kernels):
            folds = [replace(fold, cut=None) for fold in folds]
        for batch in [folds] if all(fold.cut for fold in folds) else [[fold] for fold in folds]:
            sides = [batch[0].cut[0]] if batch[0].cut else [batch[0].x, batch[0].unseen]
            settings = each_setting(kernels, sides, batch[0].y, replace(ctx, rough=len(sides) == 1))
            for kernel, views, (matrices, *unseen) in settings:
                own = [at for at, other in enumerate(kernels) if other == kernel]
                for weights in dict.fromkeys(variants[at].weights for at in own):
                    path = {at: variants[at] for at in own if variants[at].weights == weights}
                    terms = list(next(iter(path.values()))._terms(sides[0], views, matrices, ctx.backend))
                    for fold in batch:
                        found = cls._along(list(path.values()), terms, unseen[0] if unseen else [], fold, ctx)
                        for at, one in zip(path, found, strict=True):
                            scores[at].append(one)
        return scores

    def size(self, matrix: Array, xp: Any) -> float:
        """What a table's kernel is divided by."""
        return 1.0

    def _terms(
        self, x: Views, views: Sequence[str], matrices: Iterable[Array], backend: Backend
    ) -> Iterator[Term]:
        xp, needs_definite = backend.xp, self.needs_definite or self.weights == "evidence"
        for view, matrix in zip(views, matrices, strict=True):
            if isinstance(x[view], Proximity | Objects):
                yield Term(matrix, unit(matrix, xp), definite_shift(matrix, xp) if needs_definite else 0.0)
            else:
                yield Term(matrix, self.size(matrix, xp))

    @classmethod
    def _along(
        cls, path: Sequence[Self], terms: Sequence[Term], unseen: Sequence[Array], fold: Fold, ctx: Context
    ) -> Iterator[Floats]:
        """The scores of one fold under heads that share their kernels and the way to weigh them."""
        backend, rows = ctx.backend, fold.cut[1] if fold.cut else np.arange(len(fold.y))
        weights = evident_weights(terms, rows, fold.y, ctx) if path[0].weights == "evidence" else 1
        factors = (weights / np.array([term.size for term in terms]) / len(terms)).tolist()

        def mean(matrices: Sequence[Array]) -> Array:
            pairs = zip(matrices, factors, strict=True)
            return matrices[0] if factors == [1] else sum(matrix * factor for matrix, factor in pairs)

        whole = mean([term.matrix for term in terms])
        if fold.cut:
            kernel, new = cut(whole, rows, rows, backend), cut(whole, fold.cut[2], rows, backend)
        else:
            kernel, new = backend.to_numpy(whole), backend.to_numpy(mean(unseen))
        kernel, before = shifted(kernel, float(np.dot(factors, [term.shift for term in terms]))), None
        for head in path:
            duals = head.solved(kernel, fold.y, ctx, before)
            before = head, duals
            yield new @ duals.coefficients + duals.bias


def _threads_for(x: Views) -> AbstractContextManager[object]:
    return one_thread() if is_short_and_wide(x) else nullcontext()


def _variance(matrix: Array, xp: Any) -> float:
    return float(xp.mean(xp.linalg.diagonal(matrix)) - xp.mean(matrix))
