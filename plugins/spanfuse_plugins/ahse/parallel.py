"""PATH: independent broad networks on sampled subspaces, each with a code of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NegativeInt, PositiveInt

from spanfuse.api import (
    CLASSIFICATION,
    Array,
    Backend,
    Bound,
    Code,
    Codebook,
    Context,
    DenseTable,
    Encoded,
    Encoder,
    FittedSpec,
    Floats,
    Forms,
    HeldOut,
    Ints,
    Map,
    Progress,
    Scorer,
    Spec,
    SpecError,
    Target,
    Views,
    chained,
    cluster_threads,
    in_batches,
    log_probabilities,
    slot,
    spread,
)
from spanfuse_plugins.ahse.flame import compatibility
from spanfuse_plugins.ahse.kinds import Pruner, Stopper
from spanfuse_plugins.encoders.tables import Columns
from spanfuse_plugins.heads.blend import Blend
from spanfuse_plugins.heads.broad.readout import RidgeReadout, block_of
from spanfuse_plugins.heads.linear import LinearScorer

# Ridge scores for one-hot targets lie within this. Another kind of guide must not make one row outweigh all.
_GUIDE_SCORES = (-1.0, 2.0)
_WITHOUT_CODES = {"confidence": False, "pool": None, "prune": None, "combine": "mean"}


@dataclass(frozen=True)
class Wood:
    """One member, solved for one-hot targets. By Proposition 1, any code is a product with that solution."""

    maps: tuple[Map, ...]
    readout: Scorer
    held_out: Floats | None
    """Its outputs for the held-out rows."""
    code: Code | None = None
    """What it learned in place of one-hot targets, if it is no ridge regression."""


@dataclass(frozen=True)
class Coded:
    """A member, once it has its code."""

    network: FittedSpec
    mixer: Floats
    """The matrix that takes its outputs to class scores."""
    held_out: Floats | None
    """Its class scores for the held-out rows."""
    findings: dict[str, Any]


class Parallel(RidgeReadout):
    """PATH: the average of broad networks (WOODs), each on a sampled subspace and with its own code.

    Regression has no codes, and so ignores `confidence`, `pool` and `prune`.
    """

    name: ClassVar[str] = "parallel"
    search_space: ClassVar = {"rounds": {"low": 1, "high": 4}}
    acts_only: ClassVar[dict[str, Any]] = {
        "subspace": ("with a `sampling`", lambda self, _: self.sampling),
        "sharpness": (
            "on classes, with `confidence` and a `guide`",
            lambda self, use: use.task.has_classes and self.confidence and self.guide,
        ),
        "ridge, solver": ("without a `member`", lambda self, _: self.member is None),
    }

    rounds: PositiveInt = 2
    """The most members."""
    guide: str | None = "previous"
    """The member of the fusion head around this one whose final width and scores are used.

    `previous` is the one just before, if there is one."""
    subspace: float = Field(default=0.5, gt=0, le=1)
    """The share of the columns in a primary subspace, if no guide gives a width."""
    sampling: Literal["proportional", "softmax", "uniform"] | None = "proportional"
    """How primary columns are drawn (SS): by importance over redundancy, by its softmax, or evenly.

    Switched off, every member sees all the columns as one subspace."""
    sparsify: Encoder | None = slot("sparse-map")
    """The feature nodes of the primary and of the auxiliary subspace (ES)."""
    nodes: Encoder | None = slot("enhance")
    """The enhancement nodes on their fusion (EP)."""
    member: Spec | None = None
    """A spec to fit on those nodes in place of the ridge regression. It learns the member's code itself, and
    `confidence` then weights the rows."""
    confidence: bool = True
    """Whether a row's target grows as the guide's confidence in it falls (CS)."""
    sharpness: float = Field(default=1.5, gt=0, le=2)
    """A factor on the guide's scores in Eq. 18, which has 1. Beyond 2, targets can favour the wrong class."""
    pool: Codebook | None = slot("dense")
    """Designs each member's code, which is decoded by inner product. Without one, it is one-hot."""
    prune: Pruner | None = slot("flame")
    """Drops harmful columns from each code, if there are held-out rows."""
    combine: Literal["mean", "sum"] = "mean"
    """The members' mean, at the scale of one-hot targets, or as in the paper their raw sum."""
    stop: Stopper | None = slot("plateau")
    """Ends the rounds early, and keeps the best."""
    n_jobs: PositiveInt | NegativeInt | None = None
    """How many members train at once without a cluster; -1 is all cores. The model does not depend on it."""

    def check_views(self, forms: Forms) -> None:
        """The head itself reads the views, which must be tables. Its member sees only the nodes."""
        RidgeReadout.check_views(self.model_copy(update={"member": None}), forms)
        super().check_views({"X": "table"})

    def check_earlier(self, earlier: Sequence[str]) -> None:
        if self.guide not in (None, "previous", *earlier):
            raise SpecError(
                f"The head 'parallel' names the guide {self.guide!r}, which is not a member before it. "
                f"Those are: {', '.join(earlier) or 'none'}. Set `guide` to null to do without."
            )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        head = self.model_copy(update=_WITHOUT_CODES) if y.code is None else self
        return head._fit_members(x, y, ctx)

    def _fit_members(self, x: Views, y: Target, ctx: Context) -> Scorer:
        previous = next(reversed(list(ctx.earlier.values())), None)
        guide, n_columns = ctx.earlier.get(self.guide, previous) if self.guide else None, x.shape[1]
        size = (guide and guide.width) or max(1, round(self.subspace * n_columns))
        size = min(size, n_columns) if self.sampling else n_columns
        plain, emphasis = y.one_hot(), 1.0
        if guide and self.confidence:
            plain, emphasis = self._emphasise(plain, guide.scores)
        members: list[Coded] = []
        losses: list[float] = []
        for at, wood in enumerate(self._train_woods(Encoded(x, plain), size, ctx), 1):
            members.append(self._give_code(wood, members, plain, emphasis, ctx.child(f"code {at}")))
            training = partial(in_batches, self._blend(members, plain, {}).scores, x, ctx.backend)
            held_out = partial(_sum_held_out, members, self._share(members))
            if self.stop and (loss := self.stop.loss(plain, training, held_out)) is not None:
                losses.append(loss)
                if self.stop.is_done(losses):
                    break
        kept = members[: int(np.argmin(losses)) + 1] if losses else members
        findings = {"subspace": size, "guided": guide is not None, "losses": losses}
        return self._blend(kept, y, findings | {"woods": [member.findings for member in kept]})

    def _emphasise(self, y: Target, guide_scores: Floats) -> tuple[Target, float]:
        """Return the one-hot targets times Eq. 18's factors over their mean, and that mean."""
        logs = log_probabilities(guide_scores.clip(*_GUIDE_SCORES), 1 / self.sharpness)
        factors = np.exp(-logs[np.arange(len(y)), y.labels])
        return replace(y, values=y.values * (factors / factors.mean())[:, None]), float(factors.mean())

    def _train_woods(self, table: Encoded, size: int, ctx: Context) -> Iterator[Wood]:
        """Yield the members in order. They train a wave at a time, so that ending early wastes few."""
        import joblib

        scores = global_scores(table.x.table(ctx.backend).facts, self.sampling or "uniform")
        # Workers may be other processes, which can take neither a terminal nor every earlier member.
        quiet = replace(ctx, progress=Progress(), earlier={})
        train, n_remote = partial(self._train_wood, table, scores, size, quiet), cluster_threads()
        jobs = [(f"member {at + 1}",) for at in range(self.rounds)]
        with joblib.parallel_config(prefer="threads"):
            wave, run = n_remote or joblib.effective_n_jobs(self.n_jobs), joblib.Parallel(self.n_jobs)
        for start in range(0, self.rounds, wave):
            with ctx.progress.task(f"member {start + 1}"):
                own = jobs[start : start + wave]
                woods = spread(train, own) if n_remote else run(joblib.delayed(train)(*job) for job in own)
            yield from woods

    def _train_wood(self, table: Encoded, scores: Floats, size: int, ctx: Context, name: str) -> Wood:
        ctx, code = ctx.child(name), None
        features = fuse_subspaces(table, scores, size, self.sparsify, ctx)
        nodes = features.encoded(self.nodes, ctx.child("nodes"))
        x, y = nodes.x, nodes.y
        readout: Scorer
        if self.member is None:
            point = self.regress(x, block_of(x, y.weight), y, ctx).point
            readout = LinearScorer.over(x, point.weights, point.bias, ctx.backend, ridge=point.penalty)
        else:
            # The one-hot targets carry Eq. 18's factors.
            y = replace(y, weight=y.weight * y.values.max(axis=1)) if self.confidence else y
            code = self.pool.design_for(y, ctx.child("code"), lambda: None) if self.pool else y.code
            readout = self.member.uncalibrated().fit(x, y.recoded(code), ctx.child("member"))
        held_out = in_batches(readout.scores, y.held_out.x, ctx.backend) if y.held_out else None
        return Wood(nodes.maps, readout, held_out, code)

    def _give_code(self, wood: Wood, earlier: list[Coded], y: Target, emphasis: float, ctx: Context) -> Coded:
        """Design the member's code, prune it on the held-out rows, and fold it into a linear readout."""
        findings, readout, truth = dict(wood.readout.report()), wood.readout, y.held_out and y.held_out.y
        if y.code is None:
            return Coded(FittedSpec(wood.maps, readout), y.encoding, wood.held_out, findings)
        pilot = CLASSIFICATION.pilot(wood.held_out, truth) if truth and wood.held_out is not None else None
        code = wood.code or (self.pool.design_for(y, ctx, lambda: pilot) if self.pool else y.code)
        is_raw = self.combine == "sum"
        encoder = code.matrix * (emphasis if is_raw else 1)
        unit = 1.0 if is_raw else len(code.matrix) / np.sum(code.matrix**2)
        burnt, class_scores = code.matrix, None
        findings |= {"length": code.matrix.shape[1], "distance": float(code.distances().min())}
        if truth and pilot:
            outputs = pilot.scores if wood.code else pilot.scores @ encoder
            if self.prune is not None:
                before = _sum_held_out(earlier, 1.0) + np.zeros((len(truth), len(encoder)))
                burnt = code.matrix * self.prune.keep(unit * code.matrix, outputs, before, truth)
            class_scores = outputs @ (unit * burnt).T
            findings |= {
                "burnt": int(np.sum(~burnt.any(axis=0))),
                "burnt_columns": np.flatnonzero(~burnt.any(axis=0)).tolist(),
                "ltsc_before": compatibility(outputs, code.matrix, pilot.labels),
                "ltsc": compatibility(outputs, burnt, pilot.labels),
            }
        if isinstance(readout, LinearScorer):
            weights = {name: (part @ encoder).astype(part.dtype) for name, part in readout.weights.items()}
            readout = LinearScorer(weights, readout.bias @ encoder, {})
        return Coded(FittedSpec(wood.maps, readout), unit * burnt.T, class_scores, findings)

    def _share(self, members: list[Coded]) -> float:
        return 1.0 if self.combine == "sum" else 1 / len(members)

    def _blend(self, members: list[Coded], y: Target, findings: dict[str, Any]) -> Blend:
        named = {f"member {at}": member for at, member in enumerate(members, 1)}
        mixers = {name: member.mixer @ (self._share(members) * y.encoding) for name, member in named.items()}
        return Blend({name: member.network for name, member in named.items()}, mixers, findings)


def _sum_held_out(members: list[Coded], share: float) -> Floats:
    total: Floats = np.sum([one.held_out for one in members if one.held_out is not None], axis=0)
    return share * total


def global_scores(facts: Mapping[str, NDArray[Any]], sampling: str) -> Floats:
    """Return each column's chance of being drawn (GS). Without `feature-priority` before, all are equal."""
    n_columns = len(facts["view"])
    if sampling == "uniform" or "importance" not in facts or not facts["importance"].any():
        return np.full(n_columns, 1 / n_columns)
    ratios = facts["importance"] / np.maximum(facts.get("redundancy", 1.0), 1e-12)
    scores: Floats = np.exp(ratios - ratios.max()) if sampling == "softmax" else ratios
    return scores / float(scores.sum())


def sample_columns(scores: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw `size` columns without replacement, those of score 0 last. Return them, and the rest."""
    # Racing exponential clocks is the same as drawing one by one in proportion to the scores.
    order = np.argsort(rng.exponential(size=len(scores)) / np.maximum(scores, 1e-200))
    return np.sort(order[:size]), np.sort(order[size:])


@dataclass(frozen=True)
class Fused(Map):
    """The weighted sum of several chains of maps. A narrower one adds to the leading columns."""

    chains: tuple[tuple[Map, ...], ...]
    shares: tuple[float, ...]

    def transform(self, x: Views, backend: Backend) -> Views:
        return self.add_up([_trace(chain, x, backend)[-1] for chain in self.chains], backend)

    def add_up(self, ends: list[Views], backend: Backend) -> Views:
        xp, width = backend.xp, max(end.shape[1] for end in ends)
        total: Array = 0.0
        for share, end in zip(self.shares, ends, strict=True):
            values = end.table(backend).dense()
            padding = xp.zeros((len(end), width - end.shape[1]), dtype=values.dtype, device=values.device)
            total = total + share * xp.concat([values, padding], axis=1)
        return Views(X=DenseTable(total))

    def bound(self, x: Views, backend: Backend) -> Bound:
        bounds = []
        for share, chain in zip(self.shares, self.chains, strict=True):
            inputs = zip(chain, _trace(chain[:-1], x, backend), strict=True)
            bounds.append((share, chained(*(fitted.bound(rows, backend) for fitted, rows in inputs))))
        return lambda shift, noise: sum((share * bound(shift, noise) for share, bound in bounds), 0 * shift)


def _trace(chain: tuple[Map, ...], x: Views, backend: Backend) -> list[Views]:
    """Return the rows before the chain, and after each of its maps."""
    return list(accumulate(chain, lambda rows, fitted: fitted.transform(rows, backend), initial=x))


def fuse_subspaces(table: Encoded, scores: Floats, size: int, nodes: Encoder | None, ctx: Context) -> Encoded:
    """Draw the primary columns, fit `nodes` to them and to the rest, and add the two by their scores."""
    primary, auxiliary = sample_columns(scores, size, ctx.child("columns").rng())
    sides = {"primary": primary, "auxiliary": auxiliary} if len(auxiliary) else {"primary": primary}
    branches = [
        table.mapped(Columns("X", columns), ctx.backend).encoded(nodes, ctx.child(name))
        for name, columns in sides.items()
    ]
    shares = tuple(float(scores[side].sum()) for side in sides.values())
    fused = Fused(tuple(branch.maps for branch in branches), shares)
    y = table.y
    if y.held_out is not None:
        unseen = [branch.y.held_out.x for branch in branches if branch.y.held_out]
        y = replace(y, held_out=HeldOut(fused.add_up(unseen, ctx.backend), y.held_out.y))
    return Encoded(fused.add_up([branch.x for branch in branches], ctx.backend), y, (fused,))
