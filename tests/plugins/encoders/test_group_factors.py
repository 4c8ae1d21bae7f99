import numpy as np
import pytest
from sklearn.decomposition import FactorAnalysis

from spanfuse import Regressor, Views

# Which of the views a, b and c hold each factor.
HELD = np.array([[1, 1, 1], [1, 1, 0], [0, 0, 1], [1, 0, 0]])


def planted(n_rows, width):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_rows, len(HELD)))
    loadings = rng.normal(size=(3, len(HELD), width)) * HELD.T[:, :, None]
    return dict(zip("abc", factors @ loadings + rng.normal(size=(3, n_rows, width)), strict=True)), factors


def fitted(X, **settings):
    spec = {"encoders": [{"use": "group-factors", **settings}], "head": "ridge", "calibrate": False}
    return Regressor(spec).fit(X, np.arange(len(X)) % 7)


@pytest.mark.parametrize("width", [30, 400])
def test_it_finds_the_planted_factors_and_their_views_and_places_rows_that_lack_one(width):
    tables, factors = planted(260, width)
    tables["a"][:200:4] = tables["b"][1:200:4] = tables["b"][200:] = np.nan
    model = fitted((X := Views(tables))[:200])
    shares = np.array(list(model.report_["variance_by_factor"].values())).T
    likeness = np.abs(np.corrcoef(factors[200:].T, model.transform(X[200:]).T)[:4, 4:])
    assert np.array_equal(shares[likeness.argmax(axis=1)] > 0.02, HELD)
    assert len(shares) == len(HELD)
    assert likeness.max(axis=1).min() > 0.93


def test_one_views_factors_span_those_of_classical_factor_analysis():
    X = planted(500, 20)[0]["a"]
    ours, theirs = fitted(X, n_components=3).transform(X), FactorAnalysis(3).fit_transform(X)
    assert np.linalg.lstsq(ours, theirs)[1].max() / len(X) < 0.01


def test_a_views_unit_and_its_constant_columns_change_nothing():
    tables = planted(80, 20)[0]
    changed = tables | {"a": np.column_stack([1e6 * tables["a"] + 5, np.ones((80, 30))])}
    one, other = (fitted(Views(own)).transform(Views(own)) for own in (tables, changed))
    np.testing.assert_allclose(np.abs(one), np.abs(other), atol=0.02)


def test_noise_leaves_one_factor_that_explains_next_to_nothing():
    X = Views(dict(zip("ab", np.random.default_rng(0).normal(size=(2, 200, 300)), strict=True)))
    shares = np.array(list(fitted(X).report_["variance_by_factor"].values()))
    assert shares.shape == (2, 1)
    assert shares.max() < 0.02
