"""PATH: independent broad networks on sampled subspaces, each with a code of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from spanfuse.api import (
    Code,
    Codebook,
    Context,
    Encoded,
    Encoder,
    FittedSpec,
    Floats,
    Forms,
    Handover,
    Map,
    Pilot,
    Progress,
    Scorer,
    Spec,
    SpecError,
    Target,
    ViewRefusedError,
    Views,
    cluster_threads,
    in_batches,
    log_probabilities,
    slot,
    spread,
)
from spanfuse_plugins.ahse.flame import compatibility
from spanfuse_plugins.ahse.kinds import Pruner, Stopper
from spanfuse_plugins.ahse.subspaces import fused_subspaces, global_scores
from spanfuse_plugins.heads.blend import Blend
from spanfuse_plugins.heads.broad.readout import RidgeReadout, block_of
from spanfuse_plugins.heads.linear import LinearScorer

# Ridge scores for one-hot targets lie within this. Another kind of guide must not make one row outweigh all.
_GUIDE_SCORES = (-1.0, 2.0)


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
    """A member with its code."""

    network: FittedSpec
    mixer: Floats
    """From its outputs to class scores."""
    held_out: Floats | None
    """Class scores."""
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
    n_jobs: int | None = None
    """How many members train at once without a cluster; -1 is all cores. The model does not depend on it."""

    @field_validator("n_jobs")
    @classmethod
    def _not_zero(cls, n_jobs: int | None) -> int | None:
        if n_jobs == 0:
            raise ValueError("should be a number of jobs, or -1 for all cores")
        return n_jobs

    def check_views(self, forms: Forms) -> None:
        for name, form in forms.items():
            if form != "table":
                raise ViewRefusedError(
                    f"The head 'parallel' cannot take the view {name!r}, which is a {form}. It takes: table.",
                    form,
                )
        super().check_views({"X": "table"})

    def check_earlier(self, earlier: Sequence[str]) -> None:
        if self.guide not in (None, "previous", *earlier):
            raise SpecError(
                f"The head 'parallel' names the guide {self.guide!r}, which is not a member before it. "
                f"Those are: {', '.join(earlier) or 'none'}. Set `guide` to null to do without."
            )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        guide = self._guide(ctx)
        size = (
            min(guide.width, x.shape[1])
            if guide and guide.width
            else max(1, round(self.subspace * x.shape[1]))
        )
        size = size if self.sampling else x.shape[1]
        plain, emphasis = (y, 1.0) if y.code is None else self._one_hot(y, guide)
        members: list[Coded] = []
        losses: list[float] = []
        for at, wood in enumerate(self._woods(Encoded(x, plain), size, ctx), 1):
            members.append(self._coded(wood, members, plain, emphasis, ctx.child(f"code {at}")))
            training = partial(in_batches, self._scorer(members, plain, {}).scores, x, ctx.backend)
            loss = (
                self.stop.loss(plain, training, partial(self._held_out, members, plain))
                if self.stop
                else None
            )
            losses += [] if loss is None else [loss]
            if self.stop and losses and self.stop.is_done(losses):
                break
        kept = members[: int(np.argmin(losses)) + 1] if losses else members
        findings = {"subspace": size, "guided": guide is not None, "losses": losses}
        return self._scorer(kept, y, findings | {"woods": [member.findings for member in kept]})

    def _guide(self, ctx: Context) -> Handover | None:
        if self.guide is None:
            return None
        return ctx.earlier.get(self.guide) or next(reversed(list(ctx.earlier.values())), None)

    def _one_hot(self, y: Target, guide: Handover | None) -> tuple[Target, float]:
        """One-hot targets times Eq. 18's factors over their mean, and that mean."""
        assert y.code is not None
        plain = y.recoded(Code(np.eye(len(y.code.matrix))))
        if guide is None or not self.confidence:
            return plain, 1.0
        factors = np.exp(
            -log_probabilities(guide.scores.clip(*_GUIDE_SCORES), 1 / self.sharpness)[
                np.arange(len(y)), y.labels
            ]
        )
        return replace(plain, values=plain.values * (factors / factors.mean())[:, None]), float(
            factors.mean()
        )

    def _woods(self, table: Encoded, size: int, ctx: Context) -> Iterator[Wood]:
        """The members in order, trained a wave at a time so that few are wasted when the rounds end early."""
        import joblib

        scores = global_scores(table.x.table(ctx.backend).facts, self.sampling or "uniform")
        # Workers may be other processes, which can take neither a terminal nor every earlier member.
        quiet = replace(ctx, progress=Progress(), earlier={})
        train, n_remote = partial(self._wood, table, scores, size, quiet), cluster_threads()
        jobs = [(f"member {at + 1}",) for at in range(self.rounds)]
        with joblib.parallel_config(prefer="threads"):
            wave, run = n_remote or joblib.effective_n_jobs(self.n_jobs), joblib.Parallel(self.n_jobs)
        for start in range(0, self.rounds, wave):
            with ctx.progress.task(f"member {start + 1}"):
                own = jobs[start : start + wave]
                woods = spread(train, own) if n_remote else run(joblib.delayed(train)(*job) for job in own)
            yield from woods

    def _wood(self, table: Encoded, scores: Floats, size: int, ctx: Context, name: str) -> Wood:
        ctx = ctx.child(name)
        layers = fused_subspaces(table, scores, size, self.sparsify, ctx).encoded(
            self.nodes, ctx.child("nodes")
        )
        if self.member is not None:
            return self._other_wood(self.member, layers, ctx)
        point = self.regress(layers.x, block_of(layers.x, layers.y.weight), layers.y, ctx).point
        readout = LinearScorer.over(layers.x, point.weights, point.bias, ctx.backend, ridge=point.penalty)
        held_out = layers.y.held_out
        return Wood(
            layers.maps, readout, in_batches(readout.scores, held_out.x, ctx.backend) if held_out else None
        )

    def _other_wood(self, member: Spec, layers: Encoded, ctx: Context) -> Wood:
        y, code = layers.y, layers.y.code
        if code is not None:
            # The one-hot targets carry Eq. 18's factors.
            y = replace(y, weight=y.weight * y.values.max(axis=1))
            code = self.pool.design_for(y, ctx.child("code"), lambda: None) if self.pool else code
            y = y.recoded(code)
        fitted = member.model_copy(update={"calibrate": False}).fit(layers.x, y, ctx.child("member"))
        unseen = in_batches(fitted.scores, y.held_out.x, ctx.backend) if y.held_out else None
        return Wood(layers.maps, fitted, unseen, code)

    def _coded(self, wood: Wood, earlier: list[Coded], y: Target, emphasis: float, ctx: Context) -> Coded:
        findings = dict(wood.readout.report())
        if y.code is None:
            return Coded(
                FittedSpec(wood.maps, wood.readout), np.eye(y.values.shape[1]), wood.held_out, findings
            )
        truth = y.held_out and y.held_out.y
        pilot = None
        if truth and truth.labels is not None and wood.held_out is not None:
            pilot = Pilot(wood.held_out, truth.labels, truth.weight)
        code = wood.code or (self.pool.design_for(y, ctx, lambda: pilot) if self.pool else y.code)
        is_raw = self.combine == "sum"
        encoder = code.matrix * (emphasis if is_raw else 1)
        unit = 1.0 if is_raw else len(code.matrix) / np.sum(code.matrix**2)
        burnt, class_scores = code.matrix, None
        findings |= {"length": code.matrix.shape[1], "distance": float(code.distances().min())}
        if truth and pilot:
            outputs = pilot.scores if wood.code else pilot.scores @ encoder
            if self.prune is not None:
                before = sum(
                    (one.held_out for one in earlier if one.held_out is not None),
                    np.zeros((len(truth), len(encoder))),
                )
                burnt = code.matrix * self.prune.keep(unit * code.matrix, outputs, before, truth)
            class_scores = outputs @ (unit * burnt).T
            findings |= {
                "burnt": int(np.sum(~burnt.any(axis=0))),
                "burnt_columns": np.flatnonzero(~burnt.any(axis=0)).tolist(),
                "ltsc_before": compatibility(outputs, code.matrix, pilot.labels),
                "ltsc": compatibility(outputs, burnt, pilot.labels),
            }
        if not isinstance(wood.readout, LinearScorer):
            return Coded(FittedSpec(wood.maps, wood.readout), unit * burnt.T, class_scores, findings)
        weights = {name: (part @ encoder).astype(part.dtype) for name, part in wood.readout.weights.items()}
        readout = LinearScorer(weights, wood.readout.bias @ encoder, {})
        return Coded(FittedSpec(wood.maps, readout), unit * burnt.T, class_scores, findings)

    def _share(self, members: list[Coded], y: Target) -> float:
        return 1.0 if self.combine == "sum" and y.code is not None else 1 / len(members)

    def _held_out(self, members: list[Coded], y: Target) -> Floats:
        total: Floats = np.sum([one.held_out for one in members if one.held_out is not None], axis=0)
        return self._share(members, y) * total

    def _scorer(self, members: list[Coded], y: Target, findings: dict[str, Any]) -> Blend:
        outer = self._share(members, y) * (np.eye(y.values.shape[1]) if y.code is None else y.code.encoding)
        named = {f"member {at}": member for at, member in enumerate(members, 1)}
        networks = {name: member.network for name, member in named.items()}
        return Blend(networks, {name: member.mixer @ outer for name, member in named.items()}, findings)
