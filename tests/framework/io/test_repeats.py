"""Names and ids that repeat, tables of patients, long tables with their target, and absent test views."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, evaluate, read
from spanfuse.api import DataError, DataWarning

N = 24
RNG = np.random.default_rng(0)
IDS, Y = pd.Index([f"s{at}" for at in range(N)], name="sample"), ["a", "b"] * (N // 2)
X = pd.DataFrame(RNG.normal(size=(N, 6)).round(3), IDS, list("uvwxyz"))
SHEET = pd.DataFrame({"age": RNG.normal(size=N).round(3), "dx": Y}, IDS)
WITH_CONTROLS = pd.concat([X[:1].set_axis(["QC"]), X[::-1], X[1:2].set_axis(["QC"])]).rename_axis("sample")
PATIENTS = pd.DataFrame({"patient": [f"p{at}" for at in range(12)], "burden": RNG.normal(size=12).round(3)})
SAMPLES = SHEET.assign(patient=PATIENTS["patient"].repeat(2).to_numpy())


@pytest.fixture(autouse=True)
def _sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHEET.to_csv("sheet.csv")


def view(source, **options):
    return read("sheet.csv", id="sample", target="dx", views={"v": source}, **options).X["v"].data


def test_a_repeated_column_is_refused_only_where_it_is_used():
    X.set_axis(["u", "site", "w", "site", "y", "z"], axis=1).assign(dx=Y).to_csv("t.csv")
    data = read("t.csv", id="sample", drop="site")
    np.testing.assert_array_equal(data.X, X[list("uwyz")])
    np.testing.assert_array_equal(read("t.csv", like=Classifier("knn").fit(data)).X, data.X)
    assert read("t.csv", drop=["site", "sample"], test="t.csv").is_test.sum() == N
    others = {"views": {"v": "u"}, "drop_rest": True}
    for options in ({}, *({role: "site", **others} for role in ("target", "id", "groups"))):
        with pytest.raises(DataError, match="more than one column named 'site'"):
            read("t.csv", **options)
    model = Classifier("knn").fit(X.rename(columns={"v": "site"})[["u", "site"]], Y)
    with pytest.raises(DataError, match="more than one column named 'site'"):
        read("t.csv", like=model)


@pytest.mark.parametrize("option", ["common_rows", "allow_absent"])
@pytest.mark.parametrize("source", ["wide.csv", "turned.csv", "long.csv:long"])
def test_repeated_controls_are_refused_only_if_they_have_a_target(source, option):
    WITH_CONTROLS.to_csv("wide.csv")
    WITH_CONTROLS.T.to_csv("turned.csv")
    WITH_CONTROLS.melt(ignore_index=False).to_csv("long.csv")
    np.testing.assert_array_equal(view(source, **{option: True}), X)
    SHEET.reindex([*IDS, "QC"]).to_csv("sheet.csv")
    np.testing.assert_array_equal(view(source), X)
    SHEET.reindex([*IDS, "QC"]).fillna({"dx": "a"}).to_csv("sheet.csv")
    with pytest.raises(DataError, match=r"'QC' more than once|second value of 'u' for 'QC'"):
        view(source)


def test_repeated_controls_in_a_matrix_are_left_out():
    (WITH_CONTROLS @ WITH_CONTROLS.T).rename_axis(None).to_csv("k.csv")
    found = read("sheet.csv", id="sample", similarity={"k": "k.csv"}, common_rows=True).X["k"]
    np.testing.assert_allclose(found.matrix.values[found.positions], X @ X[::-1].T)


def write_genes(path, order=slice(None), names=("1-Mar", "v", "w", "1-Mar", "y", "z")):
    X.set_axis(names, axis=1).T.iloc[order].to_csv(path, index_label="gene")


@pytest.mark.parametrize("order", [slice(None, None, -1), [3, 1, 0, 2, 4, 5], [1, 2, 3, 4, 5]])
def test_features_of_one_name_are_never_matched_in_another_order(order):
    write_genes("old.csv")
    write_genes("new.csv", order)
    model = Classifier("knn").fit(read("old.csv", target="sheet.csv:dx"))
    np.testing.assert_array_equal(read("old.csv", like=model).X, X)
    for arguments in (
        {"data": "new.csv", "like": model},
        {"data": "old.csv", "target": "sheet.csv:dx", "test": "new.csv", "test_target": "sheet.csv:dx"},
        {"data": "sheet.csv", "views": {"g": "old.csv"}, "test": "sheet.csv", "test_views": {"g": "new.csv"}},
    ):
        with pytest.raises(DataError, match="several features are named '1-Mar'"):
            read(**arguments, fill_columns=True)


def test_neighbours_of_one_name_cannot_be_confirmed():
    write_genes("old.csv", names=["u", "1-Mar", "1-Mar", "x", "y", "z"])
    model = Classifier("knn").fit(read("old.csv", target="sheet.csv:dx"))
    with pytest.warns(DataWarning, match="nothing shows that the features named '1-Mar'"):
        read("old.csv", like=model)


@pytest.mark.parametrize("source", ["p.csv", "turned.csv:T"])
@pytest.mark.parametrize("options", [{"id": "sample"}, {"id": "sample", "groups": "patient"}, {}])
def test_each_sample_gets_its_patients_row_and_group(source, options):
    SAMPLES.to_csv("s.csv", index=bool(options))
    PATIENTS[::-1].to_csv("p.csv", index=False)
    PATIENTS[::-1].set_index("patient").T.to_csv("turned.csv")
    data = read("s.csv", target="dx", views={"dna": source}, **options)
    assert data.X["dna"].data["burden"].tolist() == PATIENTS["burden"].repeat(2).tolist()
    assert (list(data.X["X"].data), list(data.groups)) == (["age"], SAMPLES["patient"].tolist())
    SAMPLES[::2].to_csv("new.csv", index=bool(options))
    new = read("new.csv", views={"dna": source}, like=Classifier("knn").fit(data))
    assert new.X["dna"].data["burden"].tolist() == PATIENTS["burden"].tolist()


@pytest.mark.parametrize("rule", [None, r"p\d+"])
def test_samples_that_share_an_id_share_its_row(rule):
    ids = SAMPLES["patient"] + (["-01", "-11"] * 12 if rule else "")
    SAMPLES.assign(patient=ids).to_csv("s.csv", index=False)
    PATIENTS[::-1].to_csv("p.csv", index=False)
    with pytest.warns(DataWarning, match="ids repeat"):
        data = read("s.csv", id="patient", target="dx", views={"dna": "p.csv"}, match_ids=rule)
    assert data.X["dna"].data["burden"].tolist() == PATIENTS["burden"].repeat(2).tolist()


def test_a_table_is_never_joined_by_the_target():
    pd.DataFrame({"patient": PATIENTS["patient"], "risk": range(12)}).to_csv("p.csv", index=False)
    SAMPLES.to_csv("s.csv")
    with pytest.raises(DataError, match="no ids in both"):
        read("s.csv", id="sample", target="patient", views={"v": "p.csv"})


LONG = "long.csv:long=sample,variable,value"


@pytest.mark.parametrize(
    "arguments",
    [
        {"data": LONG, "target": "dx"},
        {"data": LONG, "target": "long.csv:dx"},
        {"views": {"X": LONG}, "target": "long.csv:dx", "id": "sample"},
    ],
)
def test_a_long_table_holds_its_target(arguments):
    long = X.assign(dx=Y).melt("dx", ignore_index=False)
    long.to_csv("long.csv")
    data = read(**arguments)
    np.testing.assert_array_equal(data.X, X)
    assert data.y.tolist() == Y
    long.assign(dx=["b", *long["dx"][1:]]).to_csv("long.csv")
    with pytest.raises(DataError, match="'s0' more than once"):
        read(**arguments)


def test_long_test_rows_and_new_rows_hold_their_target_too():
    for name, rows in (("long", slice(16)), ("new", slice(16, None))):
        X.assign(dx=Y)[rows].melt("dx", ignore_index=False).to_csv(f"{name}.csv")
    assert read(LONG, target="dx", test="new.csv").y.tolist() == Y
    assert read("new.csv", like=Classifier("knn").fit(read(LONG, target="dx"))).y.tolist() == Y[16:]


@pytest.mark.filterwarnings("ignore:.*New rows lack views")
@pytest.mark.parametrize("given", ["v", "k"])
def test_a_test_cohort_that_lacks_a_view_is_scored_as_new_rows_are(given):
    for name, rows in (("old", slice(16)), ("new", slice(16, None))):
        SHEET[rows].to_csv(f"{name}.csv")
        X[rows].to_csv(f"{name}_v.csv")
        (X[rows] @ X[:16].T).to_csv(f"{name}_k.csv")
    options = {"id": "sample", "views": {"v": "old_v.csv"}, "similarity": {"k": "old_k.csv"}}
    test = {"test": "new.csv", "test_views": {given: f"new_{given}.csv"}}
    with pytest.raises(DataError, match="allow_absent"):
        read("old.csv", **options, **test)
    data = read("old.csv", **options, **test, allow_absent=True)
    model = Classifier("svc").fit(read("old.csv", **options))
    own = {"views" if given == "v" else "similarity": test["test_views"]}
    expected = model.decision_function(read("new.csv", **own, like=model, allow_absent=True))
    np.testing.assert_allclose(model.decision_function(data.cohort), expected)
    assert len(evaluate("svc", data).to_frame())


def test_an_assays_annotations_name_the_patients():
    obs, var = SAMPLES[["dx", "patient"]], pd.DataFrame(index=X.columns)
    cells = SimpleNamespace(X=X.to_numpy(), obs=obs, var=var, obsm={}, layers={}, raw=None)
    PATIENTS[::-1].to_csv("p.csv", index=False)
    for options in ({}, {"groups": "patient"}):
        data = read(cells, target="dx", views={"dna": "p.csv"}, **options)
        assert data.X["dna"].data["burden"].tolist() == PATIENTS["burden"].repeat(2).tolist()
        assert list(data.groups) == SAMPLES["patient"].tolist()


def test_blank_ids_name_no_patient():
    SHEET.rename({"s0": "", "s1": ""}).to_csv("sheet.csv")
    X[1:].rename({"s1": ""}).to_csv("v.csv")
    with pytest.raises(DataError, match="the ids '' more than once"):
        view("v.csv")


def test_a_long_table_with_other_columns_has_no_default_target():
    X.assign(dx=Y).melt("dx", ignore_index=False).to_csv("long.csv")
    with pytest.raises(DataError, match="one of its annotations: 'dx'"):
        read(LONG)
