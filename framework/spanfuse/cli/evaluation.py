"""Cross-validate several specs, or variants of them, on the same folds."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from spanfuse.arrays import Ints
from spanfuse.cli.datasets import Dataset
from spanfuse.cli.runs import Run
from spanfuse.errors import DataError
from spanfuse.progress import ShownProgress
from spanfuse.splits import time_blocks


@dataclass(frozen=True)
class Result:
    spec: str
    metric: str
    mean: float
    std: float
    scores: list[float]
    """By seed, and within each by fold."""
    fit_seconds: float
    """The median over the folds, which leaves out the first fit's loading of compiled code."""
    vary: dict[str, Any]


def parse_seeds(text: str | None, first: int) -> list[int]:
    """One number is how many seeds to count up from `first`. Several are the seeds themselves."""
    parts = [part.strip() for part in ("1" if text is None else text).split(",")]
    numbers = [int(part) for part in parts if part.isdecimal()]
    if len(numbers) == len(parts) == 1 and 0 < numbers[0] <= min(10_000, 2**32 - first):
        return list(range(first, first + numbers[0]))
    if len(set(numbers)) == len(parts) > 1 and max(numbers) < 2**32:
        return numbers
    raise DataError(f"--seeds takes a count from 1 to 10,000, or different seeds as in 0,1,2; got {text!r}.")


def cross_validate(runs: list[Run], data: Dataset, n_folds: int, seeds: list[int]) -> list[Result]:
    """Each seed seeds the models and, unless the rows have times, shuffles the folds anew."""
    for run in runs:
        run.built.check_task(data.task)
        run.built.check_views(data.X.forms)
    splits = (
        _shuffled(data, n_folds, seeds) if data.times is None else _chronological(data.times, n_folds, seeds)
    )
    progress, results = ShownProgress(), []
    for run in runs:
        scores, seconds = [], []
        with progress.task(run.title, len(splits)) as advance:
            for seed, training, test in splits:
                # Calibration changes neither metric.
                estimator = run.estimator(data.task, seed, progress, calibrate=False)
                started = time.perf_counter()
                estimator.fit(
                    data.X[training],
                    data.y[training],
                    times=None if data.times is None else data.times[training],
                )
                seconds.append(time.perf_counter() - started)
                scores.append(float(estimator.score(data.X[test], data.y[test])))
                advance()
        mean, std, median = float(np.mean(scores)), float(np.std(scores)), float(np.median(seconds))
        results.append(
            Result(
                run.spec,
                "r2" if data.task == "regression" else "accuracy",
                mean,
                std,
                scores,
                median,
                run.varied,
            )
        )
    return results


def _shuffled(data: Dataset, n_folds: int, seeds: list[int]) -> list[tuple[int, Ints, Ints]]:
    classifies = data.task == "classification"
    most = np.unique(data.y, return_counts=True)[1].max() if classifies else len(data.y) // 2
    if n_folds > most:
        rows = (
            f"the largest class has {most} rows"
            if classifies
            else f"R2 needs two of the {len(data.y)} rows in each"
        )
        raise DataError(f"{n_folds} folds are too many: {rows}. Lower --cv.")
    splitter = StratifiedKFold if classifies else KFold
    return [
        (seed, training, test)
        for seed in seeds
        for training, test in splitter(n_folds, shuffle=True, random_state=seed).split(data.y, data.y)
    ]


def _chronological(times: Ints, n_folds: int, seeds: list[int]) -> list[tuple[int, Ints, Ints]]:
    """Each block of time but the first is tested on, after training on all those before it."""
    block = time_blocks(times, n_folds + 1)
    if np.bincount(block, minlength=n_folds + 1).min() < 2:
        raise DataError(
            f"{n_folds} folds are too many: {len(times)} rows at {times.max() + 1} different times do not "
            f"make {n_folds + 1} blocks of like size and at least two rows. Lower --cv."
        )
    return [
        (seed, np.flatnonzero(block < at), np.flatnonzero(block == at))
        for seed in seeds
        for at in range(1, n_folds + 1)
    ]
