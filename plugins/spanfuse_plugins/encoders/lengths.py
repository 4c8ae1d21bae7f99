"""Encoders that give every row one length."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from spanfuse.api import Backend, Context, Table
from spanfuse_plugins.encoders.entries import (
    count_measured,
    mapped,
    measured_only,
    rows_centred,
    rows_scaled,
    squared_lengths,
    times,
)
from spanfuse_plugins.encoders.per_view import Rescaler, ViewMap

Norm = Literal["l2", "l1"]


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
