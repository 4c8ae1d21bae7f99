"""Run trials until there are enough, and keep each as soon as it is finished."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from spanfuse.core.grids import Point
from spanfuse.core.notes import note
from spanfuse.errors import SpanfuseError, counted
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.models import Run
from spanfuse.specs.space import Space
from spanfuse.specs.writing import written
from spanfuse.tasks.metrics.assessor import Predictions
from spanfuse.tasks.metrics.metric import Metric
from spanfuse.tuning.study import Trial, TrialLog

# Fixed, so that the trials depend neither on the workers nor on where a search was interrupted.
_BATCH = 5


@dataclass(frozen=True)
class Searcher:
    run: Run
    space: Space
    comparer: Comparison
    """Of the rows that the search may see."""
    seed: int

    @property
    def metric(self) -> Metric:
        return self.comparer.metrics[0]

    def attempt(self, point: Point, title: str) -> Run:
        return replace(self.run, built=self.space.spec_at(point), name=title, varied={})

    def fill(
        self, study: TrialLog, path: Path | None, n_trials: int | None, time_limit: float | None
    ) -> None:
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

    def _trials(self, study: TrialLog, n_trials: int | None) -> Generator[Trial, None, None]:
        """Those that the study lacks. Each must be added to it before the next is asked for."""
        # Here, so that `tune` can be imported without its extra.
        from spanfuse.tuning.proposals import proposed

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
        attempts = {}
        for number, point in batch.items():
            try:
                attempts[number] = self.attempt(point, self.run.title)
            except SpanfuseError as error:
                yield Trial(number=number, params=point, scores=[], error=str(error))
        with closing(self.comparer.predict(list(attempts.values()))) as finished:
            for position, results in finished:
                number = list(attempts)[position]
                yield self._trial(number, batch[number], results)

    def _trial(self, number: int, point: Point, results: list[Predictions] | SpanfuseError) -> Trial:
        if isinstance(results, SpanfuseError):
            return Trial(number=number, params=point, scores=[], error=str(results))
        scores = self.comparer.scorings[self.metric.name].values(results)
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
