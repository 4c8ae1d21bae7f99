"""Chronological splits on the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from samples import wave
from spanfuse import Regressor

ROWS, HEIGHTS = wave(60)
SERIES = pd.DataFrame(ROWS, columns=["a", "b"]).assign(height=HEIGHTS)
DAYS = pd.date_range("2019-12-20", periods=60)


@pytest.mark.parametrize("times", [None, np.arange(60) * 1.5, DAYS, DAYS.strftime("%Y-%m-%dT%H:%MZ")])
def test_the_folds_are_those_of_time_series_split(run, times):
    frame = SERIES if times is None else SERIES.assign(day=times).sample(frac=1, random_state=0)
    frame.to_csv("series.csv", index=False)
    (result,) = json.loads(
        run(f"evaluate svc series.csv --cv 3 --json {'--in-order' if times is None else '--time day'}").out
    )
    expected = cross_val_score(Regressor("svc"), ROWS, HEIGHTS, cv=TimeSeriesSplit(3))
    np.testing.assert_allclose(result["scores"], expected, atol=1e-2)


def test_the_time_column_is_no_feature(run):
    SERIES.assign(day=DAYS).to_csv("series.csv", index=False)
    SERIES.to_csv("new.csv", index=False)
    run("fit svc series.csv --time day -o m")
    assert len(run("predict m new.csv").out.splitlines()) == 61


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([f"{1 + at % 10}/{1 + at // 10}/2020" for at in range(60)], "", "holds '1/1/2020'"),
        ([*range(59), ""], "", "row 60"),
        (np.arange(60) // 30, "", "2 different times"),
        (DAYS, "--in-order", "--in-order"),
        (DAYS, "--target day", "other than the target"),
    ],
)
def test_unusable_times_are_refused(run, times, options, message):
    SERIES.assign(day=times).to_csv("series.csv", index=False)
    assert message in run(f"evaluate svc series.csv --time day {options}", status=2).err


def test_the_generated_sets_are_bundled(run):
    (result,) = json.loads(run("evaluate svc swiss-roll-angle --cv 2 --json").out)
    assert (result["metric"], result["mean"] > 0.95) == ("r2", True)


@pytest.mark.sweep
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"])
def test_dates_that_show_their_month_order_the_rows_as_iso_dates_do(run, form):
    scores = []
    for days in (DAYS, DAYS.strftime(form)):
        SERIES.assign(day=days).sample(frac=1, random_state=0).to_csv("series.csv", index=False)
        scores.append(json.loads(run("evaluate svc series.csv --time day --json").out)[0]["scores"])
    assert scores[0] == scores[1]
