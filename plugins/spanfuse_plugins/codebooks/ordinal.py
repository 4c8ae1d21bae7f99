"""The code for classes that have an order."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from spanfuse.api import Code, Codebook, Context, Pilot


class Ordinal(Codebook):
    """For ordered classes: a column for each step, +1 for the classes above it and -1 for those below.

    A row's probabilities rise to one class and then fall.
    """

    name: ClassVar[str] = "ordinal"
    needs_order: ClassVar[bool] = True

    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        return Code(2 * np.tri(n_classes, n_classes - 1, -1) - 1, "ordered")
