"""An evaluation in files: its figures with how they were made, and the held-out predictions."""

import hashlib
import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.cli.data.training import Dataset
from spanfuse.cli.evaluating.comparison import Comparison
from spanfuse.cli.evaluating.folds import kind_of
from spanfuse.cli.output import write_csv
from spanfuse.cli.runs import Run, written
from spanfuse.data.forms import Objects
from spanfuse.data.pairwise import Pairwise, fingerprint
from spanfuse.files.atomic import write_atomically
from spanfuse.registry import installed

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "torch")


def save(output: Path, comparison: Comparison, name: str | None) -> None:
    """As JSON if the name ends so, and otherwise as CSV with the record repeated on every row."""
    contest, runs = comparison.contest, [entry.run for entry in comparison.entries]
    plugins = {entry.plugin.name: entry.plugin.version for entry in installed().entries.values()}
    versions = {
        **plugins,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }
    method = {
        "data": name,
        "data_sha256": digest(contest.data),
        "cv": contest.folds[-1].number,
        "folds": kind_of(contest.data),
        "seeds": list(dict.fromkeys(fold.seed for fold in contest.folds)),
        "backend": runs[0].backend,
        **contest.arguments,
    }
    pairs = list(zip(comparison.records(), runs * len(contest.metrics), strict=True))
    if output.suffix.lower() == ".json":
        results = [record | {"settings": run.built.settings()} for record, run in pairs]
        text = json.dumps({**method, "versions": versions, "results": results}, indent=2) + "\n"
        write_atomically(output, text.encode())
    else:
        method["versions"] = "; ".join(f"{name} {number}" for name, number in versions.items())
        rows = [_flat(record, run) | method for record, run in pairs]
        write_csv([list(rows[0]), *(list(row.values()) for row in rows)], output)


def save_predictions(output: Path, comparison: Comparison) -> None:
    """A row for each test row of each fold of each spec."""
    contest, data = comparison.contest, comparison.contest.data
    classes, header = contest.classes, [data.id_name, "spec", "seed", "fold", "truth", "prediction"]
    if classes is not None and contest.needs_probabilities:
        header += [f"probability_{label}" for label in classes]
    rows: list[list[object]] = [[*header]]
    for entry in comparison.entries:
        outcome, own = entry.outcome, {}
        for at, fold in enumerate(contest.folds):
            guesses = outcome.predictions[at] if classes is None else classes[outcome.predictions[at]]
            for place, (row, guess) in enumerate(zip(fold.test.tolist(), guesses.tolist(), strict=True)):
                shares = outcome.probabilities[at][place].tolist() if outcome.probabilities else []
                own[fold.seed, row] = [fold.number, data.y[row], guess, *shares]
        rows += [[data.ids[row], entry.run.title, seed, *own[seed, row]] for seed, row in sorted(own)]
    write_csv(rows, output)


def _flat(record: dict[str, Any], run: Run) -> dict[str, Any]:
    fixed = [f"{path}={written(value)}" for path, value in run.overrides.items() if path not in run.varied]
    return {
        "spec": run.spec,
        **{path: written(value) for path, value in run.varied.items()},
        **{key: record[key] for key in ("metric", "mean", "std", "scores", "fit_seconds")},
        **dict(zip(("low", "high"), record["interval"], strict=True)),
        "baseline": record["baseline"]["mean"],
        **{key: written(record[key]) for key in ("differences", "recall", "by_view") if key in record},
        "set": "; ".join(fixed),
        "pooled": record["pooled"],
    }


def digest(data: Dataset) -> str:
    """Of the values as they were read, so that saving the file another way does not change it."""
    views: dict[str, Any] = {}
    for name, view in data.X.items():
        if isinstance(view, Pairwise):
            views[name] = [view.form, view.matrix.fingerprint, view.positions.tolist()]
        elif isinstance(view, Objects):
            views[name] = [view.form, view.items.tolist()]
        else:
            frame = data.X[name].data
            texts = frame.select_dtypes("category").to_csv(index=False, header=False, lineterminator="\n")
            views[name] = [
                view.form,
                fingerprint(frame.select_dtypes("number").to_numpy().reshape(1, -1)),
                texts,
            ]
    columns = [
        None if one is None else np.asarray(one).tolist()
        for one in (data.y, data.times, data.groups, data.is_test)
    ]
    return hashlib.sha256(json.dumps([views, *columns]).encode()).hexdigest()
