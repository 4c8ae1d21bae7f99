"""Rows that are unlike all others, too like one other, or at odds with themselves."""

from collections.abc import Collection, Iterator, Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from spanfuse.core.arrays import Bools, Floats, Ints, find_axes

FEWEST_ROWS, _SAMPLE_COLUMNS = 20, 200
# A normal deviation, in median absolute ones.
_PER_MEDIAN = 1.4826
_N_NEIGHBOURS, _OUTLYING_DEVIATIONS, _LEAST_RATIO, _CHANCE = 5, 5, 1.3, 0.01
_MOST_AXES, _ROWS_PER_AXIS, _FREEDOM = 15, 8, 15
_LEAST_ERROR, _MOST_ERROR, _LEVEL, _MOST_SUSPECTS = 1e-4, 0.7, 0.05, 200


class Cloud(NamedTuple):
    """One view, scaled, in the rows that have it."""

    rows: Ints
    points: Floats


class Neighbours(NamedTuple):
    """Each row's nearest others in one view."""

    rows: Ints
    nearest: Ints
    first: Floats
    """The distance to that one."""
    fifth: Floats

    @classmethod
    def find(cls, cloud: Cloud) -> "Neighbours":
        distances, others = NearestNeighbors(n_neighbors=_N_NEIGHBOURS).fit(cloud.points).kneighbors()
        return cls(
            cloud.rows,
            cloud.rows[others[:, 0]],
            distances[:, 0],
            distances[:, -1],
        )

    def outliers(self, points: Floats) -> Iterator[tuple[int, float]]:
        """Yield each outlying row, with its distance from its neighbours as a multiple of the usual one.

        The thin edge of a Gaussian cloud is far from its neighbours too. So the row must also be extreme on
        a principal axis, or far from all of those.
        """
        if (usual := np.median(self.fifth)) <= 1e-6 * self.fifth.max():
            return
        centred = points - points.mean(axis=0)
        squares, vectors = find_axes(centred, min(_MOST_AXES, len(points) // 4))
        offsets = np.abs(vectors - np.median(vectors, axis=0))
        is_extreme = np.any(offsets > _OUTLYING_DEVIATIONS * _PER_MEDIAN * np.median(offsets, axis=0), axis=1)
        rest = (np.sum(centred**2, axis=1) - vectors**2 @ squares).clip(1e-6 * usual**2)
        for at in np.flatnonzero(
            _stand_out(self.fifth.clip(1e-6 * usual)) & (is_extreme | _stand_out(rest**0.5))
        ):
            yield int(self.rows[at]), float(self.fifth[at] / usual)

    def duplicates(self, points: Floats) -> Iterator[tuple[int, int, float]]:
        """Yield pairs that are too near for chance, with their distance over that to the fifth neighbour.

        Where rows fill d dimensions, that ratio is under r with a chance of about 4 r^d. Equal rows count
        unless the columns are so few or coarse that some rows would be equal anyway.
        """
        are_equal = self.first <= 1e-6 * np.sqrt(np.vdot(points, points) / len(points))
        ratios = np.where(are_equal, 0, self.first / self.fifth.clip(1e-300))
        counts = (np.unique(column, return_counts=True)[1] for column in points.T[:_SAMPLE_COLUMNS])
        log_chance = sum(np.log(own @ own / len(points) ** 2) for own in counts)
        is_near = are_equal & (log_chance + 2 * np.log(len(points)) < np.log(_CHANCE))
        if not are_equal.all():
            power = np.log(1 - 0.5 ** (1 / 4)) / np.log(min(np.median(ratios[~are_equal]), 0.999))
            is_near |= ~are_equal & (ratios < 1 / 3) & (4 * len(ratios) * ratios**power < _CHANCE)
        pairs = np.sort([self.rows[is_near], self.nearest[is_near]], axis=0).T.tolist()
        found = dict(zip(map(tuple, pairs), ratios[is_near].tolist(), strict=True))
        yield from ((first, second, ratio) for (first, second), ratio in found.items())


def _stand_out(sizes: Floats) -> Bools:
    logs = np.log(sizes / np.median(sizes))
    return np.asarray(
        logs > max(_OUTLYING_DEVIATIONS * _PER_MEDIAN * np.median(np.abs(logs)), np.log(_LEAST_RATIO))
    )


class Mismatch(NamedTuple):
    """A row whose one view does not go with its others."""

    row: int
    view: str
    evidence: float
    """The logarithm to base 10 of how much likelier the view is to be another sample's."""
    owner: int | None
    """The row with which it seems to have been swapped, if there is one."""


def find_mismatches(clouds: Mapping[str, Cloud], n_rows: int, ignored: Collection[int]) -> list[Mismatch]:
    """Find the rows of which one view is far likelier to be a stranger's than their own.

    Among matched rows a likelihood ratio is under 1 / k with a chance of at most 1 / k, which sets the limit.
    """
    components, links = {}, {name: list[_Link]() for name in clouds}
    for name, (rows, points) in clouds.items():
        kept = ~np.isin(rows, list(ignored))
        own = points[kept] - points[kept].mean(axis=0)
        # Normal scores, or a component that a few rows make would pass for a close link.
        scores = ndtri(rankdata(find_axes(own, _MOST_AXES)[1], axis=0) / (kept.sum() + 1))
        components[name] = Cloud(rows[kept], np.linalg.qr(scores)[0] * np.sqrt(kept.sum()))
    for name, other in permutations(clouds, 2):
        links[name] += filter(None, [_Link.fit(components[name], components[other], n_rows)])
    if not (links := {name: own for name, own in links.items() if own}):
        return []

    def measure(name: str, rows: Ints, owners: Ints) -> Floats:
        """Return the mean log ratio, over the other views, that these rows' view goes with those rows."""
        ratios = np.array([one.log_ratio(rows, owners) for one in links[name]])
        return np.asarray(np.nansum(ratios, axis=0) / np.isfinite(ratios).sum(axis=0).clip(1))

    every, found = np.arange(n_rows), list[Mismatch]()
    for name in links:
        fits = measure(name, every, every)
        suspects = np.argsort(fits)[: min(_MOST_SUSPECTS, np.count_nonzero(fits < 0))]
        for row in suspects.tolist():
            given, taken = (measure(name, *pair) for pair in permutations([np.full(n_rows, row), every]))
            # Two rows that fit better once they trade the view say more than either does alone.
            gains = np.where((given > 0) & (taken > 0), given + taken - fits[row] - fits, -np.inf)
            if gains.max() > np.log(n_rows**2 / 2 / _LEVEL):
                pair = row, int(gains.argmax())
                found += [
                    Mismatch(one, name, gains.max() / np.log(10), other) for one, other in permutations(pair)
                ]
            elif -fits[row] > np.log(n_rows / _LEVEL):
                found.append(Mismatch(row, name, -fits[row] / np.log(10), None))
    # The other views look wrong too beside the one that is, so each row is listed for its worst.
    worst = {one.row: one for one in sorted(found, key=lambda one: one.evidence)}
    return sorted(worst.values(), key=lambda one: -one.evidence)


class _Link(NamedTuple):
    """One view's components, and their leave-one-out prediction from another's. Other rows have NaN."""

    values: Floats
    predicted: Floats
    whitening: Floats
    """One over the deviation of each direction's errors, which are uncorrelated."""

    @classmethod
    def fit(cls, own: Cloud, other: Cloud, n_rows: int) -> "_Link | None":
        rows, first, second = np.intersect1d(own.rows, other.rows, return_indices=True)
        count = len(rows) // _ROWS_PER_AXIS
        if len(rows) < FEWEST_ROWS or not own.points.size or not other.points.size:
            return None
        values = own.points[first, :count]
        design, kept = (
            np.column_stack([np.ones(len(rows)), other.points[second, :count]]),
            np.ones(len(rows), bool),
        )
        # Mismatched rows would widen the errors by which they are judged, so the worst are left out.
        for _ in range(3):
            inverse = np.linalg.pinv(design[kept].T @ design[kept])
            leverage = np.sum(design @ inverse * design, axis=1) * kept
            errors = (values - design @ inverse @ design[kept].T @ values[kept]) / (1 - leverage).clip(1e-3)[
                :, None
            ]
            sizes, axes = np.linalg.eigh(errors[kept].T @ errors[kept] / kept.sum())
            lengths = np.sum((errors @ axes) ** 2 / sizes.clip(_LEAST_ERROR), axis=1)
            kept = lengths <= max(np.quantile(lengths, 0.9), 3 * len(sizes))
        # Directions that the other view does not predict would only add noise.
        if not (is_shared := sizes < _MOST_ERROR).any():
            return None
        whole = np.full((2, n_rows, is_shared.sum()), np.nan)
        whole[:, rows] = np.array([values, values - errors]) @ axes[:, is_shared]
        return cls(whole[0], whole[1], sizes[is_shared].clip(_LEAST_ERROR) ** -0.5)

    def log_ratio(self, rows: Ints, owners: Ints) -> Floats:
        """Compare the Student density of the rows' components given the owners' other view, and alone."""
        errors = (self.values[rows] - self.predicted[owners]) * self.whitening
        given, alone = (np.log1p(np.sum(one**2, axis=1) / _FREEDOM) for one in (errors, self.values[rows]))
        return np.asarray(
            np.log(self.whitening).sum() - (_FREEDOM + len(self.whitening)) / 2 * (given - alone)
        )
