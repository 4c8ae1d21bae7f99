"""A sketch of the training rows, by which a model knows them again without holding them.

Each row of a view is projected on a few random directions, and only a hash of its cell in that space is
kept. The cells are far smaller than the distances between rows, and far larger than rounding errors.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import DenseTable, Objects, Proximity, SparseTable, View
from spanfuse.data.frames import dense_columns, fullest_columns
from spanfuse.data.sequences import graph_fields, is_graph
from spanfuse.data.views import Views
from spanfuse.data.words import loose

_MOST_ROWS, _MOST_COLUMNS, _DIRECTIONS, _ITEM_VALUES = 100_000, 256, 6, 16
# How many rows set the scales, and how many of their distances to all the rows set the cells' width.
_SAMPLE_ROWS, _MOST_DISTANCES = 200, 2_000_000
# Wide enough for values printed to six digits, in columns that are scaled by at least a tenth of their size.
_LEAST_WIDTH, _LEAST_SCALE = 2e-4, 0.1
# A view tells rows apart if fewer of them than this share a cell with a row of another group.
_MOST_CHANCE = 0.05
# So many names have each name's hash that the names cannot be listed from the hashes.
_NAMES_PER_HASH = 10_000
# RandomState's numbers are the same in every release of NumPy.
_PROJECTION = np.random.RandomState(0).standard_normal((_MOST_COLUMNS, _DIRECTIONS))
_MIXERS = np.random.RandomState(0).randint(2**62, size=_DIRECTIONS, dtype=np.uint64) * 2 + 1


@dataclass(frozen=True)
class ViewSketch(Fitted):
    """The hashes of one view's rows."""

    columns: Ints
    scales: Floats
    width: float
    """That of a cell."""
    hashes: NDArray[np.uint32]
    tells_apart: bool
    """False if rows are equal by chance, as those of a few coarse columns are."""

    @classmethod
    def of(cls, view: View, rows: Ints, units: Ints) -> Self | None:
        """Sketch these rows, whose groups are the `units`. Return None for objects of unknown kinds."""
        columns = _spread_columns(view)
        if (values := _numbers(view, columns)) is None or not len(rows):
            return None
        sample = values[rows[:_SAMPLE_ROWS]]
        sizes = np.abs(sample).max(axis=0)
        sizes = np.where(sizes > 0, sizes, 1)
        spreads = np.maximum((sample / sizes).std(axis=0), _LEAST_SCALE * np.abs(sample / sizes).mean(axis=0))
        scales = sizes * np.where(spreads > 0, spreads, 1)
        points = _project(values, scales)
        among, others = np.ascontiguousarray(points[rows].T), units[rows]

        def distance_to_nearest(row: int) -> Any:
            distances = np.abs(among - points[row, :, None]).max(axis=0)
            return distances.min(where=others != units[row], initial=np.inf)

        n_tried = min(_SAMPLE_ROWS, _MOST_DISTANCES // len(rows))
        nearest = np.array([distance_to_nearest(row) for row in rows[:n_tried]])
        width = _cell_width(nearest[np.isfinite(nearest)])
        tells_apart = bool(np.mean(nearest < width) < _MOST_CHANCE)
        return cls(columns.astype(np.int32), scales, width, _hash(np.floor(points / width)), tells_apart)

    def find(self, view: View) -> Ints | None:
        """Return each row's place among the hashes, or -1. Return None if the view cannot be sketched."""
        if (values := _numbers(view, self.columns)) is None:
            return None
        points, order = _project(values, self.scales) / self.width, np.argsort(self.hashes)
        cells, known, found = np.floor(points), self.hashes[order], np.full(len(points), -1)
        towards = np.where(points - cells < 0.5, -1, 1)
        # Rounding may have moved a row across the nearer wall of its cell, in any direction.
        for crossed in product((0, 1), repeat=_DIRECTIONS):
            hashes = _hash(cells + towards * crossed)
            at = np.searchsorted(known, hashes).clip(max=len(known) - 1)
            found = np.where((found < 0) & (known[at] == hashes), order[at], found)
        return found


@dataclass(frozen=True)
class Sketch(Fitted):
    """What a model keeps of its training rows' identity. The rows stand in a shuffled order."""

    views: Mapping[str, ViewSketch]
    n_rows: int
    groups: NDArray[np.int32] | None = None
    """Equal numbers for the rows of a group."""
    times: NDArray[np.int32] | None = None
    """The rank of each row's time."""
    name_hashes: Ints | None = None
    """Short hashes of the groups' names or, without groups, of the rows' ids."""
    is_whole: bool = True
    """False if the model has also learned from other rows."""
    sites: NDArray[np.int32] | None = None
    """Each row's place among `Study.sites`."""

    @classmethod
    def of(
        cls, x: Views, groups: Ints | None, times: Ints | None, names: Any = None, sites: Ints | None = None
    ) -> Self | None:
        """Sketch the cleaned rows, whose groups or ids are the `names`. Return None if they are too many."""
        if len(x) > _MOST_ROWS:
            return None
        order, views = np.random.default_rng(0).permutation(len(x)), {}
        units = np.arange(len(x)) if groups is None else groups
        for name, view in x.items():
            if found := ViewSketch.of(view, order[~x.lacks(name)[order]], units):
                views[name] = replace(found, hashes=found.hashes[order])
        return cls(
            views,
            len(x),
            None if groups is None else pd.factorize(groups[order])[0].astype(np.int32),
            None if times is None else times[order].astype(np.int32),
            None if names is None else np.sort(_hash_names(names)),
            sites=None if sites is None else sites[order].astype(np.int32),
        )

    def knows_names(self, names: Any) -> bool:
        """Whether more of these names have the hash of one in the training rows than would by chance."""
        if self.name_hashes is None:
            return False
        return bool(np.isin(_hash_names(names, len(self.name_hashes)), self.name_hashes).mean() > 0.01)


def _hash_names(names: Any, n_known: int | None = None) -> Ints:
    distinct = set(map(loose, pd.unique(np.asarray(names, object))))
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in distinct)
    return np.array([int.from_bytes(one) % (_NAMES_PER_HASH * (n_known or len(distinct))) for one in digests])


def _cell_width(nearest: Floats) -> float:
    """Extrapolate from the distances to the nearest neighbours to one that 1 row in 100,000 is within."""
    low, middle = np.quantile(nearest, [0.1, 0.5]) if len(nearest) else (0, 0)
    return float(max(_LEAST_WIDTH, low and low * min(0.25, (low / middle) ** 5)))


def _spread_columns(view: View) -> Ints:
    """Pick evenly spaced columns or, of a sparse table, the fullest."""
    if isinstance(view, SparseTable):
        return fullest_columns(view.values, _MOST_COLUMNS)
    return np.arange(0, view.shape[1], -(-view.shape[1] // _MOST_COLUMNS) or 1)


def _numbers(view: Any, columns: Ints) -> Floats | None:
    if isinstance(view, Objects):
        rows = [_item_numbers(item) for item in view.items]
        return None if any(row is None for row in rows) else np.array(rows, np.float64)
    has_values = isinstance(view, DenseTable | SparseTable | Proximity)
    return np.asarray(dense_columns(view.values, columns)) if has_values else None


def _item_numbers(item: object) -> Any:
    """Describe a text, path or graph by its digest, and a series by some of its values."""
    item = repr(graph_fields(item)) if is_graph(item) else "" if item is None else item
    if isinstance(item, str | os.PathLike):
        return list(hashlib.blake2b(str(item).encode(errors="replace"), digest_size=_ITEM_VALUES).digest())
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf" and item.size:
        return np.nan_to_num(item.flat[np.linspace(0, item.size - 1, _ITEM_VALUES).astype(int)])
    return None


def _project(values: Floats, scales: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        points = values @ (_PROJECTION[: len(scales)] / np.sqrt(len(scales)) / scales[:, None])
    # The offset keeps rows of zeros and of whole numbers away from the cells' walls.
    return np.asarray(np.nan_to_num(points).clip(-1e12, 1e12) + np.pi)


def _hash(cells: Floats) -> NDArray[np.uint32]:
    return np.asarray((cells.astype(np.int64).view(np.uint64) @ _MIXERS) >> np.uint64(32), np.uint32)
