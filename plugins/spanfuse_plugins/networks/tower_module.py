"""The module that the network `towers` builds."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from spanfuse_plugins.heads.neural.base import input_unit

# Adam moves every parameter alike. So many times quicker, a column's weight can find the few that matter.
_COLUMN_PACE = 8


class ColumnWeights(nn.Module):
    """A learned positive factor on each column, which weight decay pulls towards 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.logs, self.unit = nn.Parameter(torch.zeros(width)), input_unit(width)

    def forward(self, view: torch.Tensor) -> torch.Tensor:
        return view * (torch.exp(_COLUMN_PACE * self.logs) / self.unit)


class TowerModule(nn.Module):
    """A tower for each view, and their fusion. A view that a row lacks has no effect on its outputs."""

    def __init__(self, settings: Any, widths: Sequence[int], n_outputs: int) -> None:
        super().__init__()
        self.fusion, self.view_dropout, size = settings.fusion, settings.view_dropout, settings.hidden[-1]
        self.towers = nn.ModuleList(
            nn.Sequential(ColumnWeights(width), _layers([width, *settings.hidden], settings.dropout))
            for width in widths
        )
        if self.fusion == "concatenation":
            self.joint = _layers([len(widths) * size, size], settings.dropout)
        else:
            self.gates = nn.ModuleList(nn.Linear(size, 1) for _ in widths)
        n_last = len(widths) if self.fusion == "evidence" else 1
        self.last = nn.ModuleList(nn.Linear(size, n_outputs) for _ in range(n_last))

    def forward(self, views: Mapping[str, torch.Tensor], absent: torch.Tensor) -> Any:
        present = ~(self._hide_views(absent) if self.training else absent)[:, :, None]
        features = _each(self.towers, list(views.values()))
        if self.fusion == "concatenation":
            shares = present / present.sum(1, keepdim=True).clamp(min=1)
            return self.last[0](self.joint((shares * features).flatten(1)))
        gates = _each(self.gates, features.unbind(1))
        if self.fusion == "attention":
            return self.last[0]((present * gates.masked_fill(~present, -1e9).softmax(1) * features).sum(1))
        # One unit of evidence stands for knowing nothing, and pulls the scores towards zero.
        evidence = present * nn.functional.softplus(gates)
        return (evidence * _each(self.last, features.unbind(1))).sum(1) / (1 + evidence.sum(1))

    def _hide_views(self, absent: torch.Tensor) -> Any:
        """Hide views at random, but never the one with a row's highest draw."""
        draws = torch.rand(absent.shape, device=absent.device).masked_fill(absent, -1)
        return absent | ((draws < self.view_dropout) & (draws < draws.amax(1, keepdim=True)))


def _layers(widths: Sequence[int], dropout: float) -> nn.Module:
    steps = ((nn.Linear(*sides), nn.SiLU(), nn.Dropout(dropout)) for sides in pairwise(widths))
    return nn.Sequential(*(layer for step in steps for layer in step))


def _each(layers: nn.ModuleList, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    """Apply each view's layer to its inputs, and stack the results by row, view and column."""
    return torch.stack([layer(own) for layer, own in zip(layers, inputs, strict=True)], 1)
