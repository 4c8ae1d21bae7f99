"""What the estimators that learn a target share."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Array, Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.data.forms import DenseTable, Proximity
from spanfuse.data.frames import convert_table
from spanfuse.data.novelty import Novelty
from spanfuse.data.targets import check_length, warn_if_reordered
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.adapting import FEWEST_ROWS, convert_units, recalibrate
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.conformal import error_limits
from spanfuse.estimators.fitting import ModelFitter
from spanfuse.estimators.increments import summing_head
from spanfuse.estimators.inspection import Inspection
from spanfuse.estimators.linear_parts import tabulate_effects
from spanfuse.estimators.model import Explanation, Model
from spanfuse.estimators.perturbation import describe_missing_columns
from spanfuse.estimators.runner import SpecRunner
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried, carried_reading, carried_sites
from spanfuse.specs.build import load_spec
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import SeparateFits, fits_by_columns
from spanfuse.tasks.base import Target


class SpecEstimator(Inspection, TransformerMixin, SpecRunner):  # type: ignore[misc]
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
        rows = data.training_rows
        groups, times, sites = (
            None if one is None else one[rows] for one in (data.groups, data.times, data.sites)
        )
        X = data.training_views
        ids = None if data.own_ids is None else data.own_ids[rows]
        self._fit(X, data.target(rows), sample_weight, groups, times, data.study, data.reading, ids, sites)
        self._model = replace(self._model, n_rows=len(rows))
        return self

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

    def _describe(self, model: Model, x: Views, y: Target, values: NDArray[Any]) -> Model:
        return replace(model, effects=tabulate_effects(model, x, y, values))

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
