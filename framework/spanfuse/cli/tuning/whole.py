"""The whole of a tuning, from the data to the winner's file and its score."""

import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spanfuse.cli import note
from spanfuse.cli.data.training import Dataset
from spanfuse.cli.evaluating.folds import folds_of, kind_of, parse_folds
from spanfuse.cli.evaluating.metrics import Metric
from spanfuse.cli.evaluating.records import digest
from spanfuse.cli.evaluating.scoring import Contest
from spanfuse.cli.runs import Run, written
from spanfuse.cli.showing import as_yaml
from spanfuse.cli.tuning.rows import divided
from spanfuse.cli.tuning.search import Searcher
from spanfuse.cli.tuning.study import Study
from spanfuse.cli.tuning.verdict import Verdict
from spanfuse.errors import SpanfuseError, counted, printable
from spanfuse.files.atomic import write_atomically
from spanfuse.progress import Progress
from spanfuse.specs.space import Space

_USUAL_TRIALS = 30


@dataclass(frozen=True)
class Tuning:
    run: Run
    space: Space
    cv: str
    hold_out: float | None
    seed: int
    n_trials: int | None
    time_limit: float | None
    study_file: Path
    output: Path

    def verdict(self, data: Dataset, metric: Metric, arguments: Mapping[str, Any]) -> Verdict:
        """Search, write the winner, and score it."""
        searched, whole = divided(data, self.hold_out, self.seed)
        final = Contest(whole, folds_of(whole, 1, [self.seed]), [metric], arguments)
        folds = folds_of(searched, parse_folds(self.cv, searched), [self.seed])
        searcher = Searcher(
            self.run, self.space, replace(final, data=searched, folds=folds, progress=Progress()), self.seed
        )
        study = Study.opened(self.study_file, self._setup(data, searcher.contest, final))
        # Rows that the metric cannot score show here, and not after the search.
        searcher.contest.baseline()
        baseline = final.baseline()
        note(f"The search sees the training rows only, in {len(folds)} {kind_of(searched)} folds")
        note(f"In the search, {searcher.contest.scorings[metric.name].method.partition(';')[0]}")
        # A plugin that prints must not get among the results.
        with redirect_stdout(sys.stderr):
            self._search(searcher, study)
            best = study.ranked(metric.is_loss)[0]
            title = printable(
                f"# {self.run.spec}, tuned for {metric.name} in {counted(len(study.trials), 'trial')}."
            )
            write_atomically(self.output, f"{title}\n{as_yaml(self.space.spec_at(best.params))}".encode())
            note(f"Saved {self.output}")
            return Verdict.of(searcher, study.trials, best, final, baseline)

    def _search(self, searcher: Searcher, study: Study) -> None:
        for path, values in self.space.written().items():
            note(f"  {path}: {written(values)}")
        if study.trials:
            note(f"Resuming {self.study_file}, which has {counted(len(study.trials), 'finished trial')}")
        n_trials = self.n_trials or (_USUAL_TRIALS if self.time_limit is None else None)
        try:
            searcher.fill(study, self.study_file, n_trials, self.time_limit)
        except KeyboardInterrupt:
            note(
                f"Interrupted after {counted(len(study.trials), 'finished trial')}. The same command goes on."
            )
            raise
        if all(trial.error is not None for trial in study.trials):
            cause, times = Counter(trial.error for trial in study.trials).most_common(1)[0]
            raise SpanfuseError(
                f"Every trial failed, {times} of the {len(study.trials)} with: {cause}\n"
                f"They are kept in {self.study_file}. Delete it to try them again."
            )

    def _setup(self, data: Dataset, search: Contest, final: Contest) -> dict[str, Any]:
        weights, (scoring,) = final.arguments.get("class_weight"), search.scorings.values()
        return {
            "data": {"sha256": digest(data)},
            "spec": self.run.built.settings(),
            "search space": self.space.written(),
            "metric": scoring.metric.name,
            "class weights": list(weights.values()) if isinstance(weights, dict) else weights,
            "folds": len(search.folds),
            **({"pooled scores": True} if scoring.pooled_because else {}),
            "seed": self.seed,
            "held-out rows": len(final.folds[0].test),
        }
