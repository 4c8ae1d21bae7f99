"""Heads turn views and targets into scores, and codebooks design the targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveInt

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bounded
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Map
from spanfuse.core.arrays import Array, Floats, Ints, number_by_appearance
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import Forms, is_accepted
from spanfuse.data.views import Views, in_batches
from spanfuse.errors import ViewRefusedError
from spanfuse.tasks.base import Target
from spanfuse.tasks.calibration import Calibration
from spanfuse.tasks.code import Code
from spanfuse.tasks.softmax import Pilot


class Term(str):
    """The name of a term that is one of many in a grid. Plots sum such terms by row, and draw the grid.

    `Term(subset=3, depth=0)` equals "subset 3, depth 0".

    Attributes
    ----------
    member : str
        The name of the member that it belongs to, if any.
    cell : dict
        Its position by axis: first the row, and then the column.
    """

    member: str
    cell: dict[str, int]

    def __new__(cls, member: str = "", /, **cell: int) -> Self:
        positions = [f"{axis} {at}" for axis, at in cell.items()]
        term = super().__new__(cls, ", ".join(filter(None, [member, *positions])))
        term.member, term.cell = member, cell
        return term

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, int]]:
        return (self.member,), self.cell

    @classmethod
    def within(cls, member: str, name: str) -> str:
        """The name that a fusion head gives to a term of one of its members."""
        if isinstance(name, cls):
            return cls(", ".join(filter(None, (member, name.member))), **name.cell)
        return f"{member}, {name}"


@dataclass(frozen=True)
class LinearForm:
    """A scorer that is linear in the columns that it gets, which are those of its views side by side."""

    weights: Floats
    """A row for each column, and a column for each score."""
    kernel_weights: Floats | None = None
    """If it learned a kernel Z diag(theta) Z' on those columns, theta."""
    duals: Floats | None = None
    """B, with a row for each training row, such that `weights` is diag(theta) Z' B."""
    rows: Ints | None = None
    """The `Target.positions()` of those rows."""


class Sums(Fitted, ABC):
    """All that a head needs to know of some rows, in a size that more rows do not raise without bound."""

    @abstractmethod
    def merged(self, other: "Sums", ctx: Context) -> "Sums":
        """Those of both sets of rows."""

    @abstractmethod
    def recoded(self, matrix: Floats) -> "Sums":
        """Those of the same rows with their targets times this matrix."""


class Scorer(Bounded, ABC):
    """A fitted head."""

    @abstractmethod
    def scores(self, x: Views, backend: Backend) -> Array:
        """One column for each column of `Target.values`, row by row, using only `backend.xp`."""

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        """Named parts of the scores. What they leave over is the bias."""
        return {"score": self.scores(x, backend)}

    def anchors(self) -> Mapping[str, Ints]:
        """For a term that was built from particular training rows, their `Target.positions()`."""
        return {}

    def linear_form(self) -> LinearForm | None:
        """Its weights, if it is a linear model. `coefficients` shows them."""
        return None

    def behind(self, last: Map) -> "Scorer | None":
        """A scorer of the input of `last`, the map before this one, if that is quicker than both in turn."""
        return None

    def sums(self) -> Sums | None:
        """Of a `SummingHead`, those over all its rows."""
        return None

    def final_width(self) -> int | None:
        """For a head that narrows its input step by step, the columns in its last step."""
        return None

    def own_calibration(self) -> Calibration | None:
        """The calibration of these scores, if the head knows it. The spec then makes no folds for one."""
        return None


@dataclass(frozen=True)
class Fold:
    """Rows to fit on, and rows to score."""

    x: Views
    """The training rows, encoded."""
    y: Target
    """Their targets."""
    unseen: Views
    """The validation rows, encoded alike."""
    cut: tuple[Views, Ints, Ints] | None = None
    """All the rows, then the positions of the training and of the validation rows among them. A head may
    compute a kernel once on all the rows, and slice it. It is the same for all the folds of one sweep, and
    None if an encoder was fitted to the training rows apart.
    """


class Head(Component):
    """Learns scores from views and targets.

    Regression targets arrive in the user's own units. A head whose settings depend on their scale must
    standardise them itself, and give its scores in the original units. In survival it gives one column
    of risks: higher for an earlier event, and about 0 on average over the training rows. In clustering
    `y.values` has no column, and it gives one for each cluster: shares that add up to 1 in each row.
    """

    kind: ClassVar[str] = "head"
    accepts: ClassVar[frozenset[str]] = frozenset({"table"})
    """The values of `View.form` that it can read. "sequence" includes "series", "string" and "graph"."""

    @abstractmethod
    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        """Learn `y.values` from the rows `x`, each with its `y.weight`."""

    def candidates(self) -> Sequence[Self]:
        """The settings among which the spec chooses on its calibration folds, in the order for `sweep`.

        Without folds it takes the middle one.
        """
        return [self]

    def selection_loss(self, predictions: Floats, truth: Target) -> float | None:
        """In regression, what its candidates are compared by, if that is not the squared error."""
        return None

    def selection_price(self) -> float | None:
        """For a candidate that is to be no larger than needed, what is taken off its held-out log-likelihood.

        A candidate with a price also answers for its overconfidence, which a temperature would hide.
        """
        return None

    @classmethod
    def sweep(cls, variants: Sequence[Self], folds: Sequence[Fold], ctx: Context) -> list[list[Floats]]:
        """For each variant of the settings, the scores of each fold's unseen rows.

        A head overrides this to share work among them, such as a kernel or a warm start.
        """
        return [
            [in_batches(head.fit(fold.x, fold.y, ctx).scores, fold.unseen, ctx.backend) for fold in folds]
            for head in variants
        ]

    def check_views(self, forms: Forms) -> None:
        """Refuse views that this head cannot use. A fusion head asks its members."""
        members = [part for _, part in self.parts() if isinstance(part, Head)]
        for member in members:
            member.check_views(forms)
        for name, form in forms.items():
            if not members and not is_accepted(form, self.accepts):
                raise ViewRefusedError(
                    f"The head {self.name!r} cannot take the view {name!r}, which is a {form}. "
                    f"It takes: {', '.join(sorted(self.accepts))}.",
                    form,
                )

    def check_earlier(self, earlier: Sequence[str]) -> None:
        """Refuse a setting that names a member other than these, which will be in `ctx.earlier`."""
        members: list[str] = []
        for path, part in self.parts():
            if isinstance(part, Head):
                _, is_member, name = path.partition(".")
                part.check_earlier(tuple(members) if is_member else earlier)
                members += [name] if is_member else []


class SummingHead(Head):
    """A head that needs only sums over its rows, and so can stream them and learn incrementally.

    With `ctx.keeps_sums`, its `fit` leaves the sums of the training and validation rows in `Scorer.sums`.
    """

    resumable: bool = True
    """Whether the model keeps its sums over the training rows, which `partial_fit` needs."""
    sample: PositiveInt = 20_000
    """Of rows that stream from files or Dask, how many the encoders and the calibration are fitted on."""

    def can_sum(self) -> bool:
        """Whether these settings allow it."""
        return True

    @abstractmethod
    def summed(self, x: Views, y: Target, ctx: Context) -> Sums:
        """The sums over these rows."""

    @abstractmethod
    def solved(self, sums: Sums, earlier: Scorer, ctx: Context) -> Scorer:
        """The fit to all the rows in `sums`. `earlier` was fitted to some of them, and has their sums."""


class Codebook(Component):
    """Classes to target vectors, and scores back to classes."""

    kind: ClassVar[str] = "codebook"
    needs_order: ClassVar[bool] = False
    """Whether the classes must have an order. They are then numbered from the lowest."""
    is_arbitrary: ClassVar[bool] = False
    """Whether chance decides which class gets which code word, and that choice changes the model."""

    @abstractmethod
    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        """`pilot()` fits the spec on one-hot targets, and gives None if no row can be spared."""

    def design_for(self, y: Target, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        """Call `design`. Arbitrary code words go to the classes as they appear, whatever their names."""
        n_classes = len(y.encoding)
        if not self.is_arbitrary:
            return self.design(n_classes, ctx, pilot)
        ranks = number_by_appearance(np.append(np.asarray(y.labels), range(n_classes)))[-n_classes:]

        def renumber() -> Pilot | None:
            found = pilot()
            return found and Pilot(found.scores[:, np.argsort(ranks)], ranks[found.labels], found.weight)

        code = self.design(n_classes, ctx, renumber)
        return replace(code, matrix=code.matrix[ranks])
