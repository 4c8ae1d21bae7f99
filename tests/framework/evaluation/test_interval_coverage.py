"""How often each kind of 95% interval holds the truth, in seeded simulations of least squares."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from spanfuse.data.survival_records import records
from spanfuse.evaluation import folds
from spanfuse.evaluation.intervals import Scoring
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.metrics.assessor import Predictions
from spanfuse.tasks.registry import task_named

# The rows, the rows of a group, and the folds. 1 is a fixed split, whose last third is tested.
DESIGNS = {
    "folds": (100, 1, 5),
    "repeated folds": (100, 1, 5),
    "small folds": (30, 1, 5),
    "folds in time": (120, 1, 5),
    "folds of groups": (200, 4, 5),
    "repeated folds of few groups": (80, 10, 4),
    "leave one out": (30, 1, 30),
    "leave one group out": (60, 10, 6),
    "fixed split": (90, 1, 1),
    "fixed split of groups": (150, 10, 1),
    "fixed split of three groups": (90, 10, 1),
}
METRICS = {
    "classification": ["accuracy", "balanced_accuracy", "f1_macro", "mcc", "roc_auc", "log_loss"],
    "regression": ["r2", "rmse", "mae"],
    "survival": ["harrell_c"],
}
COLUMNS = [0, 1], [0, 2]


def drawn(rng, n_rows, group_size, task):
    """The rows of a group are nearly copies, in their features and their noise."""
    groups = np.arange(n_rows) // group_size
    values = 0.95 * rng.normal(size=(groups.max() + 1, 4))[groups] + 0.3 * rng.normal(size=(n_rows, 4))
    y = values @ [1, 0.6, 0.3, 1]
    if task == "survival":
        return values[:, :3], records(np.exp(-y).clip(max=2), np.exp(-y) < 2), groups
    return values[:, :3], y if task == "regression" else (y > 0.4).astype(int), groups


def fitted(X, y, columns, metric, task):
    def design(rows):
        return np.column_stack([rows[:, columns], np.ones(len(rows))])

    y = -np.log(y["time"]) if task == "survival" else y
    weights = np.linalg.solve(design(X).T @ design(X) + np.eye(3), design(X).T @ y)

    def outputs(rows):
        values = design(rows) @ weights
        if metric.needs_probabilities:
            return expit(np.outer(values - 0.5, [-4, 4]))
        return values if task != "classification" else (values > 0.5).astype(int)

    return outputs


def folds_for(design, y, groups, task):
    n_rows, group_size, n_folds = DESIGNS[design]
    every = np.arange(n_rows)
    data = Dataset(
        *(None, y, task_named(task), every, "row"),
        times=every if "time" in design else None,
        groups=groups if group_size > 1 else None,
        is_test=every >= 2 * n_rows // 3 if n_folds == 1 else None,
    )
    return folds.folds_of(data, max(n_folds, 2), [0, 1, 2] if "repeated" in design else [0]), data.groups


@cache
def population(task):
    return drawn(np.random.default_rng(1), 1500, 1, task)[:2]


def coverage(design, name, n_runs):
    """Of a model's score, and of its difference from another's.

    The truth is the mean score of the folds' own models on many new rows.
    """
    task = next(task for task, names in METRICS.items() if name in names)
    new, answers = population(task)
    (metric,) = metrics_for([name], Dataset.of(new, answers, task=task))
    rng, held = np.random.default_rng(0), []
    while len(held) < n_runs:
        X, y, groups = drawn(rng, *DESIGNS[design][:2], task)
        if task == "classification" and min(np.bincount(y[2 * len(y) // 3 :], minlength=2)) < 5:
            continue
        if task == "survival" and y["event"][2 * len(y) // 3 :].sum() < 5:
            continue
        splits, groups = folds_for(design, y, groups, task)
        scoring, scores, truths = Scoring(metric, y, splits, groups), [], []
        for columns in COLUMNS:
            models = [fitted(X[one.training], y[one.training], columns, metric, task) for one in splits]
            scores.append(
                scoring.score(
                    [
                        Predictions(*[model(X[one.test])] * 2)
                        for model, one in zip(models, splits, strict=True)
                    ]
                )
            )
            truths.append(np.mean([metric.score(answers, model(new)) for model in models[:5]]))
        found = scores[0].estimate, scores[0].less(scores[1])
        held.append(
            [
                one.low <= truth <= one.high
                for one, truth in zip(found, (truths[0], truths[0] - truths[1]), strict=True)
            ]
        )
    return np.mean(held, axis=0)


@pytest.mark.sweep
@pytest.mark.parametrize("design", DESIGNS)
def test_the_intervals_of_accuracy_hold_the_truth(design):
    assert coverage(design, "accuracy", 100).min() >= 0.88


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for names in METRICS.values() for name in names])
@pytest.mark.parametrize("design", DESIGNS)
def test_every_interval_holds_the_truth(design, name):
    assert coverage(design, name, 150).min() >= 0.88
