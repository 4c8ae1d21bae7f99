"""A spec that is tuned inside each fold, on that fold's training rows alone."""

import math
from dataclasses import dataclass, field
from typing import Any

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import note, unheard
from spanfuse.core.progress import Progress
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.folds import folds_of
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.models import Run
from spanfuse.inputs.dataset import Dataset
from spanfuse.specs.space import Space
from spanfuse.specs.writing import written
from spanfuse.tuning.code import code_digest
from spanfuse.tuning.rows import take_rows
from spanfuse.tuning.search import Searcher
from spanfuse.tuning.store import TrialStore

_INNER_FOLDS = 3


@dataclass(frozen=True)
class SearchedRun(Run):
    """Searches its space before each fit."""

    searched: Space = field(kw_only=True)
    trials: int = field(kw_only=True)
    metric: Any = field(kw_only=True)
    """What the search aims at, as `evaluate` takes it."""

    @classmethod
    def if_declared(cls, run: Run, data: Dataset, trials: int, metric: Any) -> Run:
        """Return the run as it is, unless its spec has a `search` that leaves something to try."""
        space = Space.of(run.source, run.overrides).for_views(data.views.forms)
        if not (trials and space.is_declared and space.dimensions):
            return run
        return cls(**vars(run), searched=space, trials=trials, metric=metric)

    def search_setup(self) -> dict[str, Any]:
        """Describe all that the search depends on besides the spec."""
        return {"space": self.searched.written(), "trials": self.trials, "metric": code_digest(self.metric)}

    def fit(self, data: Dataset, rows: Ints, seed: int, progress: Progress, calibrate: bool) -> Any:
        seen = take_rows(data, rows)
        run = Run(**{name: getattr(self, name) for name in Run.__dataclass_fields__})
        folds, metrics = folds_of(seen, _INNER_FOLDS, [seed]), metrics_for(self.metric, seen)
        inner = Comparison(seen, folds, metrics, progress, survives_any_error=True)
        searcher = Searcher(run, self.searched, inner, TrialStore(setup={}))
        with unheard(), reusing(seen.views.shape, FIT_COPIES * len(folds)):
            searcher.fill(self.trials, math.inf)
        chosen = ", ".join(f"{path}={written(value)}" for path, value in searcher.best.params.items())
        note(f"on {len(rows)} rows under the seed {seed}, {self.title} chose {chosen or 'its own settings'}")
        return searcher.model_at(searcher.best.params, self.title).fit(data, rows, seed, progress, calibrate)
