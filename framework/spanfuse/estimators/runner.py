"""What all the estimators share: parameters by path, the fit, the file, and work in batches of rows."""

import json
import numbers
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.encoder import Map
from spanfuse.core.arrays import Array, Floats, Ints, Texts
from spanfuse.core.fitted import held
from spanfuse.core.notes import remind
from spanfuse.core.progress import Progress, progress_for, waiting
from spanfuse.data.absence import patterns
from spanfuse.data.forms import Rows
from spanfuse.data.frames import convert_table, is_pandas
from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import as_views, on_backend
from spanfuse.data.novelty import Novelty
from spanfuse.data.streams import as_stream, is_stream, slices
from spanfuse.data.study import Study
from spanfuse.data.views import Views, batches
from spanfuse.errors import DataError, SpecError, choices
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.fitting import ModelFitter
from spanfuse.estimators.hardware import chooses, keeping, usable_backend, within_memory
from spanfuse.estimators.model import Model
from spanfuse.estimators.passes import counting_from
from spanfuse.estimators.refits import TrainingRows
from spanfuse.estimators.used_columns import fill_unused, is_used
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.persistence.model_file import write_model
from spanfuse.runtime.registry import installed
from spanfuse.runtime.unpackaged import packed, receive
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.overrides import apply_overrides, without_superseded
from spanfuse.specs.resolve import resolve_spec
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Target, Task

SpecSource = str | os.PathLike[str] | Mapping[str, Any]


class SpecRunner(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]
    _model: Model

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

    def _all_overrides(self) -> Mapping[str, Any] | None:
        """Return the overrides, with those that other arguments stand for."""
        return self.overrides

    def _check_rows(self, spec: Spec, n_rows: int) -> None:
        """Refuse, before anything is computed, what this many rows cannot give."""

    def _describe(self, model: Model, x: Views, y: Target, values: NDArray[Any]) -> Model:
        """Add to a new model what users may ask of its training rows."""
        return model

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

    @blames_file
    def _rowwise(self, X: Any, compute: Callable[[Views, Backend], Array]) -> Floats:
        parts = []
        with waiting("new rows", verbose=self.verbose):
            for x, backend in self._batches(X):
                with within_memory(backend, self._settings):
                    parts.append(backend.to_numpy(compute(x, backend)))
        return np.concatenate(parts, dtype=np.float64)


def _as_json(value: Any) -> Any:
    """Convert NumPy's values, and write a label of another type as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
