"""New rows are read as the training rows were, and other libraries' containers work or are named."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samples import blobs
from spanfuse import Classifier, Regressor, Similarity, Views, load
from spanfuse.api import DataError
from spanfuse.data.targets import as_times, warn_if_reordered

X, Y = blobs(60, spread=1)
FRAME = pd.DataFrame(X, columns=list("pqrs"))
SCORES = Classifier("svc").fit(X, Y).decision_function(X)
CONTAINERS = {
    "names": lambda order: FRAME.iloc[:, order],
    "wavelengths": lambda order: FRAME.set_axis([400, 410.5, 420, 430], axis=1).iloc[:, order],
    "counted": lambda order: pd.DataFrame(X).iloc[:, order],
    "tuples": lambda order: FRAME.set_axis(pd.MultiIndex.from_product([list("ab"), list("xy")]), axis=1).iloc[
        :, order
    ],
    "polars": lambda order: pl.from_pandas(FRAME.iloc[:, order]),
    "arrow": lambda order: pa.table(FRAME.iloc[:, order]),
    "sparse": lambda order: FRAME.iloc[:, order].astype(pd.SparseDtype(float, 0)),
    "sparse with gaps as fill": lambda order: FRAME.iloc[:, order].astype(pd.SparseDtype(float)),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_reordered_columns_are_refused_in_a_frame_and_matched_in_views(kind, tmp_path):
    given, reordered = CONTAINERS[kind]([0, 1, 2, 3]), CONTAINERS[kind]([2, 0, 3, 1])
    Classifier("svc").fit(given, Y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert_array_equal(model.predict(given), SCORES.argmax(axis=1))
    with pytest.raises(DataError, match="order"):
        model.predict(reordered)
    named = FRAME.set_axis([f"s{at}" for at in range(60)]) if kind in ("polars", "arrow") else X
    model = Classifier("svc").fit(Views(a=given, b=named), Y)
    assert_allclose(*(model.decision_function(Views(a=one, b=named)) for one in (reordered, given)))


def test_another_grid_of_wavelengths_is_not_read_in_silence():
    model = Classifier("svc").fit(FRAME.set_axis([400, 410, 420, 430], axis=1), Y)
    with pytest.raises(DataError, match="missing '400'"):
        model.predict(FRAME.set_axis([410, 420, 430, 440], axis=1))
    with pytest.warns(UserWarning, match="read by position"):
        model.predict(FRAME.set_axis([400.1, 410.1, 420.1, 430.1], axis=1))
    assert_allclose(model.decision_function(pd.DataFrame(X)), SCORES)


DAYS = pd.date_range("2020-01-03", periods=24, freq="17D")


@pytest.mark.parametrize(
    "times",
    [
        *(DAYS.strftime(form) for form in ("%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%d", "%Y/%j")),
        [str(at * 2.5) for at in range(24)],
        [f"week {at}" for at in range(24)],
        [f"{2019 + at // 4}Q{1 + at % 4}" for at in range(24)],
        pd.Categorical(list("zyxwvutsrqponmlkjihgfedc"), list("zyxwvutsrqponmlkjihgfedc"), ordered=True),
    ],
)
def test_times_are_in_the_order_of_time(times):
    order = np.random.default_rng(0).permutation(24)
    assert_array_equal(as_times(pd.Series(times).iloc[order], 24), order)


@pytest.mark.parametrize(
    "times",
    [
        ["spring", "autumn"],
        ["01/02/2020", "02/01/2020"],
        ["12/2019", "01/2020"],
        ["12.2019", "01.2020"],
        ["day -3", "day -1"],
    ],
)
def test_texts_that_show_no_order_of_time_are_refused(times):
    with pytest.raises(DataError, match="ordered Categorical"):
        Classifier("svc").fit(X, Y, times=times * 30)


def test_a_column_that_was_empty_in_training_is_not_read(run):
    model = Classifier("svc").fit(FRAME.assign(note=None), Y)
    expected = model.decision_function(FRAME.assign(note=None))
    assert_array_equal(model.decision_function(FRAME.assign(note=["cloudy", "7"] * 30)), expected)
    FRAME.assign(note="", y=Y).to_csv("t.csv", index=False)
    FRAME.assign(note="cloudy").to_csv("new.csv", index=False)
    run("fit svc t.csv -o m")
    assert run("predict m new.csv").out == run("predict m t.csv").out


def test_the_model_remembers_the_decimal_mark_with_its_separator(run):
    rows = "".join(f"{2 + 2 * label}.{100 + at};0,{at};{label}\n" for at, label in enumerate([0, 1] * 10))
    Path("t.csv").write_text(f"u;v;y\n{rows}")
    run("fit svc t.csv -o m")
    Path("new.csv").write_text("u;v\n4.105;0\n2.105;0\n")
    Path("plain.csv").write_text("u,v\n4105.000,0\n2105.000,0.100\n")
    assert (
        run("predict m new.csv").out.split()[1:] == run("predict m plain.csv").out.split()[1:] == ["1", "0"]
    )


def test_points_are_decimal_marks_if_the_training_file_marked_no_thousands(run):
    Path("t.csv").write_text("u;y\n" + "".join(f"{6 - 4 * (at % 2)},{at};{at % 2}\n" for at in range(20)))
    run("fit svc t.csv -o m")
    for mark in ".,":
        Path("new.csv").write_text(f"u;note\n2{mark}105;a\n6{mark}105;b\n")
        assert run("predict m new.csv").out.split()[1:] == ["1", "0"]


@pytest.mark.parametrize("made", [pl.from_pandas, pa.table])
def test_a_matrix_from_polars_or_arrow_keeps_its_labels(made):
    matrix = pd.DataFrame(X @ X.T).add_prefix("s")
    model = Classifier("svc").fit(Similarity(made(matrix)), Y)
    assert_array_equal(model.predict(Similarity(made(matrix.iloc[:9, ::-1]))), Y[:9])


def test_an_accent_stored_apart_is_the_same_category(run):
    site = np.array(["Zürich", "Genève", "Bern"], dtype=object)[Y]
    mixed = [unicodedata.normalize("NFD" if at % 2 else "NFC", text) for at, text in enumerate(site)]
    model = Classifier("svc").fit(FRAME.assign(site=mixed), Y)
    assert model.report_["cleaning"]["X"]["categories"]["site"] == ["Bern", "Genève", "Zürich"]
    FRAME.assign(site=mixed).to_parquet("t.parquet"), FRAME.assign(site=mixed).to_excel("t.xlsx", index=False)
    assert all("3 classes" in run(f"fit svc t.{ending} -o m").err for ending in ("parquet", "xlsx"))
    with pytest.raises(DataError, match="in two ways"):
        Classifier("svc").fit(X, mixed)


KERNELS = np.array([X @ X.T] * 2)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (lambda: [X, X], r"Views\(mrna=A"),
        (lambda: [FRAME, FRAME[["p"]]], r"Views\(mrna=A"),
        (lambda: [Similarity(one) for one in KERNELS], r"Views\(mrna=A"),
        (lambda: KERNELS, r"Similarity\(K\[0\]\)"),
        (lambda: KERNELS.T, r"Similarity\(K\[0\]\)"),
        (lambda: Similarity(KERNELS), "Wrap each"),
        (lambda: Similarity(list(KERNELS)), "Wrap each"),
        (lambda: Views(k=KERNELS), "a view of its own"),
        (lambda: FRAME.to_records(index=False), "records"),
        (lambda: FRAME.to_dict("records"), "records"),
        (lambda: pl.from_pandas(FRAME).lazy(), "collect"),
        (lambda: FRAME.assign(e=list(X)), "column 'e'"),
    ],
)
def test_what_is_no_table_gets_advice(given, advice):
    with pytest.raises(DataError, match=advice):
        Classifier("svc").fit(given(), Y)


SURVIVAL = pd.DataFrame({"event": Y > 0, "time": np.abs(X[:, 0])})


@pytest.mark.parametrize("estimator", [Classifier, Regressor])
@pytest.mark.parametrize(
    "y",
    [
        SURVIVAL,
        SURVIVAL.set_axis(["OS", "OS.time"], axis=1),
        SURVIVAL.to_records(index=False),
        list(SURVIVAL.itertuples(index=False, name=None)),
    ],
)
def test_a_survival_target_is_refused(estimator, y):
    with pytest.raises(DataError, match="survival"):
        estimator("svc").fit(X, y)


@pytest.mark.parametrize("made", [Classifier, Regressor])
def test_a_target_in_another_order_is_doubted_wherever_it_is_given(made):
    frame = FRAME.set_axis([f"s{at}" for at in range(60)])
    y = pd.Series(Y, frame.index)
    model = made("svc").fit(frame, y)
    for use in (model.score, model.importance):
        with pytest.warns(UserWarning, match="different orders"):
            use(frame, y[::-1])


@pytest.mark.parametrize("name", ["groups", "sites", "times", "sample_weight"])
def test_any_series_in_another_order_than_the_rows_is_doubted_by_its_name(name):
    frame = FRAME.set_axis([f"s{at}" for at in range(60)])
    y = pd.Series(Y, frame.index)
    with pytest.warns(UserWarning, match=rf"^X and {name} have .* {name}\.loc") as caught:
        warn_if_reordered(y, frame, **{name: y[::-1]}, aligned=y, unlabelled=Y, absent=None)
    assert len(caught) == 1


def test_many_rows_of_a_new_category_are_told_of():
    model = Classifier("svc").fit(FRAME.assign(plate=["a", "b"] * 30), Y)
    with pytest.warns(UserWarning, match=r"categories not seen at fit: 'plate' \(30 rows\)"):
        model.predict(FRAME.assign(plate=["a", "c"] * 30))
    model.predict(FRAME.assign(plate=["a"] * 59 + ["c"]))


def test_a_column_in_another_case_is_taken_unless_case_tells_columns_apart(run):
    FRAME.set_axis(["Myc", "MYC", "r", "s"], axis=1).assign(y=Y).to_csv("old.csv", index=False)
    FRAME.set_axis(["Myc", "MYC", "R", "s"], axis=1).to_csv("upper.csv", index=False)
    FRAME.set_axis(["Myc", "other", "r", "s"], axis=1).to_csv("lacking.csv", index=False)
    run("fit svc old.csv --target y -o m")
    assert "'R' taken for the model's columns" in run("predict m upper.csv").err
    assert "'MYC'" in run("predict m lacking.csv", status=2).err
