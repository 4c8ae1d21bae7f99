"""What the estimators share: parameters by path, the fit, and work in batches of rows."""

import copy
import json
import numbers
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.encoder import Map
from spanfuse.core.arrays import Array, Floats, Ints, Texts
from spanfuse.core.fitted import held
from spanfuse.core.notes import remind, warn
from spanfuse.core.progress import Progress, progress_for, waiting
from spanfuse.data.absence import patterns
from spanfuse.data.forms import DenseTable, Proximity, Rows
from spanfuse.data.frames import convert_table, is_pandas
from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import as_views, on_backend
from spanfuse.data.novelty import Novelty
from spanfuse.data.streams import as_stream, is_stream, slices
from spanfuse.data.study import Study
from spanfuse.data.targets import check_length, warn_if_reordered
from spanfuse.data.views import Views, batches
from spanfuse.errors import DataError, SpecError, choices
from spanfuse.estimators.adapting import FEWEST_ROWS, convert_units, recalibrate
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.conformal import error_limits
from spanfuse.estimators.fitting import ModelFitter
from spanfuse.estimators.hardware import chooses, keeping, usable_backend, within_memory
from spanfuse.estimators.increments import summing_head
from spanfuse.estimators.inspection import Inspection
from spanfuse.estimators.model import Explanation, Model
from spanfuse.estimators.passes import counting_from
from spanfuse.estimators.perturbation import describe_missing_columns
from spanfuse.estimators.refits import TrainingRows
from spanfuse.estimators.used_columns import fill_unused, is_used
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried, carried_reading, carried_sites
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.persistence.model_file import write_model
from spanfuse.runtime.registry import installed
from spanfuse.runtime.unpackaged import packed, receive
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.overrides import apply_overrides, without_superseded
from spanfuse.specs.resolve import resolve_spec
from spanfuse.specs.separate_fits import SeparateFits, fits_by_columns
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Task

SpecSource = str | os.PathLike[str] | Mapping[str, Any]


class SpecEstimator(Inspection, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]

    def __init__(
        self,
        spec: SpecSource = "askf",
        overrides: Mapping[str, Any] | None = None,
        *,
        random_state: Any = None,
        backend: str | Mapping[str, Any] = "numpy",
        verbose: bool | Progress | None = None,
    ) -> None:
        self.spec = spec
        self.overrides = overrides
        self.random_state = random_state
        self.backend = backend
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, each override under its `head__C` name."""
        params: dict[str, Any] = super().get_params(deep=False)
        if deep and isinstance(self.overrides, Mapping):
            params |= {str(path).replace(".", "__"): value for path, value in self.overrides.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set constructor arguments, or any path of the spec (`head__C=10`), which goes into `overrides`."""
        own = self.get_params(deep=False)
        changed = {key: value for key, value in params.items() if key in own}
        paths = {key.replace("__", "."): value for key, value in params.items() if key not in own}
        for path in paths:
            if path.partition(".")[0] not in Spec.model_fields:
                valid = choices(path.partition(".")[0], [*own, *Spec.model_fields])
                raise SpecError(
                    f"Invalid parameter {path.replace('.', '__')!r} for {type(self).__name__}. {valid}"
                )
        if paths:
            after = own | changed
            earlier = without_superseded(after["overrides"] or {}, paths)
            changed["overrides"] = earlier | paths
            apply_overrides(resolve_spec(after["spec"]), changed["overrides"])
        for key, value in changed.items():
            setattr(self, key, value)
        return self

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        sites: Any = None,
    ) -> Self:
        """Fit the spec.

        Parameters
        ----------
        X : array, DataFrame, Views, Similarity or Dissimilarity
            Or a memory map, the path of Parquet files, or a Dask array or frame, which `bls` streams. Or what
            `read` returned, which brings its own target, groups and times, and whose test rows are left out.
        y : array
            Labels for a `Classifier`; one or several columns of numbers for a `Regressor`; times and events
            for `Survival`. For Parquet files or a Dask frame, it may be a column's name.
        sample_weight : array, optional
            A row of weight zero is left out altogether.
        groups : array, optional
            No inner split puts one group on both sides. By default, rows that share a name are a group,
            or else copies of a row.
        times : array, optional
            Numbers, dates or an ordered Categorical. No inner split trains on rows later than those it
            validates on.
        sites : array, optional
            Each row's hospital or study. `signature` then selects what holds within sites, and the report
            leaves each out in turn.

        Returns
        -------
        self
        """
        if not isinstance(X, Dataset):
            study, groups, times = carried(X, y, groups, times)
            sites = carried_sites(X) if sites is None else sites
            return self._fit(X, y, sample_weight, groups, times, study, carried_reading(X), sites=sites)
        data = Dataset.of(X, y, groups, times, sites=sites)
        rows = np.arange(len(data.y)) if data.is_test is None else np.flatnonzero(~data.is_test)
        groups, times, sites = (
            None if one is None else one[rows] for one in (data.groups, data.times, data.sites)
        )
        X = data.views if data.is_test is None else data.rows(rows)
        ids = None if data.own_ids is None else data.own_ids[rows]
        self._fit(X, data.target(rows), sample_weight, groups, times, data.study, data.reading, ids, sites)
        self._model = replace(self._model, n_rows=len(rows))
        return self

    def _fit(
        self,
        X: Any,
        y: Any,
        weight: Any = None,
        groups: Any = None,
        times: Any = None,
        study: Study | None = None,
        reading: ReadingRecord | None = None,
        ids: Texts | None = None,
        sites: Any = None,
    ) -> Self:
        """Without a `study`, as in a fold, the model gets no facts beyond what its predictions need."""
        model, settings = replace(ModelFitter.of(self, y, study), ids=ids, sites=sites).fit(
            X, y, weight, groups, times
        )
        reading = reading or ReadingRecord()
        if model.schema.is_narrowed:
            reading = reading.only({name: known.picked[:-1] for name, known in model.schema.tables.items()})
        return self._adopt(replace(model, reading=reading), settings)

    def _can_resume(self) -> bool:
        try:
            spec = load_spec(self.spec, self.overrides)
        except SpecError as error:
            raise AttributeError(str(error)) from error
        head = summing_head(spec, self._task)
        if head is None or not head.resumable:
            raise AttributeError(
                "partial_fit needs a resumable head, such as `ridge` in `bls`, and no codebook."
            )
        return True

    @available_if(_can_resume)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, which may be of new classes. The result is that of one solve on all rows so far.

        The first call, or `fit`, fixes the encoders and the calibration, so it should have many typical rows.
        `classes` is needed only if those are all of one class.
        """
        if not self.__sklearn_is_fitted__():
            return self._adopt(*ModelFitter.of(self, y).begin(X, y, sample_weight, classes))
        X = convert_table(X)
        self._check_columns(X)
        return self._adopt(
            *ModelFitter.of(self, y).resume((self._model, self._settings), X, y, sample_weight, classes)
        )

    def adapt(self, X: Any, y: Any = None, *, views: Sequence[str] | None = None) -> Self:
        """A copy of the model for another platform, whose columns have other units.

        Each column is shifted and scaled to the training rows' mean and standard deviation. That takes the
        two cohorts to have a like mix of cases: a real difference between them is removed too.

        Parameters
        ----------
        X
            A whole cohort from that platform, or what `read` returned. Its outcomes are not used.
        y : array, optional
            Outcomes with which to calibrate the model again. Missing labels or values leave their rows out of
            that. Test the result on other rows.
        views : list of str, optional
            The tables to convert; by default, all but one named "clinical". Categories and columns of two
            values stay as they are.

        Returns
        -------
        Classifier, Regressor or Survival
            It takes the new platform's values as they are, one row at a time too.
        """
        X = self._checked_rows(X)
        adapted = copy.copy(self)._adopt(
            convert_units(self._model, X, [views] if isinstance(views, str) else views), self._settings
        )
        if y is None:
            return adapted
        warn_if_reordered(y, X)
        scores, gaps = SpecEstimator._decoded(adapted, X), pd.DataFrame(y).isna().any(axis=1).to_numpy()
        check_length(gaps, len(scores), "y")
        if len(rows := np.flatnonzero(~gaps)) < FEWEST_ROWS:
            raise DataError(
                f"Recalibrating takes at least {FEWEST_ROWS} rows with an outcome, and got {len(rows)}."
            )
        known = y if not gaps.any() else pd.DataFrame(y).iloc[rows].squeeze(axis=1)
        truth = adapted._model.test_target(known, len(rows))
        return adapted._adopt(
            recalibrate(adapted._model, scores[rows], truth, self._settings), self._settings
        )

    def transform(self, X: Any) -> Floats:
        """The features that the head sees: the rows after all encoders, the views side by side."""

        def features(x: Views, backend: Backend) -> Array:
            if isinstance(self._model.fitted.scorer, SeparateFits):
                raise SpecError(
                    "This model is several fits, each with its own features. `embed` places rows."
                )
            views = dict(self._model.fitted.encode(x, backend).items())
            tables = {
                name: DenseTable(view.values) for name, view in views.items() if isinstance(view, Proximity)
            }
            return Views(views | tables).table(backend).dense()

        return self._rowwise(X, features)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names for the columns of `transform`.

        One that is still the user's is `view:column`, or in the view `X` just `column`. The others are the
        view's name and a number.
        """
        check_is_fitted(self)
        fitted = self._model.fitted
        numbered = [f"{name}_{at}" for name, width in fitted.widths.items() for at in range(width)]
        return np.array([own or number for own, number in zip_longest(fitted.names, numbered)], dtype=object)

    @blames_file
    def explain(self, X: Any) -> Explanation:
        """The head's raw scores as a sum of named terms and a bias."""
        check_is_fitted(self)
        found: list[tuple[Ints, Floats, dict[str, Floats]]] = []
        novelty = Novelty(self._model.schema)
        for rows, fitted, x, backend in self._routes(X, novelty):
            encoded = fitted.encode(x, backend)
            scores = backend.to_numpy(fitted.scorer.scores(encoded, backend)) + fitted.raw_offsets()
            terms = fitted.scorer.terms(encoded, backend)
            found.append((rows, scores, {name: backend.to_numpy(term) for name, term in terms.items()}))
        novelty.warn()
        order = np.argsort(np.concatenate([rows for rows, _, _ in found]))
        total = np.concatenate([scores for _, scores, _ in found])[order]
        joined = {
            name: np.concatenate([terms.get(name, np.zeros_like(scores)) for _, scores, terms in found])[
                order
            ]
            for name in dict.fromkeys(name for _, _, terms in found for name in terms)
        }
        anchors = {name: rows.copy() for name, rows in self._model.fitted.scorer.anchors().items()}
        return Explanation(total, joined, total - sum(joined.values()), anchors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `spanfuse.load` opens.

        It holds training rows only if predicting needs them, or under `keep_rows: true`, and then says so.
        Otherwise a model of several views is first refitted without each, for new rows that lack one.
        """
        check_is_fitted(self)
        registry = installed()
        parts = [part for _, part in load_spec(self._settings).walk() if not isinstance(part, Spec)]
        used = [registry.entries[part.kind, registry.name_of(type(part))] for part in parts]
        params = {
            key: value
            for key, value in self.get_params(deep=False).items()
            if key not in ("spec", "overrides")
        }
        params["backend"] = (
            load_backend(self.backend).settings() if not isinstance(self.backend, str) else self.backend
        )
        params["verbose"] = self.verbose if isinstance(self.verbose, bool) else None
        if not isinstance(self.random_state, numbers.Integral):
            params["random_state"] = None
        with waiting("saving", verbose=self.verbose):
            model = self._model.for_file(self._settings, load_backend("numpy"))
            write_model(
                Path(path), self._settings, used, {"params": params, "model": model}, model.encodings()
            )
        if model.holds_rows or isinstance(model.rows, TrainingRows):
            remind("This model's file holds training rows. Share it only as you would share the data.")

    def __getstate__(self) -> dict[str, Any]:
        # All of them: a search names others in `set_params` only once the estimator is with its worker.
        parcel = packed()
        return {**super().__getstate__(), **({"_unpackaged": parcel} if parcel else {})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        receive(state.pop("_unpackaged", {}))
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, model: Model, settings: dict[str, Any]) -> Self:
        """Set every fitted attribute at once, so that a failed fit leaves the last model whole."""
        report = {"spec": settings, **model.schema.report(), **model.fitted.report()}
        report |= model.study.report()
        report |= {"backend": model.backend} if model.backend else {}
        self.report_: dict[str, Any] = json.loads(json.dumps(report, default=_as_json))
        self._model, self._settings = model, settings
        self.n_features_in_ = model.n_features
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("_file", None)
        table = model.schema.only_table
        if table is not None and table.names is not None and table.width == model.n_features:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self.__dict__.update(self._target_attributes(model))
        return self

    def _target_attributes(self, model: Model) -> dict[str, Any]:
        """Return the fitted attributes that describe the target, by name."""
        return {}

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, numbers.Integral):
            return int(state)
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        if state is None or isinstance(state, np.random.Generator):
            # None draws on fresh entropy, and not on NumPy's global generator, which must stay as it is.
            return int(np.random.default_rng(state).integers(2**31))
        raise SpecError(f"random_state must be an integer, a NumPy generator or None, not {state!r}.")

    def _progress(self) -> Progress:
        return progress_for(self.verbose)

    def _uses_columns(self, view: str, names: Sequence[str]) -> bool:
        known = self._model.schema.tables[view].names
        return not known or is_used(self._model, {view: np.flatnonzero(np.isin(known, names))})

    def _check_columns(self, X: Any) -> None:
        """For scikit-learn's own messages and warnings about a table's columns."""
        table = self._model.schema.only_table
        if table is not None and table.picked and is_pandas(X):
            return
        # Where a gap is a zero, new rows may list other columns.
        if table is not None and table.gap_meaning != ZERO and not isinstance(X, Rows) and not is_stream(X):
            as_views(X[:1] if isinstance(X, np.ndarray) and X.ndim == 2 else X)
            try:
                validate_data(self, X, reset=False, skip_check_array=True)
            except ValueError as error:
                raise DataError(str(error)) from None

    def _batches(self, X: Any, novelty: Novelty | None = None) -> Iterator[tuple[Views, Backend]]:
        """Nothing is converted or read whole."""
        check_is_fitted(self)
        model, start, X = self._model, 0, X.X if isinstance(X, Dataset) else X
        X = convert_table(X)
        if isinstance(X, str) and any(
            view.form in ("sequence", "string") for view in model.schema.views.values()
        ):
            raise DataError("X is one string. Pass a list, with a text or path for each row.")
        stream = as_stream(X, columns=getattr(model.schema.only_table, "names", None))
        for chunk in slices(X) if stream is None else (rows for rows, _, _ in stream.chunks()):
            with counting_from(start):
                self._check_columns(chunk)
                x = model.schema.read(chunk)
            if novelty is not None:
                novelty.add(x)
            if not start:
                n_rows = len(stream) if stream else getattr(X, "shape", x.shape)[0]
                product = 2 * n_rows * x.shape[1] * sum(model.fitted.widths.values())
                maps = held(model.fitted, Map) if chooses(self.backend) else ()
                backend = usable_backend(self.backend, product + sum(one.work(n_rows) for one in maps))
            start += len(x)
            for rows in batches(x):
                yield on_backend(rows, backend), backend

    def _routes(
        self, X: Any, novelty: Novelty | None = None
    ) -> Iterator[tuple[Ints, FittedSpec, Views, Backend]]:
        """Some rows' positions, the fit that is to predict them, and their views. That is the model's own
        fit, unless they lack a view that every training row had."""
        check_is_fitted(self)
        model, start = self._model, 0
        given, unused = fill_unused(model, convert_table(X.X if isinstance(X, Dataset) else X))
        if novelty is not None:
            novelty.ignore(unused)
        left_out = model.left_out(given) if isinstance(given, Views) else ()
        for x, backend in self._batches(given, novelty):
            for lacked, are_own in patterns(x, model.schema.complete):
                rows = np.flatnonzero(are_own)
                own = x if are_own.all() else x.take(rows)
                fitted, own = model.fit_for(own, lacked, lacked == left_out, self._settings, backend)
                if lacked and fitted is model.fitted and novelty is not None:
                    novelty.is_filled = True
                yield start + rows, fitted, own, keeping(backend, fitted, fitted.quickest)
            start += len(x)

    def _routed(
        self, X: Any, compute: Callable[[FittedSpec, Views, Backend], Floats], novelty: Novelty | None = None
    ) -> Floats:
        positions, parts = [], []
        with waiting("new rows", verbose=self.verbose):
            for rows, fitted, x, backend in self._routes(X, novelty):
                with within_memory(backend, self._settings):
                    parts.append(compute(fitted, x, backend))
                positions.append(rows)
        return np.concatenate(parts, dtype=np.float64)[np.argsort(np.concatenate(positions))]

    def _limits(self, X: Any, level: float, labels: Sequence[int | None] = (None,)) -> Floats:
        """For each row, the error that it stays within at this rate: in each target, or for each label."""
        check_is_fitted(self)
        if not 0 < level < 1:
            raise DataError(f"The confidence level must lie between 0 and 1, as 0.9 does; got {level}.")
        shortfalls: dict[str, None] = {}

        def limits(fitted: FittedSpec, x: Views, backend: Backend) -> Floats:
            parts = fits_by_columns(fitted)
            found = [error_limits(self._model, fit, level, labels, shortfalls) for _, fit in parts]
            row = np.empty(sum(map(len, found)))
            for (columns, _), own in zip(parts, found, strict=True):
                row[columns] = own
            return np.tile(row, (len(x), 1))

        found = self._routed(X, limits)
        for message in shortfalls:
            warn(message)
        return found

    @blames_file
    def _rowwise(self, X: Any, compute: Callable[[Views, Backend], Array]) -> Floats:
        parts = []
        with waiting("new rows", verbose=self.verbose):
            for x, backend in self._batches(X):
                with within_memory(backend, self._settings):
                    parts.append(backend.to_numpy(compute(x, backend)))
        return np.concatenate(parts, dtype=np.float64)

    def _decoded(self, X: Any, damped: bool = False) -> Floats:
        """If `damped`, the scores of rows far from the training rows shrink towards zero."""
        check_is_fitted(self)
        novelty = Novelty(self._model.schema)
        temperature = self._model.fitted.temperature

        def decoded(fitted: FittedSpec, x: Views, backend: Backend) -> Floats:
            scores: Floats = backend.to_numpy(fitted.decoded(x, backend))
            return scores * (temperature / fitted.temperature / self._model.risk_scale)

        # Overflow is reported below, by row, instead of as NumPy's warning.
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._routed(X, decoded, novelty)
        if not np.isfinite(scores).all():
            row = np.argwhere(~np.isfinite(scores))[0, 0]
            raise DataError(
                f"The scores overflow at row {row}: its values are far beyond those of the training rows."
            )
        lacking = novelty.with_missing
        novelty.warn(describe_missing_columns(self._model, lacking) if lacking else "")
        return scores * novelty.trust()[:, None] if damped else scores


def _as_json(value: Any) -> Any:
    """Convert NumPy's values, and write a label of another type as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
