"""The settings of a spec, apart from how it is checked and fitted."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from spanfuse.contracts.component import slot
from spanfuse.contracts.encoder import Encoder
from spanfuse.contracts.head import Codebook, Head

_Share = Annotated[float, Field(gt=0, lt=1)]


class SpecSettings(Head):
    acts_only: ClassVar[dict[str, Any]] = {
        "hold_out": (
            "if a part asks for validation rows, on at least `hold_out_from` rows, which may be set to 0",
            lambda _, use: use.holds_out,
        ),
    }

    encoders: list[Encoder] = slot([])
    """Applied in order."""
    codebook: Codebook | None = None
    """Without one, the head learns one-hot targets. Regression ignores it."""
    head: Head = slot("features")
    """What learns the scores. A spec for `Factors` needs none."""
    calibrate: bool = True
    """Whether to score unseen rows, to calibrate probabilities, prediction sets and intervals."""
    hold_out: float = Field(default=0.1, gt=0, le=0.5)
    """The share of rows set aside, if a part asks for validation rows."""
    hold_out_from: NonNegativeInt = 1000
    """With fewer rows than this, none is set aside: they would cost more than they can tell."""
    keep_rows: bool | Literal["auto"] = False
    """Whether a model of several views keeps its training rows, to be fitted again for new rows that lack a
    view. With `true` the rows go into its file. With `auto` they do so only if the model holds them anyway,
    and otherwise the file has those further fits."""

    threshold: _Share | dict[Literal["sensitivity", "specificity"], _Share] | None = None
    """Of two classes, the probability from which the positive one is predicted. Or else a wanted rate, as in
    `{sensitivity: 0.9}`, for which that probability is chosen on out-of-fold scores. Only the outermost
    spec's counts."""

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if isinstance(self.threshold, dict) and len(self.threshold) != 1:
            raise ValueError("threshold takes a sensitivity or a specificity, and not both")
        if self.threshold is not None and not self.calibrate:
            raise ValueError("a threshold is for calibrated probabilities, and `calibrate` is false")
        return self

    def cuts_kernels(self) -> bool:
        """Whether its folds cut their kernels from those among all the rows."""
        return any(encoder.cuts_kernels for encoder in self.encoders)

    def named_encoders(self) -> Iterator[tuple[str, Encoder]]:
        """By name and not by position, so that removing one encoder leaves the others' seeds alone."""
        seen: Counter[str] = Counter()
        for encoder in self.encoders:
            seen[encoder.name] += 1
            yield encoder.name + (f" {seen[encoder.name]}" if seen[encoder.name] > 1 else ""), encoder
