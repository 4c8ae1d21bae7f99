"""The tasks, by name."""

from spanfuse.errors import DataError, choices
from spanfuse.tasks.base import Task
from spanfuse.tasks.classification import CLASSIFICATION
from spanfuse.tasks.regression import REGRESSION
from spanfuse.tasks.survival import SURVIVAL

__all__ = ["CLASSIFICATION", "REGRESSION", "SURVIVAL", "TASKS", "task_named"]

TASKS: dict[str, Task] = {task: task for task in (CLASSIFICATION, REGRESSION, SURVIVAL)}


def task_named(name: str) -> Task:
    """Return the task of this name, or refuse and list the names."""
    if name not in TASKS:
        raise DataError(f"There is no task {name!r}. {choices(name, TASKS)}")
    return TASKS[name]
