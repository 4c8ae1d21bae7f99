"""Options that are written as text, read as the library's arguments."""

import re
from typing import Any

import pandas as pd

from spanfuse.core.grids import expand_grid
from spanfuse.errors import DataError, SpecError, listed
from spanfuse.evaluation.models import Run
from spanfuse.inputs.dataset import Dataset
from spanfuse.specs.nodes import parse_yaml


def runs_of(
    spec: str, settings: list[str] | None, vary: list[str] | None = None, backend: str = "numpy"
) -> list[Run]:
    """Return a run for each combination of the values given to --vary."""
    overrides, axes = overrides_of(settings), _axes(vary or [])
    if twice := overrides.keys() & axes.keys():
        raise SpecError(f"{min(twice)} is given to both --set and --vary.")
    try:
        return [Run.of(spec, overrides, varied, backend=backend) for varied in expand_grid(axes)]
    except SpecError as error:
        flags = " or ".join(flag for flag, used in (("--set", overrides), ("--vary", axes)) if used)
        origin, _, cause = str(error).partition(":")
        raise SpecError(f"{flags} on {spec}:{cause}") if origin == "overrides" else error from None


def overrides_of(settings: list[str] | None) -> dict[str, Any]:
    overrides = {}
    for setting in settings or ():
        path, _, value = setting.partition("=")
        if not value:
            raise SpecError(f"--set takes PATH=VALUE, as in head.C=10, not {setting!r}.")
        overrides[path.strip()] = parse_yaml(value, f"--set {path}")
    return overrides


def _axes(options: list[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for option in options:
        path, _, text = (part.strip() for part in option.partition("="))
        # As one YAML list, so that commas inside braces do not separate values.
        values = parse_yaml(f"[{text}]", f"--vary {path}")
        if not (path and values and isinstance(values, list)):
            raise SpecError(f"--vary takes PATH=VALUE,VALUE, as in head.C=1,10, not {option!r}.")
        if path in axes:
            raise SpecError(f"{path} is given to --vary twice. List all its values in one.")
        axes[path] = values
    return axes


def repeats_of(text: str) -> Any:
    """Return a count, or a list of seeds."""
    parts = [int(part) if part.strip().isdecimal() else part for part in text.split(",")]
    return parts[0] if len(parts) == 1 and isinstance(parts[0], int) else parts


def class_weight_of(text: str | None, y: Any) -> Any:
    if text is None or text == "balanced":
        return text
    labels = y[pd.notna(y)].astype(int) if y.ndim == 2 else y
    classes = {str(label): label for label in sorted(set(labels.tolist()))}
    weights = dict.fromkeys(classes.values(), 1.0)
    for pair in text.split(","):
        label, _, weight = (part.strip() for part in pair.rpartition("="))
        if label not in classes or not re.fullmatch(r"\d*\.?\d+", weight):
            raise DataError(
                f"--class-weight takes balanced, or LABEL=NUMBER with commas between, not {pair!r}. "
                f"The classes are {listed(classes)}."
            )
        weights[classes[label]] = float(weight)
    return weights


def row_of(text: str | None, rows: Dataset | None) -> int | str | None:
    """Return an id, or else the position of the row with that number from 1. Of a split, test rows count."""
    if not (text and rows and text.isdecimal()) or (rows.own_ids is not None and text in rows.own_ids):
        return text
    positions = range(len(rows.ids)) if rows.is_test is None else rows.is_test.nonzero()[0].tolist()
    if not 1 <= int(text) <= len(positions):
        raise DataError(f"--row takes an id, or a number from 1 to {len(positions)}; not {text!r}.")
    return positions[int(text) - 1]
