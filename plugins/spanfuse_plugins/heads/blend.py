"""Several fitted parts, summed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from spanfuse.api import Array, Backend, Bound, Floats, Scorer, Section, Views, spectral_norm
from spanfuse_plugins.ahse.figures import list_round_sections


@dataclass(frozen=True)
class Blend(Scorer):
    parts: Mapping[str, Scorer]
    mixers: Mapping[str, Floats]
    """A matrix that a part's scores are multiplied by first. A part without one is added as it is."""
    findings: Mapping[str, Any]
    width: int | None = None

    def scores(self, x: Views, backend: Backend) -> Array:
        return sum(self.mixed(name, part.scores(x, backend), backend) for name, part in self.parts.items())

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        return {name: self.mixed(name, part.scores(x, backend), backend) for name, part in self.parts.items()}

    def mixed(self, name: str, scores: Array, backend: Backend) -> Array:
        return scores @ backend.asarray(self.mixers[name]) if name in self.mixers else scores

    def bound(self, x: Views, backend: Backend) -> Bound:
        bounds = [
            (spectral_norm(self.mixers[name]) if name in self.mixers else 1.0, part.bound(x, backend))
            for name, part in self.parts.items()
        ]
        return lambda shift, noise: sum((gain * bound(shift, noise) for gain, bound in bounds), 0 * shift)

    def final_width(self) -> int | None:
        return self.width

    def sections(self) -> list[Section]:
        return list_round_sections(self.findings)

    def report(self) -> Mapping[str, Any]:
        return self.findings
