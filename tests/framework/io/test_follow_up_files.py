"""Causes, late entry, and follow-ups that are made of dates or of two columns."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from follow_ups import cohort
from spanfuse import Survival, evaluate, load, read
from spanfuse.api import DataError, DataWarning

X, Y = cohort()
COX = {"head": {"use": "convex", "penalties": []}}
DAYS, EVENT = (Y["time"] * 100).round(), Y["cause"] > 0
START = pd.Series(pd.date_range("2001-01-01", periods=len(Y), freq="5D"))
END = START + pd.to_timedelta(DAYS, "D")
DATES = {"start": START, "death": END.where(EVENT), "seen": END - pd.to_timedelta(EVENT * 3, "D")}
TCGA = {"to_death": DAYS.where(EVENT), "to_last": (DAYS - 3 * EVENT).mask(EVENT & (X["a"] > 0))}


@pytest.fixture(autouse=True)
def _files(run):
    X.join(Y).to_csv("t.csv", index=False)
    Path("cox.yaml").write_text(json.dumps(COX))


def follow_up(columns, target=None, form=None, **options):
    X.assign(**{"status": EVENT * 1, **columns}).to_csv("f.csv", index=False, date_format=form, na_rep="NA")
    options = options if "cause" in options else {"event": "status", **options}
    return read("f.csv", target=target or list(columns), **options)


def test_causes_and_entries_are_read_and_are_no_features():
    data = read("t.csv", target="time", cause="cause", entry="entry", positive="2")
    assert (data.task, data.study.causes, data.positive, list(data.X)) == (
        "competing-risks",
        (1, 2),
        2,
        ["a", "b"],
    )
    np.testing.assert_array_equal(pd.DataFrame(data.y)[list(Y)], Y)
    assert Survival(COX).fit(data.X, data.y)._model.study.positive == 2


@pytest.mark.parametrize(("censored", "cause"), [("Alive", "status"), ("lost", "status=relapse,other")])
def test_causes_may_be_words(censored, cause):
    words = np.array([censored, "relapse", "other"])[Y["cause"]]
    data = follow_up({"time": DAYS, "status": words}, "time", cause=cause)
    assert data.y["cause"].tolist() == np.where(EVENT, words, "").tolist()
    assert any(f"{censored!r} is censored ({np.sum(~EVENT)} rows)" in str(note) for note in data.notes)


def test_causes_without_a_censored_row_draw_a_warning():
    with pytest.warns(DataWarning, match="each is a cause"):
        follow_up({"time": DAYS, "status": Y["cause"] + 1}, "time", cause="status")


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d/%m/%Y %H:%M"]
)
@pytest.mark.parametrize("columns", [DATES, {"start": START, "end": END}])
def test_dates_give_days(columns, form):
    data = follow_up(columns, form=form)
    np.testing.assert_array_equal(data.y["time"], DAYS)
    assert list(data.X) == ["a", "b"]
    assert any("the time is the days from 'start' to" in str(note) for note in data.notes)


def test_beside_dates_an_entry_is_a_date():
    entries = (Y["entry"] * 100).round()
    columns = {**DATES, "joined": START + pd.to_timedelta(entries, "D"), "status": Y["cause"]}
    np.testing.assert_array_equal(
        follow_up(columns, list(DATES), cause="status", entry="joined").y["entry"], entries
    )


def test_an_event_without_its_date_draws_a_warning():
    with pytest.warns(DataWarning, match="blank in 1 row with an event"):
        follow_up({**DATES, "death": DATES["death"].drop(EVENT.idxmax())})


def test_two_times_give_that_of_the_event_or_of_the_last_follow_up():
    np.testing.assert_array_equal(follow_up(TCGA).y["time"], DAYS)
    row = (EVENT & (X["a"] < 0)).idxmax()
    data = follow_up({**TCGA, "to_death": TCGA["to_death"].drop(row)})
    np.testing.assert_array_equal(data.y["time"], DAYS.drop(row))
    np.testing.assert_array_equal(data.X, X.drop(row))


FIRSTS = {"start": pd.to_datetime(["2001-02-01"] * len(Y)), "end": pd.to_datetime(["2003-04-05"] * len(Y))}


@pytest.mark.filterwarnings("ignore:.*each is a cause")
@pytest.mark.parametrize(
    ("columns", "target", "options", "message"),
    [
        (TCGA, "to_death", {}, "days_to_death,days_to_last_visit"),
        (TCGA, "to_last,to_death", {}, "seem swapped"),
        ({"from": Y["entry"], "to": Y["time"]}, None, {}, "`target='to'` and `entry='from'`"),
        ({"to": Y["time"], "from": Y["entry"]}, None, {}, "`target='to'` and `entry='from'`"),
        (DATES, "start,seen,death", {}, "seem swapped"),
        (DATES, "seen,start", {}, "Name the start first"),
        (DATES, "start,death", {}, "have no time"),
        (DATES, "seen", {}, "No follow-up can be made"),
        (
            {**FIRSTS, "end": FIRSTS["end"] + pd.to_timedelta(EVENT * 1, "D")},
            None,
            {"form": "%d/%m/%Y"},
            "which is the month",
        ),
        (DATES, None, {"form": "%d/%m/%y"}, "Dates must be of one form"),
        (DATES, None, {"form": "%Y-%m"}, "Dates must be of one form"),
        ({"time": DAYS, "status": Y["cause"]}, "time", {}, "give them as `cause`"),
        ({"time": DAYS, "status": Y["cause"].where(EVENT)}, "time", {"cause": "status"}, "write 0 there"),
        ({"time": DAYS}, "time", {"cause": "status", "event": "status"}, "takes the place of"),
        ({"time": DAYS, "late": DAYS + 1}, "time", {"entry": "late"}, "row 1 .*'late', holds .* An entry"),
    ],
)
def test_a_doubtful_follow_up_is_refused(columns, target, options, message):
    with pytest.raises(DataError, match=message):
        follow_up(columns, target, **options)


def test_new_rows_and_test_rows_are_read_alike():
    data = follow_up({**DATES, "status": Y["cause"]}, list(DATES), cause="status")
    model = Survival(COX).fit(data)
    np.testing.assert_array_equal(read("f.csv", like=model).y, data.y)
    both = read("f.csv", target=list(DATES), cause="status", test="f.csv")
    np.testing.assert_array_equal(both.y[both.is_test], data.y)
    assert read("t.csv", like=model).y is None
    with pytest.raises(DataError, match="needs `cause`"):
        read("f.csv", like=model, event="status=1")


def test_the_command_line_gives_pythons_figures(run):
    flags = "t.csv --target time --cause cause --entry entry --positive 2"
    expected = evaluate(COX, X, Y, positive=2, random_state=0).to_frame()["mean"].iloc[0]
    assert f"{expected:.3f}" in run(f"evaluate cox.yaml {flags}").out
    run(f"fit cox.yaml {flags} -o m")
    found = pd.read_csv(io.StringIO(run("predict m t.csv --at 2,5 --median-time").out))
    model = Survival(COX, random_state=0).fit(X, Y)
    np.testing.assert_allclose(found[["prediction_1", "prediction_2"]], model.predict(X))
    np.testing.assert_allclose(
        found[["survival_2", "survival_5"]], model.predict_survival_function(X, [2, 5])
    )
    np.testing.assert_allclose(found[["incidence_1_5", "incidence_2_5"]], model.predict_incidence(X, 5)[:, 0])
    np.testing.assert_allclose(found["median_time"], model.predict_time(X))
    np.testing.assert_array_equal(read("t.csv", like=load("m")).y["entry"], Y["entry"])
