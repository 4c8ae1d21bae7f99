"""The head `signature`: its settings, its choice of a size and a ridge, and its calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spanfuse.api import (
    CLASSIFICATION,
    Calibration,
    Canvas,
    Context,
    CrossValidation,
    DataError,
    Floats,
    Forms,
    Head,
    OneOrMore,
    PointScore,
    Section,
    Spec,
    SpecError,
    Target,
    Trials,
    ViewRefusedError,
    Views,
    in_batches,
    require_memory,
    slot,
)
from spanfuse_plugins.figures import Reports, pair_panels
from spanfuse_plugins.heads.signature.pupil import Pupil, rank_columns

_FOLDS, _RIDGES, _MOST_IF_AUTO = 3, (1.0, 0.1, 0.01), 30


class _Choice(NamedTuple):
    size: int
    ridge: float


@dataclass(frozen=True)
class SignatureScorer(PointScore):
    calibration: Calibration | None
    findings: Mapping[str, Any]

    def own_calibration(self) -> Calibration | None:
        return self.calibration

    def sections(self) -> list[Section]:
        return [_SIZES] if "scores_by_size" in self.findings else []

    def report(self) -> Mapping[str, Any]:
        return self.findings


class Signature(Head):
    """A score of a few columns' ranks, which forward selection fits to a larger model's predictions.

    Learning from those in place of the noisy outcome is the preconditioning of Paul, Bair, Hastie and
    Tibshirani.
    """

    name: ClassVar[str] = "signature"
    in_prose: ClassVar[str] = (
        "forward selection of the predictors' ranks under a ridge penalty, fitted to a larger model's "
        "predictions (Paul, Bair, Hastie and Tibshirani, Preconditioning for feature selection and "
        "regression in high-dimensional problems, 2008)"
    )
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    handles_absence: ClassVar[bool] = True

    size: PositiveInt | Literal["auto"] = 10
    """The most columns, with those in `include`. `auto` takes the fewest, up to 30, whose loss on inner folds
    is within a standard error of the best."""
    teacher: Spec = slot({"extends": "askf", "head": {"C": 1, "p": "inf"}})
    """The model whose predictions are imitated. It sees all the views. The default is kernel ridge
    regression, since a teacher that fits the rows closely would only repeat their noisy outcomes."""
    include: OneOrMore[str] | None = None
    """Columns that must be in it, each as its name, as `view:name`, or as the name of a whole view."""
    ridge: PositiveFloat | Literal["auto"] = "auto"
    """The penalty on the squared weights, for each row. `auto` is the largest of 1, 0.1 and 0.01 whose loss
    is within a standard error of the best."""
    knots: int = Field(default=6, ge=2)
    """The most values at which a column's points are listed."""

    def check_views(self, forms: Forms) -> None:
        if "table" not in forms.values():
            name, form = next(iter(forms.items()))
            raise ViewRefusedError(
                f"The head 'signature' needs a table, and the view {name!r} is a {form}.", form
            )
        self.teacher.check_views(forms)

    def fit(self, x: Views, y: Target, ctx: Context) -> SignatureScorer:
        tables = _tables(x)
        require_memory(3 * len(y) * tables.shape[1], "A signature's table of ranks", "Use fewer columns.")
        if (
            y.sites is not None
            and y.values.any()
            and np.allclose(y.centre_within_sites(y.values), 0, atol=1e-9 * y.values.std())
        ):
            raise DataError("The target is the same within each site, so it cannot be told from the sites.")
        names, forced, sizes = self._list_columns(tables)
        ridges = _RIDGES if self.ridge == "auto" else (self.ridge,)
        choices = [_Choice(size, ridge) for size in sizes for ridge in ridges]
        wanted = choices if self.size == "auto" else choices[-len(ridges) :]
        plain = replace(y.one_hot(), held_out=None)
        trials = _SignatureTrials(self, x, plain, forced, ctx)
        choice, slope, calibration, findings = wanted[0], 1.0, None, dict[str, Any]()
        centre, units = np.average(plain.values, 0, y.weight), y.task.value_scale(plain)[1]
        if trials:
            found, taught = trials.scores(choices), trials.score_teacher()
            truth, unseen = trials.truth, dict(zip(choices, found, strict=True))
            slopes = {one: _fit_slope(own, truth) for one, own in unseen.items()}
            unseen = {one: centre + slopes[one][0] * units * own for one, own in unseen.items()}
            choice = wanted[_first_within_error([unseen[one] for one in wanted], truth)]
            slope, fitted_slope = slopes[choice]
            calibration = _calibrate(unseen[choice], truth, 1 - fitted_slope / slope)
            by_size = [_score(unseen[_Choice(size, choice.ridge)], truth) for size in sizes]
            findings = {"sizes": sizes, "scores_by_size": by_size, "teacher_score": _score(taught, truth)}
        pupil = trials.pupils[-1]
        chosen = pupil.select(*choice)
        fitted, to_scores = pupil.fit(chosen, choice.ridge), slope * units[:, None] * y.encoding
        return SignatureScorer(
            pupil.describe(chosen, choice.ridge, names),
            fitted.weights @ to_scores,
            fitted.bias @ to_scores + centre @ y.encoding,
            # Under another code, the spec calibrates what it decodes.
            calibration if np.array_equal(y.values, plain.values) else None,
            {"signature": [names[at] for at in chosen], "ridge": choice.ridge, **findings},
        )

    def _list_columns(self, x: Views) -> tuple[list[str], list[int], list[int]]:
        """Return the columns' names, the places of those to include, and the possible numbers of columns."""
        columns: list[tuple[str, str, str]] = []
        for view in x.forms:
            facts, width = x[view].facts, x[view].shape[1]
            shown = map(str, facts.get("name", facts.get("label", range(width))))
            for at, name in enumerate(shown):
                source = (
                    name.partition(" = ")[0] if "is_category" in facts and facts["is_category"][at] else name
                )
                columns.append((view, name, str(facts["label"][at]) if "label" in facts else source))
        forced: dict[int, None] = {}
        for wanted in self.include or ():
            found = [
                at for at, (view, _, own) in enumerate(columns) if wanted in (view, own, f"{view}:{own}")
            ]
            if not found:
                raise SpecError(f"head.include: {wanted!r} is no table, and no column of one.")
            forced |= dict.fromkeys(found)
        # The categories of a column count as one.
        n_forced = len({columns[at][::2] for at in forced})
        size = _MOST_IF_AUTO + n_forced if self.size == "auto" else self.size
        if size < n_forced:
            raise SpecError(f"head.include names {n_forced} columns, and head.size is {size}. Raise it.")
        most = min(size + len(forced) - n_forced, len(columns))
        names = [name if len(x.forms) == 1 else f"{view}:{name}" for view, name, _ in columns]
        return names, list(forced), list(range(max(len(forced), 1), most + 1))


class _SignatureTrials(Trials[_Choice]):
    """Scores signatures on folds. Each fold, and last all the rows, has its own teacher and pupil."""

    def __init__(self, head: Signature, x: Views, y: Target, forced: Sequence[int], ctx: Context) -> None:
        # The folds have a fixed seed, as a spec's own have.
        super().__init__(y, _FOLDS, replace(ctx, seed=0))
        every, self._tables = np.arange(len(y)), _tables(x)
        training = [*(seen for seen, _ in self.splits), every]
        teachers = CrossValidation(x, y, [(seen, every) for seen in training], ctx.child("teacher"))
        self._taught = np.split(teachers.scores([head.teacher])[0], len(training))
        ranks = rank_columns(self._tables, ctx.backend)
        self.pupils = [
            Pupil(self._tables, ranks, y, seen, scores, forced, head.knots, self.ctx)
            for seen, scores in zip(training, self._taught, strict=True)
        ]

    def score_teacher(self) -> Floats:
        """Return the teachers' scores of the rows in `truth`."""
        return np.concatenate([own[new] for own, (_, new) in zip(self._taught, self.splits, strict=False)])

    def score_fold(self, candidates: Sequence[_Choice], at: int) -> list[Floats]:
        pupil, unseen, backend = self.pupils[at], self._tables.take(self.splits[at][1]), self.ctx.backend
        found = {}
        for ridge in {one.ridge for one in candidates}:
            order = pupil.select(max(candidates).size, ridge)
            levels = in_batches(pupil.fit(order, ridge).read, unseen, backend)
            for one in (one for one in candidates if one.ridge == ridge):
                fitted = pupil.fit(order[: one.size], ridge)
                found[one] = levels[:, : one.size] @ fitted.weights + fitted.bias
        return [found[one] for one in candidates]


def _tables(x: Views) -> Views:
    return x.only([name for name, form in x.forms.items() if form == "table"])


def _fit_slope(scores: Floats, truth: Target) -> tuple[float, float]:
    """Return the expected slope of unseen rows' standardised targets on centred scores, and the fitted one.

    The true slope is taken to be positive. On a few noisy rows, the fitted one is often below 0 by chance.
    """
    from scipy.special import erfcx

    values, weighted = (
        truth.centre_within_sites(truth.task.unit_targets(truth).values),
        truth.weight[:, None] * scores,
    )
    if not (total := np.vdot(weighted, scores)):
        return 1.0, 1.0
    slope = np.vdot(weighted, values) / total
    error = max(float(np.linalg.norm(np.sum(weighted * (values - slope * scores), axis=1)) / total), 1e-12)
    return float(slope + error * np.sqrt(2 / np.pi) / erfcx(-slope / error / np.sqrt(2))), float(slope)


def _calibrate(scores: Floats, truth: Target, shortfall: float) -> Calibration:
    """Calibrate as if the fitted slope had not fallen short of the expected one by this share of it."""
    if not truth.task.has_classes:
        return truth.task.calibrate(scores, truth)
    centred, values = (one - np.average(one, 0, truth.weight) for one in (scores, truth.values))
    nudge = shortfall * np.sum(centred**2) / np.sum(values**2)
    found = CLASSIFICATION.calibrate(scores + nudge * values, truth, "fitted")
    return CLASSIFICATION.calibration_at(scores, truth, found.temperature or 1, found.offsets)


def _calibrated(scores: Floats, truth: Target) -> Floats:
    found = truth.task.calibrate(scores, truth, "fitted")
    return (scores + (0 if found.offsets is None else found.offsets)) / (found.temperature or 1)


def _score(scores: Floats, truth: Target) -> float:
    return float(truth.task.score(_calibrated(scores, truth), truth))


def _first_within_error(candidates: Sequence[Floats], truth: Target) -> int:
    """Return the place of the first scores whose loss is within a standard error of the least."""
    losses = np.array(
        [np.sum(truth.task.residuals(_calibrated(one, truth), truth) ** 2, 1) for one in candidates]
    )
    shares = truth.weight / truth.weight.sum()
    best = (means := losses @ shares).argmin()
    units = np.arange(len(truth)) if truth.groups is None else truth.groups
    error = np.linalg.norm(np.bincount(units, shares * (losses[best] - means[best])))
    return int(np.argmax(means <= means[best] + error))


def _draw_sizes(canvas: Canvas, reports: Reports) -> None:
    for axes, member, report in pair_panels(canvas, reports):
        axes.plot(report["sizes"], report["scores_by_size"], "o-", color=Canvas.BLUE, label="signature")
        axes.axhline(report["teacher_score"], color=Canvas.GREY, linestyle="--", label="full model")
        axes.axvline(len(report["signature"]), color=Canvas.ORANGE, lw=1, label="size taken")
        axes.set(xlabel="columns", ylabel="score on inner folds")
        axes.legend(frameon=False)
        canvas.whole_ticks(axes.xaxis)
        canvas.entitle(axes, member)


_SIZES = Section(
    "The score by the number of columns",
    "The accuracy, R² or Harrell's C on three folds of the training rows, each of which selected its own "
    "columns. The dashed line is the model on all columns that taught them.",
    _draw_sizes,
    name="sizes",
)
