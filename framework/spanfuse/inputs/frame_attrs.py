"""What the `X` of a `Dataset` carries in its `attrs`, so that `fit(data.X, data.y)` still knows the study."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.intake import as_views
from spanfuse.data.study import Study
from spanfuse.data.survival_records import has_causes
from spanfuse.data.views import Views
from spanfuse.inputs.reading_record import ReadingRecord

_READING, _STUDY = "spanfuse.reading", "spanfuse.study"


def attach(X: Any, y: Any, reading: ReadingRecord, study: Study, by_row: Mapping[str, Any]) -> None:
    """Store the facts that stay true if columns or rows are picked. `by_row` has those of each row."""
    facts = {"order": study.order, "positive": study.positive, "horizon": study.horizon}
    facts |= {"targets": study.targets, "digest": _digest(y)}
    labels = as_views(X).index.astype(str).tolist() if by_row else []
    rows = {name: values[: len(labels)].tolist() for name, values in by_row.items()}
    X.attrs = {
        **getattr(X, "attrs", {}),
        # As texts, since pandas copies attrs deeply in every operation, and writes them to Parquet as JSON.
        _READING: json.dumps(vars(reading) | {"columns": (), "views": {}}),
        _STUDY: json.dumps({"facts": facts, "labels": labels, "rows": rows}, default=str),
    }


def carried(X: Any, y: Any, groups: Any, times: Any) -> tuple[Study, Any, Any]:
    """Return the facts that `X` carries, and its groups and times unless others are given."""
    if not (known := _find_attached(X)):
        return Study(), groups, times
    facts, classes = known["facts"], set(pd.unique(pd.DataFrame(y).to_numpy(object).ravel()))
    # The target may be another one than that which was read.
    study = Study(
        order=tuple(facts["order"]) if facts["order"] and classes <= set(facts["order"]) else None,
        targets=tuple(facts["targets"]) if facts.get("digest") and facts["digest"] == _digest(y) else (),
        positive=facts["positive"]
        if (len(classes) == 2 or has_causes(y)) and facts["positive"] in classes
        else None,
        horizon=facts["horizon"],
    )
    if groups is not None or times is not None:
        return study, groups, times
    rows = _match_rows(X, known)
    return study, rows.get("groups"), rows.get("times")


def carried_sites(X: Any) -> Any:
    """Return the rows' sites, if `X` carries them."""
    return _match_rows(X, _find_attached(X)).get("sites")


def _find_attached(X: Any) -> Any:
    # Views may have been made of a frame's columns.
    holders = [X, *(getattr(view, "data", None) for _, view in (X.items() if isinstance(X, Views) else ()))]
    return json.loads(next(filter(None, (getattr(one, "attrs", {}).get(_STUDY) for one in holders)), "{}"))


def _match_rows(X: Any, known: Any) -> Any:
    """Return by name what is known of each row that `X` has now."""
    if not known.get("rows"):
        return {}
    rows, labels = pd.DataFrame(known["rows"], known["labels"]), as_views(X).index.astype(str)
    if labels.equals(rows.index):
        return rows
    is_told_by_label = (rows.groupby(level=0).nunique() == 1).all()
    return rows.loc[~rows.index.duplicated(), is_told_by_label].reindex(labels).dropna(axis=1)


def _digest(y: Any) -> int | None:
    """Return a checksum of several targets. Their names must not be given to any other columns."""
    is_matrix = isinstance(y, np.ndarray) and y.ndim == 2
    return zlib.crc32(y.tobytes()) if is_matrix else None


def carried_reading(X: Any) -> ReadingRecord:
    """Return how `X` was read, if it comes from a `Dataset`."""
    return ReadingRecord(**json.loads(getattr(X, "attrs", {}).get(_READING, "{}")))
