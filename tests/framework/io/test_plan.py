"""Python's arguments and the command line's texts make one plan, and a role may hold several columns."""

import numpy as np
import pandas as pd
import pytest

from samples import TABLE
from spanfuse import Classifier, read
from spanfuse.io.outcomes import Outcome
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import open_files
from spanfuse.io.roles import assign_roles, record_reading


def test_names_from_python_may_hold_what_the_command_line_separates_by(run):
    TABLE.rename(columns={"a": "x,y"}).assign(kind=["a=b", "c", "d,e"] * 15).to_csv("t.csv", index=False)
    data = read("t.csv", views={"u=v": ["x,y", "b"]}, relabel={"a=b": "f=g", "d,e": None})
    assert (list(data.X["u=v"].data), set(data.y)) == (["x,y", "b"], {"f=g", "c"})


def test_a_views_numbers_count_alike_in_training_and_new_rows(run):
    TABLE.assign(kind=np.arange(45) % 2).rename("s{}".format).to_csv("t.csv", index_label="sample")
    data = read("t.csv", id="sample", views={"v": "2-3"})
    new = read("t.csv", views={"v": "2-3"}, like=Classifier("svc").fit(data))
    pd.testing.assert_frame_equal(new.X["v"].data, TABLE[["a", "b"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--id a --id b", "--id takes one value"),
        ("--view v=a --view v=b", "Two views are named 'v'"),
        ("--relabel old", "--relabel takes OLD=NEW"),
        ("--time a --in-order", "--time cannot go with --in-order"),
    ],
)
def test_options_that_contradict_or_lack_a_part_are_refused(run, options, message):
    assert message in run(f"inspect table.csv {options}", 2).err


@pytest.mark.parametrize(
    ("data", "target"), [("both.csv", ["p", "q"]), ("both.csv", "p-q"), ("x.csv", "y.csv:p,q")]
)
def test_a_role_that_takes_several_columns_gets_them_joined_and_out_of_the_features(run, data, target):
    ids = pd.Index([f"s{at}" for at in range(4)], name="sample")
    x = pd.DataFrame({"a": [0.5, 1.5, 2.5, 3.5]}, ids)
    y = pd.DataFrame({"p": [1.5, np.nan, np.nan, 4.5], "q": [5.5, 6.5, np.nan, 8.5]}, ids)
    x.to_csv("x.csv"), y[::-1].to_csv("y.csv"), x.join(y).to_csv("both.csv")
    plan = ReadingPlan(data, target, id="sample")
    outcome = Outcome.read(assign_roles(open_files(plan), plan), plan)
    assert outcome.labels.tolist() == [["1.5", "5.5"], ["", "6.5"], ["4.5", "8.5"]]
    assert record_reading(outcome.rows, plan).views == {"X": ["a"]}
