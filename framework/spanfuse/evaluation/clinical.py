"""The second baseline of a survival study: what the clinical columns alone achieve."""

from functools import partial

from spanfuse.data.views import SomeViews, Views
from spanfuse.errors import DataError, choices, option
from spanfuse.evaluation.comparer import Attempt
from spanfuse.evaluation.models import Run
from spanfuse.inputs.dataset import Dataset

TITLE = "clinical Cox"
# Just enough of a ridge for rare categories and redundant columns.
_COX = {
    "encoders": ["standardize"],
    "head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]},
}


def clinical_baseline(data: Dataset) -> list[Attempt]:
    """Empty unless a table is named, or is called "clinical"."""
    name = data.study.clinical
    tables = [view for view, form in data.views.forms.items() if form == "table"]
    if name is not None and name not in tables:
        raise DataError(f"{option('clinical')}: no table is the view {name!r}. {choices(name, tables)}")
    name = name or next((view for view in tables if view.lower() == "clinical"), None)
    if name is None or not data.task.has_events:
        return []
    return [Attempt(Run.of(_COX, name=TITLE), TITLE, partial(_only, name))]


def _only(name: str, X: Views) -> Views:
    return SomeViews({name: X[name]})
