"""Tables with gaps and text as finite numbers, by what the training rows showed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import warn
from spanfuse.core.reuse import reusable
from spanfuse.data.forms import DenseTable, SparseTable, Table, View
from spanfuse.data.frames import (
    as_floats,
    as_sparse,
    by_position,
    check_finite,
    column_labels,
    column_names,
    is_pandas,
    is_sparse,
)
from spanfuse.data.gaps import BELOW_DETECTION, UNKNOWN, UNLISTED, ZERO, find_floors
from spanfuse.data.ranges import FEWEST_NEW, Ranges
from spanfuse.data.text_columns import code_categories, find_text_columns, learn_categories, parse_numbers
from spanfuse.data.views import GivenTable, counting
from spanfuse.errors import DataError, UnfamiliarRowsWarning, difference, listed

PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")
_CLOSED = 0.9
# New rows lack a column if it has only gaps, and the chance that any column would is under this.
_LACKING_CHANCE, _RARE_GAPS = 0.01, 0.1


@dataclass(frozen=True)
class TableColumns(Fitted):
    """What a model remembers of a table."""

    width: int
    names: tuple[str, ...] | None
    labels: tuple[str, ...] | None
    """The numbers or tuples that a frame has in place of names. Empty if they merely count."""
    gap_meaning: str | None
    """What a gap means. Under None it is unknown, and the encoders are not told where the gaps are."""
    means: Floats
    """What stands in for an unknown value, and for a row that lacks the view."""
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """By position, for the columns of text. A gap is the category ""."""
    n_gaps: Mapping[int, int] = field(default_factory=dict)
    """By position, for the columns of numbers that had any at fit."""
    is_sparse: bool = False
    """Whether the training rows were kept sparse, as new ones then are."""
    ranges: Ranges | None = None
    closed: tuple[int, ...] = ()
    """The columns of text whose categories covered nearly all the training rows, unlike those of ids."""
    empty: tuple[int, ...] = ()
    """The columns that had only gaps at fit. Nothing was learned of them, so they are not read."""
    floors: Floats | None = None
    """What stands in for a value below detection."""
    gap_rates: Mapping[int, float] = field(default_factory=dict)
    """By position, the share of gaps among the training rows that had the view, where it is not zero."""
    picked: tuple[int, ...] = ()
    """If these are only some of the training table's columns, their positions in it, and last its width."""
    conversion: Floats | None = None
    """For another platform, a row of factors on new values and a row of what is then added."""
    shares: Mapping[int, Floats] = field(default_factory=dict)
    """By position, the share of the training rows in each of a column's categories."""
    form = "table"

    @classmethod
    @reusable
    def learn(
        cls, view: GivenTable | Table, what: str, counted: Bools, absent: Bools | None = None
    ) -> tuple[Self, Table]:
        """Learn from the `counted` rows, and return all the rows cleaned. The `absent` rows lack the view."""
        data, meaning = _data(view), getattr(view, "gap_meaning", None) or UNKNOWN
        labels = None if (names := column_names(data)) else column_labels(data)
        if indexes := list(filter(PANDAS_INDEX.fullmatch, names or ())):
            warn(
                f"{what} has the column {indexes[0]!r}, a saved index, as a feature. If the rows are sorted, "
                "it gives the target away. Drop it, or read the file with index_col=0.",
                UserWarning,
            )
        known = cls(view.shape[1], names, labels, meaning, np.zeros(view.shape[1]))
        if meaning != BELOW_DETECTION and (sparse := as_sparse(data)) is not None:
            means = (counted / counted.sum()) @ sparse.values
            return replace(known, means=means, is_sparse=True)._learn_ranges(sparse, counted)
        known = replace(known, categories=learn_categories(data, counted))
        values = known._numbers(data, what)
        known = known._with_stand_ins(values, counted, absent)
        return known._learn_ranges(known._table(values, data, what, meaning, absent), counted)

    def _with_stand_ins(self, values: Floats, counted: Bools, absent: Bools | None) -> Self:
        seen = values if counted.all() else values[counted]
        n_absent = 0 if absent is None else int(absent[counted].sum())
        n_rows = max(len(seen) - n_absent, 1)
        # Each value is divided first, so that the sum cannot overflow. BLAS would leave threads spinning.
        with np.errstate(invalid="ignore"):
            means, n_gaps = np.einsum("i,ij->j", np.full(len(seen), 1 / len(seen)), seen), {}
        if len(holed := np.flatnonzero(np.isnan(means))):
            counts = (is_known := np.isfinite(own := seen[:, holed])).sum(axis=0)
            # Offsets from one value, so that a constant column stays exactly constant.
            first = np.where(counts > 0, own[is_known.argmax(axis=0), np.arange(len(holed))], 0)
            means[holed] = first + np.sum((own - first) / counts.clip(1), axis=0, where=is_known)
            n_gaps = dict(zip(holed.tolist(), (len(seen) - counts).tolist(), strict=True))
        empty = tuple(at for at, count in n_gaps.items() if count == len(seen))
        floors = None
        if self.gap_meaning == BELOW_DETECTION:
            table = DenseTable(np.nan_to_num(seen, posinf=0, neginf=0), gaps=np.isnan(seen))
            floors = find_floors(table.values, table.measured())
        if self.gap_meaning != UNKNOWN:
            shares = np.isfinite(seen).sum(axis=0) / n_rows
            means = means * shares + (0 if floors is None else floors * (1 - shares))
        empty = () if self.gap_meaning == ZERO else empty
        rates = {at: (count - n_absent) / n_rows for at, count in n_gaps.items() if count > n_absent}
        return replace(self, means=means, n_gaps=n_gaps, empty=empty, floors=floors, gap_rates=rates)

    @property
    def stand_ins(self) -> Floats:
        """The value that each column's gaps hold, unless they are zeros."""
        return self.means if self.floors is None else self.floors

    def with_meaning(self, view: View) -> View:
        """Return new rows with the meaning that their gaps had at fit, unless they state their own."""
        is_silent = isinstance(view, GivenTable) and view.gap_meaning is None
        return replace(view, gap_meaning=self.gap_meaning) if is_silent else view  # type: ignore[type-var]

    @reusable
    def read(self, view: GivenTable | Table, what: str, absent: Bools | None = None) -> Table:
        """Check new rows against the fit, and return them cleaned."""
        if isinstance(view, Table) and self.categories and view.shape[1] == len(self.sources()):
            return DenseTable(view.dense(), gaps=view.gaps)  # as this method gave it
        data, meaning = _data(view), getattr(view, "gap_meaning", None) or self.gap_meaning
        if meaning == BELOW_DETECTION and self.floors is None:
            raise DataError(f"{what} has gaps that mean {meaning!r}. The model must be fitted with that too.")
        if meaning == ZERO:
            data = self._with_zeros(data, what)
        names = column_names(data)
        if self.names and names and names != self.names:
            advice = " To do without those, add them as NaN with reindex(columns=...)."
            raise DataError(
                f"{what} has other columns than at fit: {difference(self.names, names)}."
                + advice * (set(names) < set(self.names))
            )
        if data.shape[1] != self.width:
            raise DataError(f"{what} has {data.shape[1]} columns, and had {self.width} at fit.")
        self._check_labels(None if names else column_labels(data), what)
        if self.is_sparse and (sparse := as_sparse(data)) is not None:
            return sparse
        values = self._numbers(data, what)
        if self.conversion is not None and isinstance(view, GivenTable):
            values = values * self.conversion[0] + self.conversion[1]
        return self._table(values, data, what, meaning, absent)

    def only(self, kept: Ints) -> Self:
        """Return what reads just the columns at these positions, which rise."""
        place = {old: new for new, old in enumerate(kept.tolist())}

        def renumber(own: Mapping[int, Any]) -> dict[int, Any]:
            return {place[at]: value for at, value in own.items() if at in place}

        labels = self._numbered()
        return replace(
            self,
            width=len(kept),
            names=self.names and tuple(self.names[at] for at in place),
            labels=labels and tuple(labels[at] for at in place),
            means=self.means[kept],
            categories=renumber(self.categories),
            n_gaps=renumber(self.n_gaps),
            is_sparse=False,
            ranges=self.ranges and self.ranges.only(np.flatnonzero(np.isin(self.sources(), kept))),
            closed=tuple(place[at] for at in self.closed if at in place),
            empty=tuple(place[at] for at in self.empty if at in place),
            floors=None if self.floors is None else self.floors[kept],
            gap_rates=renumber(self.gap_rates),
            shares=renumber(self.shares),
            picked=(*place, self.width),
        )

    def pick(self, view: View, what: str) -> View:
        """Take these columns from a wider table: by name or, from one as wide as at fit, by position."""
        if not (self.picked and isinstance(view, GivenTable)):
            return view
        data, (*positions, width) = view.data, self.picked
        known, given = self.names or self.labels, column_names(data) or column_labels(data)
        if known and given and bool(self.names) == bool(column_names(data)):
            lacking = [name for name in known if name not in given]
            if lacking and (self.gap_meaning != ZERO or len(lacking) == len(known)):
                raise DataError(f"{what} lacks the columns {listed(lacking)}, which the model uses.")
            data = data.iloc[:, [given.index(name) for name in known if name not in lacking]]
        elif data.shape[1] == width:
            data = (
                data.tocsr()[:, positions].toarray() if is_sparse(data) else by_position(data)[:, positions]
            )
        else:
            raise DataError(
                f"{what} has {data.shape[1]} columns, and had {width} at fit. Only columns with names can "
                "be given without those that the model does not use."
            )
        # A row without any of these few values may well have had others.
        return replace(
            view, data=data, absent=np.zeros(len(view), bool) if view.absent is None else view.absent
        )

    def average_row(self, others: Floats) -> Floats:
        """Return the training means. Format 1 takes its categories' shares from these cleaned rows."""
        sources = self.sources()
        row = np.where(np.isin(sources, list(self.categories)), others.mean(axis=0), self.means[sources])
        for at, own in self.shares.items():
            row[sources == at] = own
        return row

    def label(self, at: int) -> str | int:
        """Return a column's name, which may be a number, or else its position in the training table."""
        if self.labels:
            return int(own) if (own := self.labels[at]).isdecimal() else own
        return self.names[at] if self.names else self.picked[at] if self.picked else at

    def blank(self, n_rows: int, what: str) -> Table:
        """Return the view for rows that all lack it."""
        if self.is_sparse:
            from scipy.sparse import csr_array

            return self.read(GivenTable(csr_array((n_rows, self.width))), what)
        gaps = np.full((n_rows, self.width), np.nan)
        return self._table(gaps, gaps, what, None, None)

    def in_order(self, view: View) -> View:
        """Put a frame's columns in the order of the fit, if it has the same ones."""
        if not (isinstance(view, GivenTable) and is_pandas(view.data)):
            return view
        known = self.names or self._numbered()
        given = column_names(view.data) or column_labels(view.data)
        if not known or not given or known == given or sorted(known) != sorted(given):
            return view
        return replace(view, data=view.data.iloc[:, pd.Index(given).get_indexer(known)])

    def _with_zeros(self, data: Any, what: str) -> Any:
        """Return a frame with the columns of the fit. Those that it does not list are gaps, and so zeros."""
        known, given = self.names or self.labels, column_names(data) or column_labels(data)
        if not known or not given or known == given or set(known).isdisjoint(given):
            return data
        data = data.set_axis(given, axis=1)
        unseen = data.drop(columns=list(known), errors="ignore").select_dtypes("number")
        if unseen.abs().sum().sum() > data.select_dtypes("number").abs().sum().sum() / 2:
            warn(
                f"{what} has most of its total in columns that the training rows lacked, and which are left "
                f"out: {listed(unseen.columns)}.",
                UnfamiliarRowsWarning,
            )
        data = data.reindex(columns=known)
        return data if self.names else data.set_axis(range(self.width), axis=1)

    def _numbered(self) -> tuple[str, ...] | None:
        return tuple(counting(self.width)) if self.labels == () else self.labels

    def _check_labels(self, given: tuple[str, ...] | None, what: str) -> None:
        """scikit-learn checks only names that are strings."""
        if not given or not (known := self._numbered()) or given == known:
            return
        message = f"{what} has other columns than at fit: {difference(known, given)}."
        if set(given) == set(known) or (self.labels and _are_shifted(known, given)):
            raise DataError(message)
        if self.labels:
            warn(f"{message} They are read by position.", UserWarning)

    def report(self) -> Mapping[str, Any]:
        found = {
            "categories": {self._name(at): list(own) for at, own in self.categories.items()},
            "gaps": {self._name(at): count for at, count in self.n_gaps.items()},
        }
        return {key: value for key, value in found.items() if value}

    def _learn_ranges(self, table: Table, counted: Bools) -> tuple[Self, Table]:
        """Learn what it takes to tell new rows that are unlike these, and pass the table on."""
        seen, sources = table if counted.all() else table.take(np.flatnonzero(counted)), self.sources()
        shares = {at: seen.dense()[:, sources == at].mean(axis=0) for at in self.categories}
        closed = [at for at, own in shares.items() if own.sum() >= _CLOSED - 1e-9]
        fills = np.where(np.isin(sources, list(self.n_gaps)), self.stand_ins[sources], np.nan)
        ranges = Ranges.learn(seen, ~np.isin(sources, list(self.categories)), fills)
        return replace(self, ranges=ranges, closed=tuple(closed), shares=shares), table

    def _name(self, at: int) -> str:
        return self.names[at] if self.names else f"column {self.label(at)}"

    def sources(self) -> Ints:
        """Return for each column that the encoders see the one that it came from."""
        counts = np.ones(self.width, np.intp)
        counts[list(self.categories)] = [len(own) for own in self.categories.values()]
        return np.repeat(np.arange(self.width), counts)

    def column_names(self) -> list[str | int]:
        """Name the columns that the encoders see. One without a name has its position."""
        return [
            label
            for at in range(self.width)
            for label in (
                [f"{self._name(at)} = {one or '(gap)'}" for one in self.categories[at]]
                if at in self.categories
                else [self.label(at)]
            )
        ]

    def _numbers(self, data: Any, what: str) -> Floats:
        """Return the numbers, with NaN for gaps and zeros in the columns of categories."""
        worded = {at: column for at, column in find_text_columns(data).items() if at not in self.categories}
        if not (worded or self.categories):
            return as_floats(data, what)
        values = np.zeros(data.shape)
        plain = np.setdiff1d(np.arange(self.width), [*worded, *self.categories])
        if len(plain):
            values[:, plain] = as_floats(by_position(data)[:, plain], what)
        for at, column in worded.items():
            values[:, at], is_word = parse_numbers(column)
            if is_word.any() and at not in self.empty:
                row, name = int(is_word.argmax()), repr(self.names[at]) if self.names else at
                raise DataError(
                    f"{what} holds {column.iloc[row]!r} at row {row} (counting from 0), column {name}, which "
                    "otherwise holds numbers. Mend it, replace it by NaN or, if the column is one of "
                    "categories, give it the dtype 'category'."
                )
        return values

    def _table(
        self, values: Floats, data: Any, what: str, meaning: str | None, absent: Bools | None
    ) -> DenseTable:
        if self.empty:
            values = np.where(np.isin(np.arange(self.width), self.empty), self.means, values)
        gaps, facts = None, {"name": _as_array(self.names)} if self.names else {}
        if self.labels:
            facts["label"] = _as_array(self.labels)
        if meaning == BELOW_DETECTION:
            facts["is_floored"] = np.ones(self.width, bool)
        if not np.isfinite(values).all():
            is_nan = np.isnan(values)
            stand_in: Any = {ZERO: 0.0, BELOW_DETECTION: self.floors}.get(meaning or UNKNOWN, self.means)
            cells = is_nan if absent is None else is_nan & ~absent[:, None]
            values = np.where(cells, stand_in, values)
            np.copyto(values, self.means, where=is_nan & ~cells)
            check_finite(values, what, self.names)
            if self.gap_meaning and meaning not in (None, ZERO) and cells.any():
                gaps = cells
                facts |= self._find_blank(is_nan, data, absent) if meaning == UNKNOWN else {}
        table = DenseTable(values, facts, gaps)
        return self._with_categories(table, data, what) if self.categories else table

    def _find_blank(self, is_nan: Bools, data: Any, absent: Bools | None) -> dict[str, Any]:
        """Return the facts `is_blank`, for too many gaps, and `is_lacking`, for columns never measured."""
        is_blank, n_new = is_nan.all(axis=0), len(is_nan) - (0 if absent is None else absent.sum())
        rates = np.zeros(self.width)
        rates[list(self.gap_rates)] = list(self.gap_rates.values())
        is_unlikely = (n_new >= FEWEST_NEW) & (len(self.gap_rates) * rates**n_new < _LACKING_CHANCE)
        unlisted = set(getattr(data, "attrs", {}).get(UNLISTED, ()))
        is_unlisted: Any = [name in unlisted for name in self.names] if self.names and unlisted else False
        is_blank &= is_unlikely | is_unlisted
        # Columns that often had gaps may be blank because all these rows are of the class that lacks them.
        is_other_panel = np.any(is_blank & (rates <= _RARE_GAPS))
        is_lacking = is_blank & (is_other_panel | is_unlisted)
        return {"is_blank": is_blank, "is_lacking": is_lacking} if is_blank.any() else {}

    def _with_categories(self, table: DenseTable, data: Any, what: str) -> DenseTable:
        values, sources = table.values, self.sources()
        require_memory(
            len(values) * len(sources), f"{what}, with its categories,", "Drop some columns of text."
        )
        values = values[:, sources]
        for at, own in self.categories.items():
            codes = code_categories(data, at, own)
            values[np.flatnonzero(codes >= 0), np.searchsorted(sources, at) + codes[codes >= 0]] = 1
        names = [one if isinstance(one, str) else f"column {one}" for one in self.column_names()]
        facts = {key: fact[sources] for key, fact in table.facts.items()}
        facts |= {"name": np.array(names), "is_category": np.isin(sources, list(self.categories))}
        return DenseTable(values, facts, None if table.gaps is None else table.gaps[:, sources])


@lru_cache(maxsize=16)
def _as_array(names: tuple[str, ...]) -> NDArray[np.str_]:
    """Cached, since thousands of names take longer than the values of a few new rows."""
    return np.array(names)


def _are_shifted(known: tuple[str, ...], given: tuple[str, ...]) -> bool:
    """Whether any label that both have stands in another place."""
    place = {label: at for at, label in enumerate(known)}
    return any(place.get(label, at) != at for at, label in enumerate(given))


def _data(view: GivenTable | Table) -> Any:
    if isinstance(view, SparseTable) and not view.offset.any():
        return view.values
    if isinstance(view, GivenTable):
        return view.data
    return view.dense() if view.gaps is None else np.where(view.gaps, np.nan, view.dense())
