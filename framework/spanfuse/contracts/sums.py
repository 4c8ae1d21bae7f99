"""Heads that need only sums over the rows, and so can take the rows a few at a time."""

from abc import ABC, abstractmethod

from pydantic import PositiveInt

from spanfuse.arrays import Floats
from spanfuse.contracts.context import Context
from spanfuse.contracts.fitted import Fitted
from spanfuse.contracts.head import Head, Scorer
from spanfuse.contracts.target import Target
from spanfuse.data.views import Views


class Sums(Fitted, ABC):
    """All that a head needs to know of some rows, in a size that more rows do not raise without bound."""

    @abstractmethod
    def merged(self, other: "Sums", ctx: Context) -> "Sums":
        """Those of both sets of rows."""

    @abstractmethod
    def recoded(self, matrix: Floats) -> "Sums":
        """Those of the same rows with their targets times this matrix."""


class SummingHead(Head):
    """With `ctx.keeps_sums`, its `fit` leaves those of the training and held-out rows in `Scorer.sums`."""

    resumable: bool = True
    """Whether the model keeps its sums over the training rows, which `partial_fit` needs."""
    sample: PositiveInt = 20_000
    """Of rows that stream from files or Dask, how many the encoders and the calibration are fitted on."""

    def can_sum(self) -> bool:
        """Whether these settings allow it."""
        return True

    @abstractmethod
    def summed(self, x: Views, y: Target, ctx: Context) -> Sums: ...

    @abstractmethod
    def solved(self, sums: Sums, earlier: Scorer, ctx: Context) -> Scorer:
        """The fit to all the rows in `sums`. `earlier` was fitted to some of them, and has their sums."""
