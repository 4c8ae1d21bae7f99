"""The rows that a report is given, and what the model has seen of them."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spanfuse.core.arrays import Bools, Ints
from spanfuse.data.absence import absent_rows
from spanfuse.data.frames import convert_table
from spanfuse.data.intake import as_views
from spanfuse.data.views import Views
from spanfuse.errors import DataError, choices, option
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.provenance import Origin, Provenance, find_origin, named_as_in, with_study_of
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried
from spanfuse.tasks.registry import task_for

_WORDS = {
    Provenance.TRAINING: "training rows",
    Provenance.OVERLAPPING: "given rows (which include training rows)",
    Provenance.NEW: "new rows",
    Provenance.UNKNOWN: "given rows (which may include training rows)",
}


@dataclass(frozen=True)
class Rows:
    """The given rows or, of a fixed split, one side."""

    data: Dataset
    at: Ints
    """Their positions in the data."""
    views: Views
    origin: Origin
    training: "Rows | None" = None
    """Beside new rows, the training rows, if they are at hand too."""

    @classmethod
    def of(cls, model: SpecEstimator, data: Dataset, evaluated: Dataset | None, unseen: bool) -> "Rows":
        """Take all rows, or the test rows of a split. The `evaluated` data may hold the training rows."""
        first = cls._side(model, data, False)
        rows = first if data.is_test is None else cls._side(model, data, True, first.are_training)
        if rows.are_new and not first.are_training and evaluated is not None:
            with suppress(DataError):
                first = cls._side(model, evaluated, False)
        rows = replace(rows, training=first) if rows.are_new and first.are_training else rows
        if not unseen:
            return rows
        if rows.are_training or rows.origin.places is not None:
            raise DataError(
                f"{option('unseen')} says that these rows are new, but they are the model's training rows."
            )
        overlaps = rows.origin.provenance is Provenance.OVERLAPPING
        return replace(rows, origin=Origin(Provenance.NEW, "some equal training rows" * overlaps))

    @classmethod
    def _side(cls, model: SpecEstimator, data: Dataset, is_test: bool, is_split_off: bool = False) -> Self:
        at = np.arange(len(data.views)) if data.is_test is None else np.flatnonzero(data.is_test == is_test)
        views = named_as_in(model._model, data.views if data.is_test is None else data.rows(at))
        names = data.groups if model._model.study.grouped_by == "groups" else data.own_ids
        origin = find_origin(model._model, views, None if names is None else names[at], is_split_off)
        return cls(data, at, views, origin)

    @property
    def y(self) -> Any:
        """The target, or None if it was not given."""
        return None if self.data.y is None else self.data.y[self.at]

    @property
    def are_training(self) -> bool:
        return self.origin.provenance is Provenance.TRAINING

    @property
    def are_new(self) -> bool:
        return self.origin.provenance is Provenance.NEW

    @property
    def title(self) -> str:
        return f"the {len(self.views):,} {_WORDS[self.origin.provenance]}"

    @property
    def uncertainty(self) -> str:
        """Why it is unknown whether the model was trained on these rows, or else nothing."""
        return (self.origin.provenance is Provenance.UNKNOWN) * (
            f"It is not known whether the model was trained on these rows: {self.origin.doubt}. If it was "
            "not, the option `unseen` scores it on them."
        )

    def name(self, at: int) -> str:
        """Return what the page calls a row."""
        return f"{'Row' if self.data.own_ids is None else 'The row'} {self.data.ids[self.at[at]]}"

    def absences(self) -> dict[str, Bools]:
        """Return for each view whether each row lacks it."""
        return {name: absent_rows(view) for name, view in self.views.items()}

    def patterns(self) -> list[dict[str, Any]]:
        """Count the rows that lack each set of views, as `report_["absent"]` does."""
        absences = self.absences()
        counts = Counter(zip(*absences.values(), strict=True)).most_common()
        return [{"views": np.compress(lacks, list(absences)).tolist(), "rows": n} for lacks, n in counts]

    def choose(self, model: SpecEstimator, row: int | str | None) -> tuple["Rows", int]:
        """Find a row by its id or its position in the data, which may be on the other side of a split."""
        ids, n_rows = [] if self.data.own_ids is None else list(self.data.ids), len(self.data.ids)
        at = self.at[0] if row is None else ids.index(row) if isinstance(row, str) and row in ids else row
        if not (isinstance(at, int | np.integer) and 0 <= at < n_rows):
            known = choices(row, ids) if ids else ""
            raise DataError(
                f"{option('row')} takes an id, or a position below {n_rows}; not {row!r}. {known}"
            )
        side = self if at in self.at else self._side(model, self.data, False)
        return side, int(np.searchsorted(side.at, at))

    def for_refitting(self, model: SpecEstimator) -> Dataset:
        """Return all that was given, with the facts of the model's study."""
        state, y = model._model, self.data.y
        # Labels that were matched to the model's classes come as objects.
        data = replace(self.data, y=np.asarray(y.tolist()) if y.dtype == object else y, task=state.task)
        if data.study.leaks is None:
            data = replace(data, study=replace(data.study, leaks=state.study.leaks)).with_implied_groups()
        return with_study_of(state, data, self.origin.places).settled()


def as_dataset(model: SpecEstimator, X: Any, y: Any, groups: Any, times: Any) -> Dataset:
    """Check the arguments of `report` against the model. The target may be missing."""
    state = model._model
    data: Dataset = X
    if not isinstance(X, Dataset):
        model._check_columns(X := convert_table(X))
        views, (_, groups, times) = named_as_in(state, as_views(X)), carried(X, y, groups, times)
        data = Dataset.of_arrays(views, y, groups, times, state.task)
        data = replace(data, study=replace(data.study, targets=data.study.named_by(y).targets))
    elif groups is not None or times is not None:
        raise DataError("A Dataset brings its own groups and times: give them to `read`.")
    if data.y is not None and (found := task_for(state.task, data.y)) != state.task:
        raise DataError(f"This is a {state.task} model, and y is a target for a {found} one.")
    return data.with_targets_of(state.study)
