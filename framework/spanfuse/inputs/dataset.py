"""Rows with all that is known of them: features, target, ids, groups, sites, times and a fixed split."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import Message, note
from spanfuse.core.text import as_html
from spanfuse.data import targets as checked
from spanfuse.data.frames import is_sparse
from spanfuse.data.gaps import MEANING
from spanfuse.data.intake import ONLY_VIEW, as_views, refuse_unnamed_views
from spanfuse.data.pairwise import Dissimilarity, Pairwise, Similarity
from spanfuse.data.sequences import Sequences
from spanfuse.data.study import Study
from spanfuse.data.survival_records import looks_like_survival, refuse_survival
from spanfuse.data.views import GivenTable, Views
from spanfuse.errors import DataError, counted, difference, listed
from spanfuse.inputs import frame_attrs
from spanfuse.inputs.implied_groups import groups_by_copy, groups_by_id, in_one_spelling, row_ids
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.inputs.task_guess import are_class_codes
from spanfuse.tasks.base import Task
from spanfuse.tasks.multilabel import MULTILABEL
from spanfuse.tasks.registry import CLASSIFICATION, REGRESSION, SURVIVAL, task_for, task_named


@dataclass(frozen=True, repr=False)
class Dataset:
    """What `read` returns. `evaluate`, `tune`, `report` and the estimators take it in place of `X` and `y`.

    Attributes
    ----------
    X : DataFrame, Similarity, Dissimilarity or Views
        The features: a `Views` if there are several.
    y : array or None
        The target, if the rows have one. Several have a column each. In survival,
        records with the fields `event` and `time`.
    task : str
        "classification", "multilabel", "regression", "survival" or "competing-risks". Without a target it is
        "factoring" or "clustering".
    ids : array
        The rows' ids, or else their numbers from 1.
    groups : array or None
        Each row's group.
    sites : array or None
        Each row's site.
    times : array or None
        The rank of each row's time.
    is_test : array or None
        Under a fixed split, whether each row is a test row.
    positive : label or None
        Of two classes, the positive one. Of several causes, the one that is scored.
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
    reading: ReadingRecord = field(default_factory=ReadingRecord)
    """What a saved model needs in order to read new files alike."""
    cohort: Views | None = None
    """Test rows from files of their own. In `y` and the other arrays they follow those of `views`."""
    notes: list[Message] = field(default_factory=list)
    study: Study = field(default_factory=Study)
    """The facts that a model fitted on these rows saves."""
    strata: NDArray[Any] | None = None
    """Of new rows for a survival model with strata, each one's stratum."""
    absent_views: tuple[str, ...] = ()
    """Of new rows, the model's views that were not given."""
    has_filled_columns: bool = False
    """Whether new rows lack some of the model's columns, which were read as gaps."""
    sites: NDArray[Any] | None = None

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
        sites: Any = None,
    ) -> "Dataset":
        """From the arguments of `evaluate` or `tune`."""
        if isinstance(X, Dataset):
            if X.y is None:
                raise DataError("These rows were read without a target.")
            if any(one is not None for one in (y, groups, times, sites)):
                raise DataError(
                    "A Dataset brings its own target, groups, times and sites: give them to `read`."
                )
            if test is not None and X.is_test is not None:
                raise DataError("These rows were read with a fixed split, so they take no `test` as well.")
            data = X
        else:
            study, groups, times = frame_attrs.carried(X, y, groups, times)
            data = cls.of_arrays(X, y, groups, times, task)._with_target()
            checked.warn_if_reordered(None, data.views, groups=groups, times=times, sites=sites)
            data = replace(data, study=study.named_by(y)).with_implied_groups(of_copies=test is None)
            data = data.with_sites(frame_attrs.carried_sites(X) if sites is None else sites)
        data = data.settled(positive)
        if test is None:
            return data
        if not (isinstance(test, Dataset) or (isinstance(test, tuple) and len(test) == 2)):
            raise DataError("`test` takes a pair (X, y), or what `read` returned.")
        new, truth = (test.X, test.y) if isinstance(test, Dataset) else test
        named = test.study if isinstance(test, Dataset) else Study().named_by(truth)
        groups = frame_attrs.carried(new, truth, None, None)[1]
        cohort = cls.of_arrays(new, truth, groups, None, data.task)._with_target()
        cohort = cohort.with_sites(frame_attrs.carried_sites(new))
        cohort = replace(cohort, study=named).with_targets_of(data.study)
        if isinstance(test, Dataset):
            cohort = replace(cohort, ids=test.ids, id_name=test.id_name, groups=test.groups, sites=test.sites)
        if cohort.groups is None and data.study.grouped_by == "ids":
            cohort = replace(cohort, groups=cohort.own_ids)
        return data.with_cohort(cohort)

    @classmethod
    def of_arrays(cls, X: Any, y: Any, groups: Any, times: Any, task: str | None) -> "Dataset":
        """Check the rows and their target, which may be None. The study is still to be settled."""
        refuse_unnamed_views(X, y)
        views = as_views(X)
        found = task_named(task) if task else _inferred_task(y)
        found = found if y is None else task_for(found, y)
        if y is not None:
            checked.warn_if_reordered(y, views)
            y = found.read(y)
            checked.check_length(y[:, 0] if y.ndim == 2 else y, len(views), "y")
        if checked.as_groups(groups, len(views)) is not None:
            groups = in_one_spelling(np.asarray(groups), "groups")
        ids = row_ids(views)
        return cls(
            views,
            y[:, 0] if np.shape(y)[1:] == (1,) else y,
            found,
            np.arange(1, len(views) + 1).astype(object) if ids is None else ids,
            "row" if ids is None else "id",
            checked.as_times(times, len(views)),
            groups,
        )

    def with_sites(self, sites: Any) -> "Dataset":
        """Check a site for each row, and add them. With None the rows stay as they are."""
        if checked.as_groups(sites, len(self.views), "sites") is None:
            return self
        return replace(self, sites=in_one_spelling(np.asarray(sites), "sites"))

    def _with_target(self) -> "Dataset":
        if self.y is None:
            raise DataError("Give y, or in place of X what `read` returned.")
        return self

    def with_targets_of(self, study: Study) -> "Dataset":
        """Put several targets in the order of another study's. Unnamed ones are matched by position."""
        if np.ndim(self.y) < 2 or not (wanted := study.targets):
            return self
        own = self.study.targets or wanted
        if sorted(own) != sorted(wanted) or self.y.shape[1] != len(wanted):
            given = listed(self.study.targets) if self.study.targets else f"{self.y.shape[1]} columns"
            raise DataError(f"The targets must be {listed(wanted)}, and these rows have {given}.")
        y = self.y[:, [own.index(name) for name in wanted]]
        return replace(self, y=y, study=replace(self.study, targets=wanted))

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
        y, n_rows = self.y[: len(self.views)], len(self.views)
        groups, times = (None if one is None else one[:n_rows] for one in (self.groups, self.times))
        return replace(self, study=study.settle(self.views, y, self.task.outcomes(y), groups, times))

    @property
    def order(self) -> tuple[Any, ...] | None:
        """The labels from the lowest, if the classes were given an order."""
        return self.study.order if self.task.has_classes else None

    @property
    def positive(self) -> Any:
        """Of two classes, the positive one. Of several causes, the one that is scored."""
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
        is_one_of_several = bool(others or self.absent_views)
        if not is_one_of_several and isinstance(view, Pairwise):
            return view
        if is_one_of_several or not isinstance(view, GivenTable):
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
        by_row["sites"] = self.sites
        frame_attrs.attach(
            X, self.y, self.reading, self.study, {k: v for k, v in by_row.items() if v is not None}
        )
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

    @property
    def training_rows(self) -> Ints:
        """The positions of the rows that are no test rows."""
        return np.arange(len(self.ids)) if self.is_test is None else np.flatnonzero(~self.is_test)

    @property
    def training_views(self) -> Views:
        """The features of those rows."""
        return self.views if self.is_test is None else self.rows(self.training_rows)

    def rows(self, positions: Ints) -> Views:
        """All of them are on one side of a fixed split."""
        if self.cohort is not None and positions[0] >= len(self.views):
            return self.cohort.take(positions - len(self.views))
        return self.views.take(positions)

    def target(self, rows: Ints) -> Any:
        """Of these rows, for a fit. Ordered classes are an ordered categorical."""
        return self.y[rows] if self.order is None else pd.Categorical(self.y[rows], self.order, ordered=True)

    def extras(self, rows: Ints) -> dict[str, Any]:
        """The further arguments of a fit on these rows."""
        known = {"groups": self.group_codes, "times": self.times, "sites": self.sites}
        return {name: values[rows] for name, values in known.items() if values is not None}

    def with_cohort(self, test: "Dataset") -> "Dataset":
        """These rows for training, and those of another cohort for testing."""
        cohort, names = test.views, self.views.keys()
        if len(names) == len(cohort.keys()) == 1:
            cohort = Views({names[0]: cohort[cohort.keys()[0]]})
        cohort = _with_absent_views(cohort, self.views)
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
        if (self.y.dtype.names, self.y.shape[1:]) != (test.y.dtype.names, test.y.shape[1:]):
            raise DataError(
                "The training rows and the test rows must have the same targets. In survival, both have "
                "strata, entries or causes, or neither has. An entry may be 0."
            )
        sites = None
        if self.sites is not None or test.sites is not None:
            sides = [(self.sites, "training cohort", n_rows), (test.sites, "test cohort", n_new)]
            sites = np.concatenate(
                [[side] * n if own is None else own for own, side, n in sides], dtype=object
            )
        is_alike = (self.y.dtype.kind in "OU") == (test.y.dtype.kind in "OU")
        return replace(
            self,
            cohort=cohort,
            y=np.concatenate([one if is_alike else one.astype(str) for one in (self.y, test.y)]),
            ids=np.concatenate([self.ids, test.ids + n_rows if test.own_ids is None else test.ids]),
            groups=groups,
            sites=sites,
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
        tables: list[Any] = [
            [list(frame), *frame.to_numpy().tolist()],
            [["notes"], *([one] for one in self.notes)],
        ]
        return "\n".join(map(as_html, tables))


def _n_gaps(view: Any) -> int:
    data = getattr(view, "data", None)
    return int(np.sum(np.asarray(pd.isna(data)))) if isinstance(data, pd.DataFrame | np.ndarray) else 0


def _inferred_task(y: Any) -> Task:
    if looks_like_survival(y):
        return SURVIVAL
    refuse_survival(y)
    if y is None:
        return REGRESSION
    if MULTILABEL.recognises(y):
        values = checked.as_quantities(y.toarray() if is_sparse(y) else y)
        return MULTILABEL if np.isin(values[~np.isnan(values)], (0, 1)).all() else REGRESSION
    y = checked.as_labels(y)
    return CLASSIFICATION if y.dtype.kind not in "iuf" or are_class_codes(y) else REGRESSION


def _with_absent_views(test: Views, training: Views) -> Views:
    """Give the test rows a view of gaps for each table or matrix that only the training rows have."""
    views = dict(test.items())
    lacked = [name for name, view in training.items() if name not in views and view.form != "sequence"]
    if not lacked or views.keys() - training.keys():
        return test
    labels = next(filter(None, (view.row_labels() for view in views.values())), None)
    for name in lacked:
        note(f"all {len(test)} test rows lack the view {name!r}, since it is not given")
        views[name] = _blank_view(training[name], len(test), labels)
    return Views({name: views[name] for name, _ in training.items() if name in views})


def _blank_view(view: Any, n_rows: int, labels: Sequence[str] | None) -> Any:
    """Return rows of gaps with the columns of a table or matrix."""
    if isinstance(view, Sequences):
        return Sequences.lacking(n_rows, view.form)
    if isinstance(view, Pairwise):
        form = Similarity if view.form == "similarity" else Dissimilarity
        return form(np.full((n_rows, view.shape[1]), np.nan), rows=labels, columns=view.matrix.columns)
    if not isinstance(view.data, pd.DataFrame):
        return np.full((n_rows, view.shape[1]), np.nan)
    return view.data.iloc[:0].reset_index(drop=True).reindex(labels or range(n_rows))
