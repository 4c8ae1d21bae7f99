"""Normalisations of spectra, counts and compositions: `unit-rows`, `snv`, `log`, `clr` and `tf-idf`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import Backend, Context, DataError, Floats, SparseTable, Table
from spanfuse_plugins.encoders.base import Rescaler, ViewMap
from spanfuse_plugins.encoders.entries import (
    columns_scaled,
    count_measured,
    mapped,
    measured_only,
    on_host,
    rows_centred,
    rows_scaled,
    squared_lengths,
    summed_rows,
    times,
)

Norm = Literal["l2", "l1"]
# A value under this share of the view's largest is a zero that was rounded, on either side.
_DUST = 1e-14


def to_unit_length(table: Table, norm: Norm, backend: Backend) -> Table:
    """Divide each row by its length, which is projected from its measured cells. A row of zeros stays one."""
    measured, share = measured_only(table, backend), count_measured(table, backend) / table.shape[1]
    if norm == "l1":
        sizes = mapped(measured, lambda values, own, xp: xp.abs(values), backend)
        lengths = times(sizes, np.ones(table.shape[1]), backend.asarray) / share
    else:
        lengths = (squared_lengths(measured) / share) ** 0.5
    return rows_scaled(table, 1 / (lengths + (lengths == 0)), backend)


@dataclass(frozen=True)
class UnitLengths(ViewMap):
    norm: Norm

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        return to_unit_length(table, self.norm, backend)


class UnitRows(Rescaler):
    """Divide each row by its length, so that only its direction counts."""

    name: ClassVar[str] = "unit-rows"
    ignores_row_scale: ClassVar[bool] = True

    norm: Norm = "l2"
    """The Euclidean length, or the sum of the absolute values, which turns counts into shares."""

    def learn(self, name: str, table: Table, ctx: Context) -> UnitLengths:
        return UnitLengths(self.norm)


@dataclass(frozen=True)
class NormalVariates(ViewMap):
    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        centred = rows_centred(table, backend)
        squares, counts = squared_lengths(measured_only(centred, backend)), count_measured(table, backend)
        # What centring leaves of a flat row is rounding.
        varies = squares > 1e-28 * squared_lengths(table)
        return rows_scaled(centred, ((counts - 1) / (squares + ~varies)) ** 0.5 * varies, backend)


class Snv(Rescaler):
    """The standard normal variate, for spectra: each row less its mean, over its sample deviation."""

    name: ClassVar[str] = "snv"
    ignores_row_scale: ClassVar[bool] = True
    takes_categories: ClassVar[bool] = False

    def learn(self, name: str, table: Table, ctx: Context) -> NormalVariates:
        return NormalVariates()


@dataclass(frozen=True)
class AmountsMap(ViewMap):
    """A map that first refuses or zeroes the negative values, and zeroes those below `dust`."""

    encoder: ClassVar[str]

    dust: float
    is_strict: bool

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        if self.is_strict:
            _refuse_negative(self.encoder, name, table, self.dust, backend)
        return self.encode_amounts(_amounts(table, self.dust, backend), backend)

    @abstractmethod
    def encode_amounts(self, table: Table, backend: Backend) -> Table: ...


class AmountsEncoder(Rescaler):
    negative: Literal["refuse", "zero"] = "refuse"
    """Whether a negative value is an error, or counts as 0."""

    def learn(self, name: str, table: Table, ctx: Context) -> AmountsMap:
        dust = _DUST * float(_positive(table, ctx.backend).max(initial=0))
        shared = dust, self.negative == "refuse"
        return self.learn_amounts(_amounts(table, dust, ctx.backend), shared, ctx.backend)

    @abstractmethod
    def learn_amounts(self, table: Table, shared: tuple[float, bool], backend: Backend) -> AmountsMap:
        """Return the map of a table of amounts. `shared` has the fields that every `AmountsMap` has."""


@dataclass(frozen=True)
class Logarithms(AmountsMap):
    encoder: ClassVar[str] = "log"

    offset: float

    def encode_amounts(self, table: Table, backend: Backend) -> Table:
        return mapped(table, lambda values, own, xp: xp.log(values + self.offset), backend)

    def report(self) -> dict[str, float]:
        return {"log_offset": self.offset}


class Log(AmountsEncoder):
    """log(x + offset), for counts, intensities and concentrations."""

    name: ClassVar[str] = "log"

    offset: PositiveFloat | Literal["auto"] = "auto"
    """`auto` is 1 for whole numbers, and otherwise half the view's least positive training value."""

    def learn_amounts(self, table: Table, shared: tuple[float, bool], backend: Backend) -> Logarithms:
        if self.offset != "auto":
            return Logarithms(*shared, self.offset)
        values = _positive(table, backend)
        # Most and not all, since a few values may have been imputed.
        are_counts = 2 * np.count_nonzero(values == values.round()) >= len(values)
        return Logarithms(*shared, 1.0 if are_counts else float(values.min()) / 2)


@dataclass(frozen=True)
class LogRatios(AmountsMap):
    encoder: ClassVar[str] = "clr"

    pseudocount: float | None
    zero_share: float

    def encode_amounts(self, table: Table, backend: Backend) -> Table:
        if self.pseudocount is None:
            table = to_unit_length(table, "l1", backend)
        added, zero = self.pseudocount or 0.0, self.pseudocount or self.zero_share
        logs = mapped(
            table, lambda values, own, xp: xp.log(xp.where(values > 0, values + added, zero)), backend
        )
        return rows_centred(logs, backend)


class Clr(AmountsEncoder):
    """The centred log-ratio, for compositions such as a microbiome: each row's logs, less their mean."""

    name: ClassVar[str] = "clr"
    ignores_row_scale: ClassVar[bool] = True
    takes_categories: ClassVar[bool] = False

    pseudocount: PositiveFloat | None = None
    """What is added to every value first. Without one, a zero counts as half the least share that any value
    has of its training row, so that a row's total does not matter."""

    def learn_amounts(self, table: Table, shared: tuple[float, bool], backend: Backend) -> LogRatios:
        shares = _positive(to_unit_length(table, "l1", backend), backend)
        return LogRatios(*shared, self.pseudocount, float(shares.min(initial=1)) / 2)


@dataclass(frozen=True)
class WeightedCounts(AmountsMap):
    encoder: ClassVar[str] = "tf-idf"

    idf: Floats
    sublinear: bool

    def encode_amounts(self, table: Table, backend: Backend) -> Table:
        if self.sublinear:
            table = mapped(
                table,
                lambda values, own, xp: xp.clip(values, max=1.0) + xp.log(xp.clip(values, min=1.0)),
                backend,
            )
        return to_unit_length(columns_scaled(table, self.idf, backend), "l2", backend)


class TfIdf(AmountsEncoder):
    """Word counts times 1 + log((1 + rows) / (1 + rows that have the word)), in rows of length 1."""

    name: ClassVar[str] = "tf-idf"
    ignores_row_scale: ClassVar[bool] = True

    sublinear: bool = False
    """Whether a count above 1 becomes 1 + log(count) first."""

    def learn_amounts(self, table: Table, shared: tuple[float, bool], backend: Backend) -> WeightedCounts:
        occurs = mapped(measured_only(table, backend), lambda values, own, xp: xp.sign(values), backend)
        n_rows_with = summed_rows(on_host(occurs, backend), np.ones(len(table)))
        n_rows = len(table) - (0 if table.gaps is None else table.gaps.sum(axis=0))
        return WeightedCounts(*shared, 1 + np.log((1 + n_rows) / (1 + n_rows_with)), self.sublinear)


def _refuse_negative(encoder: str, view: str, table: Table, dust: float, backend: Backend) -> None:
    if len(columns := np.flatnonzero(on_host(table, backend).extremes()[0] < -dust)):
        column = repr(str(table.facts["name"][columns[0]])) if "name" in table.facts else columns[0]
        raise DataError(
            f"The encoder {encoder!r} takes no negative values, and the view {view!r} has some in column "
            f"{column}. Mend them, or set its `negative: zero`. If they are meant, leave the view out of its "
            "`views`, and put it before any encoder that centres."
        )


def _amounts(table: Table, dust: float, backend: Backend) -> Table:
    return mapped(table, lambda values, own, xp: xp.where(values > dust, values, 0.0), backend)


def _positive(table: Table, backend: Backend) -> Floats:
    """Return the measured values above 0, on the host."""
    table = on_host(table, backend)
    is_plain = isinstance(table, SparseTable) and not table.offset.any()
    values: Floats = table.values.data if isinstance(table, SparseTable) and is_plain else table.dense()
    return values[values > 0 if table.gaps is None else (values > 0) & ~table.gaps]
