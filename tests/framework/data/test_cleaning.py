"""Gaps and text columns, inside the model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import OneHotEncoder

from spanfuse import Classifier, Regressor, Views, load, robustness
from spanfuse.api import DataError

RNG = np.random.default_rng(0)
COLOUR = RNG.choice(["red", "green", "blue"], 90)
SIZE = RNG.normal(size=90)
FRAME = pd.DataFrame({"size": np.where(RNG.random(90) < 0.1, np.nan, SIZE), "colour": COLOUR})
Y = np.where(COLOUR == "red", "yes", "no")
NEW = pd.DataFrame({"size": [np.nan, 1e3, 0.5], "colour": ["red", "violet", None]})


def bare():
    return Classifier({"head": "ridge"}, random_state=0)


def test_it_is_scikit_learns_imputer_and_encoder_fitted_on_the_training_rows(tmp_path):
    peer = make_column_transformer(
        (SimpleImputer(), ["size"]), (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["colour"])
    ).fit(FRAME)
    model = bare().fit(FRAME, Y)
    model.save(tmp_path / "m")
    for one in (model, load(tmp_path / "m")):
        np.testing.assert_allclose(one.transform(NEW), peer.transform(NEW))
    assert model.report_["cleaning"]["X"] == {
        "categories": {"colour": ["blue", "green", "red"]},
        "gaps": {"size": FRAME["size"].isna().sum()},
    }
    assert (model.n_features_in_, FRAME["size"].isna().any()) == (2, True)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.astype({"colour": "category"}),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object).fillna({"size": "?"}),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: Views(a=frame[["size"]], b=frame[["colour"]]),
    ],
)
@pytest.mark.filterwarnings("ignore:Some training rows lack a view", "ignore:New rows lack views")
def test_every_form_of_table_gives_the_same_features(form):
    np.testing.assert_allclose(
        bare().fit(form(FRAME), Y).transform(form(NEW)), bare().fit(FRAME, Y).transform(NEW)
    )


@pytest.mark.parametrize("spec", ["askf", "svc", "bls"])
def test_specs_learn_from_text_under_cross_validation(spec):
    assert cross_val_score(Classifier(spec, {"calibrate": False}), FRAME, Y, cv=3).min() > 0.95


def test_rows_without_weight_have_no_say():
    weight = np.r_[np.ones(90), np.zeros(3)]
    padded = bare().fit(pd.concat([FRAME, NEW], ignore_index=True), np.r_[Y, Y[:3]], weight)
    np.testing.assert_allclose(padded.transform(NEW), bare().fit(FRAME, Y).transform(NEW))


def test_a_code_is_one_category_whatever_its_type_and_a_gap_is_one_too():
    model = Regressor({"head": "ridge"}).fit(
        pd.DataFrame({"c": pd.Categorical([1, 2, None, 2])}), [1, 2, 3, 2]
    )
    for column in ([2.0, np.nan], ["2", "NA"], pd.array([2, None])):
        assert model.transform(pd.DataFrame({"c": column})).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_stray_word_is_named_and_never_makes_categories():
    dirty = FRAME.astype(object)
    dirty.loc[17, "size"] = "12 cm"
    for use in (lambda: bare().fit(dirty, Y), lambda: bare().fit(FRAME, Y).predict(dirty)):
        with pytest.raises(DataError, match=r"'12 cm' at row 17.*column 'size'"):
            use()


def test_ids_and_empty_columns_do_no_harm():
    wide = FRAME.assign(name=[f"s{at}" for at in range(90)], empty=np.nan, constant=[np.nan, *[0.1] * 89])
    features = Classifier("svc").fit(wide, Y).transform(wide)
    np.testing.assert_allclose(
        features, np.c_[Classifier("svc").fit(FRAME, Y).transform(FRAME), np.zeros((90, 3))]
    )


def test_the_robustness_trials_take_such_tables():
    model = Classifier("bls", random_state=0).fit(FRAME, Y)
    clean, noisy = robustness.input_noise(model, FRAME, Y, [0, 3], relative=True)
    assert clean == model.score(FRAME, Y) > noisy


def test_masked_values_and_pandas_own_gaps_are_gaps_like_nan():
    rows = np.random.default_rng(0).standard_normal((30, 3))
    holed, y = np.where(rows > 1, np.nan, rows), rows[:, 0]
    expected = Regressor("svc").fit(holed, y).predict(holed)
    for same in (np.ma.masked_greater(rows, 1), pd.DataFrame(holed).astype("Float64")):
        np.testing.assert_allclose(Regressor("svc").fit(same, y).predict(same), expected)
