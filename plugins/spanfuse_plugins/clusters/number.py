"""How many clusters the rows show, if any."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spanfuse.api import Floats, Ints, adjusted_rand, silence_warnings
from spanfuse_plugins.clusters.graph import Cloud, build_graph, embed, partition

_N_RESAMPLES, _RESAMPLED, _N_CLOUDS, _LOCAL_ROWS = 12, 0.8, 19, 10
_LEAST_STABILITY, _LEAST_SEPARATION, _LEAST_DEVIATIONS = 0.6, 1.2, 4.0
# The cloud that stands in for a curved view is only roughly like it.
_LEAST_IF_CURVED = 1.6
# It keeps the ratio of two leaks finite, where the graph falls apart.
_LEAST_LEAK = 0.02


def compare_numbers(
    clouds: Sequence[Cloud],
    are_wide: Sequence[bool],
    are_curved: Sequence[bool],
    most: int,
    n_neighbours: int,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Return the evidence for each number of clusters from 2 to `most`.

    A view is curved if a kernel made its points. Those of one Gaussian cloud then span many more dimensions
    than they fill, so they are unrolled before they are compared with such a cloud.
    """
    n_rows, numbers = len(clouds[0][0]), range(2, most + 1)

    def analyse(own: Sequence[Cloud]) -> tuple[Floats, list[Ints]]:
        """Return how far the clusters of each number mix, and their labels.

        That is the share of a cluster's links that leave it, on average. One cut through a long cloud
        severs few links too, so a last entry has the share of the variance that two clusters leave.
        """
        links = build_graph(own, are_wide, round(n_neighbours * len(own[0][0]) / n_rows))[1]
        vectors = embed(links, most)[1]
        partitions = [partition(vectors[:, :count]) for count in numbers]
        rest = np.mean([measure_rest(points, partitions[0][has]) for has, points in own])
        return np.array([*(_measure_leak(links, labels) for labels in partitions), rest]), partitions

    (leaks, partitions), matches = analyse(clouds), []
    for _ in range(_N_RESAMPLES):
        kept = rng.permutation(n_rows) < _RESAMPLED * n_rows
        # A view must keep some rows.
        kept[[row for has, _ in clouds if not kept[has].any() for row in np.flatnonzero(has)]] = True
        found = analyse([(has[kept], points[kept[has]]) for has, points in clouds])[1]
        matches.append(
            [adjusted_rand(one[kept], other) for one, other in zip(partitions, found, strict=True)]
        )
    flat = [
        (has, _flatten(points) if own else points)
        for (has, points), own in zip(clouds, are_curved, strict=True)
    ]
    leaks = analyse(flat)[0] if any(are_curved) else leaks
    by_chance = np.array([analyse(_rotate(flat, rng))[0] for _ in range(_N_CLOUDS)])
    separations = (by_chance.mean(axis=0) + _LEAST_LEAK) / (leaks + _LEAST_LEAK)
    # The roots of shares vary about alike, however small they are.
    roots = np.sqrt(by_chance)
    are_clear = np.sqrt(leaks) < roots.mean(axis=0) - _LEAST_DEVIATIONS * roots.std(axis=0, ddof=1)
    are_clear &= separations > (_LEAST_IF_CURVED if any(are_curved) else _LEAST_SEPARATION)
    if are_clear[-1] and not are_clear[0]:
        are_clear[0], separations[0] = True, separations[-1]
    columns = numbers, np.mean(matches, axis=0).tolist(), separations[:-1].tolist(), are_clear[:-1].tolist()
    names = "n_clusters", "stability", "separation", "is_significant"
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def choose_number(candidates: Sequence[dict[str, Any]]) -> int:
    """Return the best separated of the significant numbers that are about the most stable, or else 1.

    A mild factor favours the finer division, since merging true clusters always separates well too.
    """
    sound = [one for one in candidates if one["is_significant"] and one["stability"] >= _LEAST_STABILITY]
    highest = max((one["stability"] for one in sound), default=0)
    stable = [one for one in sound if one["stability"] >= highest - 0.1]
    return (
        int(max(stable, key=lambda one: one["separation"] * one["n_clusters"] ** (1 / 3))["n_clusters"])
        if stable
        else 1
    )


def _measure_leak(links: Floats, labels: Ints) -> float:
    members = np.eye(labels.max() + 1)[labels]
    kept = np.sum(members * (links @ members), axis=0) / members.sum(axis=0).clip(1)
    return max(float(1 - kept.mean()), 0.0)


def measure_rest(points: Floats, labels: Ints) -> float:
    """Return the share of the points' variance that lies within their clusters."""
    parts = [points[labels == one] for one in np.unique(labels)]
    return float(
        sum(len(own) * own.var(axis=0).sum() for own in parts) / (len(points) * points.var(axis=0).sum() or 1)
    )


def _rotate(clouds: Sequence[Cloud], rng: np.random.Generator) -> list[Cloud]:
    """Mix the rows that have the same views by a random rotation.

    That keeps all covariances, within the views and between them. Rows from one Gaussian distribution stay
    such rows, and clusters dissolve. See "Rotation tests" (Langsrud).
    """
    patterns = np.unique(np.column_stack([has for has, _ in clouds]), axis=0, return_inverse=True)[1].ravel()
    rotation = np.zeros((len(patterns), len(patterns)))
    for rows in (np.flatnonzero(patterns == at) for at in range(patterns.max() + 1)):
        basis, upper = np.linalg.qr(rng.standard_normal((len(rows), len(rows))))
        rotation[np.ix_(rows, rows)] = basis * np.sign(upper.diagonal())
    return [(has, rotation[np.ix_(has, has)] @ points) for has, points in clouds]


def count_dimensions(points: Floats) -> int:
    """Estimate how many dimensions the points fill, by Levina and Bickel's maximum likelihood."""
    from sklearn.neighbors import NearestNeighbors

    if len(distinct := np.unique(points, axis=0)) <= _LOCAL_ROWS:
        return 1
    distances = NearestNeighbors(n_neighbors=_LOCAL_ROWS).fit(distinct).kneighbors()[0].clip(1e-12)
    return max(1, round(1 / max(float(np.log(distances[:, -1:] / distances[:, :-1]).mean()), 1e-3)))


def _flatten(points: Floats) -> Floats:
    """Unroll points by Isomap, into as many dimensions as they fill."""
    from sklearn.manifold import Isomap

    distinct, kinds = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= _LOCAL_ROWS:
        return points
    count = min(count_dimensions(distinct), points.shape[1], len(distinct) // 4)
    # Clusters leave its graph in pieces, which it joins.
    with silence_warnings("The number of connected components|Changing the sparsity"):
        flat = Isomap(n_neighbors=_LOCAL_ROWS, n_components=count, eigen_solver="dense").fit_transform(
            distinct
        )
    return np.asarray(flat[kinds.ravel()])
