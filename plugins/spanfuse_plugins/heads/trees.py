"""Extremely randomised trees, for what no smooth kernel follows: steps, thresholds and rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Head, Ints, Scorer, Target, Views, require_memory
from spanfuse_plugins.encoders.entries import on_host, side_by_side
from spanfuse_plugins.encoders.tables import varying_columns
from spanfuse_plugins.threads import in_threads

# With `leaf: auto`, a tree has at most about this many leaves, which bounds the model's size.
_MOST_LEAVES = 5000
_SURVIVAL_LEAF = 5

Tree = tuple[Ints, Floats, Ints, Floats, int]
"""Each node's column, threshold, two children and value, and then the depth. A leaf is its own child."""


@dataclass(frozen=True)
class TreeScorer(Scorer):
    """The nodes of all trees in one numbering. A leaf is its own child."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints
    """The left and then the right one of each node."""
    values: Floats
    depth: int

    @classmethod
    def join(cls, trees: Sequence[Tree], **fields: Any) -> Self:
        """Put the trees into one numbering. `fields` are those that a subclass adds."""
        *parts, depths = zip(*trees, strict=True)
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        columns, thresholds, children, values = map(np.concatenate, parts)
        children += np.repeat(roots, sizes)[:, None]
        return cls(roots, columns, thresholds, children.ravel(), values, int(max(depths)), **fields)

    def scores(self, x: Views, backend: Backend) -> Array:
        values = backend.asarray(self.values)
        return sum(values[leaves] for leaves in self.leaves(x, backend)) / len(self.roots)

    def check_saved(self) -> None:
        if self.depth > len(self.columns) or len(self.roots) > len(self.columns):
            raise ValueError("its trees have fewer nodes than they claim")

    def leaves(self, x: Views, backend: Backend) -> Array:
        """For each tree, the leaf of each row."""
        used, positions = np.unique(self.columns, return_inverse=True)
        xp, n_rows, width = backend.xp, len(x), len(used)
        cells = xp.reshape(side_by_side(x, backend).columns(used), (-1,))
        columns, thresholds, children = map(backend.asarray, (positions, self.thresholds, self.children))
        starts = backend.asarray(np.arange(n_rows) * width)
        nodes = backend.asarray(np.repeat(self.roots[:, None], n_rows, axis=1))
        for _ in range(self.depth):
            goes_right = cells[starts + columns[nodes]] > thresholds[nodes]
            nodes = children[2 * nodes + xp.astype(goes_right, nodes.dtype)]
        return nodes


class Trees(Head):
    """The mean of extremely randomised trees, on all the views side by side.

    In survival they fit the martingale residuals, which are the gradient of Cox's loss, and draw columns from
    each view equally often.
    """

    name: ClassVar[str] = "trees"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("trees",)
    search_space: ClassVar = {"share": {"low": 0.1, "high": 1.0}, "leaf": ["auto", 2, 4, 8]}

    trees: PositiveInt = 100
    """The size of the forest."""
    share: float = Field(default=0.4, gt=0, le=1)
    """The share of the columns that each split chooses from, but at most four times their root."""
    leaf: PositiveInt | Literal["auto"] = "auto"
    """The fewest rows in a leaf. `auto` is one for every 5,000 training rows, and in survival at least 5."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        from spanfuse_plugins.heads.tree_loops import grow

        is_survival = y.task.has_events
        usual = max(-(-len(y) // _MOST_LEAVES), _SURVIVAL_LEAF if is_survival else 1)
        leaf = usual if self.leaf == "auto" else self.leaf
        n_values = 2 * self.trees * len(y) / leaf * (y.values.shape[1] + 4)
        require_memory(n_values, f"A forest on {len(y):,} rows", "Use fewer trees or larger leaves.")
        table = on_host(side_by_side(x, ctx.backend), ctx.backend)
        used = varying_columns(np.array(table.extremes()))
        columns, width = np.array(table.columns(used).T, np.float64, order="C"), len(used)
        n_tried = max(1, round(min(self.share * width, 4 * np.sqrt(width))))
        targets, way_back, centre = y.task.unit_targets(y)
        pool = _evened(x, used) if is_survival else np.arange(width)
        grown = partial(
            grow, columns, pool, np.ascontiguousarray(targets), y.weight / y.weight.mean(), n_tried, leaf
        )
        trees = in_threads(grown, ctx.rng().spawn(self.trees), self.trees * len(y) * n_tried)
        forest = TreeScorer.join(trees)
        return replace(forest, columns=used[forest.columns], values=forest.values @ way_back + centre)


def _evened(x: Views, used: Ints) -> Ints:
    """Positions among the columns used, those of narrow views repeated until all views are about as wide."""
    views = np.repeat(np.arange(len(x.forms)), [view.shape[1] for _, view in x.items()])[used]
    widths = np.bincount(views)
    return np.repeat(np.arange(len(used)), np.round(widths.max(initial=1) / widths[views]).astype(np.intp))
