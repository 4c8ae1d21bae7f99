"""A sparse model keeps few columns of noise, finds those with a signal, and says when it keeps none."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Regressor, Survival, Views
from spanfuse.errors import DataWarning

TARGETS = {
    Classifier: lambda life: life < 4.5,
    Regressor: np.log,
    Survival: lambda life: pd.DataFrame({"time": life.clip(max=4.5), "event": life < 4.5}),
}


def study(seed, effect=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 250))
    return X, rng.exponential(10, 150) * np.exp(-effect * X[:, :3].sum(axis=1))


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:The model keeps no column")
@pytest.mark.parametrize("spec", ["sparse", "cooperative"])
@pytest.mark.parametrize("estimator", TARGETS)
def test_noise_leaves_few_columns(estimator, spec):
    # On these data, cv.glmnet at lambda.min keeps up to 15 columns.
    for X, life in map(study, (0, 3, 7)):
        model = estimator(spec, random_state=0).fit(
            Views(a=X[:, :125], b=X[:, 125:]), TARGETS[estimator](life)
        )
        assert model.report_["n_columns"] <= 20


@pytest.mark.parametrize("estimator", TARGETS)
def test_a_signal_is_found(estimator):
    X, life = study(0, effect=1.0)
    model = estimator("sparse", random_state=0).fit(X, TARGETS[estimator](life))
    assert "warning" not in model.report_
    assert set(np.argsort(-model.coefficients().abs().to_numpy().max(axis=1))[:3]) <= {0, 1, 2}


@pytest.mark.parametrize("estimator", TARGETS)
def test_a_model_without_columns_says_so_once_and_predicts_the_baseline(estimator):
    X, life = study(2)
    with pytest.warns(DataWarning, match="keeps no column") as said:
        model = estimator("sparse", random_state=0).fit(X, TARGETS[estimator](life))
    assert len(said) == 1
    assert model.report_["n_columns"] == 0
    assert "keeps no column" in model.report_["warning"]
    if estimator is Classifier:
        np.testing.assert_allclose(model.predict_proba(X)[:, 1], np.mean(life < 4.5), atol=0.01)
    elif estimator is Regressor:
        np.testing.assert_allclose(model.predict(X), np.log(life).mean())
    else:
        np.testing.assert_allclose(model.predict_survival_function(X, [3.0]), np.mean(life > 3), atol=0.01)
