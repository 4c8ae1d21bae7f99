"""Group factor analysis by variational Bayes, after "Group Factor Analysis" (Klami and others).

Each view is X = Z W' + noise. It has one precision for its noise, and one for each factor's loadings, which
switches off the factors that the view does not hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Bools, Floats, Ints, find_axes
from spanfuse_plugins.factors.scores import CentredView

_MOST_STEPS, _TOLERANCE, _ROTATION_STEPS, _NOISE_MARGIN = 500, 1e-4, 10, 1.5
# A view that the factors explain wholly would otherwise silence the others.
_LEAST_NOISE, _LEAST_LOADING = 1e-6, 1e-12


@dataclass
class Block:
    """One view, centred and with a mean square of 1, and the posterior of its loadings."""

    rows: Bools
    """Which rows have it."""
    root: Floats
    """A table of those rows with the same inner products as theirs, and no more columns than rows."""
    width: int
    unit: float
    """What the view was divided by."""
    measured: float
    """The share of its cells that have noise. Gaps that an earlier fit has filled in have none."""
    duals: Floats
    """C, such that the loadings are X' C."""
    moments: Floats
    """The expectation of W' W."""
    noise_precision: float = 2.0

    @classmethod
    def of(cls, view: CentredView, is_filled: bool) -> Self:
        # A constant column would pass for one without noise.
        values, varies, nothing = view.values, view.values.any(axis=0), np.zeros((0, 0))
        width = int(varies.sum())
        unit = float(np.sqrt(np.vdot(values, values) / len(values) / width))
        if width > len(values):
            squares, vectors = find_axes(values)
            root = vectors * np.sqrt(squares)
        else:
            root = values[:, varies]
        measured = 1.0 if view.gaps is None or not is_filled else 1 - float(view.gaps[:, varies].mean())
        return cls(view.has, root / unit, width, unit, measured, nothing, nothing)

    def update(self, scores: Floats, second_moments: Floats) -> Floats:
        """Fit the loadings and the noise to these rows' factors. Return X W."""
        n_cells = len(self.root) * self.width
        relevance = (
            self.width / (np.diag(self.moments) + _LEAST_LOADING)
            if self.moments.size
            else np.ones(len(scores.T))
        )
        covariance = np.linalg.inv(np.diag(relevance) + self.noise_precision * second_moments)
        self.duals = self.noise_precision * scores @ covariance
        loadings = self.root.T @ self.duals
        self.moments, products = loadings.T @ loadings + self.width * covariance, self.root @ loadings
        residual = n_cells - 2 * np.vdot(scores, products) + np.vdot(self.moments, second_moments)
        self.noise_precision = 1 / max(float(residual) / (n_cells * self.measured), _LEAST_NOISE)
        return np.asarray(products)

    def find_noise_share(self) -> float:
        """Return a share of the variance beyond any factor of noise, by Marchenko and Pastur's law."""
        edge = (len(self.root) ** -0.5 + self.width**-0.5) ** 2
        return float(_NOISE_MARGIN * edge * self.measured / self.noise_precision)

    def keep(self, factors: Ints) -> None:
        self.duals, self.moments = self.duals[:, factors], self.moments[np.ix_(factors, factors)]

    def measure_shares(self, scores: Floats) -> Floats:
        """Return the share of the view's variance that each factor explains alone."""
        loadings = self.root.T @ self.duals
        gains = 2 * np.sum(scores * (self.root @ loadings), 0) - np.sum(scores**2, 0) * np.sum(loadings**2, 0)
        return np.asarray(gains.clip(0) / (len(self.root) * self.width))


def fit_factors(blocks: Sequence[Block], count: int, least_share: float) -> Floats:
    """Fit the blocks' loadings in place, and return the rows' factors, from the one that explains most.

    With a `least_share`, a factor is dropped unless it explains that much of some view, and more than noise
    could. The last one stays.
    """
    has_view = np.column_stack([one.rows for one in blocks])
    patterns, pattern_of, sizes = np.unique(has_view, axis=0, return_inverse=True, return_counts=True)
    scores, pattern_of = _start(blocks, count), pattern_of.ravel()
    spreads, before = np.zeros((len(patterns), *[scores.shape[1]] * 2)), np.zeros(0)
    for step in range(_MOST_STEPS):
        pulls = np.zeros_like(scores)
        for one, has in zip(blocks, patterns.T, strict=True):
            own = scores[one.rows]
            products = one.update(own, own.T @ own + np.tensordot(sizes * has, spreads, 1))
            pulls[one.rows] += one.noise_precision * products
        precisions = np.array([one.noise_precision * one.moments for one in blocks])
        spreads[:] = np.linalg.inv(np.eye(scores.shape[1]) + np.tensordot(1.0 * patterns, precisions, 1))
        for at, spread in enumerate(spreads):
            scores[pattern_of == at] = pulls[pattern_of == at] @ spread
        turn = _find_rotation(blocks, scores.T @ scores + np.tensordot(sizes, spreads, 1), len(scores))
        back = np.linalg.inv(turn)
        scores, spreads = scores @ back.T, back @ spreads @ back.T
        for one in blocks:
            one.duals, one.moments = one.duals @ turn, turn.T @ one.moments @ turn
        shares = np.array([one.measure_shares(scores[one.rows]) for one in blocks])
        is_settled = shares.shape == before.shape and np.abs(shares - before).max() < _TOLERANCE
        limits = np.array([[max(least_share, one.find_noise_share()) / (least_share or 1)] for one in blocks])
        largest = (shares / limits).max(axis=0)
        # Until they settle, two weak factors may still be halves of one.
        floor = least_share if is_settled or step == _MOST_STEPS - 1 else least_share / 100
        kept = np.flatnonzero(largest >= min(floor, largest.max()))
        scores, spreads, before = scores[:, kept], spreads[:, kept][:, :, kept], shares[:, kept]
        for one in blocks:
            one.keep(kept)
        if is_settled and len(kept) == len(largest):
            break
    order = np.argsort(-before.sum(axis=0), kind="stable")
    for one in blocks:
        one.keep(order)
    return scores[:, order]


def _start(blocks: Sequence[Block], count: int) -> Floats:
    """Return the leading principal components of all the views, each of which counts alike."""
    from sklearn.utils.extmath import randomized_svd

    joined = np.zeros((len(blocks[0].rows), sum(one.root.shape[1] for one in blocks)))
    start = 0
    for one in blocks:
        joined[one.rows, start : (start := start + one.root.shape[1])] = one.root / np.sqrt(one.width)
    count = max(1, min(count, len(joined) - 1, joined.shape[1]))
    return np.asarray(randomized_svd(joined, count, random_state=0)[0] * np.sqrt(len(joined)))


def _find_rotation(blocks: Sequence[Block], second_moments: Floats, n_rows: int) -> Floats:
    """Return R such that loadings W R, with factors turned back, raise the bound on the evidence.

    The likelihood is the same under any R, so the plain updates would take thousands of steps to turn.
    """
    from scipy.optimize import minimize

    count, widths = len(second_moments), np.array([one.width for one in blocks])
    moments, total = np.array([one.moments for one in blocks]), widths.sum() + n_rows

    def as_turn(flat: Floats) -> Floats:
        """The search's first step has the length 1, which unhalved could make the matrix singular."""
        return np.eye(count) + flat.reshape(count, count) / 2

    def loss(flat: Floats) -> tuple[float, Floats]:
        turn = as_turn(flat)
        back, turned = np.linalg.inv(turn), moments @ turn
        spread, lengths = back @ second_moments @ back.T, np.sum(turn * turned, axis=1) + _LEAST_LOADING
        surplus = widths.sum() - n_rows
        value = (
            np.trace(spread) / 2 - surplus * np.linalg.slogdet(turn)[1] + widths @ np.log(lengths).sum(1) / 2
        )
        slopes = np.tensordot(widths, turned / lengths[:, None], 1) - back.T @ spread - surplus * back.T
        return float(value / total), slopes.ravel() / (2 * total)

    found = minimize(
        loss, np.zeros(count**2), jac=True, method="L-BFGS-B", options={"maxiter": _ROTATION_STEPS}
    )
    return as_turn(found.x)
