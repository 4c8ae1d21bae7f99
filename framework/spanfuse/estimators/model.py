"""Everything that a fit learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.encoder import KernelMap
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted, held, strip_rows
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.data.intake import Schema
from spanfuse.data.study import Study
from spanfuse.data.targets import check_length
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.estimators.cluster_tables import ClusterTables
from spanfuse.estimators.effects import EffectTable
from spanfuse.estimators.factor_tables import FactorTables
from spanfuse.estimators.refits import ANY_PATTERN, Lacked, SavedRefits, TrainingRows
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.persistence.encodings import Encoding, find_encodings
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import fits_by_columns
from spanfuse.tasks.base import Target, Task
from spanfuse.tasks.registry import task_named

# Up to this many views, every set of them has a refit of its own. Up to the second, each single one has.
# With the refit for any pattern, no call then needs more than five.
_ALL_SETS_UP_TO, _SINGLES_UP_TO = 2, 4
# A file without the rows has a refit for every set of up to this many views, or else for each single one.
_ALL_SETS_SAVED_UP_TO = 3
# Where scikit-learn's estimators keep training rows.
_ROW_ATTRIBUTES = {"support_vectors_", "_fit_X", "X_fit_", "X_train_", "X_", "component_indices_"}


@dataclass(frozen=True)
class Model(Fitted):
    schema: Schema
    fitted: FittedSpec
    n_features: int
    task_name: str
    classes: NDArray[Any] | None
    """None in regression."""
    learned: Ints | None
    """The positions of the classes that had any weight, which are those that the spec scores."""
    flat_target: bool
    """Whether `y` had one dimension."""
    reading: ReadingRecord = field(default_factory=ReadingRecord)
    title: str | None = None
    """The spec's name and overrides, as the command line or `evaluate` had them."""
    n_rows: int | None = None
    """The number of training rows, if they came as a `Dataset` or were streamed by the command line."""
    backend: str | None = None
    """The one that it was fitted on."""
    rows: TrainingRows | SavedRefits | None = None
    """What serves new rows that lack a view which every training row had."""
    study: Study = field(default_factory=Study)
    risk_scale: float = 1.0
    """In survival, what the head's scores are divided by to give log hazard ratios."""
    effects: EffectTable | None = None
    """Those of the columns, if the fit was a classical regression."""
    is_recalibrated: bool = False
    """Whether its calibration is that of another cohort."""
    threshold: float | None = None
    """The probability from which the positive class is predicted, if the spec sets one."""
    factors: FactorTables | None = None
    """How the views follow the factors, in a model of `Factors`."""
    clusters: ClusterTables | None = None
    """How the clusters differ, in a model of `Clusterer`."""

    @property
    def task(self) -> Task:
        return task_named(self.task_name)

    @property
    def learned_classes(self) -> NDArray[Any] | None:
        """The labels of the classes that the spec scores, in the order of its scores."""
        return None if self.classes is None else self.classes[self.learned]

    @property
    def positive_position(self) -> int:
        """Of the two learned classes, the place of the positive one."""
        return int(np.asarray(self.learned_classes).tolist()[0] != self.study.positive)

    @property
    def is_calibrated(self) -> bool:
        """Whether a temperature has been fitted, for every part of the target."""
        return all(fit.calibration.temperature for _, fit in fits_by_columns(self.fitted))

    @property
    def holds_rows(self) -> bool:
        """Whether predicting needs training rows, as it does with kernels and neighbours."""
        refits = self.rows.fits.values() if isinstance(self.rows, SavedRefits) else ()
        return any(
            any(True for _ in held(fitted, KernelMap))
            or fitted.scorer.anchors()
            or _keeps_rows(list(held(fitted, BaseEstimator)))
            for fitted in (self.fitted, *filter(None, refits))
        )

    def test_target(self, y: Any, n_rows: int) -> Target:
        """Check the outcomes of rows to be tested, and number their classes as the spec scores them."""
        target = self.task.target(
            self.task.read(self.study.in_order(y)),
            np.array(self.study.causes) if self.study.causes else self.learned_classes,
        )
        check_length(target.weight, n_rows, "y")
        return target

    def test_values(self, y: Any, predicted: Floats) -> Floats:
        """Check the targets or labels of rows to be tested, which must have the predictions' shape."""
        truth = self.test_target(y, len(predicted)).values
        if truth.shape != predicted.shape:
            raise DataError(f"y has {truth.shape[1]} columns, and the model predicts {predicted.shape[1]}.")
        return truth

    def left_out(self, x: Views) -> Lacked:
        """Return the views that every training row had, and that `x` does not have at all."""
        return tuple(name for name in self.schema.complete if name not in x and len(self.schema.views) > 1)

    def fit_for(
        self, x: Views, lacked: Lacked, is_left_out: bool, settings: Mapping[str, Any], backend: Backend
    ) -> tuple[FittedSpec, Views]:
        """Return the fit that predicts rows which lack these views, and the views that it takes.

        `is_left_out` says that the views were not passed at all. The choice never depends on the other rows,
        nor on whether the model has been saved.
        """
        if not lacked or self.rows is None:
            return self.fitted, x
        n_views = len(self.schema.complete)
        is_exact = n_views <= _ALL_SETS_UP_TO or (len(lacked) == 1 and n_views <= _SINGLES_UP_TO)
        is_saved = len(lacked) == 1 or n_views <= _ALL_SETS_SAVED_UP_TO
        is_exact = is_exact or (is_left_out and (is_saved or self._saves_rows(settings)))
        if is_exact and (refit := self.rows.refit(lacked, settings, backend)):
            return refit, x.only([name for name in x.forms if name not in lacked])
        return self.rows.refit(ANY_PATTERN, settings, backend) or self.fitted, x

    def for_file(self, settings: Mapping[str, Any], backend: Backend) -> "Model":
        """Return the model without its training rows, unless it is to save those."""
        model = self
        if isinstance(self.rows, TrainingRows) and not self._saves_rows(settings):
            model = replace(self, rows=self._saved_refits(self.rows, settings, backend))
        if model.holds_rows:
            return model
        return replace(model, fitted=strip_rows(model.fitted), rows=strip_rows(model.rows))

    def encodings(self) -> dict[int, Encoding]:
        """Return, by their ids, the large tables that a file need not hold, with the way to each."""
        views, absent = (
            (self.rows.views, self.rows.absent) if isinstance(self.rows, TrainingRows) else ({}, {})
        )
        with reusing((1, sum(np.size(own.get("values", ())) for own in views.values())), FIT_COPIES):
            return find_encodings(self.fitted, views, absent)

    def _saved_refits(self, rows: TrainingRows, settings: Mapping[str, Any], backend: Backend) -> SavedRefits:
        views = self.schema.complete
        sizes = range(1, 1 + (len(views) if len(views) <= _ALL_SETS_SAVED_UP_TO else 1))
        fits = {
            lacked: rows.refit(lacked, settings, backend)
            for size in sizes
            for lacked in combinations(views, size)
            if size < len(self.schema.views)
        }
        if len(views) > _ALL_SETS_UP_TO or None in fits.values():
            fits[ANY_PATTERN] = rows.refit(ANY_PATTERN, settings, backend)
        return SavedRefits(fits)

    def _saves_rows(self, settings: Mapping[str, Any]) -> bool:
        return isinstance(self.rows, TrainingRows) and (settings["keep_rows"] is True or self.holds_rows)


def _keeps_rows(estimators: list[BaseEstimator]) -> bool:
    return any(
        (_ROW_ATTRIBUTES & vars(one).keys() and not _is_folded(vars(one)))
        or _keeps_rows(list(held(vars(one), BaseEstimator)))
        for one in estimators
    )


def _is_folded(state: Mapping[str, Any]) -> bool:
    """The head `sklearn` puts the weights of a dense linear SVM or kernel ridge in the place of its rows."""
    return state.get("kernel") == "linear" and "dual_coef_" in state and not state.get("_sparse")


@dataclass(frozen=True)
class Explanation:
    """The head's raw scores, one column for each column of the code or target, as a sum."""

    scores: Floats
    """A row for each sample."""
    terms: dict[str, Floats]
    """Parts of the scores by name, each of the same shape. For ASKF, one for each view; for AHSE, one
    for each branch and round; for WBSNN, one for each subset and depth."""
    bias: Floats
    """What the terms leave over."""
    anchors: dict[str, Ints]
    """For WBSNN's terms, the training rows that each was built from, by their position in the X of `fit`."""
