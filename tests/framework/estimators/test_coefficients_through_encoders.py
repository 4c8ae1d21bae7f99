"""`coefficients` passes back through encoders that are linear, and refuses the others."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from spanfuse import Classifier, Regressor, Views
from spanfuse.api import DenseTable, Encoder, Map, SpecError, register
from spanfuse.runtime.registry import installed

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 12)) * np.geomspace(0.1, 50, 12) + 1000
Y = (X - 1000) @ (RNG.normal(size=12) / X.std(axis=0)) + RNG.normal(size=80)
SCALED = {"use": "standardize", "robust": False}


@dataclass(frozen=True)
class Steps(Map):
    limit: float

    def transform(self, x, backend):
        return Views(X=DenseTable(np.diff(x["X"].dense()).clip(-self.limit, self.limit) + 3))


class Differences(Encoder):
    name = "differences"
    limit: float = 1e300

    def fit(self, x, y, ctx):
        return Steps(self.limit), Steps(self.limit).transform(x, ctx.backend)


@pytest.fixture(autouse=True)
def differences():
    register(Differences)
    yield
    installed.cache_clear()


def ridge(*encoders, cls=Regressor):
    return cls({"encoders": list(encoders), "head": {"use": "ridge", "ridge": 1e-10}, "calibrate": False})


def test_pls_has_scikit_learns_coefficients_by_view():
    found = (
        ridge(SCALED, {"use": "pls", "n_components": 3}).fit(Views(a=X[:, :5], b=X[:, 5:]), Y).coefficients()
    )
    expected = PLSRegression(3).fit(X, Y).coef_[0] * X.std(axis=0)
    np.testing.assert_allclose(found["coefficient"], expected, rtol=1e-4)
    assert found.index[5] == ("b", 0)


@pytest.mark.parametrize("encoders", [["differences"], [{"use": "pca", "n_components": 6}, SCALED]])
def test_they_give_back_the_scores(encoders):
    model = ridge(*encoders, cls=Classifier).fit(X, Y > 0)
    scores = model.explain(X).scores @ [-1, 1]
    np.testing.assert_allclose((X - X[0]) @ model.coefficients()[True], scores - scores[0], atol=1e-4)


@pytest.mark.parametrize(
    "encoder", [{"use": "differences", "limit": 100}, "polynomial", "enhance", "kernel-spectrum"]
)
def test_an_encoder_that_bends_anywhere_is_refused(encoder):
    with pytest.raises(SpecError, match="not in your columns"):
        ridge(encoder).fit(X - 1000, Y).coefficients()
