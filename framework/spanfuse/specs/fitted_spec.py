"""What a spec learns: the encoders' maps, the head's scorer, and the way back to classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, chained, scaled_bound
from spanfuse.contracts.encoder import Map
from spanfuse.contracts.head import Scorer
from spanfuse.core.arrays import Array, Floats, Ints, spectral_norm
from spanfuse.data.views import Views
from spanfuse.tasks.calibration import Calibration
from spanfuse.tasks.code import Code


@dataclass(frozen=True)
class FittedSpec(Scorer):
    """What a spec learns: the encoders' `maps` in order, the head's `scorer`, and the way back to classes."""

    maps: tuple[Map, ...]
    scorer: Scorer
    code: Code | None = None
    """This spec's own code, if it has a codebook."""
    outer: Code | None = None
    """The code of the target that this spec was given."""
    calibration: Calibration = field(default_factory=Calibration)
    """What turns the scores into probabilities, sets, intervals or curves."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The time of each stage of the fit."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """The columns of each view that the head sees."""
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """What the fit chose, as overrides."""
    names: tuple[str, ...] = ()
    """Of the columns that the head sees, if any is still one of the user's. The others' are empty."""

    @property
    def temperature(self) -> float:
        """What the decoded scores are divided by to give logits or log hazard ratios; by default, 1."""
        return self.calibration.temperature or 1.0

    @property
    def decoder(self) -> Code | None:
        """The code that the head learned, if the task has classes."""
        return self.code or self.outer

    @property
    def recoding(self) -> Floats | None:
        """If the spec has a code of its own, the matrix from its class scores to the target's code."""
        return self.outer.encoding if self.code and self.outer else None

    def own_calibration(self) -> Calibration | None:
        """A spec that is another's head passes on the calibration that it took from its own head."""
        is_adopted = self.recoding is None and self.calibration is self.scorer.own_calibration()
        return self.calibration if is_adopted else None

    def encode(self, x: Views, backend: Backend) -> Views:
        """The rows after all the encoders."""
        for fitted in self.maps:
            x = fitted.transform(x, backend)
        return x

    def head_scores(self, x: Views, backend: Backend) -> Array:
        """The head's raw scores, with a column for each column of the code or target."""
        return self.quickest.scorer.scores(self.quickest.encode(x, backend), backend)

    @property
    def quickest(self) -> "FittedSpec":
        """A fit with the same `head_scores`, by the quickest way. It need not have the same features."""
        return self._shortened or self

    @cached_property
    def _shortened(self) -> "FittedSpec | None":
        """The same model, with its last map folded into the scorer."""
        scorer = self.scorer.behind(self.maps[-1]) if self.maps else None
        return FittedSpec(self.maps[:-1], scorer) if scorer else None

    def decoded(self, x: Views, backend: Backend) -> Array:
        """One score a class or, in regression, the predictions."""
        return self.decode(self.head_scores(x, backend), backend)

    def decode(self, scores: Array, backend: Backend) -> Array:
        """`decoded`, from the head's scores."""
        scores, offsets = (
            self.decoder.decode(scores, backend) if self.decoder else scores,
            self.calibration.offsets,
        )
        return scores if offsets is None else scores + backend.asarray(offsets)

    @property
    def decodes_linearly(self) -> bool:
        """Whether `decode` is linear, so that terms of the head's scores give terms of the decoded ones."""
        return not self.decoder or self.decoder.decoder == "dot"

    def decoded_terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        """Return named parts of `decoded`. What they leave over is the bias."""
        if not self.decodes_linearly:
            return {"score": self.decoded(x, backend)}
        terms = self.scorer.terms(self.encode(x, backend), backend)
        return {
            name: self.decoder.decode(term, backend) if self.decoder else term for name, term in terms.items()
        }

    def raw_offsets(self) -> Floats | float:
        """Return what, added to the head's scores, comes nearest to the calibration's offsets."""
        if (offsets := self.calibration.offsets) is None or not (code := self.decoder):
            return 0.0 if offsets is None else offsets
        # Class scores count only by their differences.
        return np.asarray(np.linalg.lstsq(code.matrix - code.matrix.mean(axis=0), offsets)[0])

    def scores(self, x: Views, backend: Backend) -> Array:
        if (recoding := self.recoding) is None:
            return self.head_scores(x, backend)
        return self.decoded(x, backend) @ backend.asarray(recoding)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        if self.recoding is None:
            return self.scorer.terms(self.encode(x, backend), backend)
        # A decoder need not be linear, so the terms do not carry over to another code.
        return super().terms(x, backend)

    def anchors(self) -> Mapping[str, Ints]:
        return self.scorer.anchors() if self.recoding is None else {}

    def head_bound(self, x: Views, backend: Backend) -> Bound:
        """The `Bound` of `head_scores`."""
        steps = []
        for fitted in self.maps:
            steps.append(fitted.bound(x, backend))
            x = fitted.transform(x, backend)
        return chained(*steps, self.scorer.bound(x, backend))

    def decoded_bound(self, x: Views, backend: Backend) -> Bound:
        """The `Bound` of `decoded`."""
        return chained(self.head_bound(x, backend), scaled_bound(self.decoder.gain() if self.decoder else 1))

    def bound(self, x: Views, backend: Backend) -> Bound:
        if self.recoding is None:
            return self.head_bound(x, backend)
        return chained(self.decoded_bound(x, backend), scaled_bound(spectral_norm(self.recoding)))

    def final_width(self) -> int | None:
        return self.scorer.final_width()

    def report(self) -> Mapping[str, Any]:
        report = {key: value for part in (*self.maps, self.scorer) for key, value in part.report().items()}
        own = self.calibration
        calibration = {"temperature": own.temperature} if self.outer or own.hazard else {}
        code = {"code_length": self.code.matrix.shape[1]} if self.code else {}
        offsets = {} if own.offsets is None else {"class_offsets": own.offsets}
        inner = {f"head.{path}": value for path, value in report.get("chosen", {}).items()}
        chosen = {"chosen": {**self.chosen, **inner}} if self.chosen or inner else {}
        return {**report, **code, **calibration, **offsets, **chosen, "seconds": dict(self.seconds)}
