"""Check a user's `X`, and turn it into the views that components see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.fitted import Fitted
from spanfuse.data.forms import DenseTable, Objects, Proximity, Table, View
from spanfuse.data.matching import TrainingColumns, learn_columns
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.tables import as_floats, check_finite, column_names
from spanfuse.data.views import GivenTable, Views, is_ragged
from spanfuse.errors import DataError, listed

ONLY_VIEW = "X"
"""The name of the view when `X` is a single table or matrix."""


@dataclass(frozen=True)
class TableColumns(Fitted):
    """What a model remembers of a table."""

    width: int
    names: tuple[str, ...] | None
    form: str = "table"

    def read(self, view: GivenTable | Table, what: str) -> DenseTable:
        data = _data(view)
        names = column_names(data)
        if self.names and names and names != self.names:
            raise DataError(f"{what} has other columns than at fit: {_difference(self.names, names)}.")
        if view.shape[1] != self.width:
            raise DataError(f"{what} has {view.shape[1]} columns, and had {self.width} at fit.")
        values = as_floats(data, what)
        check_finite(values, what, names)
        return DenseTable(values)


@dataclass(frozen=True)
class AsGiven(Fitted):
    """A view that only a plugin can check."""

    form: str

    def read(self, view: View, what: str) -> View:
        return view


@dataclass(frozen=True)
class Schema(Fitted):
    """The views that a model was fitted on."""

    views: Mapping[str, TableColumns | TrainingColumns | AsGiven]

    @property
    def only_table(self) -> TableColumns | None:
        first, *rest = self.views.values()
        return first if isinstance(first, TableColumns) and not rest else None

    def read(self, X: Any) -> Views:
        """Check new rows against the fit, and put the views in its order."""
        x = as_views(X)
        if not isinstance(X, Views):
            if len(self.views) > 1:
                raise DataError(
                    f"The model was fitted on the views {listed(self.views)}: pass them as Views."
                )
            x = Views(dict.fromkeys(self.views, x[ONLY_VIEW]))
        if set(x.keys()) != set(self.views):
            raise DataError(
                f"The views are not those of the fit: {_difference(tuple(self.views), tuple(x.keys()))}."
            )
        _check_has_rows(x)
        x = Views({name: _as_known(x[name], known.form) for name, known in self.views.items()})
        for name, known in self.views.items():
            if x[name].form != known.form:
                raise DataError(f"{_title(name)} was a {known.form} at fit, and is a {x[name].form} now.")
        return Views({name: known.read(x[name], _title(name)) for name, known in self.views.items()})


def as_views(X: Any) -> Views:
    if isinstance(X, Views):
        return X
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise DataError("X is a mapping. To fuse its values as views, pass Views(X).")
    if isinstance(X, View) or is_ragged(X):
        return Views({ONLY_VIEW: X})
    is_frame = hasattr(X, "columns") and X.shape[0] and X.shape[1]
    return Views({ONLY_VIEW: GivenTable(X if is_frame else as_floats(X, ONLY_VIEW))})


def learn_schema(x: Views) -> tuple[Schema, Views]:
    """Check the training rows, and remember what later rows must look like."""
    _check_has_rows(x)
    known: dict[str, TableColumns | TrainingColumns | AsGiven] = {}
    checked: dict[str, View] = {}
    for name, view in x.items():
        if isinstance(view, Pairwise):
            known[name], checked[name] = learn_columns(view, _title(name))
        elif isinstance(view, GivenTable | Table):
            known[name] = columns = TableColumns(view.shape[1], column_names(_data(view)))
            checked[name] = columns.read(view, _title(name))
        else:
            known[name], checked[name] = AsGiven(view.form), view
    return Schema(known), Views(checked)


def on_backend(x: Views, backend: Backend) -> Views:
    def moved(view: View) -> View:
        if isinstance(view, DenseTable | Proximity):
            return replace(view, values=backend.asarray(view.values))
        return view

    return Views({name: moved(view) for name, view in x.items()})


def _as_known(view: View, form: str) -> View:
    """Sequences that happen to be of one length, as a single one is, arrive as a table."""
    if form == "sequence" and isinstance(view, GivenTable):
        return Objects(np.fromiter(as_floats(view.data, ONLY_VIEW), dtype=object))
    return view


def _data(view: GivenTable | Table) -> Any:
    return view.data if isinstance(view, GivenTable) else view.dense()


def _check_has_rows(x: Views) -> None:
    if len(x) == 0:
        raise DataError("X has no rows.")


def _title(name: str) -> str:
    return name if name == ONLY_VIEW else f"The view {name!r}"


def _difference(expected: tuple[str, ...], given: tuple[str, ...]) -> str:
    sides = {"missing": set(expected) - set(given), "unexpected": set(given) - set(expected)}
    found = [f"{side} {listed(sorted(names))}" for side, names in sides.items() if names]
    return "; ".join(found) or f"the order must be {listed(expected)}"
