"""A table says what its gaps mean, and a model remembers it."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Similarity, Views, load
from spanfuse.data.intake import learn_schema
from spanfuse.errors import DataError, UnfamiliarRowsWarning

Y = np.arange(40) % 2
AS_CLEANED = {"head": "ridge"}


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.poisson(1 + 2 * np.outer(Y, rng.random(12))), dtype=float).add_prefix("taxon")


def cleaned(views):
    return learn_schema(views, np.ones(len(views), bool))[1]


def test_gaps_that_mean_zero_give_the_model_of_the_zeros_also_after_saving(counts, tmp_path):
    blank = counts.mask(counts == 0)
    Classifier(random_state=0).fit(Views(X=blank, gaps="zero")[:30], Y[:30]).save(tmp_path / "m.spanfuse")
    right = Classifier(random_state=0).fit(counts[:30], Y[:30]).predict_proba(counts[30:])
    np.testing.assert_allclose(load(tmp_path / "m.spanfuse").predict_proba(Views(X=blank[30:])), right)


@pytest.mark.parametrize("spec", ["svc", {"encoders": ["clr"], "head": "ridge"}])
def test_columns_that_are_not_listed_are_zeros_and_unknown_ones_are_left_out(counts, spec):
    model = Classifier(spec, random_state=0).fit(Views(taxa=counts, gaps="zero"), Y)
    other = counts[:5].drop(columns="taxon3").assign(newcomer=1.0).iloc[:, ::-1]
    right = model.predict_proba(Views(taxa=counts[:5].assign(taxon3=0.0)))
    np.testing.assert_allclose(model.predict_proba(Views(taxa=other)), right)
    with pytest.warns(UnfamiliarRowsWarning, match="most of its total.*newcomer"):
        model.predict(Views(taxa=other.assign(newcomer=1000.0)))
    with pytest.raises(DataError, match="other columns"):
        model.predict(Views(taxa=counts.add_prefix("other ")))


def test_a_value_below_detection_lies_under_all_measured_ones_and_stays_positive():
    values = np.random.default_rng(0).lognormal(size=(40, 6))
    gaps = values < 0.5
    filled = cleaned(Views(X=np.where(gaps, np.nan, values), gaps="below-detection"))["X"].values
    assert (filled[gaps] > 0).all()
    assert (filled.max(axis=0, where=gaps, initial=0) < values.min(axis=0, where=~gaps, initial=9)).all()
    np.testing.assert_array_equal(filled[~gaps], values[~gaps])


@pytest.mark.parametrize("meaning", ["zero", "below-detection"])
def test_a_row_that_a_joined_view_lacks_differs_from_one_in_which_nothing_was_found(counts, meaning):
    panel = counts.iloc[2:, :2] + 1
    panel.loc[2] = np.nan
    x = cleaned(Views.join(taxa=counts, panel=panel, gaps={"panel": meaning})[::-1][::-1])
    assert np.flatnonzero(x.absent["panel"]).tolist() == [0, 1]
    values = x["panel"].values
    assert (values[2] < 1).all()
    np.testing.assert_allclose(values[0], values[2:].mean(axis=0))


def test_without_a_join_a_row_of_gaps_lacks_the_view_and_a_row_of_zeros_does_not(counts):
    panel = counts.to_numpy().copy()
    panel[0], panel[1] = np.nan, 0
    x = cleaned(Views(taxa=counts, panel=panel, gaps="zero"))
    assert np.flatnonzero(x.absent["panel"]).tolist() == [0]


def test_new_values_below_detection_are_not_taken_for_another_scale():
    values = np.random.default_rng(0).lognormal(size=(400, 3))
    values[:200:2] = values[200:300] = values[300:385] = np.nan
    model = Classifier(AS_CLEANED).fit(Views(X=values[:200], gaps="below-detection"), np.arange(200) % 2)
    assert model.score(values[200:], np.arange(200) >= 185) > 0.9


def test_a_view_may_be_named_gaps(counts):
    assert Views(gaps=counts).keys() == Views({"gaps": counts}, gaps="zero").keys() == ["gaps"]


@pytest.mark.parametrize(
    ("gaps", "message"), [("zeros", "cannot mean 'zeros'"), ({"kernel": "zero"}, "none of the tables")]
)
def test_a_meaning_that_cannot_act_is_refused(counts, gaps, message):
    with pytest.raises(DataError, match=message):
        Views(taxa=counts, kernel=Similarity(np.eye(40)), gaps=gaps)


def test_a_detection_limit_that_the_fit_did_not_learn_is_refused(counts):
    with pytest.raises(DataError, match="must be fitted with that too"):
        Classifier(AS_CLEANED).fit(counts, Y).predict(Views(X=counts, gaps="below-detection"))
