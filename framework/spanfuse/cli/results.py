"""An evaluation as a table, as JSON, and as a file that records how it was made."""

import csv
import hashlib
import io
import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.cli.datasets import Dataset
from spanfuse.cli.evaluation import Result
from spanfuse.cli.output import as_text
from spanfuse.cli.runs import Run, written
from spanfuse.data.pairwise import Pairwise, fingerprint
from spanfuse.data.tables import as_floats
from spanfuse.files.atomic import write_atomically
from spanfuse.registry import installed

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "torch")


def as_json(results: list[Result]) -> str:
    return json.dumps([_record(result) for result in results], indent=2)


def as_table(results: list[Result]) -> str:
    names = [["spec", *results[0].vary], *([row.spec, *map(written, row.vary.values())] for row in results)]
    widths = [max(map(len, column)) for column in zip(*names, strict=True)]
    figures = [
        f"{results[0].metric:>8}  {'std':>6}  {'fit seconds':>11}",
        *(f"{row.mean:8.3f}  {row.std:6.3f}  {row.fit_seconds:11.3f}" for row in results),
    ]
    return "\n".join(
        "  ".join([*map(str.ljust, cells, widths), end]) for cells, end in zip(names, figures, strict=True)
    )


def save(
    output: Path,
    results: list[Result],
    runs: list[Run],
    name: str,
    data: Dataset,
    n_folds: int,
    seeds: list[int],
) -> None:
    """As JSON if the name ends so, and otherwise as CSV with the record repeated on every row."""
    plugins = {entry.plugin.name: entry.plugin.version for entry in installed().entries.values()}
    versions = {
        **plugins,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }
    method = {
        "data": name,
        "data_sha256": _digest(data),
        "cv": n_folds,
        "folds": "shuffled" if data.times is None else "chronological",
        "seeds": seeds,
        "backend": runs[0].backend,
    }
    if output.suffix.lower() == ".json":
        rows = [
            _record(row) | {"settings": run.built.settings()} for row, run in zip(results, runs, strict=True)
        ]
        text = json.dumps({**method, "versions": versions, "results": rows}, indent=2) + "\n"
    else:
        method["versions"] = "; ".join(f"{name} {number}" for name, number in versions.items())
        text = _as_csv([_flat(row, run) | method for row, run in zip(results, runs, strict=True)])
    write_atomically(output, text.encode())


def _record(result: Result) -> dict[str, Any]:
    return {key: value for key, value in asdict(result).items() if key != "vary" or value}


def _flat(result: Result, run: Run) -> dict[str, Any]:
    figures = {key: value for key, value in asdict(result).items() if key not in ("spec", "vary")}
    fixed = [f"{path}={written(value)}" for path, value in run.overrides.items() if path not in run.varied]
    varied = {path: written(value) for path, value in result.vary.items()}
    return {"spec": result.spec, **varied, **figures, "set": "; ".join(fixed)}


def _as_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [map(as_text, cells) for cells in (rows[0], *map(dict.values, rows))]
    )
    return text.getvalue()


def _digest(data: Dataset) -> str:
    """Of the values as they were read, so that saving the file another way does not change it."""
    views = {
        name: [
            view.form,
            view.matrix.fingerprint
            if isinstance(view, Pairwise)
            else fingerprint(as_floats(data.X[name].data, name)),
        ]
        for name, view in data.X.items()
    }
    columns = [np.asarray(column).tolist() for column in (data.y, data.times) if column is not None]
    return hashlib.sha256(json.dumps([views, *columns]).encode()).hexdigest()
