"""The rows that a report is given, and what the model has seen of them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Ints
from spanfuse.data.absence import absent_rows
from spanfuse.data.follow_up import as_records
from spanfuse.data.intake import as_views
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.repeats import shared_rows
from spanfuse.data.targets import as_labels, check_length, warn_if_reordered
from spanfuse.data.views import Views, is_arrow_backed
from spanfuse.errors import DataError, choices
from spanfuse.estimators.base import SpecEstimator
from spanfuse.io.dataset import Dataset, implied_groups
from spanfuse.reporting.provenance import Provenance, provenance

_WORDS = {
    Provenance.TRAINING: "training rows",
    Provenance.OVERLAPPING: "given rows (which include training rows)",
    Provenance.NEW: "new rows",
    Provenance.UNKNOWN: "given rows (which may include training rows)",
}


@dataclass(frozen=True)
class Rows:
    views: Views
    y: Any
    """None if it was not given."""
    provenance: Provenance
    names: list[str]
    """How the page calls each row."""
    training: "Rows | None" = None
    """Beside new rows, the training rows, if they are at hand too."""

    @classmethod
    def of(cls, model: SpecEstimator, X: Any, y: Any) -> Self:
        """Of a fixed split, the test rows."""
        if isinstance(X, Dataset) and X.is_test is None:
            return cls._part(model, X, np.arange(len(X.views)))
        if isinstance(X, Dataset) and X.is_test is not None:
            training, test = (cls._part(model, X, np.flatnonzero(side)) for side in (~X.is_test, X.is_test))
            if training.are_training:
                return replace(test, provenance=Provenance.NEW, training=training)
            is_all = X.cohort is None and cls._part(model, X, np.arange(len(X.views))).are_training
            return replace(test, provenance=Provenance.OVERLAPPING) if is_all else test
        X = X.to_pandas() if is_arrow_backed(X) else X
        model._check_columns(X)
        views = _named_as_in(model, as_views(X))
        if y is not None:
            warn_if_reordered(y, views)
            task = model._model.task
            y = as_labels(y) if task.has_classes else as_records(y) if task.has_events else np.asarray(y)
            check_length(y if y.ndim == 1 else y[:, 0], len(views), "y")
        return cls(views, y, provenance(model, views), _names(_ids_of(X), np.arange(len(views)) + 1))

    @classmethod
    def _part(cls, model: SpecEstimator, data: Dataset, at: Ints) -> Self:
        views = _named_as_in(model, data.rows(at))
        names = _names([] if data.own_ids is None else list(data.ids[at]), data.ids[at])
        return cls(views, None if data.y is None else data.y[at], provenance(model, views), names)

    def beside(self, model: SpecEstimator, evaluated: Dataset) -> Self:
        """If an evaluation holds the training rows, these can be compared with them one by one."""
        schema, is_test = model._model.schema, evaluated.is_test
        if (
            self.training
            or self.are_training
            or all(isinstance(one, Pairwise) for _, one in self.views.items())
        ):
            return self
        try:
            at = np.arange(len(evaluated.views)) if is_test is None else np.flatnonzero(~is_test)
            training = self._part(model, evaluated, at)
        except DataError:
            return self
        if not training.are_training:
            return self
        if shared_rows(schema.read(training.views), schema.read(self.views)):
            return replace(self, provenance=Provenance.OVERLAPPING)
        return replace(self, provenance=Provenance.NEW, training=training)

    def declared_new(self) -> Self:
        if self.are_training:
            raise DataError("--unseen says that these rows are new, but they are the model's training rows.")
        return replace(self, provenance=Provenance.NEW)

    @property
    def are_training(self) -> bool:
        return self.provenance is Provenance.TRAINING

    @property
    def are_new(self) -> bool:
        return self.provenance is Provenance.NEW

    @property
    def title(self) -> str:
        return f"the {len(self.views):,} {_WORDS[self.provenance]}"

    def absences(self) -> dict[str, Bools]:
        return {name: absent_rows(view) for name, view in self.views.items()}

    def patterns(self) -> list[dict[str, Any]]:
        absences = self.absences()
        counts = Counter(zip(*absences.values(), strict=True)).most_common()
        return [{"views": np.compress(lacks, list(absences)).tolist(), "rows": n} for lacks, n in counts]


def dataset_of(model: SpecEstimator, X: Any, rows: Rows) -> Dataset:
    """All that was given, to cross-validate on."""
    if not isinstance(X, Dataset):
        return as_learned(model, Dataset.of(rows.views, rows.y, task=model._model.task))
    # Labels that were matched to the model's classes come as objects.
    data = replace(X, y=np.asarray(X.y.tolist()) if X.y.dtype == object else X.y, task=model._model.task)
    data = as_learned(model, data)
    if data.groups is None and data.times is None and data.is_test is None and not data.reading:
        return replace(data, groups=implied_groups(data.views, data.own_ids, None))
    return data


def as_learned(model: SpecEstimator, data: Dataset) -> Dataset:
    """With the order of the classes and the horizon that the model was given, where these rows allow it."""
    order, horizon = model._model.order, model._model.reading.get("horizon")
    if order is not None and data.order is None and set(data.y.tolist()) <= set(order):
        return replace(data, order=tuple(order))
    if (
        horizon
        and data.horizon is None
        and data.y["time"][data.y["event"]].min(initial=np.inf) <= horizon < data.y["time"].max()
    ):
        return replace(data, horizon=horizon)
    return data


def among_all(test: Dataset, every: Dataset, row: int | str | None) -> tuple[Dataset, int | str | None]:
    """All rows with the test rows marked, if their ids tell them apart, and a test row's place among them."""
    is_test = np.asarray(pd.Index(every.ids).isin(test.ids))
    if is_test.sum() != len(test.ids) or is_test.all():
        return test, row
    return replace(every, is_test=is_test), int(np.flatnonzero(is_test)[row]) if isinstance(row, int) else row


def chosen_row(model: SpecEstimator, X: Any, rows: Rows, row: int | str | None) -> tuple[Rows, int]:
    """By default the first of `rows`. A given one may also be a training row of a fixed split."""
    if row is None:
        return rows, 0
    ids, is_test = _ids_of(X), X.is_test if isinstance(X, Dataset) else None
    n_rows = len(rows.views if is_test is None else is_test)
    at = ids.index(row) if isinstance(row, str) and row in ids else row
    if not (isinstance(at, int | np.integer) and 0 <= at < n_rows):
        raise DataError(
            f"--row takes an id, or a position below {n_rows}; not {row!r}. "
            f"{choices(row, ids) if ids else ''}"
        )
    if is_test is None:
        return rows, int(at)
    side = rows if is_test[at] else rows.training or Rows._part(model, X, np.flatnonzero(~is_test))
    return side, int(np.sum(is_test[:at] == is_test[at]))


def _ids_of(X: Any) -> list[str]:
    if isinstance(X, Dataset):
        return [] if X.own_ids is None else list(X.own_ids)
    labels = (view.row_labels() for _, view in as_views(X).items())
    return next((own for own in labels if own and own[0] != "0"), [])


def _names(ids: list[str], numbers: Any) -> list[str]:
    return [f"The row {one}" for one in ids] or [f"Row {one}" for one in numbers]


def _named_as_in(model: SpecEstimator, views: Views) -> Views:
    """A lone view goes by the model's name for it. The model must be able to read them."""
    schema = model._model.schema
    if len(schema.views) == len(views.keys()) == 1:
        views = Views(dict.fromkeys(schema.views, views[views.keys()[0]]))
    schema.read(views[:1])
    return views
