"""One graph of nearest neighbours from several views, and its spectral partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh, qr

from spanfuse.api import Bools, Fitted, Floats, Ints

Cloud = tuple[Bools, Floats]
"""Which rows have a view, and those rows' points in it."""

# How much the views' own graphs count together, beside that of their mean kernel.
_OWN_GRAPHS = 0.5
# As a share of the mean squared length. It keeps a row at the centre from being blown up.
_LENGTH_FLOOR = 0.04
# A faint tie between all rows, so that a few strays do not make a cluster.
_TIE = 0.01
_LLOYD_STEPS = 50


@dataclass(frozen=True)
class ViewKernel(Fitted):
    """A view's centred RBF kernel against the graph's rows."""

    columns: Ints
    """The graph's rows that have the view."""
    points: Floats
    floor: float | None
    """What is added to a squared length, if rows are brought to one length."""
    gamma: float
    means: Floats
    scale: float
    """The factor that gives it a mean square of 1."""

    @classmethod
    def fit(cls, has: Bools, points: Floats, is_wide: bool) -> tuple[Self, Floats]:
        """Return the kernel, and its matrix among the rows that have the view."""
        floor = _LENGTH_FLOOR * float(np.vdot(points, points)) / len(points) or 1.0 if is_wide else None
        points = _scale_rows(points, floor)
        gamma = 1 / (2 * float(points.var(axis=0).sum()) or 1)
        matrix = _rbf(points, points, gamma)
        means = matrix.mean(axis=0)
        _centre(matrix, means)
        size = float(np.sqrt(np.vdot(matrix, matrix))) / len(matrix)
        fitted = cls(np.flatnonzero(has), points, floor, gamma, means, 1 / size if size > 1e-12 else 0.0)
        return fitted, np.multiply(matrix, fitted.scale, out=matrix)

    def against(self, points: Floats) -> Floats:
        matrix = _rbf(_scale_rows(points, self.floor), self.points, self.gamma)
        _centre(matrix, self.means)
        return np.multiply(matrix, self.scale, out=matrix)


def _scale_rows(points: Floats, floor: float | None) -> Floats:
    return points if floor is None else points / np.sqrt(np.sum(points**2, axis=1, keepdims=True) + floor)


def _rbf(rows: Floats, others: Floats, gamma: float) -> Floats:
    exponents = rows @ (2 * gamma * others.T)
    exponents -= gamma * np.sum(rows**2, axis=1, keepdims=True)
    exponents -= gamma * np.sum(others**2, axis=1)
    return np.asarray(np.exp(exponents, out=exponents))


def _centre(matrix: Floats, means: Floats) -> None:
    matrix -= means
    matrix -= matrix.mean(axis=1, keepdims=True)


def link(kernels: Sequence[ViewKernel], blocks: Sequence[Cloud], n_columns: int, count: int) -> Floats:
    """Return some rows' weights on the graph's rows, which add up to 1.

    `blocks` has, for each kernel, which of the rows have its view, and their matrix. A row is linked to its
    `count` nearest under the mean kernel, and more faintly to those in each view.
    """
    n_rows = len(blocks[0][0])
    fused, links, n_views = np.zeros((n_rows, n_columns)), np.zeros((n_rows, n_columns)), np.zeros(n_columns)
    share = _OWN_GRAPHS / np.maximum(np.sum([has for has, _ in blocks], axis=0), 1)
    for kernel, (has, matrix) in zip(kernels, blocks, strict=True):
        rows = np.flatnonzero(has)
        fused[... if matrix.shape == fused.shape else np.ix_(rows, kernel.columns)] += matrix
        n_views[kernel.columns] += 1
        if kernel.scale:
            # Uncentred, so that the nearest rows are the most alike.
            nearest, weights = _find_nearest(matrix + kernel.scale * kernel.means, count)
            links[rows[:, None], kernel.columns[nearest]] += share[rows, None] * weights
    fused /= np.sqrt(n_views.clip(1))
    nearest, weights = _find_nearest(fused, count)
    # Rows that are all equally near count alike, if nothing else links a row.
    links[np.arange(n_rows)[:, None], nearest] += weights + 1e-12
    return np.asarray(np.divide(links, links.sum(axis=1, keepdims=True), out=links))


def _find_nearest(similarities: Floats, count: int) -> tuple[Ints, Floats]:
    """Return each row's nearest columns, with weights that fall to 0 at the last and add up to 1."""
    count = min(count + 2, similarities.shape[1])
    nearest = np.argpartition(similarities, -count, axis=1)[:, -count:]
    weights = np.take_along_axis(similarities, nearest, axis=1)
    weights -= weights.min(axis=1, keepdims=True)
    if count > 2:
        # The nearest counts no more than the next, since for a training row it is the row itself.
        weights = np.minimum(weights, np.partition(weights, -2, axis=1)[:, -2:-1])
    # Among more equals than that, as in a view of one category, none is a neighbour.
    totals = weights.sum(axis=1, keepdims=True)
    return nearest, weights / np.where(totals > 1e-9, totals, np.inf)


def build_graph(
    clouds: Sequence[Cloud], are_wide: Sequence[bool], count: int
) -> tuple[list[ViewKernel], Floats]:
    """Return the views' kernels, and the rows' links to each other."""
    kernels, matrices = zip(
        *(ViewKernel.fit(*cloud, own) for cloud, own in zip(clouds, are_wide, strict=True)), strict=True
    )
    blocks = [(has, matrix) for (has, _), matrix in zip(clouds, matrices, strict=True)]
    return list(kernels), link(kernels, blocks, len(clouds[0][0]), count)


def embed(links: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the leading eigenvalues and eigenvectors of a random walk on the graph."""
    walk = links + links.T + 2 * _TIE / len(links)
    factors = walk.sum(axis=1) ** -0.5
    walk *= factors
    walk *= factors[:, None]
    values, vectors = eigh(
        walk, subset_by_index=[len(walk) - count, len(walk) - 1], overwrite_a=True, check_finite=False
    )
    return values[::-1], vectors[:, ::-1] * factors[:, None]


def partition(embedding: Floats) -> Ints:
    """Return as many clusters as the embedding has columns, by k-means on the rows' directions.

    It starts from the rows that a pivoted QR decomposition picks, after "Simple, direct and efficient
    multi-way spectral clustering" (Damle, Minden and Ying), and so draws nothing.
    """
    count = embedding.shape[1]
    directions = embedding / np.linalg.norm(embedding, axis=1, keepdims=True).clip(1e-300)
    left, _, right = np.linalg.svd(embedding[qr(embedding.T, mode="r", pivoting=True)[1][:count]])
    labels = (directions @ (left @ right).T).argmax(axis=1)
    for _ in range(_LLOYD_STEPS):
        members = np.eye(count)[labels]
        centres = members.T @ directions / members.sum(axis=0).clip(1)[:, None]
        nearest = (2 * directions @ centres.T - np.sum(centres**2, axis=1)).argmax(axis=1)
        if np.array_equal(nearest, labels) or len(set(nearest)) < len(set(labels)):
            break
        labels = nearest
    return np.asarray(labels)
