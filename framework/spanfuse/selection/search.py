"""`select`, which every search inside a fit goes through, and the `Trials` that score its candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Fold
from spanfuse.core.arrays import Floats
from spanfuse.data.views import TakenViews, Views
from spanfuse.selection.splits import Split, folds
from spanfuse.tasks.base import Target

Candidate = TypeVar("Candidate")


class Trials(ABC, Generic[Candidate]):
    """The splits of one search, and the way to score its candidates on them.

    It is false if no row can be spared for validation.

    Parameters
    ----------
    y : Target
        Of the training rows.
    splits : int or sequence of pairs
        A number of folds, whose place `y.held_out` takes if it is there. Or else the positions of each
        fold's training and validation rows.
    ctx : Context
        Seeds the folds, and is handed to the fits.
    """

    def __init__(self, y: Target, splits: int | Sequence[Split], ctx: Context) -> None:
        self.y, self.ctx = y, ctx
        self.held_out = y.held_out if isinstance(splits, int) else None
        if isinstance(splits, int):
            splits = [] if self.held_out else draw_folds(y, splits, ctx.child("folds"))
        self.splits: Sequence[Split] = splits
        self.n_folds = 1 if self.held_out else len(splits)

    def __bool__(self) -> bool:
        return self.n_folds > 0

    @cached_property
    def truth(self) -> Target:
        """The targets of the rows that `scores` scores."""
        if self.held_out:
            return self.held_out.y
        return self.y.take(np.concatenate([unseen for _, unseen in self.splits]))

    def fold(self, x: Views, at: int) -> Fold:
        """Cut one fold from the training rows `x`."""
        if self.held_out:
            return Fold(x, self.y, self.held_out.x)
        return cut_fold(x, self.y, self.splits[at])

    @abstractmethod
    def score_fold(self, candidates: Sequence[Candidate], at: int) -> Sequence[Floats]:
        """Fit each candidate to one fold's training rows, and return its scores of the validation rows."""

    def scores(self, candidates: Sequence[Candidate]) -> list[Floats]:
        """Return each candidate's scores of the validation rows of all the folds, in the order of `truth`."""
        by_fold = [self.score_fold(candidates, at) for at in range(self.n_folds)]
        return [np.concatenate(own) for own in zip(*by_fold, strict=True)]


def cut_fold(x: Views, y: Target, split: Split) -> Fold:
    """Return a fold whose rows are copied only if a head reads them, and not just its `cut`."""
    seen, new = split
    return Fold(TakenViews(x, seen), y.take(seen), TakenViews(x, new), (x, seen, new))


def draw_folds(y: Target, n_folds: int, ctx: Context, enough_rows: int | None = None) -> list[Split]:
    """Return the folds of a search, or none if their rows could not tell candidates apart.

    No further fold is drawn once they hold `enough_rows` validation rows.
    """
    # The last ones first, since under `times` they have the most rows to learn from.
    splits = folds(y, n_folds, ctx)[::-1]
    scored = np.cumsum([len(unseen) for _, unseen in splits])
    splits = splits[: np.searchsorted(scored, enough_rows or len(y)) + 1]
    return splits if splits and y.task.can_validate(y, np.concatenate([new for _, new in splits])) else []


@dataclass(frozen=True)
class Selection(Generic[Candidate]):
    """What `select` found."""

    ranking: Sequence[tuple[Candidate, Floats]]
    """Each candidate with its out-of-fold scores, from the best. Of equals, the earlier comes first."""

    @property
    def winner(self) -> Candidate:
        """The best candidate."""
        return self.ranking[0][0]

    @property
    def scores(self) -> Floats:
        """The winner's scores of the rows in `Trials.truth`."""
        return self.ranking[0][1]


def select(
    candidates: Sequence[Candidate],
    trials: Trials[Candidate],
    rule: Callable[[Candidate, Floats, Target], Any] | None = None,
    neighbours: Callable[[Candidate], Iterable[Candidate]] = lambda _: (),
) -> Selection[Candidate]:
    """Rank candidates by their scores on rows that they were not fitted on.

    Parameters
    ----------
    candidates : sequence
        Anything that `trials` can score, such as heads, specs, penalties or kernels.
    trials : Trials
        They must have a fold.
    rule : callable, optional
        `rule(candidate, scores, truth)` gives a loss, or a tuple of losses whose later ones break ties.
        By default it is the task's `validation_loss`.
    neighbours : callable, optional
        Gives the candidates next to one. The search goes on until it has tried the winner's.

    Returns
    -------
    Selection
    """
    tried: list[tuple[list[float], Candidate, Floats]] = []
    truth = trials.truth
    while candidates:
        for one, scores in zip(candidates, trials.scores(candidates), strict=True):
            loss = rule(one, scores, truth) if rule else truth.task.validation_loss(scores, truth)
            # Rounded, so that the first of equals wins on every machine. A NaN loses to everything.
            tried.append(([float(f"{np.fmin(own, np.inf):.9g}") for own in np.ravel(loss)], one, scores))
        tried.sort(key=lambda trial: trial[0])
        candidates = [one for one in neighbours(tried[0][1]) if all(one != old for _, old, _ in tried)]
    return Selection([(one, scores) for _, one, scores in tried])
