"""Compare each pair of items once in a call, however the folds and models of that call divide the rows.

Slices of a view hold the very same objects, so an item is known by its identity. Nothing outlives the call.
"""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.variables import assigned

Compare = Callable[[list[Any], list[Any]], Floats]
"""Gives the matrix of a symmetric function. For items among themselves, both lists are one object."""

# A table of this many items takes half a gigabyte. Beyond them, each block is computed on its own.
_MOST_ITEMS = 8000


class _PairTable:
    """One function's values among the items seen so far, with NaN where it has not been called."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._places: dict[int, int] = {}
        self._values = np.zeros((0, 0))
        self._lock = threading.Lock()

    def block(self, firsts: Sequence[Any], seconds: Sequence[Any], compare: Compare) -> Floats:
        with self._lock:
            if len({*self._places, *map(id, firsts), *map(id, seconds)}) > _MOST_ITEMS:
                return compare(*_listed(firsts, seconds))
            rows, columns = self._place(firsts), self._place(seconds)
            self._fill(np.unique(rows), np.unique(columns), compare)
            return self._values[np.ix_(rows, columns)]

    def _place(self, items: Sequence[Any]) -> Ints:
        for item in items:
            if self._places.setdefault(id(item), len(self._items)) == len(self._items):
                self._items.append(item)
        if (lack := len(self._items) - len(self._values)) > 0:
            self._values = np.pad(self._values, (0, lack + len(self._values) // 8), constant_values=np.nan)
        return np.array([self._places[id(item)] for item in items], np.intp)

    def _fill(self, rows: Ints, columns: Ints, compare: Compare) -> None:
        """Compute what is missing in a few whole blocks, since libraries are quick only on those."""
        while (missing := np.isnan(self._values[np.ix_(rows, columns)])).any():
            wanted = missing[missing.any(axis=1).argmax()]
            sides = rows[missing[:, wanted].all(axis=1)], columns[wanted]
            shared = np.intersect1d(*sides)
            one, other = (shared, shared) if len(shared) else sides
            found = compare(*_listed(*([self._items[at] for at in side] for side in (one, other))))
            self._values[np.ix_(one, other)], self._values[np.ix_(other, one)] = found, found.T


def _listed(firsts: Sequence[Any], seconds: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Return both as lists, and as one and the same list if they hold the same items."""
    listed = list(firsts)
    return listed, listed if list(map(id, firsts)) == list(map(id, seconds)) else list(seconds)


_tables: ContextVar[dict[Hashable, _PairTable] | None] = ContextVar("tables", default=None)


@contextmanager
def sharing_pairs() -> Iterator[None]:
    """Keep the values of pairs until the outermost such block ends."""
    with assigned(_tables, {} if (tables := _tables.get()) is None else tables):
        yield


def compare_once(key: Hashable, firsts: Sequence[Any], seconds: Sequence[Any], compare: Compare) -> Floats:
    """Return the matrix of the function that has this key. Only pairs that are new are computed."""
    if (tables := _tables.get()) is None:
        return compare(*_listed(firsts, seconds))
    return tables.setdefault(key, _PairTable()).block(firsts, seconds, compare)
