"""The ways to a fitted model: from rows in memory, from a stream, and from an earlier model and more rows."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.contracts.context import Context
from spanfuse.contracts.head import SummingHead
from spanfuse.contracts.point_score import PointScore
from spanfuse.core.arrays import Floats, Texts
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import collected, warn
from spanfuse.data.intake import (
    as_training_views,
    check_has_rows,
    learn_schema,
    on_backend,
    refuse_unnamed_views,
)
from spanfuse.data.repeats import copy_groups
from spanfuse.data.sketch import Sketch
from spanfuse.data.streams import Stream, as_stream
from spanfuse.data.study import Study
from spanfuse.data.survival_records import has_causes
from spanfuse.data.targets import (
    as_groups,
    as_times,
    as_weights,
    declared_order,
    warn_if_reordered,
)
from spanfuse.data.views import SomeViews, Views
from spanfuse.errors import DataError, SpecError, listed
from spanfuse.estimators import passes
from spanfuse.estimators.hardware import backend_for_fit, usable_backend, within_memory
from spanfuse.estimators.increments import SumCollector, merged, solved, summing_head, sums_of_model
from spanfuse.estimators.model import Model
from spanfuse.estimators.refits import TrainingRows
from spanfuse.estimators.thresholds import with_threshold
from spanfuse.estimators.used_columns import narrow
from spanfuse.inputs.implied_groups import groups_by_id, row_ids
from spanfuse.specs.build import load_spec
from spanfuse.specs.idle import refuse_idle
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import ParsedTarget, Target, Task
from spanfuse.tasks.classification import number_in_order
from spanfuse.tasks.registry import task_for

Outcome = tuple[Model, dict[str, Any]]
"""With the spec's settings."""
_UNKNOWN = Study()


@dataclass(frozen=True)
class ModelFitter:
    """Takes in a user's data, settles the study, and fits the spec to give a `Model`."""

    estimator: Any
    """A `SpecRunner`, which calls this. It has only its parameters, and is left unchanged."""
    spec: Spec
    seed: int
    study: Study | None
    """What is known of the study so far. None in a fold, whose model is only scored and needs none."""
    task: Task
    ids: Texts | None = None
    """Those of the rows, if `X` does not carry them."""
    sites: Any = None
    """Each row's site, as the user named it."""

    @classmethod
    def of(cls, estimator: Any, y: Any, study: Study | None = _UNKNOWN) -> "ModelFitter":
        spec = load_spec(estimator.spec, estimator._all_overrides())
        spec.check_task(estimator._task)
        usable_backend(estimator.backend)
        task = estimator._task
        if y is None and task.has_target:
            raise DataError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
        if spec.threshold is not None and "threshold" in task.fixed_settings:
            raise SpecError(f"A threshold is for two classes, and this is {task}.")
        spec = spec.model_copy(update=task.fixed_settings) if task.fixed_settings else spec
        return cls(
            type(estimator)(**estimator.get_params(deep=False)),
            spec,
            estimator._seed(),
            study,
            task_for(estimator._task, y),
        )

    @property
    def class_weight(self) -> Any:
        return getattr(self.estimator, "class_weight", None)

    @property
    def head(self) -> SummingHead | None:
        return summing_head(self.spec, self.task)

    def fit(self, X: Any, y: Any, weight: Any, groups: Any, times: Any, columns: Any = None) -> Outcome:
        stream, head = as_stream(X, y, weight, columns), self.head
        if stream is not None:
            is_plain = groups is None and times is None and self.sites is None
            if head is not None and len(stream) > head.sample and is_plain:
                return self._streamed(stream, head, None), self.spec.settings()
            require_memory(
                3 * len(stream) * stream.n_columns,
                f"X, at {len(stream):,} x {stream.n_columns:,},",
                "Only specs like `bls` stream their rows, and only without groups, sites and times.",
            )
            X, y, weight = stream.whole()
        ctx = partial(self._context, keeps_sums=bool(head and head.resumable))
        return self._in_memory(X, y, weight, groups, times, None, ctx), self.spec.settings()

    def begin(self, X: Any, y: Any, weight: Any, declared: Any) -> Outcome:
        """Unlike `fit`, it ends with a solve on all the rows, the held-out ones too."""
        head, stream = self._resumable_head(), as_stream(X, y, weight)
        if stream is not None and len(stream) > head.sample:
            return self._streamed(stream, head, declared), self.spec.settings()
        X, y, weight = (X, y, weight) if stream is None else stream.whole()
        known = None if declared is None else self.task.find_classes(declared, y)
        model = self._in_memory(X, y, weight, None, None, known, self._context)
        ctx = self._context(len(np.asarray(y, dtype=object)), model.n_features)
        return solved(
            model, sums_of_model(model, model.classes), model.classes, head, ctx
        ), self.spec.settings()

    def resume(self, earlier_fit: Outcome, X: Any, y: Any, weight: Any, classes: Any) -> Outcome:
        (model, settings), head = earlier_fit, self._resumable_head()
        before, now = load_spec(settings).settings(), self.spec.settings()
        if before["encoders"] != now["encoders"] or before["head"]["use"] != head.name:
            raise DataError("partial_fit keeps the encoders and the kind of head, which have changed.")
        stream = as_stream(X, y, weight, getattr(model.schema.only_table, "names", None))
        labels = y
        if stream is not None and self.task.has_classes:
            labels = list(passes.survey(stream, 0, True, np.random.default_rng(0)).totals)
        classes = self.task.find_classes(model.classes, classes, labels)
        ctx = self._context(len(stream or np.asarray(y, dtype=object)), model.n_features)
        collector, earlier = self._collector(model, head, classes, ctx), sums_of_model(model, classes)
        with within_memory(ctx.backend, self.spec.settings()):
            more = collector.collect(X, y, weight) if stream is None else passes.summed(stream, collector)
            total = merged(earlier, more, ctx) or earlier
            return solved(_with_further_rows(model, classes), total, classes, head, ctx), self.spec.settings()

    def _resumable_head(self) -> SummingHead:
        if self.head is None:
            raise DataError("This spec or this kind of target takes no further rows. Use `fit`.")
        if isinstance(self.spec.threshold, dict):
            raise DataError("partial_fit cannot choose a threshold anew. Give it as a probability.")
        if isinstance(self.class_weight, str):
            raise DataError(
                "partial_fit cannot balance classes that it has yet to see. Give class_weight a dict."
            )
        return self.head

    def _context(self, n_rows: int, n_columns: int, keeps_sums: bool = True) -> Context:
        backend = backend_for_fit(self.estimator.backend, self.spec, n_rows, n_columns)
        return Context(backend, self.seed, self.estimator._progress(), keeps_sums=keeps_sums)

    def _in_memory(
        self, X: Any, y: Any, weight: Any, groups: Any, times: Any, known: NDArray[Any] | None, context: Any
    ) -> Model:
        if isinstance(y, str):
            raise DataError(
                "y may name a column only of Parquet files or a Dask frame. "
                f"Pass X[{y!r}] as y, and the rest as X."
            )
        refuse_unnamed_views(X, y)
        given = as_training_views(X, self.spec.check_views)
        check_has_rows(given)
        self.estimator._check_rows(self.spec, len(given))
        if self.study:
            data = [(self.task.family, given.forms)]
            refuse_idle(self.estimator.spec, self.estimator._all_overrides(), data, len(given))
        warn_if_reordered(y, given, groups=groups, times=times, sites=self.sites, sample_weight=weight)
        target, values, classes, learned = self._parse(y, as_weights(weight, len(given)), known)
        if target.has_late_entry:
            self.spec.check_late_entry()
        if not target.weight.any():
            raise DataError("Every weight is zero.")
        schema, x = learn_schema(given, target.weight > 0, self.spec.takes_landmarks())
        study = self.study and self.study.named_by(y)
        ids = row_ids(given) if study and self.ids is None else self.ids
        if study and groups is None and times is None:
            groups, study = groups_by_id(ids), replace(study, grouped_by="ids")
        target = replace(target, groups=as_groups(groups, len(x)), times=as_times(times, len(x)))
        if (sites := as_groups(self.sites, len(x), "sites")) is not None:
            site_names = np.asarray(self.sites)[np.unique(sites, return_index=True)[1]]
            target, study = (
                replace(target, sites=sites),
                study and replace(study, sites=tuple(map(str, site_names))),
            )
        if groups is None and times is None:
            target, study = (
                replace(target, groups=copy_groups(x)),
                study and replace(study, grouped_by="copies"),
            )
        if study:
            study = self._settle(study, given, values, target, weight is not None)
            # Numbers are mostly positions, which another cohort has too.
            ids = None if ids is None or all(map(str.isdigit, ids)) else ids
            names = groups if study.grouped_by in ("groups", "ids") else ids
        whole, all_rows = target, x
        if not target.weight.all():
            kept = np.flatnonzero(target.weight)
            x, target = x.take(kept), target.take(kept)
        if len(x) < 2:
            raise DataError("A fit needs at least two rows, and got 1 sample.")
        ctx = context(*x.shape)
        if x.absent and not isinstance(given, SomeViews):
            self._tell_of_absence(x)
        rows = TrainingRows.of(x, target, ctx.seed) if self.spec.keep_rows and not ctx.keeps_sums else None
        with within_memory(ctx.backend, self.spec.settings()):
            fitted = self.spec.fit(on_backend(x, ctx.backend), target, ctx)
        if study and (doubt := fitted.scorer.report().get("warning")):
            warn(doubt)
        for encoder in self.spec.encoders:
            schema = schema.unwatched(encoder.views or x.keys()) if encoder.ignores_row_scale else schema
        if isinstance(fitted.scorer, PointScore) and not fitted.maps:
            schema, fitted = narrow(schema, fitted, fitted.scorer)
            all_rows, rows = schema.read(given), None
        if study:
            study = replace(study, sketch=Sketch.of(all_rows, whole.groups, whole.times, names, sites))
        elif self.spec.threshold is not None and learned is not None and len(learned) == 2:
            study = Study().with_positive(self.estimator.positive, values)
        model = Model(
            schema,
            fitted,
            given.shape[1],
            str(self.task),
            classes,
            learned,
            values.ndim == 1,
            backend=ctx.backend.name,
            rows=rows,
            study=study or Study().with_names_in(values),
            risk_scale=fitted.temperature if fitted.calibration.hazard else 1.0,
        )
        if self.study and not ctx.keeps_sums:
            model = self.estimator._describe(model, x, target, values)
        return with_threshold(model, self.spec.threshold, whole.labels)

    def _parse(self, y: Any, weight: Floats, classes: NDArray[Any] | None) -> ParsedTarget:
        parsed = self.task.parse(y, weight, classes, self.class_weight)
        if not any(getattr(part, "needs_order", False) for _, part in self.spec.walk()):
            return parsed
        with collected():
            return number_in_order(parsed, declared_order(y) or (self.study or _UNKNOWN).order)

    def _settle(
        self, study: Study, x: Views, values: NDArray[Any], target: Target, is_weighted: bool
    ) -> Study:
        wanted = getattr(self.estimator, "positive", None)
        if wanted is None and (has_causes(values) or len(target.values.T) == 2):
            wanted = study.positive
        study = replace(study, positive=wanted, is_weighted=is_weighted)
        return study.settle(x, values, self.task.outcomes(values), target.groups, target.times)

    def _tell_of_absence(self, x: Views) -> None:
        if not any(part.handles_absence for _, part in self.spec.walk()):
            warn(
                f"Some training rows lack a view ({listed(x.absent)}), and the spec with the head "
                f"{self.spec.head.name!r} fills those in with the means. "
                "`askf`, `sparse` and `auto` are made for absent views."
            )

    def _streamed(self, stream: Stream, head: SummingHead, classes: Any) -> Model:
        """The whole spec is fitted to a sample, and then its head to the sums over all rows."""
        ctx = self._context(len(stream), stream.n_columns)
        with ctx.progress.task("sample"):
            found = passes.survey(stream, head.sample, self.task.has_classes, ctx.child("sample").rng())
        classes, fit = self.task.find_classes(classes, list(found.totals)), self
        if str(self.class_weight) == "balanced":
            mean = np.mean([total for total in found.totals.values() if total])
            factors = {label: total and mean / total for label, total in found.totals.items()}
            fit = replace(self, estimator=copy.copy(self.estimator).set_params(class_weight=factors))
        try:
            model = fit._in_memory(*found.sample, None, None, classes, lambda *_: ctx)
        except DataError as error:
            raise DataError(f"In a sample of {head.sample:,} rows: {error}") from None
        del found
        with within_memory(ctx.backend, self.spec.settings()):
            total = passes.summed(stream, fit._collector(model, head, classes, ctx))
            assert total is not None
            model = _with_further_rows(model, classes)
            return solved(model, total, classes, head, replace(ctx, keeps_sums=head.resumable))

    def _collector(
        self, model: Model, head: SummingHead, classes: NDArray[Any] | None, ctx: Context
    ) -> SumCollector:
        parse = partial(self.task.parse, classes=classes, class_weight=self.class_weight)
        return SumCollector(model.schema, model.fitted.maps, head, parse, ctx)


def _with_further_rows(model: Model, classes: NDArray[Any] | None) -> Model:
    """Record that the model learns from more rows than it has sketched, which may be of further classes."""
    study, is_binary = model.study, np.asarray(classes).size == 2
    study = replace(study, sketch=study.sketch and replace(study.sketch, is_whole=False))
    return replace(model, study=study if is_binary else replace(study, positive=None))
