"""Flame (AHSE, Algorithm 6), and the measure of what it does (Eq. 22)."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Floats, Ints, Target
from spanfuse_plugins.ahse.kinds import Pruner


def compatibility(outputs: Floats, code: Floats, labels: Ints) -> float:
    """Return the LTSC: how well the outputs agree with their class's code word, for each entry in use."""
    return float(len(code) * np.sum(outputs * code[labels]) / (len(labels) * np.count_nonzero(code)))


class Flame(Pruner):
    """Burn the column whose loss most raises the held-out accuracy, for as long as any does."""

    name: ClassVar[str] = "flame"

    def keep(self, code: Floats, outputs: Floats, earlier: Floats, y: Target) -> NDArray[np.bool_]:
        kept, scores = np.ones(code.shape[1], dtype=bool), earlier + outputs @ code.T
        while kept.sum() > 1:
            live = np.flatnonzero(kept)
            right = scores.argmax(axis=1) == y.labels
            without = (scores - np.outer(outputs[:, at], code[:, at]) for at in live)
            gains = [y.weight @ ((one.argmax(axis=1) == y.labels) * 1.0 - right) for one in without]
            hottest = live[np.argmax(gains)]
            if max(gains) <= 1e-12 * y.weight.sum():
                break
            kept[hottest] = False
            scores = scores - np.outer(outputs[:, hottest], code[:, hottest])
        return kept
