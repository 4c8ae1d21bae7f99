"""Rows with all that is known of them: features, target, ids, groups, times and a fixed split."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.contracts.task import CLASSIFICATION, SURVIVAL, Task, task_named
from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import warn
from spanfuse.core.text import as_html
from spanfuse.data import targets as checked
from spanfuse.data.follow_up import as_records, looks_like_survival, refuse_survival
from spanfuse.data.gaps import MEANING
from spanfuse.data.intake import ONLY_VIEW, as_views, refuse_unnamed_views
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.repeats import copy_groups
from spanfuse.data.study import Study
from spanfuse.data.views import GivenTable, Views
from spanfuse.data.words import loose
from spanfuse.errors import DataError, counted, difference
from spanfuse.io import attributes, targets
from spanfuse.io.absence import with_absent_views
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.sheet import from_array
from spanfuse.io.sources.spellings import is_numbering


@dataclass(frozen=True, repr=False)
class Dataset:
    """What `read` returns. `evaluate`, `tune`, `report` and the estimators take it in place of `X` and `y`.

    Attributes
    ----------
    X : DataFrame, Similarity, Dissimilarity or Views
        The features: a `Views` if there are several.
    y : array or None
        The target, which new rows may lack. In survival, records with the fields `event` and `time`.
    task : str
        "classification", "regression" or "survival".
    ids : array
        The rows' ids, or else their numbers from 1.
    groups : array or None
        Each row's group.
    times : array or None
        The rank of each row's time.
    is_test : array or None
        Under a fixed split, whether each row is a test row.
    positive : label or None
        Of two classes, the positive one.
    notes : list of str
        What was assumed in reading, and any warnings.
    """

    views: Views
    """The features as a `Views`, even if there is only one."""
    y: Any
    task: Task
    ids: Texts
    id_name: str
    """The header of the ids."""
    times: Ints | None = None
    groups: NDArray[Any] | None = None
    is_test: Bools | None = None
    dates: Mapping[str, Ints] = field(default_factory=dict)
    """The order of the rows by each feature that holds dates."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """What a saved model needs in order to read new files alike."""
    cohort: Views | None = None
    """Test rows from files of their own. In `y` and the other arrays they follow those of `views`."""
    notes: list[str] = field(default_factory=list)
    study: Study = field(default_factory=Study)
    """The facts that a model fitted on these rows saves."""
    strata: NDArray[Any] | None = None
    """Of new rows for a survival model with strata, each one's stratum."""

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any = None,
        times: Any = None,
        test: Any = None,
        task: str | None = None,
        positive: Any = None,
    ) -> "Dataset":
        """From the arguments of `evaluate` or `tune`."""
        if isinstance(X, Dataset):
            if X.y is None:
                raise DataError("These rows were read without a target.")
            if any(one is not None for one in (y, groups, times)):
                raise DataError("A Dataset brings its own target, groups and times: give them to `read`.")
            if test is not None and X.is_test is not None:
                raise DataError("These rows were read with a fixed split, so they take no `test` as well.")
            data = X
        else:
            study, groups, times = attributes.carried(X, y, groups, times)
            data = cls.of_arrays(X, y, groups, times, task)
            data = replace(data, study=study.named_by(y)).with_implied_groups(of_copies=test is None)
        data = data.settled(positive)
        if test is None:
            return data
        if not (isinstance(test, Dataset) or (isinstance(test, tuple) and len(test) == 2)):
            raise DataError("`test` takes a pair (X, y), or what `read` returned.")
        new, truth = (test.X, test.y) if isinstance(test, Dataset) else test
        cohort = cls.of_arrays(new, truth, attributes.carried(new, truth, None, None)[1], None, data.task)
        if isinstance(test, Dataset):
            cohort = replace(cohort, ids=test.ids, id_name=test.id_name, groups=test.groups)
        if cohort.groups is None and data.study.grouped_by == "ids":
            cohort = replace(cohort, groups=cohort.own_ids)
        return data.with_cohort(cohort)

    @classmethod
    def of_arrays(cls, X: Any, y: Any, groups: Any, times: Any, task: str | None) -> "Dataset":
        """Check the rows and their target. The study is still to be settled."""
        if y is None:
            raise DataError("Give y, or in place of X what `read` returned.")
        is_survival = task == SURVIVAL or (task is None and looks_like_survival(y))
        if not is_survival:
            refuse_survival(y)
        refuse_unnamed_views(X, y)
        views = as_views(X)
        checked.warn_if_reordered(y, views)
        if not is_survival and np.ndim(y) > 1 and np.shape(y)[1] > 1:
            raise DataError("y has several columns. Compare models on one target at a time.")
        values = as_records(y) if is_survival else checked.as_labels(y)
        checked.check_length(values, len(views), "y")
        found = SURVIVAL if is_survival else task_named(task) if task else _inferred_task(values)
        if checked.as_groups(groups, len(views)) is not None:
            groups = targets.in_one_spelling(np.asarray(groups), "groups")
        ids = row_ids(views)
        return cls(
            views,
            values if found.has_classes or is_survival else checked.as_quantities(values)[:, 0],
            found,
            np.arange(1, len(views) + 1).astype(object) if ids is None else ids,
            "row" if ids is None else "id",
            checked.as_times(times, len(views)),
            groups,
        )

    def with_implied_groups(self, of_copies: bool = True) -> "Dataset":
        """Unless the rows have groups or times, group those that share an id, or else the copies of a row.

        Parting them would test a model on what it has seen.
        """
        if self.groups is not None or self.times is not None:
            return self
        if (groups := groups_by_id(self.own_ids, self.is_test)) is not None:
            return replace(self, groups=groups, study=replace(self.study, grouped_by="ids"))
        copies = groups_by_copy(self.views) if of_copies and self.is_test is None else None
        return replace(
            self, groups=copies, study=replace(self.study, grouped_by=None if copies is None else "copies")
        )

    def settled(self, positive: Any = None) -> "Dataset":
        """Complete the study, if that is still to be done, and set its positive class."""
        study = self.study if positive is None else replace(self.study, positive=positive)
        own, has_classes = slice(len(self.views)), self.task.has_classes
        groups, times = (None if one is None else one[own] for one in (self.groups, self.times))
        return replace(self, study=study.settle(self.views, self.y[own], has_classes, groups, times))

    @property
    def order(self) -> tuple[Any, ...] | None:
        """The labels from the lowest, if the classes were given an order."""
        return self.study.order if self.task.has_classes else None

    @property
    def positive(self) -> Any:
        """Of two classes, the positive one."""
        return self.study.positive

    @property
    def horizon(self) -> float | None:
        """In survival, the time up to which predictions are scored, if the user chose it."""
        return self.study.horizon

    @property
    def X(self) -> Any:
        """The features: a `Views` if there are several."""
        (_, view), *others = self.views.items()
        # A model of several views must be told which one is left.
        others = others or self.reading.get("absent_views", [])
        if not others and isinstance(view, Pairwise):
            return view
        if others or not isinstance(view, GivenTable):
            X: Any = copy.copy(self.views)
        elif not hasattr(view.data, "iloc"):
            return self.views if view.gap_meaning else view.data
        else:
            X = view.data.set_axis(
                view.data.index
                if self.own_ids is None
                else pd.Index(self.ids[: len(view)], name=self.id_name)
            )
        by_row = {"groups": self.groups if self.study.grouped_by == "groups" else None, "times": self.times}
        attributes.attach(X, self.reading, self.study, {k: v for k, v in by_row.items() if v is not None})
        if isinstance(X, pd.DataFrame) and (meaning := getattr(view, "gap_meaning", None)):
            X.attrs[MEANING] = meaning, X.shape[1]
        return X

    @property
    def own_ids(self) -> Texts | None:
        """The ids, or None if the rows are merely numbered."""
        return None if self.id_name == "row" else self.ids

    @cached_property
    def group_codes(self) -> Ints | None:
        """The groups as numbers from 0."""
        return None if self.groups is None else pd.factorize(self.groups)[0]

    def rows(self, positions: Ints) -> Views:
        """All of them are on one side of a fixed split."""
        if self.cohort is not None and positions[0] >= len(self.views):
            return self.cohort.take(positions - len(self.views))
        return self.views.take(positions)

    def target(self, rows: Ints) -> Any:
        """Of these rows, for a fit. Ordered classes are an ordered categorical."""
        return self.y[rows] if self.order is None else pd.Categorical(self.y[rows], self.order, ordered=True)

    def extras(self, rows: Ints) -> dict[str, Ints]:
        """The further arguments of a fit on these rows."""
        known = {"groups": self.group_codes, "times": self.times}
        return {name: values[rows] for name, values in known.items() if values is not None}

    def with_cohort(self, test: "Dataset") -> "Dataset":
        """These rows for training, and those of another cohort for testing."""
        cohort, names = test.views, self.views.keys()
        if len(names) == len(cohort.keys()) == 1:
            cohort = Views({names[0]: cohort[cohort.keys()[0]]})
        cohort = with_absent_views(cohort, self.views)
        if set(names) != set(cohort.keys()):
            raise DataError(
                f"The test rows have other views: {difference(tuple(names), tuple(cohort.keys()))}."
            )
        n_rows, n_new, groups = len(self.y), len(test.y), None
        if self.groups is not None or test.groups is not None:
            sides = [(self.groups, "training", n_rows), (test.groups, "test", n_new)]
            groups = np.concatenate(
                [[f"{side} row {at}" for at in range(n)] if own is None else own for own, side, n in sides],
                dtype=object,
            )
        if self.y.dtype.names != test.y.dtype.names:
            raise DataError("The training rows and the test rows must both have strata, or neither.")
        is_alike = (self.y.dtype.kind in "OU") == (test.y.dtype.kind in "OU")
        return replace(
            self,
            cohort=cohort,
            y=np.concatenate([one if is_alike else one.astype(str) for one in (self.y, test.y)]),
            ids=np.concatenate([self.ids, test.ids + n_rows if test.own_ids is None else test.ids]),
            groups=groups,
            times=None if self.times is None else np.r_[self.times, np.full(n_new, self.times.max() + 1)],
            is_test=np.arange(n_rows + n_new) >= n_rows,
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each view, with its `form`, `rows`, `columns` and number of `gaps`."""
        return pd.DataFrame(
            {
                "view": name,
                "form": view.form,
                "rows": len(view),
                "columns": view.shape[1],
                "gaps": _n_gaps(view),
            }
            for name, view in self.views.items()
        )

    def __repr__(self) -> str:
        views = (
            repr(self.views) if self.views.keys() != [ONLY_VIEW] else counted(self.views.shape[1], "column")
        )
        return f"Dataset({counted(len(self.ids), 'row')}, {views}, {self.task})"

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        tables = [[list(frame), *frame.to_numpy().tolist()], [["notes"], *([one] for one in self.notes)]]
        return "\n".join(map(as_html, tables))


def row_ids(views: Views) -> Texts | None:
    """Return the rows' labels, unless those merely number the rows."""
    labels = next((own for _, view in views.items() if (own := view.row_labels())), None)
    return None if labels is None or is_numbering(np.array(labels)) else np.array(labels, dtype=object)


def groups_by_id(ids: Texts | None, is_test: Bools | None = None) -> Texts | None:
    """Return the ids as groups, if any repeats."""
    sides = [] if ids is None else [ids] if is_test is None else [ids[is_test], ids[~is_test]]
    if ids is None or all(map(is_numbering, sides)) or len(set(map(loose, ids))) == len(ids):
        return None
    groups = targets.in_one_spelling(ids, "the ids")
    warn(
        f"ids repeat, such as {ids[pd.Series(groups).duplicated().argmax()]!r}, so the rows of each of the "
        f"{len(set(groups))} ids are kept in one fold, as with --groups."
    )
    return groups


def groups_by_copy(views: Views) -> Ints | None:
    """Return a group for each distinct row, if many rows are copies."""
    if (copies := copy_groups(views)) is not None:
        warn(
            f"{len(views) - copies.max() - 1} of the {len(views)} rows duplicate another, so the copies of a "
            "row are kept in one fold, as with --groups."
        )
    return copies


def _inferred_task(y: NDArray[Any]) -> Task:
    """By the rule for files."""
    if y.dtype.kind not in "iuf":
        return CLASSIFICATION
    column = from_array("y", y, Dialect())
    return task_named(targets.inferred_task(column, column.cells.column(0)))


def _n_gaps(view: Any) -> int:
    data = getattr(view, "data", None)
    return int(np.sum(np.asarray(pd.isna(data)))) if isinstance(data, pd.DataFrame | np.ndarray) else 0
