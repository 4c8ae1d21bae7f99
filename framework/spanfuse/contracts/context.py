"""What every `fit` and `solve` is handed besides its data."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.core.progress import Progress


@dataclass(frozen=True)
class Context:
    """What `fit` and `solve` get besides their data: the backend, a seed and the progress display."""

    backend: Backend
    """Where the arrays are held and multiplied."""
    seed: int = 0
    """For libraries that take an integer. Otherwise use `rng`."""
    progress: Progress = field(default_factory=Progress)
    """Takes reports on long work."""
    earlier: Mapping[str, Any] = field(default_factory=dict)
    """Inside a fusion head, the members fitted so far, each a `Handover`, by name."""
    inside_spec: bool = False
    """Whether a spec is being fitted around this part. Only the outermost one holds rows out."""
    keeps_sums: bool = False
    """Whether a `SummingHead` should leave its sums in the scorer."""
    rough: bool = False
    """Whether the fit only serves to compare settings, so that a solver may stop at a coarser tolerance."""

    def child(self, name: str) -> "Context":
        """The context of a part. Its seed follows from its name, so other parts cannot shift its draws."""
        digest = hashlib.sha256(f"{self.seed}/{name}".encode()).digest()
        return replace(self, seed=int.from_bytes(digest[:4], "little"))

    def rng(self) -> np.random.Generator:
        """A new generator at the start of this context's stream."""
        return np.random.default_rng(self.seed)
