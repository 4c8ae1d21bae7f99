"""How an evaluation was made, for the files that keep its figures."""

import hashlib
import json
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.forms import Objects
from spanfuse.data.pairwise import Pairwise, fingerprint
from spanfuse.data.views import Views
from spanfuse.evaluation.comparer import Comparer
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.models import Contender
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.registry import installed
from spanfuse.specs.writing import written

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "torch")


def method(comparer: Comparer, model: Contender, data_name: str | None) -> dict[str, Any]:
    plugins = {entry.plugin.name: entry.plugin.version for entry in installed().entries.values()}
    return {
        "data": data_name,
        "data_sha256": digest(comparer.data),
        "cv": comparer.folds[-1].number,
        "folds": kind_of(comparer.data),
        **({"horizon": comparer.window.horizon} if comparer.window else {}),
        **({} if comparer.positive is None else {"positive": str(comparer.positive)}),
        "seeds": list(dict.fromkeys(fold.seed for fold in comparer.folds)),
        **{key: value for key, value in getattr(model, "arguments", {}).items() if value is not None},
        "versions": {
            **plugins,
            "python": platform.python_version(),
            **{one: version(one) for one in _LIBRARIES},
        },
    }


def flat(record: dict[str, Any], run: Contender) -> dict[str, Any]:
    fixed = [f"{path}={written(value)}" for path, value in run.overrides.items() if path not in run.varied]
    return {
        "spec": run.name,
        **{path: written(value) for path, value in run.varied.items()},
        **{key: record[key] for key in ("metric", "mean", "std", "scores", "fit_seconds")},
        **dict(zip(("low", "high"), record["interval"], strict=True)),
        "baseline": record["baseline"]["mean"],
        **{
            key: written(record[key])
            for key in ("differences", "recall", "by_view", "p_value")
            if key in record
        },
        "set": "; ".join(fixed),
        "pooled": record["pooled"],
    }


def digest(data: Dataset) -> str:
    """Of the values as they were read, so that saving the file another way does not change it."""
    columns = [
        None if one is None else np.asarray(one).tolist()
        for one in (data.y, data.times, data.group_codes, data.is_test)
    ]
    columns += [[one] for one in (data.order, data.horizon) if one is not None]
    columns += [["positive", data.positive]] * (data.positive is not None)
    cohort = [] if data.cohort is None else [_contents(data.cohort)]
    return hashlib.sha256(
        json.dumps([_contents(data.views), *columns, *cohort], default=str).encode()
    ).hexdigest()


def _contents(views: Views) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, view in views.items():
        if isinstance(view, Pairwise):
            found[name] = [view.form, view.matrix.fingerprint, view.positions.tolist()]
        elif isinstance(view, Objects):
            found[name] = [view.form, [getattr(item, "tolist", item.__str__)() for item in view.items]]
        elif hasattr(table := views[name].data, "indptr"):
            found[name] = [
                view.form,
                *(fingerprint(one[None]) for one in (table.data, table.indices, table.indptr)),
            ]
        else:
            frame = pd.DataFrame(table)
            texts = frame.select_dtypes(exclude="number").to_csv(
                index=False, header=False, lineterminator="\n"
            )
            numbers = frame.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
            found[name] = [view.form, fingerprint(numbers.reshape(1, -1)), texts]
    return found
