"""Noise must not score above chance through repeated samples, a saved index, or a copy of the target."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from spanfuse import Classifier, Views, load
from spanfuse.data.forms import DenseTable
from spanfuse.data.intake import as_views, learn_schema
from spanfuse.data.repeats import copy_groups
from spanfuse.data.targets import as_groups

RNG = np.random.default_rng(0)
PATIENT = np.repeat(np.arange(30), 3)
NAMES = np.array([f"P{one}" for one in PATIENT])
BASE = RNG.normal(size=(30, 30))[PATIENT]
REPLICATES = pd.DataFrame(BASE + 0.1 * RNG.normal(size=(90, 30))).add_prefix("x").assign(y=PATIENT % 2)
SORTED = pd.DataFrame(RNG.normal(size=(90, 2)), columns=["a", "b"]).assign(label=np.repeat(["no", "yes"], 45))


def scored(run, options=""):
    result = run(f"evaluate svc t.csv --json {options}")
    return json.loads(result.out)[0]["mean"], result.err


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("patient", "--id patient"),
        ("patient", "--id patient --groups patient"),
        ("", ""),
        ("", "--target y"),
        ("", "--id first"),
        ("", "--groups first"),
    ],
)
def test_rows_that_share_an_id_stay_in_one_fold(run, name, options):
    REPLICATES.set_axis(NAMES).to_csv("t.csv", index_label=name)
    score, err = scored(run, f"{options} --predictions p.csv")
    assert score < 0.7
    assert "30 columns" in err
    assert ("as with --groups" in err) == ("--groups" not in options)
    assert pd.read_csv("p.csv")["fold"].groupby(PATIENT).nunique().max() == 1


def test_groups_must_not_part_the_rows_of_an_id(run):
    REPLICATES.assign(patient=NAMES, batch=[1, 2, 3] * 30).to_csv("t.csv", index=False)
    assert "in several groups" in run("evaluate svc t.csv --target y --id patient --groups batch", 2).err


@pytest.mark.filterwarnings("ignore:New rows are unlike")
def test_a_feature_that_names_the_patients_is_warned_of(run):
    REPLICATES.assign(patient=NAMES).to_csv("t.csv", index=False)
    assert "give it as the groups" in scored(run, "--target y")[1]


def test_an_id_may_recur_in_time_and_row_numbers_in_a_test_file(run):
    REPLICATES.set_axis(NAMES).to_csv("t.csv", index_label="patient")
    assert "ids repeat" not in scored(run, "--id patient --in-order")[1]
    SORTED.to_csv("t.csv"), SORTED.assign(a=0).to_csv("new.csv")
    assert "warning" not in scored(run, "--test new.csv")[1]


def test_groups_that_differ_in_case_or_spaces_are_one(run):
    spellings = [[name, name.lower(), f"P {name[1:]}"][at % 3] for at, name in enumerate(NAMES)]
    REPLICATES.assign(patient=spellings).to_csv("t.csv", index=False)
    score, err = scored(run, "--groups patient --target y")
    assert (score < 0.7, "counts 30 groups" in err) == (True, True)
    assert len(set(zip(as_groups(spellings, 90), PATIENT, strict=True))) == 30
    assert len(set(as_groups(["A+", "A-", "-1", "1"], 4))) == 4


@pytest.mark.sweep
@pytest.mark.parametrize(
    "write",
    [
        lambda: SORTED.reset_index().to_csv("t.csv"),
        lambda: SORTED.reset_index(names="Unnamed: 0").to_csv("t.csv"),
        lambda: SORTED.reset_index(names="X").to_csv("t.csv"),
        lambda: SORTED.reset_index(names="ID").to_csv("t.csv", index=False),
        lambda: SORTED.set_axis([*range(70), *range(20)]).to_csv("t.csv"),
        lambda: SORTED.to_csv("t.csv", header=False),
    ],
)
def test_a_saved_index_is_no_feature(run, write):
    write()
    score, err = scored(run)
    assert (score < 0.7, "90 rows, 2 columns" in err) == (True, True)
    run("fit svc t.csv -o m")
    assert len(run("predict m t.csv").out.split()) == 91


def test_a_measurement_called_index_stays_and_python_warns_of_a_saved_one(run):
    SORTED.rename(columns={"a": "index"}).to_csv("t.csv", index=False)
    assert "2 columns" in scored(run)[1]
    with pytest.warns(UserWarning, match="a saved index"):
        Classifier("svc").fit(SORTED[["a"]].reset_index(names="Unnamed: 0"), SORTED["label"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Label", SORTED["label"]),
        ("LABEL_", SORTED["label"] == "yes"),
        ("label.1", ["yes", *SORTED["label"][1:]]),
        ("diagnosis", SORTED["label"].str.upper()),
    ],
)
def test_the_target_in_a_views_file_is_refused(run, name, values):
    SORTED.to_csv("t.csv", index=False)
    pd.DataFrame({"c": RNG.normal(size=90), name: values}).to_csv("v.csv", index=False)
    assert f"as the column {name!r}" in run("evaluate svc t.csv --view v=v.csv", 2).err
    assert scored(run, f"--view v=v.csv --drop {name}")[0] < 0.7


def test_a_quantity_in_other_units_is_refused_and_a_perfect_marker_only_named(run):
    SORTED[["a", "b"]].to_csv("t.csv", index=False)
    pd.DataFrame({"B": np.exp(SORTED["b"]), "c": RNG.normal(size=90)}).to_csv("v.csv", index=False)
    assert "as the column 'B'" in run("evaluate svc t.csv --view v=v.csv", 2).err
    pd.DataFrame({"dose": SORTED["b"].round(2), "c": RNG.normal(size=90)}).to_csv("v.csv", index=False)
    assert "'dose' copies the target" in scored(run, "--view v=v.csv")[1]
    SORTED.assign(a=7 * (SORTED["label"] == "yes"), Label=RNG.normal(size=90)).to_csv("t.csv", index=False)
    score, err = scored(run, "--target label")
    assert (score, "'a' is the target in another coding" in err) == (1, True)


def test_copies_of_rows_flatter_neither_the_leaderboard_nor_the_probabilities():
    members = {"svc": {"extends": "svc"}, "ridge": {"head": "kernel-ridge"}}
    model = Classifier({"head": {"use": "select", "members": members}}, random_state=0).fit(BASE, PATIENT % 2)
    assert max(entry["score"] for entry in model.report_["leaderboard"]) < 0.7
    new = np.random.default_rng(1).normal(size=(200, 30))
    assert model.predict_proba(new).max(axis=1).mean() < 0.65


def test_copies_of_rows_stay_in_one_fold_of_evaluate(run):
    pd.DataFrame(BASE).add_prefix("x").assign(y=PATIENT % 2).to_csv("t.csv", index=False)
    score, err = scored(run)
    assert (score < 0.7, "60 of the 90 rows duplicate" in err) == (True, True)


def test_copies_are_found_in_every_form_and_rows_equal_by_chance_are_none():
    texts = np.array([f"text {one}" for one in PATIENT], dtype=object)
    for X in (BASE, sparse.csr_array(BASE), texts, [np.arange(2 + one) for one in PATIENT]):
        np.testing.assert_array_equal(copy_groups(learn_schema(as_views(X), np.ones(90, bool))[1]), PATIENT)
    assert copy_groups(Views(X=DenseTable(RNG.integers(2, size=(90, 5)) * 1.0))) is None
    assert copy_groups(Views(X=DenseTable(BASE), other=DenseTable(RNG.normal(size=(90, 1))))) is None


@pytest.mark.parametrize("drift", [0, 1])
def test_a_sheet_sorted_by_class_is_not_taken_for_a_series(run, drift):
    rng = np.random.default_rng(0)
    y = np.tile(np.repeat([0, 1], 8), 12)
    X = rng.normal(size=(192, 3)) + y[:, None] + drift * np.cumsum(rng.normal(size=(192, 3)), axis=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    assert ("run in time" in scored(run)[1]) == bool(drift)
    SORTED[["a", "b"]].sort_values("b").to_csv("t.csv", index=False)
    assert "run in time" not in scored(run)[1]


def test_a_second_target_does_not_replace_the_first(run):
    assert "Several targets must be" in run("evaluate svc table.csv --target a --target=kind", 2).err


def test_a_streamed_fit_keeps_its_leaks_and_several_targets_are_read_whole(run):
    Path("rows").mkdir()
    SORTED.assign(ab=SORTED["label"] == "yes").to_parquet("rows/0.parquet")
    fit = "fit bls rows --set head.sample=50 -o m --target"
    said = run(f"{fit} label").err
    assert ("Streaming" in said, "'ab' is the target" in said) == (True, True)
    assert "'ab' is the target" in load("m").report_["leaks"][0]
    assert "90 rows, 2 columns; regression of 'a', 'ab'" in run(f"{fit} a*").err
