"""The roles of columns, the warnings, joining files, `predict` and `inspect`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from samples import TABLE, blobs
from spanfuse import Classifier, Dissimilarity, Views, load

X, CODES = blobs(45, spread=1)
IDS = [f"{at:03}" for at in range(45, 0, -1)]
KINDS = np.array(["low", "mid", "high"])[CODES]
PLAIN = TABLE.assign(kind=KINDS)
NAMED = PLAIN.assign(sample=IDS)[["sample", *PLAIN]]
DISTANCES = pd.DataFrame(cdist(X, X), IDS, IDS)
SHUFFLE = np.random.default_rng(0).permutation(45)


def save(frame, name="t.csv"):
    frame.to_csv(name, index=False)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)


@pytest.mark.parametrize("target", ["kind", "KIND", "first", "1", "labels.csv", "t.csv:kind"])
def test_the_target_is_a_name_a_place_or_a_source(run, target):
    save(PLAIN[["kind", *"abcd"]] if target != "labels.csv" else PLAIN[list("abcd")])
    save(PLAIN[["kind"]], "labels.csv")
    run(f"fit svc t.csv --target {target} -o m")
    assert (list(load("m").feature_names_in_), set(load("m").classes_)) == (list("abcd"), set(KINDS))


def test_columns_are_dropped_declared_and_grouped_into_views(run):
    frame = PLAIN.assign(g_1=X[:, 0], g_2=X[:, 1], site=CODES * 10, junk="x")
    save(frame)
    run(
        "fit askf t.csv --target kind --view genes=g_* --view rest=2-3,site --drop junk,d --categorical "
        "site -o m"
    )
    views = Views(
        X=frame[["a"]],
        genes=frame[["g_1", "g_2"]],
        rest=frame[["b", "c", "site"]].astype({"site": "category"}),
    )
    assert load("m").report_["view_weights"] == pytest.approx(
        Classifier().fit(views, KINDS).report_["view_weights"]
    )
    save(
        frame[frame.columns[::-1]].drop(columns=["kind", "junk"]).assign(site=[99, *CODES[1:] * 10]),
        "new.csv",
    )
    out, err = run("predict m new.csv")
    assert (table(out)["prediction"].tolist(), "does not know '99'" in err) == (KINDS.tolist(), True)


def test_rows_without_a_target_are_dropped_and_counted_and_labels_merged(run):
    save(PLAIN.assign(kind=["", "?", "NA", "Low", "odd", *KINDS[5:]]))
    err = run("fit svc t.csv -o m").err
    assert "3 of 45 rows have no target" in err
    assert "'Low', 'low' are separate classes" in err
    err = run("fit svc t.csv --relabel Low=low --relabel odd= --class-weight low=3 -o m").err
    assert ("4 of 45 rows" in err, "warning" in err) == (True, False)
    assert load("m").class_weight == {"high": 1, "low": 3, "mid": 1}


def test_a_stray_word_is_named_until_a_flag_says_what_it_is(run):
    save(PLAIN.assign(b=[*X[:6, 1], "oops", *X[7:, 1]]))
    assert "row 7 (line 8), column 'b', holds 'oops'" in run("fit svc t.csv -o m", 2).err
    assert "holds 'oops'" in run("inspect t.csv").out
    assert "filling 1 gap from the training rows, in 'b'" in run("fit svc t.csv --missing oops -o m").err
    assert len(table(run("predict m t.csv").out)) == 45


SERIES = np.cumsum(np.random.default_rng(0).normal(size=45) + 0.3)
DAYS = pd.date_range("2020-01-01", periods=45)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("frame", "warning", "remedy"),
    [
        (NAMED, "'sample' looks like an id", "--id sample"),
        (NAMED.assign(sample=[f"s{one}" for one in IDS]), "'sample' looks like an id", "--drop first"),
        (
            PLAIN.assign(kind=np.array(["a b", "A_B", "c"])[CODES]),
            "'A_B', 'a b' are separate",
            "--relabel A_B=c",
        ),
        (
            pd.concat([NAMED, NAMED[:9]]).assign(sample=lambda rows: rows["sample"].astype(int) * 0.5),
            "duplicate",
            "--groups sample",
        ),
        (PLAIN.assign(kind=SERIES), "seems to run in time", "--in-order"),
        (PLAIN.assign(kind=DAYS, y=SERIES).iloc[SHUFFLE], "give --time 'kind'", "--time kind"),
    ],
)
def test_each_warning_comes_and_its_remedy_ends_it(run, frame, warning, remedy):
    save(frame)
    assert warning in run("evaluate svc t.csv --cv 3").err
    assert "warning" not in run(f"evaluate svc t.csv --cv 3 {remedy}").err


def test_a_file_sorted_by_class_gets_no_warning_and_a_square_one_does(run):
    save(PLAIN.sort_values("kind"))
    assert "warning" not in run("evaluate svc t.csv --cv 3").err
    DISTANCES.to_csv("d.csv"), DISTANCES.assign(kind=KINDS).to_csv("labelled.csv")
    for command in ("d.csv", "labelled.csv", "t.csv --view d=d.csv"):
        assert "is a square matrix" in run(f"fit svc {command} -o m").err
    assert "--dissimilarity NAME=d.csv" in run("inspect d.csv").out


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (CODES * 1.0, "classification"),
        (np.arange(45) * 7, "regression"),
        ([f"{one:.2f}" for one in X[:, 0]], "regression"),
    ],
)
def test_the_task_follows_the_distinct_values_and_not_their_type(run, values, task):
    PLAIN.assign(kind=values).to_parquet("t.parquet")
    assert f"{task} of 'kind'" in run("fit svc t.parquet -o m").err


@pytest.mark.parametrize("naming", ["--id sample", ""])
def test_files_in_any_order_are_joined_by_id(run, naming):
    save(NAMED[["sample", "a", "b"]])
    save(NAMED[["c", "sample", "d"]][::-1], "more.csv")
    save(NAMED[["sample", "kind"]].iloc[SHUFFLE], "labels.csv")
    DISTANCES.iloc[SHUFFLE, SHUFFLE[::-1]].to_csv("d.csv")
    views = "--view more=more.csv --dissimilarity d=d.csv"
    run(f"fit askf t.csv {naming} --target labels.csv:kind {views} -o m")
    expected = Classifier().fit(Views(X=X[:, :2], more=X[:, 2:], d=Dissimilarity(cdist(X, X))), KINDS)
    assert load("m").report_["objective"] == pytest.approx(expected.report_["objective"], rel=1e-6)
    assert table(run(f"predict m t.csv {views}").out).to_dict("list") == {
        "sample": IDS,
        "prediction": list(KINDS),
    }


def test_mismatches_are_listed_and_refused_unless_the_common_rows_are_wanted(run):
    save(NAMED[2:])
    DISTANCES.iloc[:-1, :-1].to_csv("d.csv")
    command = "fit askf t.csv --id sample --dissimilarity d=d.csv -o m"
    err = run(command, 2).err
    assert "1 of t.csv not in d.csv: '001'" in err
    assert "2 of d.csv not in t.csv: '045', '044'" in err
    assert "--common-rows keeps the 42" in err
    assert "42 rows" in run(f"{command} --common-rows").err
    save(pd.concat([NAMED, NAMED[:1]]))
    assert "45 rows" in (err := run(f"{command} --common-rows").err)
    assert "ids repeat, such as '045'" in err


def test_predict_keeps_ids_and_order_and_adds_probabilities(run):
    save(NAMED.assign(sample=["=1+1", *IDS[1:]], kind=np.array(["007", "7", "@x"])[CODES]))
    run("fit svc t.csv --id sample -o m")
    found = table(run("predict m t.csv --probabilities").out)
    assert list(found) == ["sample", "prediction", "probability_007", "probability_7", "probability_@x"]
    assert found["sample"].tolist() == ["'=1+1", *IDS[1:]]
    assert found["prediction"].tolist() == np.array(["007", "7", "'@x"])[CODES].tolist()
    np.testing.assert_allclose(found.iloc[:, 2:].astype(float), load("m").predict_proba(PLAIN[list("abcd")]))
    save(NAMED.drop(columns="c"), "new.csv")
    assert "lacks the columns 'c'" in run("predict m new.csv", 2).err


def test_without_a_header_the_target_may_be_there_or_not(run):
    PLAIN[["kind", *"abcd"]].to_csv("t.csv", header=False, index=False)
    PLAIN[list("abcd")].to_csv("new.csv", header=False, index=False)
    run("fit svc t.csv --target first -o m")
    for name in ("t.csv", "new.csv"):
        assert table(run(f"predict m {name}").out)["prediction"].tolist() == KINDS.tolist()


@pytest.mark.parametrize(
    "command",
    [
        "fit svc t.csv:a,b --target y.csv:kind -o y.csv",
        "evaluate svc t.csv --test y.csv --predictions y.csv",
        "evaluate svc t.csv --split y.csv:kind -o link",
        "predict m t.csv --view v=y.csv -o ./y.csv",
        "explain y.csv -o y.csv",
    ],
)
def test_no_output_goes_over_any_input(run, command):
    save(PLAIN), save(PLAIN, "y.csv"), Path("link").symlink_to("y.csv")
    assert "over the input" in run(command, 2).err
    assert Path("y.csv").read_text() == Path("t.csv").read_text()


def test_inspect_shows_types_classes_gaps_duplicates_and_assumptions(run):
    frame = PLAIN.assign(a=[np.nan, np.nan, *X[2:, 0]], d=np.array(["u", "v\x1b[0m", "w"])[CODES])
    pd.concat([frame, frame[5:7].assign(kind="other")]).to_csv("t.csv", sep=";", decimal=",", index=False)
    out = run("inspect t.csv").out
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines() if line.strip()}
    assert (rows["a"][:3], rows["d"][:3]) == (["numbers", "2", "43"], ["categories", "0", "3"])
    assert (rows["low"], rows["other"]) == (["15", "31.9%"], ["2", "4.3%"])
    assert "2 row(s) repeat the features of another; 2 such set(s) differ" in out
    assert ("semicolons" in out, "decimal mark is a comma" in out, "\x1b" in out) == (True, True, False)


def test_a_gap_in_a_matrix_is_placed_in_its_file(run):
    matrix = 1 - np.eye(45)
    matrix[30, 17] = np.nan
    np.savetxt("d.csv", matrix, delimiter=",")
    err = run("evaluate svc table.csv --dissimilarity d=d.csv", 2).err
    assert "d.csv, row 31 (line 31), column 'column 18', is the first of 1 gap" in err
