"""Several named descriptions of the same rows."""

import copy
from collections.abc import Callable, Collection, ItemsView, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from numbers import Number
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Array, Bools, Device, Floats, Ints
from spanfuse.data.forms import DenseTable, Forms, Objects, Rows, Table, View, take_optional
from spanfuse.data.frames import by_position, convert_table, is_pandas, is_sparse
from spanfuse.data.gaps import assign_meanings, recall_meaning
from spanfuse.errors import DataError, choices, listed

# Keeps a batch's kernel block or nodes small beside what the fit held.
_BATCH_ROWS = 2048
_SEQUENCES = (list, tuple, np.ndarray, pd.Series)


class Views(Rows):
    """Several views of the same rows, as one `X`.

    `views[rows]` slices them all, and `views["name"]` is one of them. A table that you gave is then in its
    attribute `data`.

    Parameters
    ----------
    views : dict, optional
        The views by name, for names that are no Python identifiers.
    **named
        Each an array, a DataFrame, a `Similarity`, a `Dissimilarity`, `Sequences`, or a list of objects for
        an encoder to read. All have the same rows in the same order.
    gaps : str or dict, optional
        What a gap means, in all tables or by view: "unknown" (the default), "zero" or "below-detection". A
        model remembers it. Data under this name is a view like any other.

    Examples
    --------
    >>> import numpy as np
    >>> from spanfuse import Similarity, Views
    >>> views = Views(genes=np.ones((4, 100)), alignment=Similarity(np.eye(4)))
    >>> views[:2]
    Views(genes: table (2, 100), alignment: similarity (2, 4))
    """

    absent: Mapping[str, Bools] = MappingProxyType({})
    """Inside a model: for each view that some rows lack, which those are. Their values are filled in."""

    def __init__(self, views: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        if not (views is None or isinstance(views, Mapping)):
            raise DataError("Every view needs a name, as in Views(shape=a, texture=b).")
        gaps = _pop_gaps(named)
        given = {**(views or {}), **named}
        if not given:
            raise DataError("Views needs at least one view, as in Views(shape=a, texture=b).")
        self._views = {str(name): _as_view(str(name), data) for name, data in given.items()}
        if gaps:
            tables = {name: view for name, view in self.items() if isinstance(view, GivenTable)}
            for name, meaning in assign_meanings(gaps, tables).items():
                self._views[name] = replace(tables[name], gap_meaning=meaning)
        if len({len(view) for view in self._views.values()}) > 1:
            lengths = ", ".join(f"{name!r} has {len(view)}" for name, view in self.items())
            raise DataError(f"The views differ in length, but must describe the same rows: {lengths} rows.")
        compared = self.items() if len(given) > 1 else ()
        labels = {name: found for name, view in compared if (found := view.row_labels()) is not None}
        frames = {name: data for name, view in compared if is_pandas(data := given_data(view))}
        for name, other in combinations(frames, 2):
            _check_id_columns(f"The views {name!r} and {other!r}", frames[name], frames[other])
        for name, other in combinations(labels, 2):
            # DataFrames always have an index, so two of them must agree on it in full.
            strict = (self[name].form == "table") == (self[other].form == "table")
            check_same_rows(f"The views {name!r} and {other!r}", labels[name], labels[other], strict)

    @classmethod
    def join(cls, views: Mapping[str, Any] | None = None, /, **named: Any) -> "Views":
        """Line views up by their rows' labels. A row that a view lacks is absent there.

        Parameters
        ----------
        views, gaps, **named
            As for `Views`: DataFrames and Series, or the other forms of view with labelled rows.

        Returns
        -------
        Views
            With the first view's rows in its order, and then the others' new rows. `index` has their labels,
            so the targets are `y.loc[views.index]`.
        """
        gaps = _pop_gaps(named)
        lined_up = {}
        for name, (data, absent) in _line_up({**(views or {}), **named}).items():
            view = _as_view(name, data)
            lined_up[name] = replace(view, absent=absent) if isinstance(view, GivenTable) else view
        return cls(lined_up, gaps=gaps)

    @property
    def index(self) -> pd.Index:
        """The rows' labels, from the first view that has any, or else their positions."""
        for view in self._views.values():
            if isinstance(view, GivenTable) and view.is_indexed and is_pandas(view.data):
                return view.data.index
        ids = next(filter(None, (view.row_labels() for view in self._views.values())), None)
        return pd.RangeIndex(len(self)) if ids is None else pd.Index(ids)

    def having(self, name: str) -> Ints:
        """Inside a model, the rows to learn about a view from: those that have it, if two or more do."""
        rows = np.flatnonzero(~self.absent[name]) if name in self.absent else np.arange(0)
        return rows if len(rows) > 1 else np.arange(len(self))

    def lacks(self, name: str) -> Bools:
        """Inside a model, whether each row lacks this view."""
        return self.absent.get(name, np.zeros(len(self), bool))

    def unknown(self, name: str, columns: slice | Sequence[int] = slice(None)) -> Bools:
        """Inside a model, which cells of a table are unknown. A value below detection is not.

        If only whole rows are, the result has one column.
        """
        table, is_absent = self[name], self.lacks(name)[:, None]
        has_gaps = table.gaps is not None and "is_floored" not in table.facts
        return is_absent | table.gaps[:, columns] if has_gaps else is_absent

    def lacking(self, absent: Mapping[str, Bools]) -> Self:
        """These views, with this as their `absent`."""
        marked = copy.copy(self)
        marked.absent = {name: rows for name, rows in absent.items() if name in self and rows.any()}
        return marked

    @property
    def shape(self) -> tuple[int, int]:
        shapes = [view.shape for view in self._views.values()]
        return shapes[0][0], sum(width for _, width in shapes)

    @property
    def forms(self) -> Forms:
        """Each view's form, by its name."""
        return {name: view.form for name, view in self.items()}

    def keys(self) -> list[str]:
        """The views' names."""
        return list(self._views)

    def items(self) -> ItemsView[str, View]:
        """Pairs of a name and a view."""
        return self._views.items()

    def __contains__(self, name: object) -> bool:
        return name in self._views

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._views:
            raise KeyError(f"There is no view {key!r}. {choices(key, self._views)}")
        return self._views[key]

    def __repr__(self) -> str:
        described = (f"{name}: {view.form} {view.shape}" for name, view in self.items())
        return f"Views({', '.join(described)})"

    def take(self, rows: Ints) -> Self:
        taken = copy.copy(self)
        taken._views = {name: view.take(rows) for name, view in self.items()}
        return taken.lacking({name: own[rows] for name, own in self.absent.items()}) if self.absent else taken

    def only(self, names: Collection[str]) -> "Views":
        """The views of these names."""
        return Views({name: self._views[name] for name in names}).lacking(self.absent)

    def with_views(self, views: Mapping[str, View]) -> Self:
        """These views, with some exchanged for others that describe the same rows."""
        changed = copy.copy(self)
        changed._views = self._views | dict(views)
        return changed

    def replacing(self, names: Collection[str], new: "Views") -> "Views":
        """These views with `new` in the place of `names`."""
        clash = [name for name in new._views if name in self and name not in names]
        if clash:
            raise DataError(f"An encoder makes a view named {clash[0]!r}, and there is one already.")
        kept = {name: view for name, view in self.items() if name not in names or name in new}
        return Views(kept | new._views).lacking(self.absent)

    def table(self, backend: Device) -> DenseTable:
        """All tables side by side, with the fact `view` on every column. Facts that a view lacks are 0."""
        tables = {name: view for name, view in self.items() if isinstance(view, Table)}
        facts = [{"view": np.full(view.shape[1], name), **view.facts} for name, view in tables.items()]
        kinds = {key: values.dtype for known in facts for key, values in known.items()}
        joined = {
            key: np.concatenate([known.get(key, np.zeros(len(known["view"]), dtype)) for known in facts])
            for key, dtype in kinds.items()
        }
        blocks = [backend.asarray(view.dense()) for view in tables.values()]
        return DenseTable(blocks[0] if len(blocks) == 1 else backend.xp.concat(blocks, axis=1), joined)


class SomeViews(Views):
    """A part of a study's views, so a row may have none of them."""


class TakenViews(Views):
    """`source.take(rows)`, which is done when a view is first read."""

    def __init__(self, source: Views, rows: Ints) -> None:
        self._taken: tuple[Views, Ints] = source, rows
        self.absent = {name: own[rows] for name, own in source.absent.items() if own[rows].any()}

    @cached_property
    def _views(self) -> dict[str, View]:  # type: ignore[override]
        source, rows = vars(self).pop("_taken")
        return dict(source.take(rows).items())


@dataclass(frozen=True, eq=False)
class GivenTable(View):
    """An array, sparse matrix or DataFrame as the user gave it. It is checked when a model reads it."""

    data: Any
    is_indexed: bool = True
    """False for a DataFrame that was made of a frame without an index."""
    gap_meaning: str | None = None
    """What a gap means, if the user or the file's format said so."""
    absent: Bools | None = None
    """The rows that its source did not list, if it was joined to other views by id."""
    form = "table"

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape[0], self.data.shape[1]

    def take(self, rows: Ints) -> Self:
        return replace(self, data=by_position(self.data)[rows], absent=take_optional(self.absent, rows))

    def row_labels(self) -> list[str] | None:
        return list(map(str, self.data.index)) if self.is_indexed and is_pandas(self.data) else None


def batches(x: Views) -> Iterator[Views]:
    """Yield a few rows at a time."""
    for start in range(0, len(x), _BATCH_ROWS):
        yield x if len(x) <= _BATCH_ROWS else x[start : start + _BATCH_ROWS]


def in_batches(compute: Callable[[Views, Any], Array], x: Views, backend: Device) -> Floats:
    """Apply a function to a few rows at a time, so that lazy views are never whole in memory.

    Parameters
    ----------
    compute : callable
        `compute(rows, backend)`, such as a scorer's `scores`. It treats each row on its own.
    x : Views
    backend : Backend

    Returns
    -------
    array
        The results for all rows, in NumPy.
    """
    return np.concatenate([backend.to_numpy(compute(rows, backend)) for rows in batches(x)], dtype=np.float64)


def given_data(view: View) -> Any:
    """Return the array, sparse matrix or DataFrame of a table as the user gave it, and otherwise None."""
    return view.data if isinstance(view, GivenTable) else None


def is_ragged(data: Any) -> bool:
    """Whether this is sequences that make no table: a list of several lengths, or a flat array of them."""
    if isinstance(data, list | tuple):
        return len({len(item) if isinstance(item, _SEQUENCES) else -1 for item in data}) > 1
    is_flat = getattr(data, "ndim", None) == 1 and data.dtype == object and len(data) > 0
    return is_flat and all(isinstance(item, _SEQUENCES) for item in data)


def holds_objects(data: Any) -> bool:
    """Whether this is a list of things such as graphs, which NumPy would unpack into a table."""
    return isinstance(data, list | tuple) and not all(
        item is None or isinstance(item, Number | Sequence) or hasattr(item, "__array__") for item in data
    )


def _pop_gaps(named: dict[str, Any]) -> str | Mapping[str, str]:
    """Take out the argument `gaps`. No view is a string or a mapping, so a view may have that name too."""
    return named.pop("gaps", None) or {} if isinstance(named.get("gaps"), str | Mapping | None) else {}


def _line_up(given: Mapping[Any, Any]) -> dict[str, tuple[Any, Bools]]:
    """Return each view with the rows of all the views, and which of those it did not have."""
    views = {str(name): view for name, view in given.items()}
    labels = {name: _joining_labels(name, view) for name, view in views.items()}
    # As text, which a matrix's labels are. A frame's own are kept for the result.
    texts = {name: own.map(str) for name, own in labels.items()}
    known: dict[str, Any] = {}
    for name, own in texts.items():
        if not own.is_unique:
            raise DataError(
                f"The view {name!r} has more than one row labelled {listed(own[own.duplicated()])}."
            )
        if own.empty:
            raise DataError(f"The view {name!r} has no rows. Leave it out.")
        others = [other for other in texts if other != name and len(texts[other])]
        if others and not any(own.isin(texts[other]).any() for other in others):
            raise DataError(
                f"The view {name!r} shares no row with another. Its labels are like {listed(own[:1])}, and "
                f"those of {others[0]!r} like {listed(texts[others[0]][:1])}."
            )
        # A label that is a number in one view and text in another comes out as the number.
        pairs = zip(own, labels[name], strict=True)
        known |= {text: label for text, label in pairs if isinstance(known.get(text, text), str)}
    title = next((own.name for own in labels.values()), None)
    index, rows = pd.Index(list(known.values()), name=title, tupleize_cols=False), pd.Index(list(known))

    def reindex(view: Any, own: pd.Index) -> Any:
        if is_pandas(view):
            return view.set_axis(own).reindex(rows).set_axis(index)
        return view.reindexed(list(known))

    return {name: (reindex(views[name], own), ~rows.isin(own)) for name, own in texts.items()}


def _joining_labels(name: str, view: Any) -> pd.Index:
    if is_pandas(view):
        return view.index
    if hasattr(view, "reindexed") and view.row_labels() is not None:
        return pd.Index(view.row_labels())
    raise DataError(
        f"The view {name!r} has no labels to join its rows by. Give it as a DataFrame of pandas with the "
        "ids as its index, or as a matrix with rows= and columns=."
    )


def _as_view(name: str, data: Any) -> View:
    if isinstance(data, View):
        return data
    if data is None:
        raise DataError(f"The view {name!r} is None. If no row has that view, leave it out.")
    given, data = data, convert_table(data)
    if is_sparse(data):
        return GivenTable(data)
    if is_pandas(data) and (data.ndim == 2 or data.dtype.kind in "biuf"):
        return GivenTable(data if data.ndim == 2 else data.to_frame(), data is given, recall_meaning(data))
    if is_ragged(data) or holds_objects(data):
        return Objects(np.fromiter(data, dtype=object))
    # Otherwise NumPy would pad every text to the longest, and turn a gap among them into the word "nan".
    has_text = isinstance(data, list | tuple) and any(isinstance(item, str) for item in data)
    values = np.asanyarray(data, dtype=object if has_text else None)
    if values.dtype.names:
        raise DataError(f"The view {name!r} holds records. Make a table of them with pandas.DataFrame.")
    if values.ndim not in (1, 2):
        raise DataError(
            f"The view {name!r} has {values.ndim} dimensions; give it one row for each sample. Each kernel "
            "of a stack is a view of its own, wrapped in Similarity. Series go in Sequences."
        )
    if values.ndim == 1 and values.dtype.kind in "OSUT":
        return Objects(values.astype(object))
    return GivenTable(values if values.ndim == 2 else values[:, None])


def _check_id_columns(what: str, first: pd.DataFrame, second: pd.DataFrame) -> None:
    """Refuse ids in different orders in a shared column, where frames without an index keep them."""
    for name in first.columns.intersection(second.columns)[:5]:
        one, other = first[name], second[name]
        is_id = one.ndim == other.ndim == 1 and len(one) > 9 and one.dtype.kind != "f" and one.is_unique
        if is_id and set(one) == set(other) and one.tolist() != other.tolist():
            raise DataError(
                f"{what} have the same ids in the column {name!r}, but in different orders. Rows are paired "
                "by position, so sort both by it, and then drop it."
            )


def counting(length: int) -> list[str]:
    """Return the labels 0, 1, 2, ..., which pandas gives to rows and columns that have none."""
    return [str(at) for at in range(length)]


def check_same_rows(what: str, first: list[str], second: list[str], strict: bool) -> None:
    """Refuse row labels that disagree, since the rows are paired by position.

    Unless `strict`, an index of mere numbers is not compared with one of unrelated ids.
    """
    if first == second:
        return
    for numbers, names in ((first, second), (second, first)):
        is_default = numbers == counting(len(numbers))
        unrelated = set(numbers) != set(names) if is_default else set(numbers).isdisjoint(names)
        if not strict and unrelated and all(map(str.isdigit, numbers)):
            return
    row = next(row for row, (one, other) in enumerate(zip(first, second, strict=True)) if one != other)
    raise DataError(
        f"{what} have differing indexes: row {row} is {first[row]!r} in one and {second[row]!r} in the "
        "other. Put the rows in the same order, or drop the labels."
    )
