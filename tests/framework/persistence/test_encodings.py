"""A kernel model's file holds its rows once."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from spanfuse import Classifier, Views, load
from spanfuse.persistence import encodings

RNG = np.random.default_rng(0)
A, B, Y = RNG.normal(size=(50, 300)), RNG.lognormal(size=(50, 200)), np.arange(50) % 2
GAPPY, LACKING = (
    np.where(RNG.random(A.shape) < 0.05, np.nan, A),
    np.where(np.arange(50)[:, None] % 5, B, np.nan),
)


@pytest.mark.parametrize(
    ("spec", "X", "n_tables"),
    [
        ("askf", A, 1),
        ("askf", Views(a=A, b=B), 2),
        ("askf", Views(a=GAPPY, b=LACKING), 2),
        ("askf", Views(a=A, nir=100 * B[:, :1] + A.cumsum(axis=1)), 2),
        ("svc", Views(a=A, b=B), 2),
    ],
)
def test_each_view_is_there_once_and_the_model_comes_back_whole(spec, X, n_tables, tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "_LEAST_VALUES", 5000)
    model = Classifier(spec).fit(X, Y)
    for _ in range(2):
        model.save(tmp_path / "model")
        tables = [
            one for one in load_file(tmp_path / "model").values() if one.ndim == 2 and one.dtype == float
        ]
        assert sum(len(one) >= 40 and one.shape[1] >= 200 for one in tables) == n_tables
        opened = load(tmp_path / "model")
        np.testing.assert_array_equal(opened.predict_proba(X), model.predict_proba(X))
        model = opened
