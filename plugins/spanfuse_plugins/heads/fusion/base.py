"""What `spot` and `vote` share: members that are whole specs, and their outputs on one footing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ValidationInfo, field_validator

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    FittedSpec,
    Floats,
    Forms,
    Handover,
    Head,
    Ints,
    OneOrMore,
    Scorer,
    Spec,
    Target,
    Term,
    Views,
    chained,
    fit_members,
    scaled_bound,
)
from spanfuse_plugins.encoders.tables import spaced_rows
from spanfuse_plugins.heads.blend import Blend

_SPREAD_ROWS = 1000


@dataclass(frozen=True)
class ScaledMember(Scorer):
    """A member's class scores or predictions, times a factor."""

    member: FittedSpec
    factor: float = 1.0
    levelled: bool = False
    """Whether class scores are then shifted to sum to 1 in each row, as one-hot targets do."""

    @classmethod
    def evened(cls, handover: Handover, y: Target) -> Self:
        """Bring a member to the spread and level at which its task lets any models be averaged."""
        factor = y.task.evening_factor(lambda: handover.scores_of(spaced_rows(len(y), _SPREAD_ROWS)))
        return cls(handover.fitted, factor, levelled=True)

    @property
    def _levels(self) -> bool:
        return self.levelled and self.member.decoder is not None

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.of(self.member.decoded(x, backend), backend.xp)

    def of(self, decoded: Array, xp: Any) -> Array:
        scaled = self.factor * decoded
        return (
            scaled - xp.mean(scaled, axis=1, keepdims=True) + 1 / scaled.shape[1] if self._levels else scaled
        )

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        if not self.member.decodes_linearly:
            return super().terms(x, backend)
        # The level that `of` adds is a constant, and belongs to the bias.
        return {
            name: self.of(term, backend.xp) - self._levels / term.shape[1]
            for name, term in self.member.decoded_terms(x, backend).items()
        }

    def anchors(self) -> Mapping[str, Ints]:
        return self.member.scorer.anchors() if self.member.decodes_linearly else {}

    def bound(self, x: Views, backend: Backend) -> Bound:
        return chained(self.member.decoded_bound(x, backend), scaled_bound(self.factor))


@dataclass(frozen=True)
class Fusion(Blend):
    """A blend of whole members, whose own terms show through."""

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        return {
            name if inner == "score" else Term.within(name, inner): self.mixed(name, term, backend)
            for name, part in self.parts.items()
            for inner, term in part.terms(x, backend).items()
        }

    def anchors(self) -> Mapping[str, Ints]:
        return {
            Term.within(name, inner): rows
            for name, part in self.parts.items()
            for inner, rows in part.anchors().items()
        }


def mixers(shares: Mapping[str, float], y: Target) -> dict[str, Floats]:
    """For a weighted mean of class scores or predictions, put into the code of `y`."""
    return {name: share * y.encoding for name, share in shares.items()}


def not_empty(members: Mapping[str, Spec]) -> Mapping[str, Spec]:
    if not members:
        raise ValueError("needs at least one member")
    return members


class FusionHead(Head):
    """A head that fits its members in order, and fuses their scores."""

    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True

    members: Annotated[dict[str, Spec], AfterValidator(not_empty)]
    """Specs by name, fitted in order."""
    only: OneOrMore[str] | None = None
    """The members to fuse; by default, all. Others that come before them are fitted just as guides."""

    @field_validator("only", "weights", check_fields=False)
    @classmethod
    def _of_members(cls, names: Any, info: ValidationInfo) -> Any:
        members = info.data.get("members", names)
        if any(name not in members for name in names or ()):
            raise ValueError(f"should name members, which are: {', '.join(members)}")
        return names

    def check_views(self, forms: Forms) -> None:
        for member in self.members.values():
            member.check_views(forms)

    def fused(self, x: Views, y: Target, ctx: Context, calibrated: bool = False) -> dict[str, Handover]:
        """Fit the members, and return those to fuse. Their temperatures are fitted only if `calibrated`."""
        names = list(self.members)
        wanted = self.only or names
        members = {
            name: self.members[name] if calibrated else self.members[name].uncalibrated()
            for name in names[: max(map(names.index, wanted)) + 1]
        }
        return {name: done for name, done in fit_members(members, x, y, ctx).items() if name in wanted}


def reports(members: Mapping[str, Handover]) -> dict[str, Any]:
    return {"members": {name: dict(member.fitted.report()) for name, member in members.items()}}
