"""Run trials until there are enough, and keep each as soon as it is finished."""

import time
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from spanfuse.core.grids import Point
from spanfuse.core.notes import note
from spanfuse.errors import SpanfuseError, counted
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.models import Run
from spanfuse.specs.space import Space
from spanfuse.specs.writing import written
from spanfuse.tasks.metrics.metric import Metric
from spanfuse.tuning.store import Trial, TrialStore

# Fixed, so that the trials depend neither on the workers nor on where a search was interrupted.
_BATCH = 5


@dataclass(frozen=True)
class Searcher:
    """Tries points of a spec's space, and keeps the trials in a store."""

    run: Run
    space: Space
    comparison: Comparison
    """It has only the rows that the search may see."""
    store: TrialStore

    @property
    def metric(self) -> Metric:
        return self.comparison.metrics[0]

    @property
    def best(self) -> Trial:
        """The best trial so far. Of equals, the earliest wins."""
        return min(self.store.trials, key=self.loss)

    def loss(self, trial: Trial) -> float:
        """Return a trial's score with the sign that makes lower better. A failure counts as the worst."""
        return np.inf if trial.score is None else trial.score if self.metric.is_loss else -trial.score

    def model_at(self, point: Point, title: str) -> Run:
        """Return the spec at a point of the space, as a model to compare."""
        return replace(self.run, built=self.space.spec_at(point), name=title, varied={})

    def fill(self, n_trials: int | None, time_limit: float) -> None:
        """Run trials until the store has `n_trials`, or their time in all has passed the limit."""
        store, started = self.store, time.perf_counter() - self.store.seconds
        self._announce()
        try:
            with closing(self._missing_trials(n_trials)) as trials:
                while (store.seconds < time_limit or not store.trials) and (trial := next(trials, None)):
                    store.seconds = time.perf_counter() - started
                    store.add(trial)
                    note(self._describe(trial, n_trials))
        except KeyboardInterrupt:
            finished = counted(len(store.trials), "finished trial")
            note(f"Interrupted after {finished}. The same command goes on.")
            raise
        if store.seconds >= time_limit:
            note(f"The time limit ended the search after {counted(len(store.trials), 'trial')}")
        if self.best.score is None:
            cause, times = Counter(trial.error for trial in store.trials).most_common(1)[0]
            kept = f"\nThey are kept in {store.path}. Delete it to try them again." if store.path else ""
            raise SpanfuseError(f"Every trial failed, {times} of the {len(store.trials)} with: {cause}{kept}")

    def _announce(self) -> None:
        folds, data = self.comparison.folds, self.comparison.data
        note(f"The search sees the training rows only, in {len(folds)} {kind_of(data)} folds")
        note(f"In the search, {self.comparison.scorings[self.metric.name].method.partition(';')[0]}")
        for path, values in self.space.written().items():
            note(f"  {path}: {written(values)}")
        if self.store.trials:
            note(f"Resuming {self.store.path}, which has {counted(len(self.store.trials), 'finished trial')}")

    def _missing_trials(self, n_trials: int | None) -> Generator[Trial]:
        """Run the trials that the store lacks. Each must be added to it before the next is asked for."""
        # Here, so that `tune` can be imported without its extra.
        from spanfuse.tuning.proposals import propose_points

        for before in range(0, n_trials, _BATCH) if n_trials else count(0, _BATCH):
            numbers = range(before + 1, min(before + _BATCH, n_trials or before + _BATCH) + 1)
            if not (missing := set(numbers) - {trial.number for trial in self.store.trials}):
                continue
            earlier = [(one.params, self.loss(one)) for one in self.store.trials if one.number <= before]
            batch = propose_points(self.space, earlier, len(numbers), self.comparison.folds[0].seed)
            trials = (Trial(number=at, params=point) for at, point in enumerate(batch, before + 1))
            yield from self._run_trials([trial for trial in trials if trial.number in missing])
            if len(batch) < len(numbers):
                note(f"The space has only {counted(len(self.store.trials), 'point')}, and all are tried")
                return

    def _run_trials(self, trials: list[Trial]) -> Generator[Trial]:
        """Yield each trial as it ends, with its scores or its error. On a cluster they all run at once."""
        valid, scoring = [], self.comparison.scorings[self.metric.name]
        for trial in trials:
            try:
                valid.append((trial, self.model_at(trial.params, self.run.title)))
            except SpanfuseError as error:
                yield trial.model_copy(update={"error": str(error)})
        with closing(self.comparison.predict([model for _, model in valid])) as finished:
            for at, found in finished:
                trial = valid[at][0]
                if isinstance(found, SpanfuseError):
                    trial.error = str(found)
                elif np.isfinite(scores := scoring.values(found)).all():
                    trial.scores = scores.tolist()
                else:
                    trial.error = f"the score is {scores.sum()}."
                yield trial

    def _describe(self, trial: Trial, n_trials: int | None) -> str:
        title = f"trial {trial.number}{f' of {n_trials}' if n_trials else ''}"
        params = " ".join(f"{path}={written(value)}" for path, value in trial.params.items())
        if not trial.scores:
            return f"{title} failed with {params}: {trial.error}"
        score, best = (self.metric.written(one.score) for one in (trial, self.best))
        return f"{title}: {self.metric.name} {score} (best {best}) {params}"
