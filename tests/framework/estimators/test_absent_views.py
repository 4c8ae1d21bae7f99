"""Rows that lack views, at fit and at predict."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from samples import ALL_SPECS, briefly, swept
from spanfuse import Classifier, Dissimilarity, Regressor, Similarity, Views, evaluate, load, report
from spanfuse.api import DataError, UnfamiliarRowsWarning
from spanfuse.data.intake import learn_schema
from spanfuse.data.repeats import copy_groups

RNG = np.random.default_rng(0)
Y = np.arange(120) % 3
A, B, C = (RNG.normal(size=(120, 6)) + 1.5 * RNG.normal(size=(3, 6))[Y] for _ in range(3))
NO_A, NO_B = np.arange(120) % 4 == 0, np.arange(120) % 4 == 1
lacks_views = pytest.mark.filterwarnings("ignore:New rows lack views")


def struck(values, absent, is_matrix=False):
    return np.where(absent[:, None] | (absent if is_matrix else False), np.nan, values)


GAPPY = Views(a=struck(A, NO_A), b=struck(B, NO_B))


@lacks_views
@pytest.mark.filterwarnings("ignore:Some training rows lack a view")
@pytest.mark.parametrize(
    "spec",
    swept([name for name in ALL_SPECS if not name.startswith(("ahse-paper-", "ahse-image", "wbsnn-seq"))]),
)
def test_every_spec_learns_with_absent_views_and_predicts_without_one(spec):
    views = Views(a=struck(A, NO_A), b=struck(B, NO_B), c=C)
    model = Classifier(spec, briefly(spec, 30), random_state=0).fit(views[:90], Y[:90])
    assert model.score(views[90:], Y[90:]) > (0.7 if spec == "wbsnn-paper" else 0.8)
    assert model.score(GAPPY[90:], Y[90:]) > 0.6
    assert model.report_["absent"] == [
        {"views": [], "rows": 44},
        *({"views": [name], "rows": 23} for name in "ba"),
    ]


def test_a_kernel_is_centred_on_the_rows_that_have_its_view():
    spec = {"head": {"use": "kernel-ridge", "kernel": "linear", "ridge": 1e-9}, "calibrate": False}
    y, counts = RNG.normal(size=120), 2.0 - NO_A - NO_B
    features = np.hstack(
        [
            np.where(no[:, None], 0, one - one[:90][~no[:90]].mean(axis=0))
            for one, no in ((A, NO_A), (B, NO_B))
        ]
    )
    features *= np.sqrt(2 / counts)[:, None]
    theirs = KernelRidge(alpha=1e-7).fit(np.c_[features, np.full(120, 10)][:90], y[:90])
    assert_allclose(
        Regressor(spec).fit(GAPPY[:90], y[:90]).predict(GAPPY[90:]),
        theirs.predict(np.c_[features, np.full(120, 10)][90:]),
        atol=1e-3,
    )


def test_rows_without_a_view_have_no_say_in_its_scaling():
    counts = np.exp(A)
    spec = {"encoders": [{"use": "standardize", "scale": "ranks"}], "head": "kernel-ridge"}
    found = (
        Classifier(spec)
        .fit(Views(a=struck(counts, NO_A), b=B), Y)
        .transform(Views(a=struck(counts, NO_A), b=B))
    )
    assert_allclose(found[~NO_A, :6], Classifier(spec).fit(counts[~NO_A], Y[~NO_A]).transform(counts[~NO_A]))
    assert_allclose(found[NO_A, :6], 0, atol=1e-12)


@pytest.mark.parametrize("form", [Similarity, Dissimilarity])
def test_a_matrix_with_a_row_and_column_of_nan_is_its_table_with_that_row(form, tmp_path):
    matrix = form(struck(A @ A.T if form is Similarity else cdist(A, A), NO_A, True))
    spec = {"head": {"use": "kernel-ridge", "kernel": "linear", "ridge": 1e-8}, "calibrate": False}
    views, y = Views(a=matrix, b=GAPPY["b"]), RNG.normal(size=120)
    Regressor(spec).fit(views[:90], y[:90]).save(tmp_path / "m")
    tables = Regressor(spec).fit(GAPPY[:90], y[:90])
    assert_allclose(load(tmp_path / "m").predict(views[90:]), tables.predict(GAPPY[90:]), atol=1e-3)


@pytest.mark.sweep
@pytest.mark.parametrize("spec", ["askf", "sparse"])
def test_a_view_that_only_new_rows_lack_gives_the_model_without_it(spec, tmp_path):
    views = Views(a=A, b=B, far=Dissimilarity(cdist(C, C))) if spec == "askf" else Views(a=A, b=B)
    rest = views.only([name for name in views.forms if name != "a"])
    whole, refit = (Classifier(spec, random_state=0).fit(one[:90], Y[:90]) for one in (views, rest))
    whole.save(tmp_path / "m")
    mixed = Views(dict(views.items()) | {"a": struck(A, NO_A)})[90:]
    with pytest.warns(UnfamiliarRowsWarning, match="'a'.*fitted again"):
        assert_allclose(load(tmp_path / "m").predict_proba(rest[90:]), refit.predict_proba(rest[90:]))
    with pytest.warns(UnfamiliarRowsWarning):
        found, explained = whole.predict_proba(mixed), whole.explain(mixed)
    expected = np.where(NO_A[90:, None], refit.predict_proba(rest[90:]), whole.predict_proba(views[90:]))
    assert_allclose(found, expected)
    assert np.array_equal(explained.scores.argmax(axis=1), found.argmax(axis=1))
    assert not explained.terms["a"][NO_A[90:]].any()


def test_a_spec_that_fills_in_says_so():
    with pytest.warns(UserWarning, match="fills those in"):
        Classifier("bls").fit(GAPPY, Y)
    model = Classifier("askf", {"keep_rows": False}).fit(Views(a=A, b=B), Y)
    with pytest.warns(UnfamiliarRowsWarning, match="filled in with the training means"):
        found = model.predict_proba(Views(b=B))
    assert_allclose(
        found, model.predict_proba(Views(a=np.tile(A.mean(axis=0) + 1e-9, (120, 1)), b=B)), atol=1e-3
    )


def test_a_row_with_no_view_is_refused_by_name():
    ids = [f"s{at}" for at in range(120)]
    views = Views(a=pd.DataFrame(struck(A, NO_A), ids), b=pd.DataFrame(struck(B, np.arange(120) == 8), ids))
    for use in (lambda: Classifier().fit(views, Y), lambda: evaluate("svc", views, Y)):
        with pytest.raises(DataError, match="absent from the row 's8'"):
            use()
    with pytest.raises(DataError, match=r"the rows 1, 5, .*counting from 0"):
        Classifier().fit(GAPPY, Y).predict(GAPPY.only(["b"]))


def test_join_lines_up_tables_and_matrices_by_label():
    frame, kernel = pd.DataFrame({"x": [1.0, 2.0]}, [7, 3]), np.array([[4.0, 1], [1, 5]])
    views = Views.join(table=frame, near=Similarity(kernel, rows=[3, 9], columns=[3, 9]))
    assert views.index.tolist() == [7, 3, "9"]
    assert_allclose(views["table"].data["x"], [1, 2, np.nan])
    assert_allclose(views["near"].matrix.values, [[np.nan] * 3, [4, 1, np.nan], [1, 5, np.nan]])
    with pytest.raises(DataError, match="shares no row"):
        Views.join(a=frame, b=frame.set_axis(["s7", "s3"]))
    with pytest.raises(DataError, match="more than one row labelled '7'"):
        Views.join(a=frame, b=frame.set_axis([7, 7]))
    with pytest.raises(DataError, match="no labels"):
        Views.join(a=frame, b=kernel)


def test_joined_views_are_evaluated_by_view_and_shuffled():
    a, b, c = (pd.DataFrame(one)[kept] for one, kept in ((A, ~NO_A), (B, ~NO_B), (C, NO_A | NO_B)))
    views = Views.join(a=a, b=b, c=c)
    y = pd.Series(Y).loc[views.index]
    result = evaluate("svc", views, y, cv=2, by_view=True)
    assert result.to_frame()["mean"][0] > 0.85
    assert not [one for one in result.notes if one.startswith("warning")]
    assert (Classifier("svc").fit(views, y).importance(views, y, "view")["importance"] > 0).all()


def test_a_labelled_matrix_of_new_rows_needs_no_column_for_absent_training_rows():
    ids, distances = np.array([f"s{at}" for at in range(120)]), pd.DataFrame(cdist(A, A))
    distances, known = distances.set_axis(ids).set_axis(ids, axis=1), ids[:90][~NO_A[:90]]
    table = pd.DataFrame(B, ids)
    model = Classifier().fit(Views.join(b=table[:90], a=Dissimilarity(distances.loc[known, known])), Y[:90])
    assert model.score(Views(b=table[90:], a=Dissimilarity(distances.loc[ids[90:], known])), Y[90:]) > 0.9


def test_rows_that_agree_in_the_one_coarse_view_they_have_are_no_copies():
    x = learn_schema(
        Views(sex=np.arange(120)[:, None] % 15, a=struck(A, np.arange(120) < 60)), np.ones(120, bool)
    )[1]
    assert copy_groups(x) is None
    assert len(set(copy_groups(x[np.r_[:120, 60:120]]))) == 120


@pytest.mark.filterwarnings("default:New rows are unlike")
def test_missing_columns_are_told_their_share_of_the_weights(run):
    frame = pd.DataFrame(RNG.uniform(size=(200, 3)), columns=list("pqr"))
    model = Regressor({"encoders": ["standardize"], "head": "ridge"}).fit(frame, 3 * frame["p"] + frame["q"])
    for column, share in (("p", "(8[5-9]|9[0-4])%"), ("r", " 0%")):
        with pytest.warns(UnfamiliarRowsWarning, match=share):
            model.predict(frame.assign(**{column: np.nan}))
    model.save("m.spanfuse")
    frame[["p", "q"]][:3].to_csv("new.csv", index=False)
    assert "about 0% of" in run("predict m.spanfuse new.csv --fill-columns").err


@pytest.mark.parametrize("first", [0, 1])
def test_the_diagonal_of_an_absent_row_may_be_filled(first):
    gappy = struck(cdist(A, A), np.arange(120) % 4 == first, is_matrix=True)
    scores = [
        Classifier("svc").fit(views[:90], Y[:90]).decision_function(views[90:])
        for matrix in (gappy, np.where(np.eye(120), 0, gappy))
        for views in [Views(a=Dissimilarity(matrix), c=C)]
    ]
    assert_allclose(*scores)


def test_a_view_of_nothing_is_refused_by_name():
    with pytest.raises(DataError, match="'b' is None"):
        Views(a=A, b=None)
    with pytest.raises(DataError, match="'b' has no rows"):
        Views.join(a=pd.DataFrame(A), b=pd.DataFrame(B)[:0])


@pytest.mark.slow
def test_a_view_that_is_left_out_is_told_of_in_an_explanation_and_a_report():
    model = Classifier("svc").fit(Views(a=A, b=B)[:90], Y[:90])
    with pytest.warns(UnfamiliarRowsWarning, match="lack views"):
        assert list(model.explain(Views(a=A[90:])).terms) == ["a"]
    with pytest.warns(UnfamiliarRowsWarning, match="lack views"):
        assert (
            "30 rows that the model was not trained on"
            in report(model, Views(a=A[90:]), Y[90:], unseen=True).html
        )
