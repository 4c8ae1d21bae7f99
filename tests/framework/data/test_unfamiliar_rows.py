"""`predict` names the columns in which new rows are unlike the training rows, and is otherwise quiet."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from samples import peak_of
from spanfuse import Classifier, Regressor, Views, load
from spanfuse.api import UnfamiliarRowsWarning

RNG = np.random.default_rng(0)
Y = np.arange(120) % 2
FRAME = pd.DataFrame(
    {
        "age": RNG.normal(60, 10, 120),
        "change": RNG.normal(Y, 1),
        "share": RNG.uniform(0, 100, 120),
        "warmth": RNG.normal(37, 0.5, 120),
        "smoker": np.where(RNG.random(120) < 0.4, "TRUE", "FALSE"),
        "name": [f"patient {at}" for at in range(120)],
    }
)
SEEN, NEW = FRAME[:80], FRAME[80:]


@pytest.fixture(scope="module")
def model():
    return Classifier("svc").fit(SEEN, Y[:80])


def said(call, rows):
    with pytest.warns(UnfamiliarRowsWarning) as caught:
        call(rows)
    (warning,) = caught
    assert warning.filename == __file__ or call.__name__ == "predict_proba"
    return str(warning.message)


@pytest.mark.parametrize(
    ("change", "how"),
    [
        ({"age": NEW.age * 365}, "other units"),
        ({"change": NEW.change / 1000}, "other units"),
        ({"share": NEW.share / 100}, "other units"),
        ({"warmth": NEW.warmth * 1.8 + 32}, "other units"),
        ({"age": NEW.age.where(NEW.index != 90, 9999)}, "Far outside"),
        ({"smoker": NEW.smoker == "TRUE"}, "none of the categories"),
    ],
)
def test_the_changed_column_alone_is_named(model, change, how):
    for call in (model.predict, model.predict_proba, model.decision_function):
        message = said(call, NEW.assign(**change))
        assert how in message
        assert {name for name in FRAME if repr(name) in message} == set(change)


def test_one_row_a_saved_model_and_a_regressor_warn_too(model, tmp_path):
    model.save(tmp_path / "m")
    row = NEW[:1].assign(age=21_900)
    assert "'age' (2.19e+04; at fit " in said(load(tmp_path / "m").predict, row)
    assert "'age'" in said(Regressor("svc").fit(SEEN, Y[:80]).predict, row)


def test_views_and_sparse_tables_are_named_and_so_is_an_absent_view():
    rng = np.random.default_rng(1)
    counts = rng.poisson(1, (120, 30)).astype(float)
    x = Views(words=sparse.csr_array(counts), labs=FRAME[["age", "change"]].to_numpy())
    model = Classifier("svc").fit(x, Y)
    counts[:, 7] *= 1000
    changed = Views(words=sparse.csr_array(counts), labs=x["labs"])
    assert "column 7 of the view 'words'" in said(model.predict, changed)
    absent = Views(words=x["words"], labs=np.full((120, 2), np.nan))
    assert "'labs'. They are filled in with the training means" in said(model.predict, absent)


def ordinary(kind, rng):
    if kind == "breast cancer":
        return rng.permutation(load_breast_cancer().data)[:160]
    values = {
        "normal": rng.normal(size=(160, 3000)),
        "heavy tails": rng.lognormal(0, 2, (160, 1000)),
        "abundances": rng.lognormal(0, 3, (160, 1000)) * (rng.random((160, 1000)) < rng.random(1000) ** 3),
        "counts": rng.poisson(rng.lognormal(-2, 2, 1000), (160, 1000)) * 1.0,
    }[kind.removesuffix(" with absent rows")]
    return np.where(rng.random((160, 1)) < 0.3 * kind.endswith("rows"), np.nan, values)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "kind", ["breast cancer", "normal", "heavy tails", "abundances", "counts", "counts with absent rows"]
)
def test_ordinary_held_out_rows_raise_no_warning(kind, recwarn):
    for seed in range(5):
        X = ordinary(kind, np.random.default_rng(seed))
        model = Classifier("svc", {"calibrate": False}).fit(X[:100], Y[:100])
        model.predict(X[100:])
        model.predict(X[100:101])
    assert not recwarn


def test_new_ids_a_few_new_categories_and_one_class_alone_raise_no_warning(model, recwarn):
    model.predict(NEW.assign(smoker=NEW.smoker.where(NEW.index % 4 > 0, "former")))
    model.predict(NEW[Y[80:] == 1])
    assert not recwarn


@pytest.mark.filterwarnings("always")
def test_the_command_line_warns_once(run):
    SEEN.assign(kind=Y[:80]).drop(columns="name").to_csv("seen.csv", index=False)
    NEW.assign(age=NEW.age * 365).to_csv("new.csv", index=False)
    run("fit svc seen.csv --target kind -o m")
    assert run("predict m new.csv --probabilities").err.count("other units: 'age'") == 1


def test_no_value_of_a_normal_column_fades_without_a_warning(recwarn):
    rng = np.random.default_rng(1)
    X = np.c_[rng.normal(size=(200, 2)), rng.lognormal(0, 2, 200)]
    model = Classifier({"encoders": ["standardize"], "head": "ridge"}).fit(X, X[:, 0] > 1)
    for value in range(4, 60):
        recwarn.clear()
        assert model.predict([[value, 0, 1]]) or recwarn


def test_an_empty_column_is_named(model):
    assert "training means: 'change'." in said(model.predict, NEW.assign(change=np.nan))


def test_a_rows_depth_is_no_news_to_an_encoder_that_ignores_it():
    rng = np.random.default_rng(1)
    counts = rng.poisson(20 + 8 * np.outer(Y, rng.random(40)))
    model = Classifier({"encoders": ["clr"], "head": {"extends": "svc"}}).fit(counts, Y)
    np.testing.assert_allclose(model.predict_proba(counts * 50), model.predict_proba(counts))


def test_familiar_rows_are_checked_without_a_copy_of_them():
    rows = np.random.default_rng(0).normal(size=(40_000, 100))
    model = Regressor({"head": "ridge"}).fit(rows[:500], rows[:500, 0])
    peak = peak_of(lambda: model.predict(rows))
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize(("column", "share"), [(0, 0.8), (1, 0.2), (2, 0.0)])
def test_a_missing_column_has_its_share_of_a_linear_model_s_squared_weights(column, share):
    X = np.random.default_rng(0).uniform(size=(200, 3))
    model = Regressor({"head": {"use": "ridge", "ridge": 1e-6}}).fit(X, X @ [2, 1, 0])
    with pytest.warns(UnfamiliarRowsWarning, match="Missing in every row") as caught:
        model.predict(np.where(np.arange(3) == column, np.nan, X[:20]))
    said = int(str(caught[0].message).partition("about ")[2].partition("%")[0])
    assert said / 100 == pytest.approx(share, abs=0.08)
