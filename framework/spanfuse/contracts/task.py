"""What is being learned. Code that differs by task asks this object, and tests for no missing labels."""

from typing import Any, ClassVar

import numpy as np

from spanfuse.core.arrays import Ints
from spanfuse.errors import DataError, choices


class Task(str):
    """A task's name, with what splits, scores and searches need to know of it."""

    has_classes: ClassVar[bool]
    has_events: ClassVar[bool] = False
    default_metric: ClassVar[str]
    baseline: ClassVar[str]
    """The name of the prediction that ignores the features."""
    one_fold_from: ClassVar[int]
    """From this many rows, one fold tells a fit's settings apart."""

    def strata(self, y: Any) -> Ints:
        """A number for each row. Folds share out the rows of each number evenly."""
        return np.unique(y, return_inverse=True)[1] if self.has_classes else np.zeros(len(y), np.intp)


class Classification(Task):
    has_classes, default_metric, baseline, one_fold_from = True, "accuracy", "majority", 9000


class Regression(Task):
    has_classes, default_metric, baseline, one_fold_from = False, "r2", "mean", 900


class TimeToEvent(Task):
    has_classes, default_metric, baseline, one_fold_from = False, "harrell_c", "Kaplan-Meier", 9000
    has_events = True

    def strata(self, y: Any) -> Ints:
        return np.asarray(y["event"], np.intp)


CLASSIFICATION, REGRESSION = Classification("classification"), Regression("regression")
SURVIVAL = TimeToEvent("survival")
TASKS: dict[str, Task] = {task: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL)}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise DataError(f"There is no task {name!r}. {choices(name, TASKS)}")
    return TASKS[name]
