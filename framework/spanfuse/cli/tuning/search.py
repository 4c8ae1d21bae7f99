"""Run trials until there are enough, and keep each as soon as it is finished."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from spanfuse.cli import note
from spanfuse.cli.evaluating.metrics import Metric
from spanfuse.cli.evaluating.scoring import Attempt, Contest, Tested, outputs_for
from spanfuse.cli.runs import Run, written
from spanfuse.cli.tuning.proposals import proposed
from spanfuse.cli.tuning.study import Study, Trial
from spanfuse.cluster import spread_as_finished
from spanfuse.data.views import Views
from spanfuse.errors import SpanfuseError, counted
from spanfuse.specs.search import Point
from spanfuse.specs.space import Space

# Fixed, so that the trials depend neither on the workers nor on where a search was interrupted.
_BATCH = 5


@dataclass(frozen=True)
class Searcher:
    run: Run
    space: Space
    contest: Contest
    """Of the rows that the search may see."""
    seed: int

    @property
    def metric(self) -> Metric:
        return self.contest.metrics[0]

    def attempt(self, point: Point, X: Views, title: str) -> Attempt:
        return Attempt(replace(self.run, built=self.space.spec_at(point)), lambda: X, title)

    def fill(self, study: Study, path: Path, n_trials: int | None, time_limit: float | None) -> None:
        """Both limits count what the study has already."""
        started, is_loss = time.perf_counter() - study.seconds, self.metric.is_loss

        def is_late() -> bool:
            return time_limit is not None and bool(study.trials) and study.seconds >= time_limit

        with closing(self._trials(study, n_trials)) as trials:
            while not is_late() and (trial := next(trials, None)):
                study.add(trial, time.perf_counter() - started, path)
                note(self._line(trial, study.ranked(is_loss), n_trials))
        if is_late():
            note(f"The time limit ended the search after {counted(len(study.trials), 'trial')}")

    def _trials(self, study: Study, n_trials: int | None) -> Generator[Trial, None, None]:
        """Those that the study lacks. Each must be added to it before the next is asked for."""
        for before in count(0, _BATCH):
            numbers = range(before + 1, min(before + _BATCH, n_trials or before + _BATCH) + 1)
            if not numbers:
                return
            missing = set(numbers) - {trial.number for trial in study.trials}
            if not missing:
                continue
            earlier = [trial for trial in study.trials if trial.number <= before]
            batch = proposed(self.space, earlier, len(numbers), self.seed, self.metric.is_loss)
            yield from self._scored({at: one for at, one in enumerate(batch, before + 1) if at in missing})
            if len(batch) < len(numbers):
                note(f"The space has only {counted(len(study.trials), 'point')}, and all are tried")
                return

    def _scored(self, batch: dict[int, Point]) -> Generator[Trial, None, None]:
        """On a cluster, all folds of all the trials run at once."""
        n_folds, attempts = len(self.contest.folds), {}
        for number, point in batch.items():
            try:
                attempts[number] = self.attempt(point, self.contest.data.X, self.run.title)
            except SpanfuseError as error:
                yield Trial(number=number, params=point, scores=[], error=str(error))
        jobs = [(number, fold) for number in attempts for fold in range(n_folds)]
        results: dict[int, dict[int, Tested | str]] = {number: {} for number in attempts}
        with closing(spread_as_finished(partial(_tested, self.contest, attempts), jobs)) as finished:
            for position, result in finished:
                number, fold = jobs[position]
                results[number][fold] = result
                if len(results[number]) == n_folds:
                    yield self._trial(number, batch[number], [results[number][at] for at in range(n_folds)])

    def _trial(self, number: int, point: Point, results: list[Tested | str]) -> Trial:
        if error := next((result for result in results if isinstance(result, str)), None):
            return Trial(number=number, params=point, scores=[], error=error)
        scores = self.contest.scorings[self.metric.name].values(outputs_for(self.metric, results))
        if not np.isfinite(scores).all():
            return Trial(number=number, params=point, scores=[], error=f"the score is {scores.sum()}.")
        return Trial(number=number, params=point, scores=scores.tolist())

    def _line(self, trial: Trial, ranked: list[Trial], n_trials: int | None) -> str:
        title = f"trial {trial.number}{f' of {n_trials}' if n_trials else ''}"
        params = " ".join(f"{path}={written(value)}" for path, value in trial.params.items())
        if trial.error is not None:
            return f"{title} failed with {params}: {trial.error}"
        score, best = (self.metric.written(one.score) for one in (trial, ranked[0]))
        return f"{title}: {self.metric.name} {score} (best {best}) {params}"


def _tested(contest: Contest, attempts: dict[int, Attempt], number: int, fold: int) -> Tested | str:
    """A fold's predictions, or else why there are none."""
    try:
        tested = contest.tested(attempts[number], fold)
    except Exception as error:  # a search reaches settings that no component's author has tried
        return f"{type(error).__name__}: {error}"
    return str(tested) if isinstance(tested, SpanfuseError) else tested
