"""Codes: a target vector for each class, and the way back from scores to classes."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from spanfuse.core.arrays import Array, Device, Floats, spectral_norm
from spanfuse.core.fitted import Fitted
from spanfuse.errors import PluginError

Decoder = Literal["dot", "hinge", "weakest", "ordered"]
"""How a code's scores become class scores: by their product with each code word, by the mean hinge loss, by
each class's worst column, or by the product with its dips filled, so that it rises to a peak and then falls.
"""


@dataclass(frozen=True)
class Code(Fitted):
    """A target vector for each class, and the rule that turns scores back into classes."""

    matrix: Floats
    """One row a class. In a code with negative entries, 0 leaves the class out of that column."""
    decoder: Decoder = "dot"
    """`dot`, `hinge`, `weakest` or `ordered`."""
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

    @property
    def encoding(self) -> Floats:
        """What takes class scores to scores in this code: its matrix, or under `ordered` the way back."""
        if self.decoder != "ordered":
            return self.matrix
        return np.asarray(np.linalg.pinv(self.matrix - self.matrix.mean(axis=0)).T)

    def decode(self, scores: Array, backend: Device) -> Array:
        """A score for each class, from a score for each column of the code."""
        xp = backend.xp
        if self.decoder == "dot":
            return scores @ backend.asarray(self.matrix).T
        if self.decoder == "ordered":
            columns = xp.unstack(scores @ backend.asarray(self.matrix).T, axis=1)
            rising, falling = (list(accumulate(own, xp.maximum)) for own in (columns, columns[::-1]))
            return xp.minimum(xp.stack(rising, axis=1), xp.stack(falling[::-1], axis=1))
        by_class = []
        for word in self.signs:
            used = np.flatnonzero(word)
            margins = scores[:, backend.asarray(used)] * backend.asarray(word[used])
            if self.decoder == "weakest":
                by_class.append(xp.min(margins, axis=1))
            else:
                by_class.append(xp.mean(xp.clip(margins, max=1.0), axis=1))
        return xp.stack(by_class, axis=1)

    def distances(self) -> Floats:
        """From each class's code word to the nearest other, divided by the root of the code's length."""
        apart = _distances(self.matrix) + np.diag(np.full(len(self.matrix), np.inf))
        nearest: Floats = apart.min(axis=1) / np.sqrt(self.matrix.shape[1])
        return nearest

    def gain(self) -> float:
        """A Lipschitz constant of `decode`."""
        if self.decoder == "weakest":
            return float(np.sqrt(len(self.matrix)))
        if self.decoder == "ordered":
            # Each class's score is the product with some code word.
            return float(np.sqrt(len(self.matrix)) * np.linalg.norm(self.matrix, axis=1).max())
        return spectral_norm(self.matrix if self.decoder == "dot" else np.abs(self._slopes()))

    def slack(self, decoded: Floats) -> Floats:
        """How far each row's scores, which gave `decoded`, can move before another class could win."""
        best = decoded.argmax(axis=1)
        steepest = 2.0 if self.decoder == "weakest" else _distances(self._slopes())[best]
        with np.errstate(divide="ignore", invalid="ignore"):
            reach: Floats = (decoded.max(axis=1, keepdims=True) - decoded) / steepest
        reach[np.arange(len(best)), best] = np.inf
        nearest: Floats = reach.min(axis=1)
        return nearest

    def _slopes(self) -> Floats:
        """The steepest that each class's decoded score gets along each column."""
        if self.decoder in ("dot", "ordered"):
            return self.matrix
        slopes: Floats = self.signs / np.abs(self.signs).sum(axis=1, keepdims=True)
        return slopes


def _distances(rows: Floats) -> Floats:
    return np.array([np.linalg.norm(rows - row, axis=1) for row in rows])
