"""The penalties that coordinate descent can take, as arrays by column."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Design, Floats, Ints
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.penalties import L1, L2, Agreement, NonNegative, view_numbers


@dataclass(frozen=True)
class Separable:
    l1: Floats
    l2: Floats
    is_positive: NDArray[np.bool_]
    group: Ints
    """-1 for a column that is in none."""
    radius: Floats
    """The factor on the norm of the column's group."""
    view: Ints
    """Among the views that must agree, or -1."""
    agreement: float = field(default=0.0, kw_only=True)

    @classmethod
    def of(cls, problem: LinearFit) -> Self | None:
        """None if a penalty is of another kind. A subclass may mean something else, and so does not count."""
        width = problem.design.rows.shape[1]
        (l1, l2, radius), (group, view) = np.zeros((3, width)), np.full((2, width), -1)
        is_positive, agreement = np.zeros(width, bool), 0.0
        for penalty, strength, at, design in problem.terms():
            if type(penalty) in (L1, L2):
                (l1 if type(penalty) is L1 else l2)[at] += strength
            elif type(penalty) is NonNegative:
                is_positive[at] = True
            elif type(penalty) is Agreement and not agreement:
                agreement, view[at] = strength, view_numbers(design)
            elif type(penalty) is Group and (group[at] < 0).all():
                groups = penalty.membership(design)
                if len(groups.columns) > design.rows.shape[1]:
                    return None
                numbers = np.empty(len(groups.columns), np.intp)
                numbers[groups.columns] = np.repeat(np.arange(len(groups.starts) - 1), np.diff(groups.starts))
                group[at], radius[at] = numbers + group.max() + 1, strength * penalty.factors(design)[numbers]
            else:
                return None
        return cls(l1, l2, is_positive, group, radius, view, agreement=agreement if view.max() > 0 else 0.0)

    @property
    def arrays(self) -> tuple[Floats, Floats, NDArray[np.bool_], Ints, Floats]:
        return self.l1, self.l2, self.is_positive, self.group, self.radius

    def take(self, at: Ints, with_bias: bool = False) -> Self:
        """Of some columns, and then perhaps of one that is not penalised."""
        free = {"l1": 0.0, "l2": 0.0, "is_positive": False, "group": -1, "radius": 0.0, "view": -1}
        taken: dict[str, Any] = {name: getattr(self, name)[at] for name in free}
        if with_bias:
            taken = {name: np.append(own, free[name]) for name, own in taken.items()}
        return replace(self, **taken)


class Rotation:
    """Where more columns than there are rows share a penalty that no rotation changes, the optimum lies in
    the span of the rows. Those columns are replaced by their principal components."""

    def __init__(self, design: Design, runs: list[tuple[int, int]]) -> None:
        self._rows, self._runs, self._bases = design.rows, runs, []
        self._plain = np.setdiff1d(
            np.arange(design.rows.shape[1]), np.concatenate([np.arange(*run) for run in runs])
        )
        blocks, sources = [design.rows[:, self._plain]], [self._plain]
        for start, end in runs:
            values, vectors = np.linalg.eigh(design.rows[:, start:end] @ design.rows[:, start:end].T)
            kept = values > 1e-13 * values[-1]
            self._bases.append(vectors[:, kept] / np.sqrt(values[kept]))
            blocks.append(vectors[:, kept] * np.sqrt(values[kept]))
            sources.append(np.full(kept.sum(), start))
        self.design = Design(np.asfortranarray(np.hstack(blocks)), design.weight, {})
        self.sources: Ints = np.concatenate(sources)
        """For each new column, an old one with the same penalties."""

    @classmethod
    def of(cls, design: Design, penalties: Separable) -> "Rotation | None":
        is_round = (penalties.l1 == 0) & ~penalties.is_positive
        if is_round.sum() <= len(design.rows):
            return None
        keys = np.array([is_round, penalties.l2, penalties.group, penalties.view])
        edges = np.r_[0, np.flatnonzero(np.diff(keys).any(axis=0)) + 1, len(is_round)]
        runs = [
            (start, end)
            for start, end in pairwise(edges.tolist())
            if end - start > len(design.rows) and is_round[start]
        ]
        if runs and (cls, *runs) not in design.memo:
            design.memo[(cls, *runs)] = cls(design, runs)
        found: Rotation | None = design.memo.get((cls, *runs))
        return found

    def forward(self, weights: Floats) -> Floats:
        pairs = zip(self._runs, self._bases, strict=True)
        return np.vstack(
            [
                weights[self._plain],
                *(basis.T @ (self._rows[:, slice(*run)] @ weights[slice(*run)]) for run, basis in pairs),
            ]
        )

    def back(self, rotated: Floats) -> Floats:
        weights = np.empty((self._rows.shape[1], rotated.shape[1]))
        weights[self._plain], *parts = np.split(
            rotated, np.cumsum([len(self._plain), *(one.shape[1] for one in self._bases)])[:-1]
        )
        for run, basis, part in zip(self._runs, self._bases, parts, strict=True):
            weights[slice(*run)] = self._rows[:, slice(*run)].T @ (basis @ part)
        return weights
