"""Networks build the PyTorch modules that the head `neural` trains."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.contracts.component import Component


class Network(Component):
    """Builds a `torch.nn.Module` from its settings and the views' widths.

    The module is called as `module(views, absent)`. `views` has a tensor of rows by columns under each view's
    name, in single precision and as the encoders left it. `absent` is a boolean tensor of rows by views, in
    the same order, in which every row has a view.

    It returns its outputs, or a tuple of those and further terms of the loss, whose means are added. Outputs
    may be a stack of several, such as one for each view. All are then trained, and the first predicts.
    """

    kind: ClassVar[str] = "network"

    @abstractmethod
    def build(self, widths: Mapping[str, int], n_outputs: int) -> Any:
        """Return a new module for views with these numbers of columns. torch's generator is seeded for it."""
