"""What a spec learns: the encoders' maps, the head's scorer, and the way back to classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, chained, scaled_bound, spectral_norm
from spanfuse.contracts.code import Code
from spanfuse.contracts.conformity import Conformity
from spanfuse.contracts.encoder import Map
from spanfuse.contracts.hazard import Hazard
from spanfuse.contracts.head import Scorer
from spanfuse.core.arrays import Array, Floats, Ints
from spanfuse.data.views import Views


@dataclass(frozen=True)
class FittedSpec(Scorer):
    """What a spec learns: the encoders' `maps` in order, the head's `scorer`, and the way back to classes."""

    maps: tuple[Map, ...]
    scorer: Scorer
    code: Code | None = None
    """This spec's own code, if it has a codebook."""
    outer: Code | None = None
    """The code of the target that this spec was given."""
    temperature: float | None = None
    """Of the softmax, or of the risks in survival, if it was fitted."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The time of each stage of the fit."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """The columns of each view that the head sees."""
    offsets: Floats | None = None
    """Added to the class scores, where class weights did too little in the fit itself."""
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """What the fit chose, as overrides."""
    names: tuple[str, ...] = ()
    """Of the columns that the head sees, if any is still one of the user's. The others' are empty."""
    errors: Conformity | None = None
    """On the rows that calibration scored."""
    hazard: Hazard | None = None
    """In survival, what turns the outermost spec's risks into curves."""

    def conformity(self) -> Conformity | None:
        return self.errors or self.scorer.conformity()

    def calibrated_hazard(self) -> Hazard | None:
        return self.scorer.calibrated_hazard()

    def encode(self, x: Views, backend: Backend) -> Views:
        """The rows after all the encoders."""
        for fitted in self.maps:
            x = fitted.transform(x, backend)
        return x

    def head_scores(self, x: Views, backend: Backend) -> Array:
        """The head's raw scores, with a column for each column of the code or target."""
        return self.scorer.scores(self.encode(x, backend), backend)

    def decoded(self, x: Views, backend: Backend) -> Array:
        """One score a class or, in regression, the predictions."""
        return self.decode(self.head_scores(x, backend), backend)

    def decode(self, scores: Array, backend: Backend) -> Array:
        """`decoded`, from the head's scores."""
        code = self.code or self.outer
        scores = scores if code is None else code.decode(scores, backend)
        return scores if self.offsets is None else scores + backend.asarray(self.offsets)

    def raw_offsets(self) -> Floats | float:
        """What, added to the head's scores, comes nearest to `offsets` in the class scores."""
        code = self.code or self.outer
        if self.offsets is None or code is None:
            return 0.0
        # Class scores count only by their differences.
        return np.asarray(np.linalg.lstsq(code.matrix - code.matrix.mean(axis=0), self.offsets)[0])

    def scores(self, x: Views, backend: Backend) -> Array:
        if self.code is None or self.outer is None:
            return self.head_scores(x, backend)
        return self.decoded(x, backend) @ backend.asarray(self.outer.encoding)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        if self.code is None or self.outer is None:
            return self.scorer.terms(self.encode(x, backend), backend)
        # A decoder need not be linear, so the terms do not carry over to another code.
        return super().terms(x, backend)

    def anchors(self) -> Mapping[str, Ints]:
        return self.scorer.anchors() if self.code is None or self.outer is None else {}

    def head_bound(self, x: Views, backend: Backend) -> Bound:
        """The `Bound` of `head_scores`."""
        steps = []
        for fitted in self.maps:
            steps.append(fitted.bound(x, backend))
            x = fitted.transform(x, backend)
        return chained(*steps, self.scorer.bound(x, backend))

    def decoded_bound(self, x: Views, backend: Backend) -> Bound:
        """The `Bound` of `decoded`."""
        code = self.code or self.outer
        return chained(self.head_bound(x, backend), scaled_bound(code.gain() if code else 1))

    def bound(self, x: Views, backend: Backend) -> Bound:
        if self.code is None or self.outer is None:
            return self.head_bound(x, backend)
        return chained(self.decoded_bound(x, backend), scaled_bound(spectral_norm(self.outer.encoding)))

    def final_width(self) -> int | None:
        return self.scorer.final_width()

    def report(self) -> Mapping[str, Any]:
        report = {key: value for part in (*self.maps, self.scorer) for key, value in part.report().items()}
        calibration = {} if self.outer is None and self.hazard is None else {"temperature": self.temperature}
        code = {} if self.code is None else {"code_length": self.code.matrix.shape[1]}
        offsets = {} if self.offsets is None else {"class_offsets": self.offsets}
        inner = {f"head.{path}": value for path, value in report.get("chosen", {}).items()}
        chosen = {"chosen": {**self.chosen, **inner}} if self.chosen or inner else {}
        return {**report, **code, **calibration, **offsets, **chosen, "seconds": dict(self.seconds)}
