"""Codes: a target vector for each class, and the way back from scores to classes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spanfuse.arrays import Array, Floats
from spanfuse.contracts.backend import Backend
from spanfuse.contracts.fitted import Fitted
from spanfuse.errors import PluginError

Decoder = Literal["dot", "hinge", "weakest"]


@dataclass(frozen=True)
class Code(Fitted):
    matrix: Floats
    """One row a class. In a code with negative entries, 0 leaves the class out of that column."""
    decoder: Decoder = "dot"
    coupled: bool = False
    """Whether margin heads solve one dual vector for all columns."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", np.asarray(self.matrix, dtype=np.float64))
        if self.matrix.ndim != 2 or not np.isfinite(self.matrix).all():
            raise PluginError("A code must be a finite matrix with one row for each class.")
        if len({row.tobytes() for row in self.matrix + 0.0}) < len(self.matrix):
            raise PluginError("A code must give every class its own row, and two rows of this one are equal.")

    @property
    def signs(self) -> Floats:
        """The code as margin heads read it: +1, -1, or 0 for left out. One-hot becomes one-vs-rest."""
        return np.sign(self.matrix) if self.matrix.min() < 0 else np.where(self.matrix > 0, 1.0, -1.0)

    def decode(self, scores: Array, backend: Backend) -> Array:
        """A score for each class, from a score for each column of the code."""
        xp = backend.xp
        if self.decoder == "dot":
            return scores @ backend.asarray(self.matrix).T
        by_class = []
        for word in self.signs:
            used = np.flatnonzero(word)
            margins = scores[:, backend.asarray(used)] * backend.asarray(word[used])
            if self.decoder == "weakest":
                by_class.append(xp.min(margins, axis=1))
            else:
                by_class.append(xp.mean(xp.clip(margins, max=1.0), axis=1))
        return xp.stack(by_class, axis=1)
