"""WBSNN's two weighted backward shifts."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Ints
from spanfuse_plugins.wbsnn.kinds import Shift


class Cyclic(Shift):
    """Each coordinate takes the next one's value, and the last takes the first's (Definition 3.1)."""

    name: ClassVar[str] = "cyclic"

    def successors(self, n_coordinates: int) -> Ints:
        return np.roll(np.arange(n_coordinates), -1)


class Backward(Shift):
    """The true backward shift (Eq. 1), for sequences: the first value drops out, and zeros come in."""

    name: ClassVar[str] = "backward"

    depths: PositiveInt | None = 8
    """The window: the most points of an orbit, the sequence itself being the first."""
    intercept: bool = False
    """Whether the columns are centred and a constant one is added. That would fill in the padding."""

    def successors(self, n_coordinates: int) -> Ints:
        return np.append(np.arange(1, n_coordinates), -1)
