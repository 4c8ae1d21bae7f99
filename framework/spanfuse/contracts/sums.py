"""What a head needs to know of its rows, if it can take them a few at a time."""

from abc import ABC, abstractmethod

from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Floats
from spanfuse.core.fitted import Fitted


class Sums(Fitted, ABC):
    """All that a head needs to know of some rows, in a size that more rows do not raise without bound."""

    @abstractmethod
    def merged(self, other: "Sums", ctx: Context) -> "Sums":
        """Those of both sets of rows."""

    @abstractmethod
    def recoded(self, matrix: Floats) -> "Sums":
        """Those of the same rows with their targets times this matrix."""
