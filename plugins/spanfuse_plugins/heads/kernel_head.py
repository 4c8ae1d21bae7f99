"""What the heads on one weighted sum of kernels share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat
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
    Ints,
    Kernel,
    Proximity,
    Scorer,
    Solution,
    SpecError,
    Target,
    Views,
    slot,
)
from spanfuse_plugins.kernels.bank import KernelBank, assign, require_square
from spanfuse_plugins.kernels.distance import DistanceKernel
from spanfuse_plugins.kernels.evidence import Evidence, kernel_weights

# An exponential, and the solver's visits to it.
_WORK_PER_ENTRY = 500
_EVIDENCE_ROWS = 1200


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
        for view, factor, matrix in zip(
            self.bank.views, self.factors, self.bank.matrices(x, backend), strict=True
        ):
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
                raise SpecError(
                    f"The head {self.name!r} with the kernel {self.kernel.name!r} cannot take the "
                    f"view {name!r}, which is a {forms[name]}."
                )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        backend = ctx.backend
        require_square(len(y), 4, free=backend.free_bytes())
        bank = KernelBank.fit([self.kernel], x, ctx)
        parts: Any = (
            self._part(matrix, isinstance(x[view], Proximity), backend)
            for view, matrix in zip(bank.views, bank.training_matrices(x, backend), strict=True)
        )
        weights = np.ones(len(bank.views))
        if self.weights == "evidence":
            require_square(len(y), 3 + len(weights), free=backend.free_bytes())
            parts = list(parts)
            weights = self._weights(parts, np.arange(len(y)), y, ctx)
        factors, variances, mean, shift = [], [], 0, 0.0
        for weight, part in zip(weights / len(weights), parts, strict=True):
            factors.append(float(weight) / part.size)
            mean += part.matrix * factors[-1]
            shift += part.shift * factors[-1]
            variances.append(factors[-1] * _variance(part.matrix, backend.xp))
        duals = self.solved(_shifted(backend.to_numpy(mean), shift), y, ctx, None)
        findings = dict(duals.findings)
        if self.weights == "evidence":
            shares = np.abs(variances) / (np.abs(variances).sum() or 1)
            findings["view_weights"] = {view: shares[np.equal(bank.views, view)].sum() for view in bank.views}
        coefficients = np.ascontiguousarray(duals.coefficients)
        return KernelScorer(bank, np.array(factors), coefficients, duals.bias, findings)

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """Distances once for all scales, each kernel once for all folds, and each fit from the one before."""
        scores: list[list[Floats]] = [[] for _ in variants]
        for batch in [folds] if all(fold.cut for fold in folds) else [[fold] for fold in folds]:
            for positions, views, matrices, unseen in _kernels(variants, batch[0], ctx):
                parts = [
                    variants[positions[0]]._part(matrix, isinstance(batch[0].x[view], Proximity), ctx.backend)
                    for view, matrix in zip(views, matrices, strict=True)
                ]
                for fold in batch:
                    for _, run in groupby(positions, lambda at: variants[at].weights):
                        heads = {at: variants[at] for at in run}
                        for at, found in _along_path(heads, parts, unseen, fold, ctx):
                            scores[at].append(found)
        return scores

    def _part(self, matrix: Array, is_pairwise: bool, backend: Backend) -> "_Part":
        if not is_pairwise:
            return _Part(matrix, self.size(matrix, backend.xp), 0.0)
        shift = 0.0
        if self.needs_definite or self.weights == "evidence":
            # Twice what would just do, since a nearly singular matrix blows up its negative directions.
            shift = max(-2 * float(backend.xp.min(backend.xp.linalg.eigvalsh(matrix))), 0.0)
        return _Part(matrix, unit(matrix, backend.xp), shift)

    def size(self, matrix: Array, xp: Any) -> float:
        """What a table's kernel is divided by."""
        return 1.0

    def _weights(self, parts: "Sequence[_Part]", rows: Ints, y: Target, ctx: Context) -> Floats:
        """`y` is that of the parts' `rows`."""
        is_learned = self.weights == "evidence" and len(parts) > 1
        blocks = Evidence.blocks(y, _EVIDENCE_ROWS, ctx.child("evidence").rng()) if is_learned else []
        if not blocks:
            return np.ones(len(parts))
        stacks = [
            np.array(
                [_shifted(_cut(one.matrix, own, own, ctx.backend), one.shift) / one.size for one in parts]
            )
            for own in (rows[block.rows] for block in blocks)
        ]
        return kernel_weights(blocks, stacks)


class _Part(NamedTuple):
    matrix: Array
    size: float
    shift: float
    """What its diagonal is raised by to make it definite."""


def unit(matrix: Array, xp: Any) -> float:
    """The mean self-similarity, less any offset that all entries share, which the bias takes up."""
    diagonal = xp.linalg.diagonal(matrix)
    if xp.max(xp.abs(diagonal - 1)) <= 1e-5:
        return 1.0
    offset = float(np.clip(0, float(xp.min(matrix)), float(xp.max(matrix))))
    return float(xp.mean(xp.abs(diagonal - offset))) or 1.0


def _variance(matrix: Array, xp: Any) -> float:
    return float(xp.mean(xp.linalg.diagonal(matrix)) - xp.mean(matrix))


def _shifted(matrix: Floats, shift: float) -> Floats:
    return matrix + shift * np.eye(len(matrix)) if shift else matrix


def _cut(matrix: Array, rows: Ints, columns: Ints, backend: Backend) -> Floats:
    xp = backend.xp
    block = xp.take(xp.take(matrix, backend.asarray(rows), axis=0), backend.asarray(columns), axis=1)
    return backend.to_numpy(block)


def _along_path(
    heads: Mapping[int, KernelHead], parts: Sequence[_Part], unseen: Sequence[Array], fold: Fold, ctx: Context
) -> Iterator[tuple[int, Floats]]:
    """The scores of one fold under heads that share their kernels and the way to weigh them."""
    backend, rows = ctx.backend, fold.cut[1] if fold.cut else np.arange(len(fold.y))
    weights = next(iter(heads.values()))._weights(parts, rows, fold.y, ctx) / len(parts)
    factors = [float(weight) / part.size for weight, part in zip(weights, parts, strict=True)]

    def mean(matrices: Sequence[Array]) -> Array:
        if factors == [1]:
            return matrices[0]
        return sum(matrix * factor for matrix, factor in zip(matrices, factors, strict=True))

    whole = mean([part.matrix for part in parts])
    if fold.cut:
        kernel, new = _cut(whole, rows, rows, backend), _cut(whole, fold.cut[2], rows, backend)
    else:
        kernel, new = backend.to_numpy(whole), backend.to_numpy(mean(unseen))
    kernel, before = _shifted(kernel, float(np.dot(factors, [part.shift for part in parts]))), None
    for at, head in heads.items():
        duals = head.solved(kernel, fold.y, ctx, before)
        before = head, duals
        yield at, new @ duals.coefficients + duals.bias


def _kernels(
    heads: Sequence[KernelHead], fold: Fold, ctx: Context
) -> Iterator[tuple[list[int], list[str], list[Array], list[Array]]]:
    """For each kernel setting: the heads that have it, and its matrices' views, training and unseen rows.

    Of a fold that was cut from all the rows, the training rows are all the rows, and there are no others.
    """
    x, backend = fold.cut[0] if fold.cut else fold.x, ctx.backend
    keys = [(_unscaled(head.kernel), head.weights) for head in heads]
    for first in sorted({keys.index(key) for key in keys}):
        family = [at for at, key in enumerate(keys) if key == keys[first]]
        kernels = [heads[at].kernel for at in family]
        distinct = [kernel for at, kernel in enumerate(kernels) if kernels.index(kernel) == at]
        joined = distinct[0]
        if len(distinct) > 1:
            joined = joined.model_copy(update={"scale": [dict(kernel)["scale"][0] for kernel in distinct]})
        bank = KernelBank.fit([joined], x, ctx)
        require_square(
            len(x), 4 + len(bank.maps) + len(bank.views) / len(distinct), free=backend.free_bytes()
        )
        sides = [
            _by_scale(bank, side, len(distinct), backend) for side in ([x] if fold.cut else [x, fold.unseen])
        ]
        views = bank.views if len(distinct) == 1 else [name for name, _ in bank.maps]
        for kernel, (training, *unseen) in zip(distinct, zip(*sides, strict=False), strict=False):
            positions = [at for at in family if heads[at].kernel == kernel]
            yield positions, views, training, unseen[0] if unseen else []


def _unscaled(kernel: Kernel) -> Kernel:
    """Equal for kernels that come from the same distances."""
    has_one_scale = isinstance(kernel, DistanceKernel) and len(kernel.scale) == 1
    return kernel.model_copy(update={"scale": []}) if has_one_scale else kernel


def _by_scale(bank: KernelBank, x: Views, n_scales: int, backend: Backend) -> Iterator[list[Array]]:
    if n_scales == 1:
        return iter([list(bank.training_matrices(x, backend))])
    streams = [
        fitted.matrices(x[name], backend)
        if len(fitted.labels()) > 1
        else repeat(next(fitted.matrices(x[name], backend)))
        for name, fitted in bank.maps
    ]
    return map(list, zip(*streams, strict=False))
