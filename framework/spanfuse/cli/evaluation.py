"""Cross-validate several specs on the same folds."""

import json
import time
from dataclasses import asdict, dataclass

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from spanfuse.cli.datasets import Dataset
from spanfuse.cli.runs import Run
from spanfuse.errors import DataError
from spanfuse.progress import ShownProgress


@dataclass(frozen=True)
class Result:
    spec: str
    metric: str
    mean: float
    std: float
    scores: list[float]
    fit_seconds: float
    """The median over the folds, which leaves out the first fit's loading of compiled code."""


def cross_validate(runs: list[Run], data: Dataset, n_folds: int, seed: int) -> list[Result]:
    for run in runs:
        run.built.check_task(data.task)
        run.built.check_views(data.X.forms)
    classifies = data.task == "classification"
    most = np.unique(data.y, return_counts=True)[1].max() if classifies else len(data.y) // 2
    if n_folds > most:
        rows = (
            f"the largest class has {most} rows"
            if classifies
            else f"R2 needs two of the {len(data.y)} rows in each"
        )
        raise DataError(f"{n_folds} folds are too many: {rows}. Lower --cv.")
    splitter = (StratifiedKFold if classifies else KFold)(n_folds, shuffle=True, random_state=seed)
    splits, progress, results = list(splitter.split(data.y, data.y)), ShownProgress(), []
    for run in runs:
        scores, seconds = [], []
        with progress.task(run.spec, n_folds) as advance:
            for training, test in splits:
                # Calibration changes neither metric.
                estimator = run.estimator(data.task, progress, calibrate=False)
                started = time.perf_counter()
                estimator.fit(data.X[training], data.y[training])
                seconds.append(time.perf_counter() - started)
                scores.append(float(estimator.score(data.X[test], data.y[test])))
                advance()
        metric = "accuracy" if classifies else "r2"
        results.append(
            Result(
                run.spec,
                metric,
                float(np.mean(scores)),
                float(np.std(scores)),
                scores,
                float(np.median(seconds)),
            )
        )
    return results


def as_json(results: list[Result]) -> str:
    return json.dumps([asdict(result) for result in results], indent=2)


def as_table(results: list[Result]) -> str:
    width = max(len("spec"), *(len(result.spec) for result in results))
    header = f"{'spec':<{width}}  {results[0].metric:>8}  {'std':>6}  {'fit seconds':>11}"
    rows = [
        f"{row.spec:<{width}}  {row.mean:8.3f}  {row.std:6.3f}  {row.fit_seconds:11.3f}" for row in results
    ]
    return "\n".join([header, *rows])
