"""An encoder for each view, and three ways to fuse them."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from spanfuse.api import Network, OneOrMore, require_memory
from spanfuse_plugins.heads.neural.base import count_weights, training_work


class Towers(Network):
    """A perceptron on each view's weighted columns, fused over the views that a row has."""

    name: ClassVar[str] = "towers"
    handles_absence: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("hidden",)
    search_space: ClassVar = {
        "fusion": ["attention", "concatenation", "evidence"],
        "dropout": {"low": 0.0, "high": 0.6},
    }

    hidden: OneOrMore[PositiveInt] = Field(default=[64])
    """The widths of each tower's layers."""
    fusion: Literal["attention", "concatenation", "evidence"] = "attention"
    """`attention` averages the towers' features under weights that depend on the row, and `concatenation`
    puts them side by side. Under `evidence` each tower gives scores, and how much they count."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """The share of each layer's outputs that a training step hides."""
    view_dropout: float = Field(default=0.2, ge=0, lt=1)
    """The chance that a training step hides a view from a row. Each row keeps one."""

    def work(self, n_rows: int, n_columns: int) -> float:
        return training_work(n_rows, [n_columns, *self.hidden])

    def build(self, widths: Mapping[str, int], n_outputs: int) -> Any:
        from spanfuse_plugins.networks.tower_module import TowerModule

        n_weights = sum(count_weights([width, *self.hidden, n_outputs]) for width in widths.values())
        require_memory(5 * n_weights, f"A network of {n_weights:,} weights", "Lower `hidden`.")
        return TowerModule(self, list(widths.values()), n_outputs)
