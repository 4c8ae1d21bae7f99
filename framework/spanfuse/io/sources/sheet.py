"""A table as it was read, with its names, its ids and the place of every row."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.errors import DataError, choices, listed, option
from spanfuse.io.sources.cells import Cells, Lines, of_array, of_frame
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.layout import is_short_header


@dataclass(frozen=True)
class Sheet:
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
    assume: Callable[[str], None] = lambda _: None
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

    def find(self, name: str) -> str | None:
        """A column by its name, in any case; by `first` or `last`; or by its number, from 1."""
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
            self.assume(f"column {name} is {self.names[number - 1]!r}, since the row names are not counted")
        return self.names[number - 1]

    def select(self, patterns: str) -> list[str]:
        """By names, numbers, ranges such as 3-9 and patterns such as gene_*, with commas between."""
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

    def lined_up(self, rows: Ints, ids: Texts | None) -> "Sheet":
        """As `take`, where -1 is a row that the file lacks. `ids` name the rows of the result."""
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

    def identified_by(self, name: str) -> "Sheet":
        return self.with_ids(self, name)

    def with_ids(self, whole: "Sheet", name: str) -> "Sheet":
        """Take the ids from a column of the `whole` table that these columns are from."""
        if name in whole.namesakes:
            raise DataError(repeated_columns(whole.title, [whole.namesakes[name]]))
        return replace(self.without([name]), ids=whole.column(name), id_name=name)

    def above(self, other: "Sheet") -> "Sheet":
        """This table, and then the rows of another with the same columns."""
        if self.is_sparse:
            other = other.with_zeros(self.names)
        elif not (self.has_header and other.has_header) and len(self.names) == len(other.names):
            other = replace(other, names=self.names)
        if missing := [name for name in self.names if other.find(name) is None]:
            raise DataError(f"{other.title} lacks the columns {listed(missing)} of {self.title}.")
        refusals = [
            np.full(len(one), "", object) if one.refusals is None else one.refusals for one in (self, other)
        ]
        return replace(
            self,
            whole=None,
            refusals=np.concatenate(refusals),
            namesakes={**self.namesakes, **other.namesakes},
            cells=self.cells.above(other.only([other.find(name) or name for name in self.names]).cells),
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
            self.assume(f"{len(missing)} of the training rows' columns are not listed, and so are 0")
        if self.is_assay and (n_unseen := len(own - set(names))):
            self.assume(f"{n_unseen} of its columns are left out, since the training rows lack them")
        cells = self.cells.with_blank_columns(len(missing), 0.0) if missing else self.cells
        return replace(self, cells=cells, names=[*self.names, *missing]).only(names)


def from_lines(title: str, lines: Lines, has_header: bool) -> Sheet:
    """`lines` are trimmed."""
    header, body = list(lines.cells.row(0)), lines.take(slice(int(has_header), None))
    if has_header and is_short_header(lines):
        header = ["", *header[:-1]]
    elif not has_header:
        is_named = len(lines.comment) == len(header) and all(cell[:1].isalpha() for cell in lines.comment)
        header = [cell.strip() if is_named else "" for cell in (lines.comment if is_named else header)]
    if not len(body.numbers):
        raise DataError("it has a header but no rows")
    numbers = body.numbers
    sheet = _named(title, body.cells, header, lambda row: f"{title}, row {row + 1} (line {numbers[row]})")
    sheet = replace(sheet, gap_words=lines.gap_words)
    # R and pandas write row names under an empty header.
    if not (has_header and header[0] in ("", "Unnamed: 0")):
        return sheet
    if len(set(body.cells.column(0))) < len(sheet):
        return replace(sheet, unnamed_first=sheet.names[0])
    return replace(sheet.identified_by(sheet.names[0]), id_name=None, has_row_names=True)


def from_frame(title: str, frame: pd.DataFrame, dialect: Dialect) -> Sheet:
    if frame.index.nlevels > 1:
        frame = frame.reset_index()
    if not frame.size:
        raise DataError("it is empty")
    sheet = _named(
        title, of_frame(frame, dialect), [normalize("NFC", str(name).strip()) for name in frame.columns]
    )
    is_named = frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    kinds = {name: kind for name, kind in zip(sheet.names, frame.dtypes, strict=True) if kind == "category"}
    return replace(
        sheet,
        ids=of_array(frame.index.astype(str).to_numpy(object)[:, None], dialect).column(0)
        if is_named
        else None,
        id_name=None if frame.index.name is None else str(frame.index.name),
        nominal=frozenset(kinds),
        orders={
            name: list(of_array(kind.categories.to_numpy(object)[:, None], dialect).column(0))
            for name, kind in kinds.items()
            if kind.ordered
        },
        is_sparse=bool(frame.attrs.get("sparse")),
        is_matrix=bool(frame.attrs.get("matrix")),
    )


def from_array(title: str, values: Any, dialect: Dialect) -> Sheet:
    """A vector is one column, and images are flattened."""
    if values.dtype.names:
        return from_frame(title, pd.DataFrame(values), dialect)
    if not (values.ndim and values.size):
        raise DataError("it has no rows")
    cells = of_array(values.reshape(len(values), -1), dialect)
    return _named(title, cells, [""] * cells.shape[1])


def _named(title: str, cells: Cells, header: list[str], where: Callable[[int], str] | None = None) -> Sheet:
    names, namesakes = number_repeats([name or f"column {at}" for at, name in enumerate(header, 1)])
    where = where or (lambda row: f"{title}, row {row + 1}")
    return Sheet(title, cells, names, any(header), where, namesakes=namesakes)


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
