"""Data whose scores are certain to be wrong is refused, and data that only resembles it is not."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from spanfuse import Survival, Views, read
from spanfuse.api import DataError
from spanfuse.data.refusals import refuse_certain_leaks
from spanfuse.data.survival_records import records
from spanfuse.tasks.classification import CLASSIFICATION
from spanfuse.tasks.survival import SURVIVAL

RNG = np.random.default_rng(0)
TIME, DEAD, SOME = RNG.integers(1, 60, 100) * 1.0, RNG.random(100) < 0.4, RNG.random(100)
SHEET = pd.DataFrame({"age": RNG.normal(size=100), "days": TIME, "status": np.where(DEAD, "Dead", "Alive")})


def make_visits():
    rows = []
    for patient, end in enumerate(RNG.exponential(300, 60).round() + 3):
        cuts = [0, *range(120, int(end), 120), end]
        rows += [(patient, a, b, b == end and patient % 4 > 0) for a, b in pairwise(cuts)]
    return pd.DataFrame(rows, columns=["id", "from", "to", "dead"]).sample(frac=1, random_state=0)


def test_intervals_are_refused_by_their_starts_or_by_their_ids():
    visits = make_visits()
    y = records(visits["to"], visits["dead"])
    with pytest.raises(DataError, match=r"'from' starts each row.*one row for each person"):
        refuse_certain_leaks(Views(X=visits[["id", "from"]]), SURVIVAL.outcomes(y))
    with pytest.raises(DataError, match="only the row that ends last"):
        refuse_certain_leaks(Views(X=np.ones((len(y), 1))), SURVIVAL.outcomes(y), visits["id"].to_numpy())
    with pytest.raises(DataError, match="one row for each person"):
        Survival().fit(visits[["id"]], visits[["from", "to", "dead"]])


def test_clusters_and_small_counts_are_no_intervals():
    counts = Views(X=RNG.poisson(0.2, size=(100, 300)))
    for groups in (np.arange(100) // 2, np.arange(100) % 3, np.arange(100)):
        assert refuse_certain_leaks(counts, SURVIVAL.outcomes(records(TIME, DEAD)), groups) is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"days": np.where(DEAD, TIME, np.nan)}, "'Alive' have no time"),
        ({"days": np.where(DEAD | (SOME < 0.4), TIME, np.nan)}, "'Alive' have no time"),
        ({"days": np.where(DEAD, np.nan, TIME)}, "'Dead' have no time"),
        ({"status": np.where(DEAD, "Dead", None)}, "blank event"),
    ],
)
def test_gaps_that_follow_the_event_are_refused(tmp_path, changes, words):
    sheet = SHEET.assign(**changes)
    sheet.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(DataError, match=words):
        read(tmp_path / "t.csv", target="days", event="status")
    with pytest.raises(DataError, match=words):
        Survival().fit(sheet[["age"]], {"time": sheet["days"], "event": sheet["status"]})


def test_other_gaps_only_drop_their_rows(tmp_path):
    sheet = SHEET.assign(
        days=np.where(SOME < 0.3, np.nan, TIME), status=SHEET["status"].mask(SOME < 0.1, "lost")
    )
    sheet.to_csv(tmp_path / "t.csv", index=False)
    assert len(read(tmp_path / "t.csv", target="days", event="status").y) == np.sum(SOME >= 0.3)


@pytest.mark.parametrize(
    ("name", "column"),
    [("Status", DEAD), ("status.1", DEAD ^ (SOME < 0.03)), ("c", SHEET["status"].str.upper())],
)
def test_the_target_among_the_features_is_refused(name, column):
    X, y = SHEET[["age"]].assign(**{name: column}), SHEET["status"].to_numpy(object)
    with pytest.raises(DataError, match=f"as the column {name!r}"):
        refuse_certain_leaks(Views(X=X), CLASSIFICATION.outcomes(y), None, ["status"])


def test_a_namesake_or_a_perfect_marker_is_not_refused():
    X = Views(X=pd.DataFrame({"Status": SOME, "marker": DEAD}))
    assert refuse_certain_leaks(X, CLASSIFICATION.outcomes(DEAD), None, ["status"]) is None
