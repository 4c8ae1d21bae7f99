"""Sequences of numbers, of any lengths, as a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Backend, Context, DataError, DenseTable, Floats, Map, Objects, require_memory
from spanfuse_plugins.encoders.base import InTurn, PerView, ViewMap
from spanfuse_plugins.encoders.limits import learn_shared_limits

_LONGEST = 256


@dataclass(frozen=True)
class Padding(ViewMap):
    """The first `length` values of each sequence, from its end if `reverse`, with zeros after them."""

    length: int
    reverse: bool

    def encode(self, name: str, table: Any, backend: Backend) -> DenseTable:
        if not isinstance(table, Objects):
            values = backend.xp.flip(table.dense(), axis=1) if self.reverse else table.dense()
            return DenseTable(values[:, : self.length])
        padded = np.zeros((len(table), self.length))
        for row, item in zip(padded, table.items, strict=True):
            values = _numbers(item, name)[:: -1 if self.reverse else 1][: self.length]
            row[: len(values)] = values
        return DenseTable(backend.asarray(padded))

    def report(self) -> Mapping[str, Any]:
        return {"sequence_length": self.length}


class Pad(PerView):
    """Sequences of numbers to a table: the most recent value first, and zeros after the oldest.

    A table is read as sequences of one length.
    """

    name: ClassVar[str] = "pad"
    accepts: ClassVar[frozenset[str]] = frozenset({"sequence", "table"})

    recent: Literal["first", "last"] = "first"
    """Where the most recent value is in the sequences as they are given."""
    length: PositiveInt | Literal["auto"] = "auto"
    """The most recent values to keep. `auto` is the longest training sequence, up to 256."""
    robust: bool = False
    """Whether outliers are limited, as by `standardize`."""

    def learn(self, name: str, table: Any, ctx: Context) -> Map:
        is_ragged = isinstance(table, Objects)
        longest = max(len(_numbers(item, name)) for item in table.items) if is_ragged else table.shape[1]
        length = max(1, min(longest, _LONGEST if self.length == "auto" else self.length))
        require_memory(
            is_ragged * len(table) * length,
            f"{len(table):,} sequences of {length:,} values",
            "Lower `length`.",
        )
        padding = Padding(length, self.recent == "last")
        if not self.robust:
            return padding
        return InTurn(padding, learn_shared_limits(padding.encode(name, table, ctx.backend), ctx.backend))


def _numbers(item: object, view: str) -> Floats:
    """Return the values of one channel. An absent item has none."""
    try:
        values = np.asarray(() if item is None else item, dtype=np.float64)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    except (TypeError, ValueError):
        values = np.zeros(())
    if values.ndim != 1 or not np.isfinite(values).all():
        shown = " ".join(repr(item).split())
        raise DataError(
            f"The encoder 'pad' takes flat sequences of finite numbers, and the view {view!r} holds "
            f"{shown[:80]}."
        )
    return values
