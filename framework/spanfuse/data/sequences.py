"""Series, strings and graphs as a view."""

import sys
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import warn
from spanfuse.data.forms import Objects, take_optional
from spanfuse.data.frames import convert_table, is_pandas
from spanfuse.errors import DataError, difference


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(Objects):
    """A view with a series, a string or a graph for each row. It is never taken for a table.

    Parameters
    ----------
    items : list, array, Series or DataFrame
        All of one kind. A series is an array of steps, or of steps by channels, and may have any length.
        The columns of DataFrames are matched by name.
        Steps that are NaN in every channel, such as padding, are left out. A graph is one of networkx. An
        item that is None or NaN is absent. Each row of a matrix or DataFrame is one series.
    rows : array, optional
        The rows' names, for `Views.join`. By default, the index of a Series or DataFrame.

    Examples
    --------
    >>> from spanfuse import Sequences, Views
    >>> Views(gait=Sequences([[0, 1, 2], [3, 1], None]), gene=Sequences(["ACGT", "AAT", "CG"]))
    Views(gait: series (3, 1), gene: string (3, 1))
    """

    items: Any
    rows: Any = None
    _: KW_ONLY
    form: str = ""
    """One of "series", "string" and "graph". It is found from the items, which are checked then."""
    channels: tuple[str, ...] = ()
    """Of series, the channels' names. They are empty texts unless the series are DataFrames."""

    def __post_init__(self) -> None:
        if self.form:
            return
        given = convert_table(self.items)
        if isinstance(given, str | dict | set) or is_graph(given) or not np.iterable(given):
            raise DataError(
                f"Sequences takes a list with an item for each row, not a {type(given).__name__}."
            )
        shape: Any = getattr(given, "shape", ())
        if len(shape) == 3 and shape[2] > shape[1]:
            warn(f"Are these series of {shape[1]} steps and {shape[2]} channels? If not, swap those axes.")
        names = given.index if self.rows is None and is_pandas(given) else self.rows
        given = given.to_numpy() if is_pandas(given) else given
        given = list(given)
        channels = next((_column_names(one) for one in given if isinstance(one, pd.DataFrame)), ())
        items = np.fromiter((_read_item(item, at, channels) for at, item in enumerate(given)), object)
        if names is not None and len(names := np.array(list(map(str, names)), object)) != len(items):
            raise DataError(f"Sequences has {len(items)} items and {len(names)} names of rows.")
        form, n_channels = _find_form(items)
        vars(self).update(items=items, rows=names, form=form, channels=channels or ("",) * n_channels)

    def with_channels(self, known: tuple[str, ...], what: str) -> Self:
        """Return series with the channels of a fit, in their order if both have names."""
        if not (known and self.channels) or known == self.channels:
            return self
        order = _match_channels(self.channels, known, what, "at fit")
        items = (one if one is None or one.ndim == 1 else one[:, order] for one in self.items)
        return replace(self, items=np.fromiter(items, object), channels=known)

    @classmethod
    def lacking(cls, n_rows: int, form: str) -> Self:
        """Return the view for rows that all lack it."""
        return cls(np.full(n_rows, None), form=form)

    def take(self, rows: Ints) -> Self:
        return replace(self, items=self.items[rows], rows=take_optional(self.rows, rows))

    def row_labels(self) -> list[str] | None:
        return None if self.rows is None else list(self.rows)

    def reindexed(self, labels: list[str]) -> Self:
        """Return the rows with these labels. One that it lacks is absent."""
        items = np.append(self.items, np.array([None]))[pd.Index(self.rows).get_indexer(labels)]
        return replace(self, items=items, rows=np.array(labels, object))

    def __repr__(self) -> str:
        return f"Sequences({self.form}, {len(self)} rows)"


def is_graph(item: object) -> bool:
    """Tell whether it is a graph of networkx, without importing that."""
    return "networkx" in sys.modules and isinstance(item, sys.modules["networkx"].Graph)


def graph_fields(graph: Any) -> list[Any]:
    """Return all that a graph holds as plain values, from which `make_graph` builds it again."""
    kind = "Multi" * graph.is_multigraph() + "Di" * graph.is_directed() + "Graph"
    return [kind, graph.graph, list(graph.nodes(data=True)), list(graph.edges(data=True))]


def make_graph(kind: str, attributes: dict[Any, Any], nodes: list[Any], edges: list[Any]) -> Any:
    import networkx as nx

    graph = {cls.__name__: cls for cls in (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)}[kind]()
    graph.graph.update(attributes)
    graph.update(edges, nodes)
    return graph


def _column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))


def _match_channels(own: tuple[str, ...], known: tuple[str, ...], what: str, where: str) -> list[int]:
    """Return the position of each known channel among its own. Without names, they are in order."""
    if len(own) != len(known):
        raise DataError(f"{what} has {len(own)} channel(s), and there were {len(known)} {where}.")
    if own == known or not (all(own) and all(known)):
        return list(range(len(own)))
    if sorted(own) != sorted(set(known)):
        raise DataError(f"{what} has other channels than {where}: {difference(known, own)}.")
    return list(map(own.index, known))


def _read_item(item: Any, row: int, channels: tuple[str, ...]) -> Any:
    """Return a copy, so that a model never changes with the user's objects, or None for an absent item."""
    if isinstance(item, str) or is_graph(item):
        return str(item) if isinstance(item, str) else item.copy()
    if isinstance(item, pd.DataFrame):
        if len(others := item.select_dtypes(exclude=["number", "bool"]).columns):
            raise DataError(f"The series of row {row} has the column {others[0]!r}, which holds no numbers.")
        item = item.iloc[
            :, _match_channels(_column_names(item), channels, f"The series of row {row}", "in the first")
        ]
    elif pd.isna(item) is True:
        return None
    try:
        values = np.asarray(item, np.float64)
    except (TypeError, ValueError):
        values = np.zeros(())
    if values.ndim not in (1, 2):
        raise DataError(
            f"Sequences takes strings, graphs of networkx, and arrays of steps or of steps by channels. Row "
            f"{row} holds {' '.join(repr(item).split()):.60}. Give other objects as a plain list."
        )
    gaps = np.isnan(values)
    values = values[~(gaps if values.ndim == 1 else gaps.all(axis=1))]
    if not np.isfinite(values).all():
        raise DataError(
            f"The series of row {row} holds infinity, or a gap in only some channels. Fill it in."
        )
    return values if len(values) else None


def _find_form(items: NDArray[np.object_]) -> tuple[str, int]:
    """Return the form of the items, and their number of channels."""
    firsts: dict[str, int] = {}
    for at, item in enumerate(items):
        if isinstance(item, np.ndarray):
            firsts.setdefault(f"series of {item.size // len(item)} channel(s)", at)
        elif item is not None:
            firsts.setdefault("string" if isinstance(item, str) else "graph", at)
    if len(firsts) > 1:
        found = " and ".join(f"item {at} is a {kind}" for kind, at in list(firsts.items())[:2])
        raise DataError(
            f"The items of Sequences must be alike, but {found}. A series has a row for each step."
        )
    kind, at = next(iter(firsts.items()), ("series", 0))
    return kind.split()[0], items[at].size // len(items[at]) if kind.startswith("series of") else 0
