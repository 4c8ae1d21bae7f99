"""Rows that lack a view, and new files that lack columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from spanfuse import Classifier, Views, read
from spanfuse.api import DataError
from spanfuse.experiments.plan import Plan

N = 30
RNG = np.random.default_rng(0)
IDS = pd.Index([f"s{at}" for at in range(N)], name="sample")
A, B = (pd.DataFrame(RNG.normal(size=(N, 3)).round(3), IDS).add_prefix(name) for name in "ab")
Y = pd.Series(np.arange(N) % 2, IDS, name="y")
D = pd.DataFrame(cdist(B, B).round(3), IDS, list(IDS))
SOME = IDS[RNG.permutation(N)[:20]]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    A.join(Y).to_csv("a.csv")
    for name, table in {"b": B, "d": D, "y": Y, "some_b": B.loc[SOME], "some_d": D.loc[SOME, SOME]}.items():
        table.to_csv(f"{name}.csv")


def model(**views):
    return Classifier("askf").fit(read("a.csv", id="sample", **views))


def test_a_partial_overlap_is_refused_with_the_flags_name(run):
    assert "--allow-absent keeps them" in run("inspect a.csv --view b=some_b.csv", 2).err
    assert "view b (absent from 10 rows)" in run("inspect a.csv --view b=some_b.csv --allow-absent").out
    assert "cannot go with" in run("inspect a.csv --view b=some_b.csv --allow-absent --common-rows", 2).err


def test_absent_rows_of_tables_and_matrices_are_all_nan():
    data = read("a.csv", views={"b": "some_b.csv"}, dissimilarity={"d": "some_d.csv"}, allow_absent=True)
    np.testing.assert_array_equal(data.X["b"].data, B.loc[SOME].reindex(IDS))
    view = data.X["d"]
    found = pd.DataFrame(view.matrix.values[view.positions], view.row_labels(), view.matrix.columns)
    assert list(found.index) == list(IDS) == list(data.ids)
    np.testing.assert_array_equal(found[IDS], D.loc[SOME, SOME].reindex(index=IDS, columns=IDS))
    assert data.y.tolist() == Y.tolist()
    assert data.notes[-2:] == [f"10 of 30 rows lack the view {name!r}" for name in "bd"]
    assert not any("gap" in note for note in data.notes)


def test_data_may_lack_rows_too_and_rows_without_any_view_are_left_out():
    A[:12].to_csv("a.csv")
    B[8:28].rename(str.upper)[::-1].to_csv("b.csv")
    data = read("a.csv", id="sample", target="y.csv", views={"b": "b.csv"}, allow_absent=True)
    assert (list(data.ids), data.y.tolist()) == (list(IDS[:28]), Y[:28].tolist())
    np.testing.assert_array_equal(data.X["X"].data, A[:12].reindex(IDS[:28]))
    np.testing.assert_array_equal(data.X["b"].data, B[8:28].reindex(IDS[:28]))
    assert "left out: 2 row(s) that have none of the views: 's28', 's29'" in data.notes


def test_a_file_without_shared_ids_or_with_mere_row_numbers_is_still_refused():
    B.rename(lambda name: f"t{int(name[1:]) + 100}").to_csv("b.csv")
    with pytest.raises(DataError, match=r"b.csv shares no id"):
        read("a.csv", id="sample", views={"b": "b.csv"}, allow_absent=True)
    A.join(Y).reset_index(drop=True).to_csv("a.csv")
    B[:20].reset_index(drop=True).to_csv("b.csv")
    with pytest.raises(DataError, match="has 20 rows"):
        read("a.csv", views={"b": "b.csv"}, allow_absent=True)


def test_a_saved_index_is_still_left_out():
    B.assign(index=np.arange(N)).loc[SOME].to_csv("b.csv")
    assert list(read("a.csv", views={"b": "b.csv"}, allow_absent=True).X["b"].data) == list(B)


def test_new_rows_may_lack_rows_of_a_matrix_or_a_whole_view():
    fitted = model(views={"b": "b.csv"}, dissimilarity={"d": "d.csv"})
    D.loc[SOME].to_csv("new_d.csv")
    with pytest.raises(DataError, match=r"needs the view 'b'.*`allow_absent`"):
        read("a.csv", dissimilarity={"d": "d.csv"}, like=fitted)
    new = read("a.csv", dissimilarity={"d": "new_d.csv"}, like=fitted, allow_absent=True)
    assert new.X.keys() == ["X", "d"]
    np.testing.assert_array_equal(new.X["d"].matrix.values[new.X["d"].positions], D.loc[SOME].reindex(IDS))
    assert "all 30 rows lack the view 'b', since it is not given" in new.notes
    only = read(views={"b": "b.csv"}, id="sample", like=fitted, allow_absent=True).X
    assert isinstance(only, Views)
    assert only.keys() == ["b"]
    with pytest.raises(DataError, match="no view 'e'"):
        read("a.csv", dissimilarity={"e": "d.csv"}, like=fitted, allow_absent=True)


@pytest.mark.filterwarnings("ignore::spanfuse.errors.UnfamiliarRowsWarning")
def test_columns_that_new_rows_lack_are_filled_only_on_request(run):
    run("fit knn a.csv --id sample -o m")
    A.drop(columns="a1").to_csv("new.csv")
    assert "--fill-columns" in run("predict m new.csv", 2).err
    assert "read as gaps: 'a1'" in run("predict m new.csv --fill-columns").err
    np.testing.assert_array_equal(read("new.csv", like=model(), fill_columns=True).X, A.assign(a1=np.nan))
    assert "none of them" in run("predict m b.csv --fill-columns", 2).err


@pytest.mark.parametrize("views", [{}, {"views": {"b": "b.csv"}, "test_views": {"b": "new_b.csv"}}])
def test_columns_that_test_rows_lack_are_filled_only_on_request(views):
    A.drop(columns="a1").join(Y).rename("t{}".format).to_csv("new.csv")
    B.rename("t{}".format).to_csv("new_b.csv")
    arguments = {"id": "sample", "test": "new.csv", **views}
    with pytest.raises(DataError, match=r"lacks the columns 'a1'.*`fill_columns`"):
        read("a.csv", **arguments)
    data = read("a.csv", **arguments, fill_columns=True)
    np.testing.assert_array_equal(data.rows(np.arange(N, 2 * N))["X"].data, A.assign(a1=np.nan))


def test_an_experiment_takes_the_same_options(tmp_path):
    arguments = {"data": "a.csv", "views": {"b": "some_b.csv"}, "allow_absent": True, "match_ids": "s.*"}
    plan = Plan.of({"data": {"study": arguments | {"fill_columns": True}}, "specs": ["knn"]})
    assert plan.read(plan.data_sets()["study"], tmp_path).X["b"].data.isna().all(axis=1).sum() == 10
