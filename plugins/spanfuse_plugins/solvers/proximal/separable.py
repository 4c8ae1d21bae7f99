"""The penalties that coordinate descent can take, as arrays by column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Design, Floats, Ints
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.penalties import L1, L2, Agreement, NonNegative, view_numbers


class Separable(NamedTuple):
    """The penalties on each column, which compiled loops can read. All are 0 for one that is free."""

    l1: Floats
    l2: Floats
    is_positive: NDArray[np.bool_]
    group: Ints
    """The number of the column's group, from 1."""
    radius: Floats
    """The factor on that group's norm."""
    contrasts: Floats
    """The column's factors in some contrasts of the views' outputs, whose squares sum to `agreement`."""

    def take(self, at: Ints, n_free: int = 0) -> "Separable":
        """Return the penalties of some columns, followed by those of `n_free` free ones."""
        return Separable._make(np.concatenate([one[at], np.zeros_like(one[:n_free])]) for one in self)


def as_separable(problem: LinearFit) -> Separable | None:
    """Return None if a penalty is of another kind. A subclass may mean something else, and does not count."""
    from scipy.linalg import helmert

    width = problem.design.rows.shape[1]
    l1, l2, radius = np.zeros((3, width))
    is_positive, group, contrasts = np.zeros(width, bool), np.zeros(width, np.intp), np.zeros((width, 0))
    for penalty, strength, at, design in problem.terms():
        if type(penalty) in (L1, L2):
            (l1 if type(penalty) is L1 else l2)[at] += strength
        elif type(penalty) is NonNegative:
            is_positive[at] = True
        elif type(penalty) is Agreement and not contrasts.size:
            n_views = view_numbers(design).max() + 1
            contrasts = np.zeros((width, n_views - 1))
            contrasts[at] = np.sqrt(n_views * strength) * helmert(n_views).T[view_numbers(design)]
        elif type(penalty) is Group and not group[at].any():
            if (numbers := penalty.membership(design).numbers) is None:
                return None
            group[at], radius[at] = numbers + group.max() + 1, strength * penalty.factors(design)[numbers]
        else:
            return None
    return Separable(l1, l2, is_positive, group, radius, contrasts)


class Rotation:
    """Replaces runs of columns by their principal components.

    Where more columns than there are rows share a penalty that no rotation changes, the optimum lies in the
    span of the rows.
    """

    def __init__(self, design: Design, runs: list[tuple[int, int]]) -> None:
        self._rows, self._runs, self._bases = design.rows, [slice(*run) for run in runs], []
        self._plain = np.delete(np.arange(design.rows.shape[1]), np.r_[*self._runs])
        blocks = [design.rows[:, self._plain]]
        for run in self._runs:
            values, vectors = np.linalg.eigh(design.rows[:, run] @ design.rows[:, run].T)
            kept = values > 1e-13 * values[-1]
            self._bases.append(vectors[:, kept] / np.sqrt(values[kept]))
            blocks.append(vectors[:, kept] * np.sqrt(values[kept]))
        self.design = Design(np.asfortranarray(np.hstack(blocks)), design.weight, {})
        starts = np.repeat([run.start for run in self._runs], [basis.shape[1] for basis in self._bases])
        self.sources: Ints = np.append(self._plain, starts)
        """For each new column, an old one with the same penalties."""

    @classmethod
    def of(cls, design: Design, penalties: Separable) -> "Rotation | None":
        """Return the design's rotation under these penalties, or None if it would save no column."""
        is_round, n_rows = (penalties.l1 == 0) & ~penalties.is_positive, len(design.rows)
        if is_round.sum() <= n_rows:
            return None
        keys = (is_round, penalties.l2, penalties.group, *penalties.contrasts.T)
        is_new = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        edges = np.r_[0, np.flatnonzero(is_new) + 1, len(is_round)]
        kept = np.flatnonzero((np.diff(edges) > n_rows) & is_round[edges[:-1]])
        runs = [(int(edges[at]), int(edges[at + 1])) for at in kept]
        return design.remember((cls, *runs), lambda: cls(design, runs)) if runs else None

    def forward(self, weights: Floats) -> Floats:
        """Return the weights of the new columns that give the same outputs."""
        pairs = zip(self._runs, self._bases, strict=True)
        parts = (basis.T @ (self._rows[:, run] @ weights[run]) for run, basis in pairs)
        return np.vstack([weights[self._plain], *parts])

    def back(self, rotated: Floats) -> Floats:
        """Undo `forward`."""
        weights = np.empty((self._rows.shape[1], rotated.shape[1]))
        weights[self._plain] = rotated[: len(self._plain)]
        for run, basis in zip(self._runs, self._bases, strict=True):
            weights[run] = self._rows[:, run].T @ (basis @ rotated[self.sources == run.start])
        return weights
