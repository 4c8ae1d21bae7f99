"""Sequences of numbers, of any lengths, as a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import (
    Backend,
    Context,
    DataError,
    DenseTable,
    Encoder,
    Floats,
    Map,
    Objects,
    Target,
    View,
    Views,
    require_memory,
)
from spanfuse_plugins.encoders.limits import Limited
from spanfuse_plugins.encoders.tables import EachView, InTurn

_LONGEST = 256


@dataclass(frozen=True)
class Padding(Map):
    """For one view."""

    name: str
    length: int
    reverse: bool

    def transform(self, x: Views, backend: Backend) -> Views:
        view = x[self.name]
        if not isinstance(view, Objects):
            values = backend.xp.flip(view.dense(), axis=1) if self.reverse else view.dense()
            return Views({self.name: DenseTable(values[:, : self.length])})
        table = np.zeros((len(view), self.length))
        for row, item in zip(table, view.items, strict=True):
            values = _numbers(item, self.name)[:: -1 if self.reverse else 1][: self.length]
            row[: len(values)] = values
        return Views({self.name: DenseTable(backend.asarray(table))})

    def report(self) -> Mapping[str, Any]:
        return {"sequence_length": self.length}


class Pad(Encoder):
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

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        fitted = EachView(
            {name: Padding(name, self._length(name, view), self.recent == "last") for name, view in x.items()}
        )
        padded = fitted.transform(x, ctx.backend)
        if not self.robust:
            return fitted, padded
        limited = Limited.of(padded, ctx.backend)
        return InTurn(fitted, limited), limited.transform(padded, ctx.backend)

    def _length(self, name: str, view: View) -> int:
        is_ragged = isinstance(view, Objects)
        longest = (
            max(len(_numbers(item, name)) for item in view.items)
            if isinstance(view, Objects)
            else view.shape[1]
        )
        length = max(1, min(longest, _LONGEST if self.length == "auto" else self.length))
        require_memory(
            is_ragged * len(view) * length, f"{len(view):,} sequences of {length:,} values", "Lower `length`."
        )
        return length


def _numbers(item: object, view: str) -> Floats:
    try:
        values = np.asarray(item, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.zeros(())
    if values.ndim != 1 or not np.isfinite(values).all():
        shown = " ".join(repr(item).split())
        raise DataError(
            f"The encoder 'pad' takes flat sequences of finite numbers, and the view {view!r} holds "
            f"{shown[:80]}."
        )
    return values
