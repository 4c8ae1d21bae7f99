"""The tasks, by name."""

from typing import Any

from spanfuse.errors import DataError, choices
from spanfuse.tasks.base import Task
from spanfuse.tasks.classification import CLASSIFICATION
from spanfuse.tasks.competing_risks import COMPETING_RISKS
from spanfuse.tasks.multilabel import MULTILABEL
from spanfuse.tasks.regression import REGRESSION
from spanfuse.tasks.survival import SURVIVAL
from spanfuse.tasks.unlabelled import CLUSTERING, FACTORING

__all__ = [
    "CLASSIFICATION",
    "CLUSTERING",
    "EVERY_TASK",
    "FACTORING",
    "REGRESSION",
    "SURVIVAL",
    "TASKS",
    "task_for",
    "task_named",
]

TASKS: dict[str, Task] = {
    task: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL, FACTORING, CLUSTERING)
}


_VARIANTS: dict[str, Task] = {task: task for task in (COMPETING_RISKS, MULTILABEL)}
"""The tasks that are learned part by part, each part as one of `TASKS`."""
EVERY_TASK = TASKS | _VARIANTS


def task_named(name: str) -> Task:
    """Return the task of this name, or refuse and list the names."""
    if name not in EVERY_TASK:
        raise DataError(f"There is no task {name!r}. {choices(name, TASKS)}")
    return EVERY_TASK[name]


def task_for(family: Task, y: Any) -> Task:
    """Return the task that learns this `y`: the family itself, or its variant for labels or causes."""
    return next(
        (one for one in _VARIANTS.values() if one.family == family.family and one.recognises(y)),
        family.family,
    )
