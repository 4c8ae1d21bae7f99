"""The forms that a view takes inside a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Array, Bools, Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.errors import DataError

STRUCTURED = ("series", "string", "graph")
"""The forms of `Sequences`. Each is a "sequence" too, which is the form of any other objects."""
FORMS = ("table", "similarity", "dissimilarity", "sequence", *STRUCTURED)
Forms: TypeAlias = Mapping[str, str]
"""Each view's form, by its name."""

Facts: TypeAlias = Mapping[str, NDArray[Any]]


def is_accepted(form: str, accepted: Collection[str]) -> bool:
    """Tell whether a component that accepts these forms can read a view of this one."""
    return form in accepted or (form in STRUCTURED and "sequence" in accepted)


def take_optional(values: NDArray[Any] | None, rows: Ints) -> NDArray[Any] | None:
    """Return these rows of an array that may be None."""
    return None if values is None else values[rows]


class Rows(ABC):
    """Something that slices by row, the way scikit-learn's cross-validation asks."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""

    @abstractmethod
    def take(self, rows: Ints) -> Self:
        """The rows at these positions."""

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise DataError(
            f"{type(self).__name__} is not one array, and this tool needs one. Only tools that just slice "
            "rows can pass it on, so transform each view before wrapping it. A table's values are its `data` "
            "or, inside a component, `dense()`."
        )

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            key, *columns = key
            if any(
                part is not ... and not (isinstance(part, slice) and part == slice(None)) for part in columns
            ):
                raise IndexError(f"{type(self).__name__} slices by row only: the model picks the columns.")
        if isinstance(key, slice):
            return self.take(np.arange(*key.indices(len(self))))
        return self.take(np.atleast_1d(np.arange(len(self))[key]))


class View(Rows):
    """One description of the rows."""

    @property
    @abstractmethod
    def form(self) -> str:
        """One of "table", "similarity", "dissimilarity", "sequence", "series", "string" and "graph"."""

    def row_labels(self) -> list[str] | None:
        """The rows' names, if they have any."""
        return None


class Table(View):
    """Numeric columns. Read them with `dense` or, where memory matters, `chunks`."""

    facts: Facts
    """What is known of the columns: under each key, an array with a value for each. Any key may be absent.

    `name` is the user's name of the column, and `is_category` marks one that codes a category. `view` is the
    view that it came from, once `Views.table` has joined them. `kernel-spectrum` and `nystrom` give the
    `kernel` of each eigenvector and the `sign` of its eigenvalue. `feature-priority` gives each column's
    `importance`, and its `redundancy` with the columns before it. `is_floored` marks a column whose gaps are
    values below detection, `is_blank` one that has gaps in too many new rows for chance, and `is_lacking` one
    that they were not measured on.
    """
    gaps: Bools | None = None
    """Which cells were not measured and hold a stand-in, as a NumPy array. It is None if there are none."""
    form = "table"

    @abstractmethod
    def dense(self) -> Array:
        """All the values, as an array of the backend."""

    def columns(self, positions: Ints) -> Array:
        """The values of the columns at these positions, which are in rising order."""
        return self.dense() if len(positions) == self.shape[1] else self.dense()[:, positions]

    def extremes(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value, for a table on the host."""
        return self.dense().min(axis=0), self.dense().max(axis=0)

    def measured(self) -> Bools:
        """The cells to learn from: all but the gaps. A column that has only gaps counts as filled in."""
        return np.ones(self.shape, bool) if self.gaps is None else ~self.gaps | self.gaps.all(axis=0)

    def chunks(self, n_rows: int) -> Iterator[Array]:
        """The same, `n_rows` rows at a time."""
        for start in range(0, len(self), n_rows):
            yield self[start : start + n_rows].dense()


@dataclass(frozen=True, eq=False)
class DenseTable(Table):
    """A table whose `values` are held in one array of the backend."""

    values: Array
    facts: Facts = field(default_factory=dict)
    gaps: Bools | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows], gaps=take_optional(self.gaps, rows))

    def swapped(self, columns: Bools, donors: Ints) -> Self:
        """The first rows, one for each donor, with these columns from that row. It is for the host."""

        def mixed(cells: Array) -> Array:
            own = cells[: len(donors)].copy()
            own[:, columns] = cells[np.ix_(donors, columns)]
            return own

        return replace(self, values=mixed(self.values), gaps=None if self.gaps is None else mixed(self.gaps))

    def dense(self) -> Array:
        return self.values


@dataclass(frozen=True, eq=False)
class SparseTable(Table):
    """A sparse table that stands for `values + levels[:, None] * offset`, so centring fills in no zero."""

    values: Any
    """A SciPy CSR array of doubles, on the host."""
    offset: Floats
    levels: Floats | None = None
    """None stands for ones."""
    facts: Facts = field(default_factory=dict)
    to_device: Callable[[Floats], Array] = np.asarray
    """Moves the result of `dense` to the backend."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows], levels=take_optional(self.levels, rows))

    def dense(self) -> Array:
        return self._write_out(self.values, self.offset)

    def columns(self, positions: Ints) -> Array:
        return self._write_out(self.values[:, positions], self.offset[positions])

    def _write_out(self, sparse: Any, offset: Floats) -> Array:
        n_rows, width = sparse.shape
        require_memory(
            2 * n_rows * width,
            f"A sparse table of {n_rows:,} x {width:,}, with its zeros written out,",
            "Use a spec that keeps it sparse, such as `askf` or `svc`.",
        )
        values = sparse.toarray()
        values += offset if self.levels is None else np.outer(self.levels, offset)
        return self.to_device(values)

    def extremes(self) -> tuple[Floats, Floats]:
        if self.levels is not None:
            return super().extremes()
        low, high = (end(axis=0).toarray().ravel() for end in (self.values.min, self.values.max))
        return low + self.offset, high + self.offset


@dataclass(frozen=True, eq=False)
class LazyTable(Table):
    """`compute(source)`, worked out only for the rows that are read."""

    source: Rows
    compute: Callable[[Any], Array]
    width: int
    """The number of columns that `compute` gives."""
    facts: Facts = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), self.width

    def take(self, rows: Ints) -> Self:
        return replace(self, source=self.source.take(rows))

    def dense(self) -> Array:
        what = f"A block of {len(self):,} rows of {self.width:,} encoded columns"
        require_memory(len(self) * self.width, what, "Lower the encoder's width.")
        return self.compute(self.source)


@dataclass(frozen=True, eq=False)
class Objects(View):
    """A sequence with one object a row, such as a string, a path or a ragged array."""

    items: NDArray[np.object_]
    """The objects."""
    form = "sequence"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.items), 1

    def take(self, rows: Ints) -> Self:
        return replace(self, items=self.items[rows])


@dataclass(frozen=True, eq=False)
class Proximity(View):
    """A similarity or a squared dissimilarity, with a column for each training row or each landmark."""

    values: Array
    """The matrix, as an array of the backend."""
    is_similarity: bool
    """Whether larger values are more alike."""
    own_columns: Ints | None
    """During a fit, the column that stands for each row, or -1 for a row that is no landmark."""
    diagonal: Floats | None
    """Each row against itself, where that is known."""

    @property
    def form(self) -> str:
        return "similarity" if self.is_similarity else "dissimilarity"

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def take(self, rows: Ints) -> Self:
        own_columns, diagonal = take_optional(self.own_columns, rows), take_optional(self.diagonal, rows)
        return replace(self, values=self.values[rows], own_columns=own_columns, diagonal=diagonal)
