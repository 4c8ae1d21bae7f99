"""Check a user's `X`, and turn it into the views that components see."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from spanfuse.core.arrays import Bools, Device
from spanfuse.core.fitted import Fitted
from spanfuse.data.absence import absences, absent_rows, patterns
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import (
    STRUCTURED,
    DenseTable,
    Objects,
    Proximity,
    SparseTable,
    Table,
    View,
    is_accepted,
)
from spanfuse.data.frames import as_floats, column_names, convert_table, is_pandas, is_sparse
from spanfuse.data.gaps import recall_meaning
from spanfuse.data.matching import TrainingColumns, learn_columns, learn_landmarks
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import GivenTable, SomeViews, Views, holds_objects, is_ragged
from spanfuse.errors import DataError, SpecError, difference, listed

ONLY_VIEW = "X"
"""The name of the view when `X` is a single table or matrix."""
_HOW_TO_GIVE_VIEWS = (
    "Give several views a name each, as in Views(mrna=A, protein=B), and wrap each kernel, as in "
    "Views(k1=Similarity(K[0]), k2=Similarity(K[1]))."
)


@dataclass(frozen=True)
class AsGiven(Fitted):
    """A view of objects, which only the components that read them can check."""

    form: str
    channels: tuple[str, ...] = ()
    """As in `Sequences`."""

    def blank(self, n_rows: int, what: str) -> View:
        """Return the view for rows that all lack it."""
        return Sequences.lacking(n_rows, self.form)

    def read(self, view: View, what: str) -> View:
        return view.with_channels(self.channels, what) if isinstance(view, Sequences) else view


@dataclass(frozen=True)
class Schema(Fitted):
    """The views that a model was fitted on."""

    views: Mapping[str, TableColumns | TrainingColumns | AsGiven]
    absent: Mapping[tuple[str, ...], int] = field(default_factory=dict)
    """If any training row lacked a view, how many rows lacked each set of views."""
    unread: tuple[str, ...] = ()
    """The training rows' further views, of which the model uses nothing."""

    @property
    def is_narrowed(self) -> bool:
        """Whether it picks a few columns from the tables that it is given."""
        return any(known.picked for known in self.tables.values())

    def pick(self, x: Views) -> Views:
        """Return the views and the columns that the model reads."""
        if not self.is_narrowed or not (read := [name for name in x.forms if name not in self.unread]):
            return x
        picked = {name: self.tables[name].pick(x[name], _title(name)) for name in read if name in self.tables}
        return x.only(read).with_views(picked)

    @property
    def complete(self) -> list[str]:
        """The views that every training row had."""
        return [name for name in self.views if not any(name in lacked for lacked in self.absent)]

    @property
    def tables(self) -> dict[str, TableColumns]:
        """The views that are tables."""
        return {name: known for name, known in self.views.items() if isinstance(known, TableColumns)}

    @property
    def only_table(self) -> TableColumns | None:
        return next(iter(self.tables.values()), None) if len(self.views) == 1 else None

    def column_labels(self) -> list[tuple[str, Any]]:
        """Return the view and the name of each column of the cleaned tables."""
        return [(view, name) for view, known in self.tables.items() for name in known.column_names()]

    def report(self) -> Mapping[str, Any]:
        found = {name: known.report() for name, known in self.views.items() if known.report()}
        absent = [
            {"views": list(lacked), "rows": count}
            for lacked, count in sorted(self.absent.items(), key=lambda pair: -pair[1])
        ]
        return {key: value for key, value in (("cleaning", found), ("absent", absent)) if value}

    def unwatched(self, names: Collection[str]) -> "Schema":
        """Return this schema without the ranges of these views."""
        blind = {name: replace(known, ranges=None) for name, known in self.tables.items() if name in names}
        return replace(self, views={**self.views, **blind})

    def unconverted(self, names: Collection[str]) -> "Schema":
        """Return this schema as one that reads these views in the training rows' units."""
        plain = {
            name: replace(known, conversion=None) for name, known in self.tables.items() if name in names
        }
        return replace(self, views={**self.views, **plain})

    def with_gap_meanings(self, x: Views) -> Views:
        """Give the tables' gaps the meanings that they had at fit. A lone view may have another name."""
        is_lone = self.only_table and len(x.keys()) == 1
        tables = dict.fromkeys(x.keys(), *self.tables.values()) if is_lone else self.tables
        return x.with_views({name: tables[name].with_meaning(x[name]) for name in tables.keys() & x.keys()})

    def read(self, X: Any) -> Views:
        """Check new rows against the fit, and put the views in its order."""
        if not isinstance(X, Views | dict) and len(self.views) > 1 and not self._fits_one_sheet(X):
            raise DataError(f"The model was fitted on the views {listed(self.views)}: pass them as Views.")
        if not isinstance(X, Views | View | Mapping) and next(iter(self.views.values())).form in STRUCTURED:
            X = Sequences(X)
        x = X if isinstance(X, Views) else Views(dict.fromkeys(self.views, as_views(X)[ONLY_VIEW]))
        x = self.pick(x)
        left_out = [name for name in self.views if name not in x]
        if x.keys() - self.views.keys() or any(self.views[name].form == "sequence" for name in left_out):
            raise DataError(
                f"The views are not those of the fit: {difference(tuple(self.views), tuple(x.keys()))}."
            )
        check_has_rows(x)
        x = self.with_gap_meanings(
            x.with_views({name: _as_known(x[name], self.views[name].form) for name in x.forms})
        )
        may_lack_all = self.is_narrowed and len(self.views) > 1
        absent = absences(x, SomeViews(dict(x.items())) if may_lack_all else X, left_out)
        views = {name: self._read(name, x, isinstance(X, Views), absent.get(name)) for name in self.views}
        return Views(views).lacking(absent)

    def _fits_one_sheet(self, X: Any) -> bool:
        """Whether the few columns of several views can be picked by name from this one frame."""
        if not (self.is_narrowed and column_names(X) and all(known.names for known in self.tables.values())):
            return False
        names = [name for known in self.tables.values() for name in known.names or ()]
        return len(set(names)) == len(names)

    def _read(self, name: str, x: Views, may_reorder: bool, absent: Bools | None) -> View:
        known = self.views[name]
        if name not in x or (len(self.views) > 1 and absent_rows(x[name]).all()):
            return known.blank(len(x), _title(name))
        view = x[name]
        if not is_accepted(view.form, [known.form]):
            raise DataError(f"{_title(name)} was a {known.form} at fit, and is a {view.form} now.")
        if isinstance(known, TableColumns):
            view = known.in_order(view) if may_reorder else view
            return known.read(view, _title(name), absent)  # type: ignore[arg-type]
        return known.read(view, _title(name))


def as_views(X: Any) -> Views:
    if isinstance(X, Views):
        return X
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise DataError("X is a mapping. To fuse its values as views, pass Views(X).")
    given, X = X, convert_table(X)
    if isinstance(X, View) or is_ragged(X) or _is_texts(X):
        return Views({ONLY_VIEW: X})
    if getattr(getattr(X, "dtype", None), "names", None) or (
        isinstance(X, list) and X and isinstance(X[0], dict)
    ):
        raise DataError("X holds records. Make a table of them with pandas.DataFrame(X).")
    if holds_objects(X):
        return Views({ONLY_VIEW: X})
    if len(getattr(X, "shape", ())) > 2:
        raise DataError(
            f"X has {len(X.shape)} dimensions. Flatten images to a row each, or wrap series in Sequences. "
            f"{_HOW_TO_GIVE_VIEWS}"
        )
    if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple):
        X = np.array(X, dtype=object) if any(isinstance(cell, str) for row in X for cell in row) else X
    is_kept = is_sparse(X) or is_pandas(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "OUT")
    # scikit-learn words the refusal of an empty or flat table.
    table = X if is_kept and X.ndim == 2 and min(X.shape) > 0 else as_floats(X, ONLY_VIEW)
    return Views({ONLY_VIEW: GivenTable(table, X is given, recall_meaning(X))})


def refuse_unnamed_views(X: Any, y: Any) -> None:
    """A list of tables is a sample for each table, as of recordings, only if it has a target for each."""
    is_tables = isinstance(X, list | tuple) and X and all(len(getattr(one, "shape", ())) == 2 for one in X)
    if is_tables and (y is None or len(X) != len(y) == X[0].shape[0]):
        raise DataError(f"X is a list of {len(X)} tables or matrices. {_HOW_TO_GIVE_VIEWS}")


def as_training_views(X: Any, check_views: Callable[[Mapping[str, str]], None]) -> Views:
    """A list of rows is one of sequences if the spec takes those, though they happen to be of one length."""
    given = as_views(X)
    if isinstance(X, list | tuple):
        with suppress(SpecError):
            check_views({ONLY_VIEW: "sequence"})
            return Views({ONLY_VIEW: _as_known(given[ONLY_VIEW], "sequence")})
    check_views(given.forms)
    return given


def learn_schema(x: Views, counted: Bools, takes_landmarks: bool = False) -> tuple[Schema, Views]:
    """Check the training rows, and learn from the `counted` ones what later rows must look like."""
    known: dict[str, TableColumns | TrainingColumns | AsGiven] = {}
    checked: dict[str, View] = {}
    absent = absences(x, x, [], counted)
    for name, view in x.items():
        if isinstance(view, Pairwise):
            found = learn_landmarks(view, _title(name)) if takes_landmarks else None
            known[name], checked[name] = found or learn_columns(view, _title(name))
        elif isinstance(view, GivenTable | Table):
            known[name], checked[name] = TableColumns.learn(view, _title(name), counted, absent.get(name))
        else:
            known[name], checked[name] = AsGiven(view.form, getattr(view, "channels", ())), view
    cleaned = Views(checked).lacking(absent)
    counts = {lacked: int(np.sum(rows & counted)) for lacked, rows in patterns(cleaned, x.keys())}
    counts = {lacked: count for lacked, count in counts.items() if count}
    return Schema(known, counts if any(counts) else {}), cleaned


def users_names(x: Views) -> tuple[str, ...]:
    """Return `view:column` for each column that is still the user's and "" for the rest, or () if none is."""
    names: list[str] = []
    for name, view in x.items():
        facts, width = getattr(view, "facts", {}), view.shape[1]
        sources = facts["view"].tolist() if "view" in facts else [name] * width
        pairs = zip(sources, facts["name"].tolist() if "name" in facts else [""] * width, strict=True)
        names += [own if not own or source == ONLY_VIEW else f"{source}:{own}" for source, own in pairs]
    return tuple(names) if any(names) else ()


def on_backend(x: Views, backend: Device) -> Views:
    def moved(view: View) -> View:
        if isinstance(view, DenseTable | Proximity):
            return replace(view, values=backend.asarray(view.values))
        return replace(view, to_device=backend.asarray) if isinstance(view, SparseTable) else view

    return Views({name: moved(view) for name, view in x.items()}).lacking(x.absent)


def _is_texts(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or (getattr(X, "ndim", None) == 1 and X.dtype.kind in "OUT")
    return is_flat and any(isinstance(item, str | os.PathLike) for item in X)


def _as_known(view: View, form: str) -> View:
    """Sequences that happen to be of one length, as a single one is, arrive as a table."""
    if form == "sequence" and isinstance(view, GivenTable):
        return Objects(np.fromiter(as_floats(view.data, ONLY_VIEW), dtype=object))
    if form == "series" and isinstance(view, GivenTable):
        return Sequences(view.data)
    if form in STRUCTURED and view.form == "sequence":
        return Sequences(cast(Objects, view).items)
    return view


def check_has_rows(x: Views) -> None:
    if len(x) == 0:
        raise DataError("X has no rows.")


def _title(name: str) -> str:
    return name if name == ONLY_VIEW else f"The view {name!r}"
