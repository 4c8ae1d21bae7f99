"""A table as it was read, with its names, its ids and the place of every row."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any

import numpy as np

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note
from spanfuse.errors import DataError, choices, listed, option
from spanfuse.io.sources.cells import Cells, concatenate


@dataclass(frozen=True)
class Sheet:
    """A table with a row for each sample."""

    title: str
    cells: Cells
    names: Sequence[str]
    """Without a header, "column 1" and so on."""
    has_header: bool
    where: Callable[[int], str]
    """A row's place in its file."""
    ids: Texts | None = None
    id_name: str | None = None
    """The column that the ids came from, if it had a name."""
    nominal: frozenset[str] = frozenset()
    """The columns that the file declares to be categories."""
    is_sparse: bool = False
    """Whether its format leaves out the columns that are all zero."""
    is_matrix: bool = False
    """Whether it is a matrix with names, whose target is likelier a vector beside it than a column."""
    whole: "Sheet | None" = None
    """The table that a key picked these columns from, which may hold their ids."""
    has_row_names: bool = False
    """Whether the ids stood in a first column without a name, which the columns' numbers leave out."""
    unnamed_first: str = ""
    """Such a column, if its values repeat. It may be ids, or the target."""
    layout: str = ""
    """How it came to have a row for each sample, if the file has not. Its ids are then settled."""
    is_assay: bool = False
    """Whether its format holds only measurements, so that its last column is no target."""
    gap_words: Sequence[str] = ()
    """Those that its format declares."""
    absent: Bools | None = None
    """The rows that the file lacks, which are all gaps."""
    refusals: Texts | None = None
    """For each row, the reason why it must not be used, or ""."""
    namesakes: Mapping[str, str] = field(default_factory=dict)
    """For each column that only its position tells from another, the name that the file gives both."""
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The categories from the lowest, for each column whose file declares an order."""
    long: "Sheet | None" = None
    """The other columns of the long table that this was, with the samples as ids."""

    def __len__(self) -> int:
        return self.cells.shape[0]

    @property
    def file(self) -> str:
        """The title of the whole table."""
        return (self.whole or self).title

    def find(self, name: str) -> str | None:
        """Find a column by its name, in any case; by `first` or `last`; or by its number, from 1."""
        name = name.strip()
        if name in self.names:
            return name
        alike = [own for own in self.names if own.casefold() == name.casefold()]
        if len(alike) == 1:
            return alike[0]
        number = {"first": 1, "last": len(self.names)}.get(name, int(name) if name.isdecimal() else 0)
        if not 1 <= number <= len(self.names):
            return None
        if self.has_row_names and name != "last":
            note(
                f"column {name} is {self.names[number - 1]!r}, since the row names are not counted",
                self.title,
            )
        return self.names[number - 1]

    def select(self, patterns: str) -> list[str]:
        """Pick columns by names, numbers, ranges such as 3-9 and patterns such as gene_*, between commas."""
        found = []
        for pattern in [patterns] if patterns in self.names else patterns.split(","):
            ends = [self.find(end) for end in pattern.split("-")] if pattern.count("-") == 1 else [None]
            if not self.layout and pattern in self.namesakes.values():
                matching = [own for own in self.names if self.namesakes.get(own) == pattern]
            elif name := self.find(pattern):
                matching = [name]
            elif ends[0] and ends[-1]:
                matching = list(self.names[self.names.index(ends[0]) : self.names.index(ends[-1]) + 1])
            else:
                wanted = pattern.strip(), f"{pattern.strip()}[[]*]"  # a column of lists, by its items
                matching = [name for name in self.names if any(fnmatchcase(name, one) for one in wanted)]
            if not matching:
                raise DataError(f"{self.title} has no column {pattern!r}. {choices(pattern, self.names)}")
            found += matching
        return list(dict.fromkeys(found))

    def column(self, name: str) -> Texts:
        return self.cells.column(self.names.index(name))

    def names_in_file(self) -> list[str]:
        return [self.namesakes.get(name, name) for name in self.names]

    def names_where(self, is_wanted: Bools) -> list[str]:
        return list(compress(self.names, is_wanted))

    def only(self, names: Sequence[str]) -> "Sheet":
        if list(names) == list(self.names):
            return self
        position = {name: at for at, name in enumerate(self.names)}
        return replace(self, cells=self.cells.take(columns=[position[name] for name in names]), names=names)

    def without(self, names: Sequence[str]) -> "Sheet":
        unwanted = set(names)
        return self.only([name for name in self.names if name not in unwanted])

    def take(self, rows: Any) -> "Sheet":
        origins, where = np.arange(len(self))[rows], self.where
        if np.array_equal(origins, np.arange(len(self))):
            return self
        ids = None if self.ids is None else self.ids[rows]
        return replace(
            self,
            cells=self.cells.take(rows),
            whole=None,
            where=lambda row: where(int(origins[row])),
            ids=ids,
            absent=None if self.absent is None else self.absent[rows],
            refusals=None if self.refusals is None else self.refusals[rows],
        )

    def line_up(self, rows: Ints, ids: Texts | None) -> "Sheet":
        """Take rows, where -1 is a row that the file lacks. `ids` name the rows of the result."""
        if ids is None or rows.min(initial=0) >= 0:
            return self.take(rows)
        title, where = self.title, self.where
        return replace(
            self,
            cells=self.cells.with_blank_row().take(rows),
            whole=None,
            where=lambda row: where(int(rows[row])) if rows[row] >= 0 else f"{ids[row]!r} (not in {title})",
            ids=ids,
            absent=rows < 0,
            refusals=None if self.refusals is None else np.where(rows < 0, "", self.refusals[rows]),
        )

    def present(self) -> "Sheet":
        return self if self.absent is None else self.take(~self.absent)

    def with_ids(self, name: str, whole: "Sheet | None" = None) -> "Sheet":
        """Take the ids from a column of this table, or of the `whole` one that its columns are from."""
        if name in (whole := whole or self).namesakes:
            raise DataError(repeated_columns(whole.title, [whole.namesakes[name]]))
        return replace(self.without([name]), ids=whole.column(name), id_name=name)

    def above(self, other: "Sheet") -> "Sheet":
        """Return this table, and then the rows of another with the same columns."""
        if self.is_sparse:
            other = other.with_zeros(self.names)
        elif not (self.has_header and other.has_header) and len(self.names) == len(other.names):
            other = replace(other, names=self.names)
        if missing := [name for name in self.names if other.find(name) is None]:
            raise DataError(f"{other.title} lacks the columns {listed(missing)} of {self.title}.")
        below = other.only([other.find(name) or name for name in self.names]).cells
        refusals = [
            np.full(len(one), "", object) if one.refusals is None else one.refusals for one in (self, other)
        ]
        return replace(
            self,
            whole=None,
            refusals=np.concatenate(refusals),
            namesakes={**self.namesakes, **other.namesakes},
            cells=concatenate([self.cells, below], axis=0),
            where=lambda row: self.where(row) if row < len(self) else other.where(row - len(self)),
            ids=None if self.ids is None or other.ids is None else np.r_[self.ids, other.ids],
        )

    def with_zeros(self, names: Sequence[str]) -> "Sheet":
        """Return these columns, where one that the file does not list is all zeros."""
        own = set(self.names)
        if len(missing := [name for name in names if name not in own]) == len(names):
            raise DataError(
                f"{self.title} has none of the training rows' columns, which are {listed(names)}."
            )
        if missing:
            note(f"{len(missing)} of the training rows' columns are not listed, and so are 0", self.title)
        if self.is_assay and (n_unseen := len(own - set(names))):
            note(f"{n_unseen} of its columns are left out, since the training rows lack them", self.title)
        cells = self.cells.with_blank_columns(len(missing), 0.0) if missing else self.cells
        return replace(self, cells=cells, names=[*self.names, *missing]).only(names)


def number_repeats(names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Make names distinct as R does: a, a.1, a.2. Also return the old name of each that was shared."""
    found, counts, seen = list(names), Counter(names), Counter[str]()
    taken, namesakes = set(names), dict[str, str]()
    for at, name in enumerate(names if len(counts) < len(names) else ()):
        if counts[name] > 1:
            while name in namesakes and found[at] in taken:
                seen[name] += 1
                found[at] = f"{name}.{seen[name]}"
            taken.add(found[at])
            namesakes[found[at]] = name
    return found, namesakes


def repeated_columns(title: str, names: Sequence[str]) -> str:
    return (
        f"{title} has more than one column named {listed(list(dict.fromkeys(names)))}. Rename them, leave "
        f"them out with {option('drop')} or, if that row is no header, give {option('header', False)} or "
        f"{option('skip_lines')}."
    )
