"""The leaderboard in a model's report, as rows to show."""

from collections.abc import Mapping
from typing import Any

from spanfuse.specs.writing import written
from spanfuse.tasks.base import Task

CAPTION = (
    "Each member at the best of its grid, on folds of the training rows. The scores are optimistic, since "
    "they chose the settings: `evaluate` gives a fair one."
)


def leaderboard(report: Mapping[str, Any], task: Task) -> list[list[str]]:
    """Tabulate the members that a model compared, under a header. Without any, the table is empty."""
    rows = [
        [
            entry["member"],
            " ".join(f"{path}={written(value)}" for path, value in entry["settings"].items()),
            *(f"{entry[key]:.3f}" for key in ("score", "loss", "weight")),
        ]
        for entry in report.get("leaderboard", ())
    ]
    metric = next(iter(task.assessor.names.values()))
    return rows and [["member", "settings", metric, "loss", "weight"], *rows]
