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
from spanfuse.data.targets import as_groups, as_labels, check_length, warn_if_reordered
from spanfuse.data.views import Views, is_arrow_backed
from spanfuse.errors import DataError, choices, option
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.provenance import Origin, Provenance, find_origin, named_as_in, with_study_of
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried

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
    origin: Origin
    names: list[str]
    """How the page calls each row."""
    groups: Any = None
    times: Any = None
    training: "Rows | None" = None
    """Beside new rows, the training rows, if they are at hand too."""

    @classmethod
    def of(cls, model: SpecEstimator, X: Any, y: Any, groups: Any, times: Any) -> Self:
        """Of a fixed split, the test rows."""
        if isinstance(X, Dataset):
            if groups is not None or times is not None:
                raise DataError("A Dataset brings its own groups and times: give them to `read`.")
            if X.is_test is None:
                return cls._part(model, X, np.arange(len(X.views)))
            training = cls._part(model, X, np.flatnonzero(~X.is_test))
            test = cls._part(model, X, np.flatnonzero(X.is_test), training.are_training)
            return replace(test, training=training) if training.are_training and test.are_new else test
        X = X.to_pandas() if is_arrow_backed(X) else X
        model._check_columns(X)
        views, (_, groups, times) = named_as_in(model._model, as_views(X)), carried(X, y, groups, times)
        as_groups(groups, len(views))
        if y is not None:
            warn_if_reordered(y, views)
            task, study = model._model.task, model._model.study
            y = (
                as_labels(y)
                if task.has_classes
                else as_records(y)
                if task.has_events
                else np.asarray(study.in_order(y))
            )
            check_length(y if y.ndim == 1 else y[:, 0], len(views), "y")
        origin = find_origin(model._model, views, groups if model._model.study.grouped_by != "ids" else None)
        names = _names(_ids_of(X), np.arange(len(views)) + 1)
        return cls(views, y, origin, names, groups, times)

    @classmethod
    def _part(cls, model: SpecEstimator, data: Dataset, at: Ints, is_split_off: bool = False) -> Self:
        views, ids = named_as_in(model._model, data.rows(at)), None if data.own_ids is None else data.ids[at]
        y, groups, times = (None if one is None else one[at] for one in (data.y, data.groups, data.times))
        group_names = groups if model._model.study.grouped_by == "groups" else ids
        origin = find_origin(model._model, views, group_names, is_split_off)
        return cls(views, y, origin, _names([] if ids is None else list(ids), data.ids[at]), groups, times)

    def beside(self, model: SpecEstimator, evaluated: Dataset) -> Self:
        """Attach the training rows to new ones, if an evaluation holds them."""
        if self.training or not self.are_new:
            return self
        is_test = evaluated.is_test
        at = np.arange(len(evaluated.views)) if is_test is None else np.flatnonzero(~is_test)
        try:
            training = self._part(model, evaluated, at)
        except DataError:
            return self
        return replace(self, training=training) if training.are_training else self

    def declared_new(self) -> Self:
        if self.are_training or self.origin.places is not None:
            raise DataError(
                f"{option('unseen')} says that these rows are new, but they are the model's training rows."
            )
        return replace(self, origin=Origin(Provenance.NEW))

    @property
    def provenance(self) -> Provenance:
        return self.origin.provenance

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
    """All that was given, to cross-validate on, with the facts of the model's study."""
    state = model._model
    if isinstance(X, Dataset):
        # Labels that were matched to the model's classes come as objects.
        data = replace(X, y=np.asarray(X.y.tolist()) if X.y.dtype == object else X.y, task=state.task)
    else:
        data = Dataset.of_arrays(rows.views, rows.y, rows.groups, rows.times, state.task)
    if data.study.leaks is None:
        data = replace(data, study=replace(data.study, leaks=state.study.leaks)).with_implied_groups()
    return with_study_of(state, data, rows.origin.places).settled()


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
            f"{option('row')} takes an id, or a position below {n_rows}; not {row!r}. "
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
