"""Heads turn views and targets into scores, and codebooks design the targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from spanfuse.arrays import Array, Floats, Ints
from spanfuse.batches import in_batches
from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Stage
from spanfuse.contracts.code import Code
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.contracts.target import Target
from spanfuse.data.forms import Forms
from spanfuse.data.views import Views
from spanfuse.errors import SpecError

if TYPE_CHECKING:
    from spanfuse.contracts.sums import Sums


class Scorer(Stage, ABC):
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

    def sums(self) -> "Sums | None":
        """Of a `SummingHead`, those over all its rows."""
        return None

    def final_width(self) -> int | None:
        """For a head that narrows its input step by step, the columns in its last step."""
        return None

    def is_calibrated(self) -> bool:
        """Whether the softmax of the scores already gives the classes' probabilities."""
        return False


@dataclass(frozen=True)
class Fold:
    """Rows to fit on, and rows to score."""

    x: Views
    y: Target
    unseen: Views
    cut: tuple[Views, Ints, Ints] | None = None
    """All the rows, and the positions of both sides, unless an encoder was fitted to this fold."""


class Head(Component):
    """Views and targets to scores."""

    kind: ClassVar[str] = "head"
    accepts: ClassVar[frozenset[str]] = frozenset({"table"})

    @abstractmethod
    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer: ...

    def candidates(self) -> Sequence[Self]:
        """The settings among which the spec chooses on its calibration folds, in the order for `sweep`.

        Without folds it takes the middle one.
        """
        return [self]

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
            if not members and form not in self.accepts:
                raise SpecError(
                    f"The head {self.name!r} cannot take the view {name!r}, which is a {form}. "
                    f"It takes: {', '.join(sorted(self.accepts))}."
                )

    def check_earlier(self, earlier: Sequence[str]) -> None:
        """Refuse a setting that names a member other than these, which will be in `ctx.earlier`."""
        members: list[str] = []
        for path, part in self.parts():
            if isinstance(part, Head):
                _, is_member, name = path.partition(".")
                part.check_earlier(tuple(members) if is_member else earlier)
                members += [name] if is_member else []


@dataclass(frozen=True)
class Pilot:
    """Class scores of rows that a fit did not see."""

    scores: Floats
    labels: Ints
    weight: Floats


class Codebook(Component):
    """Classes to target vectors, and scores back to classes."""

    kind: ClassVar[str] = "codebook"

    @abstractmethod
    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        """`pilot()` fits the spec on one-hot targets, and gives None if no row can be spared."""
