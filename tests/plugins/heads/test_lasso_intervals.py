"""A lasso of a given strength has its errors on unseen rows without refits."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from spanfuse import Regressor
from spanfuse_plugins.heads.convex import Convex


def lasso(strength):
    return Regressor({"head": {"use": "convex", "penalties": [{"use": "l1", "strength": strength}]}})


def study(n_rows, width, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, width))
    return X, X[:, :3] @ [3, -2, 2] + rng.normal(size=n_rows)


def test_they_are_those_of_leaving_each_row_out_while_the_columns_stay(monkeypatch):
    monkeypatch.setattr(Convex, "sweep", None)
    (X, y), weight = study(40, 3), np.random.default_rng(1).uniform(0.5, 2, 40)
    errors = []
    for row in range(40):
        kept = np.arange(40) != row
        peer = Lasso(0.3 * weight.sum() / weight[kept].sum(), tol=1e-12).fit(X[kept], y[kept], weight[kept])
        assert np.count_nonzero(peer.coef_) == 3
        errors.append(abs(y[row] - peer.predict(X[[row]])[0]))
    found = lasso(0.3).fit(X, y, weight)._model.fitted.calibration.errors.errors
    np.testing.assert_allclose(found[:, 0], np.sort(errors), atol=1e-5)


@pytest.mark.parametrize("strength", [0.3, 1])
def test_the_intervals_cover_on_wide_data(strength):
    shares = []
    for X, y in (study(360, 400, seed) for seed in range(20)):
        low, high = lasso(strength).fit(X[:60], y[:60]).predict_interval(X[60:], 0.9).T
        shares.append(np.mean((low <= y[60:]) & (y[60:] <= high)))
    assert 0.88 < np.mean(shares) < 0.94


@pytest.mark.parametrize(("strength", "groups"), [(0.01, None), (0.7, np.arange(40) // 2)])
def test_groups_and_nearly_exact_fits_get_folds(strength, groups, monkeypatch):
    sweeps, sweep = [], Convex.sweep
    monkeypatch.setattr(Convex, "sweep", lambda _, *given: sweeps.append(1) or sweep(*given))
    lasso(strength).fit(*study(40, 200), groups=groups)
    assert sweeps
