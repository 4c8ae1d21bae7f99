"""The head `fused-graph`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DataError,
    Floats,
    Head,
    Ints,
    Scorer,
    Target,
    Views,
    find_axes,
    require_memory,
    warn,
)
from spanfuse_plugins.clusters.graph import Cloud, ViewKernel, build_graph, embed, link, partition
from spanfuse_plugins.clusters.number import choose_number, compare_numbers, count_dimensions, measure_rest
from spanfuse_plugins.encoders.derivatives import FEWEST_COLUMNS
from spanfuse_plugins.encoders.entries import on_host, times
from spanfuse_plugins.encoders.tables import drawn_rows, present, spaced_sample
from spanfuse_plugins.factors.scores import CentredView

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _FEWEST_AXES = 8, 60, 15
_CLEAR_GAIN = 0.9
_SEARCHED_ROWS, _FEWEST_IN_A_CLUSTER, _MOST_CURVED_DIMENSIONS = 500, 6, 20


@dataclass(frozen=True)
class GraphMemberships(Scorer):
    """A row's memberships, from those of its neighbours in the graph."""

    centres: Mapping[str, Floats]
    projections: Mapping[str, Floats]
    """By view, what takes its centred row to its point."""
    kernels: Sequence[ViewKernel]
    n_neighbours: int
    shares: Floats
    """For each of the graph's rows, what it passes on to its neighbours for each cluster."""
    rows: Ints
    """The `Target.positions()` of those."""
    candidates: Sequence[Mapping[str, Any]]

    def scores(self, x: Views, backend: Backend) -> Array:
        blocks = []
        for (name, matrix), kernel in zip(self.projections.items(), self.kernels, strict=True):
            has = ~x.lacks(name)
            points = times(on_host(x[name], backend), matrix) - self.centres[name] @ matrix
            blocks.append((has, kernel.against(points[has])))
        found = (link(self.kernels, blocks, len(self.rows), self.n_neighbours) @ self.shares).clip(1e-12)
        return backend.asarray(found / found.sum(axis=1, keepdims=True))

    def anchors(self) -> Mapping[str, Ints]:
        return {"score": self.rows}

    def report(self) -> Mapping[str, Any]:
        found = {"n_clusters": self.shares.shape[1], "n_neighbors": self.n_neighbours}
        return found | ({"candidates": list(self.candidates)} if self.candidates else {})


class FusedGraph(Head):
    """Spectral clustering of one graph of nearest neighbours, from whichever views each row has."""

    name: ClassVar[str] = "fused-graph"
    in_prose: ClassVar[str] = "spectral clustering of a graph of nearest neighbours in all the views"
    tasks: ClassVar[frozenset[str]] = frozenset({"clustering"})
    handles_absence: ClassVar[bool] = True
    sizing: ClassVar[tuple[str, ...]] = ("landmarks",)
    acts_only: ClassVar[dict[str, Any]] = {
        "max_clusters": ("under `n_clusters: auto`", lambda self, _: self.n_clusters == "auto")
    }

    n_clusters: PositiveInt | Literal["auto"] = "auto"
    """`auto` chooses by stability under resampling, and takes 1 if a Gaussian cloud would look the same."""
    max_clusters: int = Field(default=10, ge=2, le=80)
    """The most that `auto` tries."""
    n_neighbors: PositiveInt | Literal["auto"] = "auto"
    """How many rows each is linked to. `auto` is a third of the rows in an average cluster, from 8 to 60. It
    takes 8 if those clusters are clearly tighter."""
    landmarks: int = Field(default=2000, ge=10)
    """The most rows in the graph. They are drawn at random, and the rest are assigned as new rows."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        rows = drawn_rows(len(x), self.landmarks, ctx.child("landmarks").rng())
        x, count, candidates = x.take(rows) if len(rows) < len(x) else x, self.n_clusters, []
        require_memory(
            len(x) * (3 * x.shape[1] + (len(x.forms) + 5) * len(x)), "The graph", "Lower `landmarks`."
        )
        are_wide = [_is_wide(x, name, ctx.backend) for name in x.forms]
        if count == "auto":
            candidates = self._compare_numbers(
                x.take(drawn_rows(len(x), _SEARCHED_ROWS, ctx.child("rows").rng())), are_wide, ctx
            )
            if (count := choose_number(candidates)) == 1:
                warn(
                    "The data shows no clusters: no division of the rows is both stable and clearer than in "
                    "one Gaussian cloud. All rows are in cluster 0. To divide them anyway, give `n_clusters`."
                )
            if count == self.max_clusters:
                warn(
                    f"It found {count} clusters, the most that it tried. Raise `head.max_clusters` to try "
                    "more."
                )
        if count > len(x):
            raise DataError(f"{count} clusters are more than the graph's {len(x)} rows. Raise `landmarks`.")
        centres, projections, clouds = _project(x, are_wide, count, ctx.backend)
        n_neighbours = self._count_neighbours(len(x), count)
        kernels, shares, rest = _divide(clouds, are_wide, n_neighbours, count)
        if self.n_neighbors == "auto" and n_neighbours > _FEWEST_NEIGHBOURS and count > 1:
            # A cluster smaller than that is linked to others however far they are, and may be merged.
            _, finer, less = _divide(clouds, are_wide, _FEWEST_NEIGHBOURS, count)
            if less < _CLEAR_GAIN * rest:
                n_neighbours, shares = _FEWEST_NEIGHBOURS, finer
        return GraphMemberships(
            centres, projections, kernels, n_neighbours, shares, y.positions()[rows], candidates
        )

    def _compare_numbers(self, x: Views, are_wide: list[bool], ctx: Context) -> list[dict[str, Any]]:
        if (most := min(self.max_clusters, len(x) // _FEWEST_IN_A_CLUSTER)) < 2:
            return []
        clouds, n_neighbours = (
            _project(x, are_wide, most // 2, ctx.backend)[2],
            self._count_neighbours(len(x), most / 2),
        )
        are_curved = [
            "kernel" in x[name].facts and not own for name, own in zip(x.forms, are_wide, strict=True)
        ]
        return compare_numbers(clouds, are_wide, are_curved, most, n_neighbours, ctx.child("resamples").rng())

    def _count_neighbours(self, n_rows: int, n_clusters: float) -> int:
        if self.n_neighbors != "auto":
            return self.n_neighbors
        size = n_rows / n_clusters
        return int(min(np.clip(size / 3, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS), max(size - 2, 1)))


def _is_wide(x: Views, name: str, backend: Backend) -> bool:
    """Tell whether a view has many columns or, if those are a kernel's features, fills many dimensions."""
    if x[name].shape[1] < FEWEST_COLUMNS or "kernel" not in x[name].facts:
        return bool(x[name].shape[1] >= FEWEST_COLUMNS)
    sample = spaced_sample(present(x, name), _SEARCHED_ROWS)
    return count_dimensions(backend.to_numpy(sample.dense())) > _MOST_CURVED_DIMENSIONS


def _project(
    x: Views, are_wide: list[bool], n_clusters: int, backend: Backend
) -> tuple[dict[str, Floats], dict[str, Floats], list[Cloud]]:
    """Return each view's centre, the matrix that takes it to a few axes, and the rows on those.

    A wide view keeps its leading principal axes. Each gets the root of its variance above the first that is
    dropped, so that neither noise nor one dominant axis decides who is whose neighbour.
    """
    centres, projections, clouds, n_axes = {}, {}, [], max(_FEWEST_AXES, 2 * n_clusters)
    for name, is_wide in zip(x.forms, are_wide, strict=True):
        view = CentredView.of(x, name, backend)
        if is_wide:
            squares, vectors = find_axes(view.values, n_axes + 1)
            excess = squares[:n_axes] - squares[n_axes:].sum()
            matrix = view.values.T @ (vectors[:, :n_axes] * excess**0.25 / squares[:n_axes])
        else:
            matrix = np.eye(view.values.shape[1])
        centres[name], projections[name] = view.centre, matrix
        clouds.append((view.has, view.values @ matrix))
    return centres, projections, clouds


def _divide(
    clouds: list[Cloud], are_wide: list[bool], n_neighbours: int, n_clusters: int
) -> tuple[list[ViewKernel], Floats, float]:
    """Return the kernels, the rows' shares, and how much of the views' variance the clusters leave."""
    kernels, links = build_graph(clouds, are_wide, n_neighbours)
    labels = (links @ (shares := _share_out(links, n_clusters))).argmax(axis=1)
    return kernels, shares, float(np.mean([measure_rest(points, labels[has]) for has, points in clouds]))


def _share_out(links: Floats, n_clusters: int) -> Floats:
    """Return `GraphMemberships.shares`, with the largest cluster first.

    A row's neighbours place it in the graph's embedding. Its memberships are the mixture of the clusters'
    centres that lies there.
    """
    values, vectors = embed(links, n_clusters)
    vectors = vectors / values.clip(0.1)
    members = np.eye(n_clusters)[partition(placed := links @ vectors)]
    shares = vectors @ np.linalg.pinv(members.T @ placed / members.sum(axis=0).clip(1)[:, None])
    sizes = np.bincount((links @ shares).argmax(axis=1), minlength=n_clusters)
    return np.asarray(shares[:, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]])
