"""Rows of two files are joined by ids that correspond, and never paired against them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

N = 120
RNG = np.random.default_rng(0)
Y, ORDER = np.arange(N) % 2, RNG.permutation(N)
FEATURES = pd.DataFrame(RNG.normal(size=(N, 4)) + 6 * Y[:, None]).add_prefix("g")
LABELS = pd.DataFrame({"dx": np.array(["a", "b"])[Y], "age": RNG.normal(size=N)})
EVALUATE = "evaluate svc x.csv --target y.csv:dx --cv 2 --json"


def spelt(form):
    return [form.format(at) for at in range(1, N + 1)]


def save(ours, theirs, names=("Group", "sample"), order=ORDER):
    FEATURES.set_axis(ours).iloc[order].to_csv("x.csv", index_label=names[0])
    LABELS.set_axis(theirs).to_csv("y.csv", index_label=names[1])


def accuracy(result):
    return json.loads(result.out)[0]["mean"]


@pytest.mark.sweep
@pytest.mark.parametrize("names", [("Group", "sample"), ("sample", "sample"), ("", "sample"), ("", "")])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("AB-{:02}", "AB-{:02}"),
        ("AB.{:02}", "AB-{:02}"),
        ("X{}.b", "{}-b"),
        ("ab {}", "AB_{:03}"),
        ("{}", "{:03}"),
        ("100{}.0", "100{}"),
    ],
)
def test_ids_are_joined_whatever_their_columns_are_called_and_however_they_are_spelt(
    run, ours, theirs, names
):
    save(spelt(ours), spelt(theirs), names)
    result = run(EVALUATE)
    assert accuracy(result) == 1
    assert ("are joined, such as" in result.err) == (ours != theirs)
    assert "warning" not in result.err


@pytest.mark.parametrize("names", [("Group", "sample"), ("", "")])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("AB-{:02}_rna", "AB-{:02}"),
        ("AB-{:02}_rna", "AB-{:02}_protein"),
        ("run7/AB-{}", "AB-{}"),
        ("AB{0}_S{0}_L001", "AB{}"),
    ],
)
def test_ids_that_differ_in_a_prefix_or_suffix_are_refused_with_one_of_each(run, ours, theirs, names):
    save(spelt(ours), spelt(theirs), names)
    err = run(EVALUATE, 2).err
    assert "a prefix or suffix" in err
    assert any(
        f"{one!r}" in err and f"{two!r}" in err for one, two in zip(spelt(ours), spelt(theirs), strict=True)
    )


@pytest.mark.parametrize(("name", "status"), [("Sample ID", 2), ("file", 0)])
def test_a_number_alone_counts_only_between_columns_that_name_samples(run, name, status):
    save(spelt("run{}.raw"), spelt("P{:03}"), (name, "sample"))
    assert ("prefix or suffix" if status else "same order") in run(EVALUATE, status).err


@pytest.mark.parametrize("form", ["{}", "A{:02}"])
def test_the_layouts_of_two_assays_are_no_ids(run, form):
    save(np.array(spelt(form))[ORDER], spelt(form), ("injection_order", "well"), slice(None))
    assert accuracy(run(f"{EVALUATE} --drop injection_order")) == 1
    FEATURES.assign(well=spelt(form), sample=spelt("s{}")).iloc[ORDER].to_csv("x.csv", index=False)
    LABELS.assign(well=np.array(spelt(form))[ORDER], sample=spelt("s{}")).to_csv("y.csv", index=False)
    assert accuracy(run(f"{EVALUATE} --drop well,sample")) == 1


@pytest.mark.parametrize("form", ["10317.{:09}", "9007199254740993{:03}"])
def test_ids_may_look_like_measurements(run, form):
    save(spelt(form), spelt(form), ("sample-id", "sample-id"))
    assert accuracy(run(EVALUATE)) == 1
    pd.DataFrame(cdist(FEATURES, FEATURES), spelt(form), spelt(form)).iloc[ORDER].to_csv("d.csv")
    assert accuracy(run("evaluate svc --target y.csv:dx --dissimilarity d=d.csv --cv 2 --json")) == 1


def test_ids_that_partly_overlap_are_not_paired_by_position(run):
    save([f"s{at + 80}" for at in range(N)], spelt("s{}"))
    assert "share only 41 ids" in run(EVALUATE, 2).err


def test_a_suffix_is_no_obstacle_where_the_files_have_one_order(run):
    save(spelt("AB-{}_rna"), spelt("AB-{}"), order=slice(None))
    assert accuracy(run(f"{EVALUATE} --drop Group")) == 1


@pytest.mark.parametrize(
    "theirs", [[f"w{7 * at + 1000}" for at in ORDER], list(RNG.permutation(9000)[:N] + 999)]
)
def test_unrelated_ids_are_paired_by_position_with_a_warning(run, theirs):
    save(spelt("AB-{}"), theirs, order=slice(None))
    result = run(f"{EVALUATE} --drop Group")
    assert (accuracy(result), "taken to be in the same order" in result.err) == (1, True)


@pytest.mark.parametrize("theirs", [spelt("{:03}"), spelt("{}"), [f"s{at}" for at in ORDER]])
def test_row_numbers_say_nothing_against_ids(run, theirs):
    save(range(N), theirs, ("row", "sample"), slice(None))
    assert accuracy(run(f"{EVALUATE} --drop row")) == 1


def test_row_numbers_that_may_have_been_ids_are_not_paired_against_them(run):
    FEATURES[:40].set_axis(range(1, 41)).to_csv("x.csv")
    LABELS[:40].set_axis(spelt("{:03}")[:40])[::-1].to_csv("y.csv", index_label="sample")
    assert "leading zeros" in run(f"{EVALUATE} --id sample", 2).err


def test_repeated_ids_in_two_orders_are_refused(run):
    patients = [f"P{at // 3}" for at in range(N)]
    save(patients, patients, ("patient", "patient"))
    assert "different orders" in run(EVALUATE, 2).err


def test_predict_joins_as_the_fit_does(run):
    FEATURES.set_axis(spelt("AB.{}")).iloc[ORDER].to_csv("v.csv", index_label="Group")
    distances = pd.DataFrame(cdist(FEATURES, FEATURES), spelt("ab{:03}"), spelt("ab{:03}"))
    distances.iloc[::-1].to_csv("d.csv")
    LABELS.set_axis(spelt("AB-{}")).to_csv("y.csv", index_label="sample")
    for views in ("--view v=v.csv", "--dissimilarity d=d.csv"):
        run(f"fit svc y.csv --target dx {views} -o m")
        lines = run(f"predict m y.csv {views}").out.split()[1:]
        assert lines == [f"{name},{label}" for name, label in zip(spelt("AB-{}"), LABELS["dx"], strict=True)]
