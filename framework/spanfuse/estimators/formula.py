"""A point score, written out for a person or a spreadsheet."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.point_score import PointScore, ScoredColumn, round_knots
from spanfuse.core.arrays import Floats
from spanfuse.core.text import aligned, as_html
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.gaps import BELOW_DETECTION, ZERO
from spanfuse.errors import SpecError
from spanfuse.estimators.linear_parts import by_output
from spanfuse.estimators.model import Model
from spanfuse.tasks.hazard import Hazard

_READING = (
    "Add up each column's points, and the constant. Between two listed values, interpolate the points on a "
    "straight line. Beyond the first or the last, take its points."
)
_CATEGORIES = 'A row such as "sex = male" has the value 1 if that holds, and otherwise 0.'


@dataclass(frozen=True, repr=False)
class Formula:
    """All that it takes to compute a signature's predictions by hand. It prints as tables.

    Attributes
    ----------
    instructions : str
        How the points become a prediction.
    baseline : DataFrame or None
        In survival, the `cumulative_hazard` and the `survival` of a score of 0, by `stratum` and `time`.
    """

    _points: pd.DataFrame
    instructions: str
    baseline: pd.DataFrame | None = None

    def to_frame(self) -> pd.DataFrame:
        """A row for each column and `output`, such as a class.

        `value_1`, `value_2`, ... are worth `points_1`, `points_2`, ..., and no value is worth `missing`. The
        `constant` is added once. `frequency` is the share of random halves of the training rows that select
        the column, and `near_copies` names those whose ranks correlate with its by 0.9 or more.

        In survival, every row also has what turns the sum into a curve: the `lowest_risk` and `highest_risk`
        that it is limited to, and at `time_1`, `time_2`, ... the baseline's `cumulative_hazard_1`, ... and
        `survival_1`, .... With strata, these two end in the stratum's name, as in `survival_1 (north)`.
        """
        return self._points.copy()

    def __repr__(self) -> str:
        return "\n\n".join([self.instructions, *(aligned(one, len(one[0])) for one in self._tables())])

    def _repr_html_(self) -> str:
        return "\n".join([f"<p>{escape(self.instructions)}</p>", *map(as_html, self._tables())])

    def _tables(self) -> list[list[list[str]]]:
        tables = []
        for output, own in self._points.groupby("output", sort=False):
            rows = [["view", "column", "selected", "if missing", f"value: points for {output}"]]
            for _, one in own.iterrows():
                pairs = one.filter(regex=r"^(value|points)_").dropna().to_numpy().reshape(-1, 2)
                line = ", ".join(f"{value:z.15g}: {points:z.5g}" for value, points in pairs)
                rows.append(
                    [one["view"], str(one["column"]), f"{one.frequency:.0%}", f"{one.missing:z.5g}", line]
                )
            tables.append([*rows, ["", "(constant)", "", "", f"{own['constant'].iloc[0]:z.8g}"]])
        copied = self._points.query("near_copies != ''").drop_duplicates(["view", "column"])
        if len(copied):
            tables.append(
                [
                    ["column", "near copies"],
                    *copied[["column", "near_copies"]].astype(str).to_numpy().tolist(),
                ]
            )
        if self.baseline is not None:
            figures = [[name, *(f"{one:.6g}" for one in own)] for name, *own in self.baseline.to_numpy()]
            tables.append([["stratum", "time", "cumulative hazard", "survival"], *figures])
        return tables


def write_formula(model: Model) -> Formula:
    """Return the formula of a model that is a point score of the user's own columns."""
    fitted, score = model.fitted, model.fitted.scorer
    if not (model.schema.is_narrowed and isinstance(score, PointScore)) or fitted.code:
        raise SpecError(
            "Only the spec `signature` has a formula: without encoders or a codebook, and for one label, one "
            "kind of event or quantities without gaps. A linear model has `coefficients`."
        )
    both, outputs = by_output(model, fitted, np.vstack([score.weights, score.bias + fitted.raw_offsets()]))
    *weights, constants = both / (fitted.temperature / model.risk_scale)
    hazard = fitted.calibration.hazard
    if outputs == ["coefficient"]:
        outputs = ["the risk" if hazard else (*model.study.targets, "the prediction")[0]]
    rows = [
        {"output": output, "constant": constants[at]} | _describe(one, model.schema.tables[one.view], own[at])
        for at, output in enumerate(outputs)
        for one, own in zip(score.columns, weights, strict=True)
    ]
    frame, baseline = pd.DataFrame(rows), None
    frame = frame[list(dict.fromkeys(["view", "column", *frame]))]
    if hazard:
        baseline = _tabulate_baseline(hazard, model.study.strata)
        frame = frame.join(pd.DataFrame(_flatten_baseline(baseline, hazard.reach), frame.index))
    return Formula(frame, " ".join(_instruct(model, outputs)), baseline)


def _describe(column: ScoredColumn, known: TableColumns, weight: float) -> dict[str, Any]:
    source, name = known.sources()[column.position], known.column_names()[column.position]
    factor, shift = (1, 0) if known.conversion is None else known.conversion[:, source]
    usual = str(name).endswith(" = (gap)") if column.usual is None else column.usual
    if column.usual is not None and known.gap_meaning in (ZERO, BELOW_DETECTION):
        usual = 0.0 if known.floors is None else known.floors[source]
    row = {"view": column.view, "column": name, "frequency": column.frequency}
    row |= {"near_copies": ", ".join(column.copies)}
    row |= {"missing": weight * round(float(np.interp(usual, column.knots, column.levels)), 12) + 0.0}
    knots = column.knots if known.conversion is None else round_knots((column.knots - shift) / factor, 5)
    for at, (knot, level) in enumerate(zip(knots, column.levels, strict=True), 1):
        row |= {f"value_{at}": knot, f"points_{at}": weight * level}
    return row


def _instruct(model: Model, outputs: list[Any]) -> list[str]:
    tables, hazard = model.schema.tables, model.fitted.calibration.hazard
    found = [_READING, *[_CATEGORIES] * any(known.categories for known in tables.values())]
    found += [
        f"In the view {name}, missing means {known.gap_meaning}. A row that lacks the whole view gets no "
        "points for its numbers."
        for name, known in tables.items()
        if known.gap_meaning in (ZERO, BELOW_DETECTION)
    ]
    if hazard:
        between = "take the earlier hazard" if hazard.is_stepwise else "interpolate the hazard"
        return [
            *found,
            f"The sum is the risk, a log hazard ratio. Limit it to between {hazard.reach[0]:.5g} and "
            f"{hazard.reach[1]:.5g}. The chance of no event by a time is then exp(-cumulative hazard * "
            f"exp(risk)). Between two listed times, {between}.",
        ]
    if model.classes is None:
        return [*found, "The sum is the prediction."]
    if len(outputs) > 1:
        return [
            *found,
            "A class's probability is exp(its sum), divided by the total of those of all classes.",
        ]
    found.append(f"The probability of {outputs[0]} is 1 / (1 + exp(-sum)).")
    return [*found, f"It is predicted from {model.threshold:.5g} up."] if model.threshold else found


def _tabulate_baseline(hazard: Hazard, strata: tuple[str, ...]) -> pd.DataFrame:
    def tabulate(name: str, baseline: Floats) -> pd.DataFrame:
        cumulative = baseline[1:] * np.exp(-hazard.reach[1])
        own = {"stratum": name, "time": hazard.times, "cumulative_hazard": cumulative}
        return pd.DataFrame(own | {"survival": np.exp(-cumulative)})

    return pd.concat(map(tabulate, strata or ["all"], hazard.baselines), ignore_index=True)


def _flatten_baseline(baseline: pd.DataFrame, reach: Floats) -> dict[str, float]:
    """Return the baseline and the limits of the risk as cells of one row, to stand beside the constant."""
    cells, strata = (
        {"lowest_risk": reach[0], "highest_risk": reach[1]},
        baseline.groupby("stratum", sort=False),
    )
    for name, own in strata:
        suffix = f" ({name})" * (len(strata) > 1)
        for at, one in enumerate(own.itertuples(), 1):
            cells[f"time_{at}"] = one.time
            cells[f"cumulative_hazard_{at}{suffix}"] = one.cumulative_hazard
            cells[f"survival_{at}{suffix}"] = one.survival
    return cells
